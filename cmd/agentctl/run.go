package main

import (
	"context"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/stack"
)

type runCmd struct {
	stackFlags
	messageFlags
}

func (*runCmd) Help() string {
	return `Each run in a workspace continues its latest conversation; --new starts another.

Examples:

	agentctl run "Create a file"
	agentctl run --model-url https://api.openai.com/v1 --model gpt-5 \
	    --model-key-env OPENAI_API_KEY "Fix the tests"
	git diff | agentctl run --read-only "Review this"
	agentctl run --json --timeout 20m --attach error.png "Fix this" | tail -1`
}

func (c *runCmd) Run(ctx context.Context, out *console) error {
	return c.take(ctx, out, &c.dirFlags, stack.Message{ID: uuid.New()}, func(ctx context.Context, e *exchange) error {
		return c.venue.once(ctx, out, &c.stackFlags, func(follow follower) error {
			return e.show(ctx, cancelTurn, func(ctx context.Context) (string, error) { return follow(ctx, &e.Turn) })
		})
	})
}

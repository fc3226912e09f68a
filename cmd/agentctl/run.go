package main

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/console/progress"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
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
		return withOwnHost(ctx, out, &c.stackFlags, func(s *stack.Stack) error {
			host := s.Host()
			return e.show(ctx, cancelTurn, func(ctx context.Context) (string, error) {
				answer, err := e.Follow(ctx, host.Endpoint())
				if errors.Is(err, progress.ErrBroken) {
					err = host.CauseOr(ctx, err)
				}
				return answer, err
			})
		})
	})
}

// withOwnHost runs a stack with a ready host for the length of one command.
func withOwnHost(ctx context.Context, out *console, flags *stackFlags, use func(*stack.Stack) error) error {
	options, err := flags.options(out)
	if err != nil {
		return err
	}
	// After Ctrl-C nobody is left to read the answer, so the turn is stopped, not drained.
	options.Settings = map[string]string{"AgentHost__Timeouts__Shutdown": "1ms"}
	return withStack(ctx, out, options, func(s *stack.Stack) error {
		err := startHost(ctx, out, s)
		if wire.CodeOf(err) == wire.CodeSessionSuspended {
			return wire.Errorf(wire.CodeSessionSuspended, "resuming needs `agentctl dev` running on %s", s.Dir)
		}
		if err != nil {
			return err
		}
		return use(s)
	})
}

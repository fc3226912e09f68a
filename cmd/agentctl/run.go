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
	turnBudgetFlags
	promptArg
}

func (*runCmd) Help() string {
	return `Each run in a workspace continues its latest conversation; --new starts another.

Examples:

	agentctl run "Create a file"
	agentctl run --model-url https://api.openai.com/v1 --model gpt-5 \
	    --model-key-env OPENAI_API_KEY "Fix the tests"
	git diff | agentctl run --model-url http://127.0.0.1:11434/v1 --model qwen3 -`
}

func (c *runCmd) Run(ctx context.Context, out *console) error {
	text, err := c.read(ctx)
	if err != nil {
		return err
	}
	return withOwnHost(ctx, out, &c.stackFlags, func(s *stack.Stack) error {
		host := s.Host()
		return showTurn(out, stack.Message{ID: uuid.New(), Text: text, Budget: c.turnBudget()}, func(turn *progress.Turn) (string, error) {
			answer, err := turn.Follow(ctx, host.Endpoint())
			if errors.Is(err, progress.ErrBroken) {
				err = host.CauseOr(ctx, err)
			}
			return answer, err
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

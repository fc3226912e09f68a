package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/console/progress"
	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/spec/wire"
)

type chatCmd struct {
	stackFlags
	turnBudgetFlags
}

func (*chatCmd) Help() string {
	return `Joins a running agentctl dev on the same state folder, or starts a host of its own. Ctrl-C cancels a turn;
Ctrl-D or /exit leaves. A pasted text is one message. From a pipe, each line is a message or
the answer to an approval.

Examples:

	agentctl chat
	agentctl chat --ask exec.shell,tool.write --model-url http://127.0.0.1:11434/v1 --model qwen3`
}

func (c *chatCmd) Run(ctx context.Context, out *console) error {
	_, err := call(ctx, c.dirFlags, control.Endpoint, control.None{})
	switch flag := c.given(); {
	case errors.Is(err, control.ErrNotRunning):
		return withOwnHost(ctx, out, &c.stackFlags, func(s *stack.Stack) error {
			supervising, stop := context.WithCancel(context.WithoutCancel(ctx))
			var supervisor sync.WaitGroup
			supervisor.Go(func() { s.Supervise(supervising) })
			defer supervisor.Wait()
			defer stop()
			return c.converse(ctx, out)
		})
	case err != nil && !inTransition(err):
		return err
	case flag != "": // Ignoring --ask, or a limit, would leave the person less safe than they think.
		return fmt.Errorf("a stack is already running on the state folder, so --%s would have no effect; leave it out, or stop that stack", flag)
	default:
		return c.converse(ctx, out)
	}
}

// converse takes a person's Ctrl-C over from the rest of the program, for which it means the end.
// A failed turn ends a script's conversation, but not a person's.
func (c *chatCmd) converse(ctx context.Context, out *console) error {
	keyboard, attended := progress.NewKeyboard(os.Stdin, out.stderr), terminal.Is(os.Stdin)
	interrupts := make(chan os.Signal, 1)
	if attended && ctx.Err() == nil {
		signal.Notify(interrupts, syscall.SIGINT)
		defer signal.Stop(interrupts)
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		out.note("Ctrl-C cancels a turn, and Ctrl-D leaves.")
	}
	for {
		text, err := nextMessage(ctx, keyboard)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if len(interrupts) > 0 {
			<-interrupts // It was meant for the last turn.
		}
		turn := &progress.Turn{
			Message: stack.Message{ID: uuid.New(), Text: text, Budget: c.turnBudget()},
			Screen:  progress.NewScreen(out.stderr), Keyboard: keyboard, Interrupts: interrupts,
		}
		if err := c.take(ctx, out, turn); err != nil {
			if _, refused := errors.AsType[*wire.Error](err); !refused || !attended {
				return err
			}
			out.explain(err)
		}
		if attended {
			out.note("")
		}
	}
}

func nextMessage(ctx context.Context, keyboard *progress.Keyboard) (string, error) {
	for {
		text, err := keyboard.Prompt(ctx)
		switch word := strings.TrimSpace(text); {
		case word == "/exit" || word == "/quit":
			return "", io.EOF
		case word != "" || err != nil:
			return text, err
		}
	}
}

// take runs one turn of the conversation.
func (c *chatCmd) take(ctx context.Context, out *console, turn *progress.Turn) error {
	if err := wire.ValidatePrompt(turn.Message.Text); err != nil {
		return err
	}
	defer func() { turn.Screen.Usage(turn.Usage) }()
	answer, _, err := deliver(ctx, c.dirFlags, turn)
	switch {
	case wire.CodeOf(err) == wire.CodeTurnCanceled:
		turn.Screen.Aside("Canceled.")
		return nil
	case err != nil || turn.Screen.Shows(out.stdout):
		return err
	default:
		return out.print(answer)
	}
}

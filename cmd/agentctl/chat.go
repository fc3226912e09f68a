package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/console/progress"
	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
)

var errAbandoned = errors.New("left before the turn had stopped")

type chatCmd struct {
	stackFlags
	turnBudgetFlags
}

func (*chatCmd) Help() string {
	return `Joins a running agentctl dev on the same conversation, or starts a host of its own. /help lists the commands
and keys. From a pipe, each line is a message, a command or the answer to an approval. A failed turn then ends
the chat, and a failed command makes its exit status 1.

Examples:

	agentctl chat
	agentctl chat --ask exec.shell,tool.write --model-url http://127.0.0.1:11434/v1 --model qwen3`
}

// chat outlasts its stacks: /new and /model each start another.
type chat struct {
	out      *console
	keyboard *progress.Keyboard
	budget   wire.Budget
	// attended is set if a person types. Only then does Ctrl-C not mean the end, and is there a history.
	attended bool
	history  *progress.History

	// flags are those of the stack in use, and next those of the one that a command has asked for.
	flags, next *stackFlags
	// failed counts the commands that did. A script goes on after one, as a shell's does.
	failed int
}

func (c *chatCmd) Run(ctx context.Context, out *console) error {
	chat := &chat{
		out: out, keyboard: progress.NewKeyboard(os.Stdin, out.stderr), budget: c.turnBudget(),
		attended: terminal.Is(os.Stdin), next: &c.stackFlags,
	}
	if chat.attended && ctx.Err() == nil {
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
	}
	for chat.next != nil {
		if err := chat.move(ctx); err != nil {
			return err
		}
	}
	if chat.failed > 0 && !chat.attended {
		return fmt.Errorf("%d of the commands failed", chat.failed)
	}
	return nil
}

// move goes on to the next stack, and stays until the person leaves it. If it does not start, the last one is next again.
func (c *chat) move(ctx context.Context) error {
	flags, last := c.next, c.flags
	c.next = nil
	starting, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	err := flags.venue.stay(starting, c.out, flags, func() error {
		c.flags = flags
		return c.converse(ctx)
	})
	if err == nil || last == nil || c.flags == flags || !c.attended || ctx.Err() != nil {
		return err
	}
	c.out.explain(err)
	c.flags = nil // There is no going back from going back.
	c.next, err = last.next()
	return err
}

// converse returns when the person leaves, or asks for another stack. A failed turn ends a script's conversation, but not a person's.
func (c *chat) converse(ctx context.Context) error {
	if c.attended && c.history == nil {
		c.welcome()
	}
	for c.next == nil {
		text, err := c.keyboard.Prompt(ctx)
		if err == nil && strings.TrimSpace(text) != "" {
			err = c.respond(ctx, text)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if _, refused := errors.AsType[*wire.Error](err); refused && c.attended {
			c.out.explain(err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *chat) welcome() {
	var path string
	home, err := c.flags.home() // A session on a server can do without one, and then keeps no history.
	if err == nil {
		path = home.History()
	}
	if c.history, err = progress.OpenHistory(path); err != nil {
		c.out.explain(err)
	}
	c.keyboard.Offer(c.history, commandNames())
	c.out.note("/help lists the commands. Ctrl-C cancels a turn, and Ctrl-D leaves.")
}

func (c *chat) respond(ctx context.Context, text string) error {
	if c.attended {
		defer c.out.note("")
	}
	if c.attended && wire.ValidatePrompt(text) == nil {
		if err := c.history.Add(text); err != nil {
			c.out.explain(err)
		}
	}
	words, prompt := readLine(text)
	if words == nil {
		return c.take(ctx, prompt)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	err := c.obey(ctx, words[0], words[1:])
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	c.out.explain(err)
	c.failed++
	return nil
}

// take runs one turn of the conversation.
func (c *chat) take(ctx context.Context, text string) error {
	if err := wire.ValidatePrompt(text); err != nil {
		return err
	}
	turn := &progress.Turn{Message: stack.Message{ID: uuid.New(), Text: text, Budget: c.budget}, Screen: c.flags.screen(c.out.stderr), Keyboard: c.keyboard}
	turn.Screen.Details = true
	wait, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	if c.attended {
		turn.Cancel = interrupts(wait, func() { leave(errAbandoned) })
		defer c.keyboard.Hush()()
	}
	answer, _, err := deliver(wait, c.flags.dirFlags, turn)
	defer func() {
		turn.Screen.Usage(turn.Usage)
		if changed := c.flags.changedFiles(ctx, turn.Message.ID); changed != nil {
			turn.Screen.Changes(*changed, c.reviewCommands())
		}
	}()
	switch {
	case errors.Is(context.Cause(wait), errAbandoned):
		return errAbandoned
	case wire.CodeOf(err) == wire.CodeTurnCanceled:
		turn.Screen.Aside("Canceled.")
		return nil
	case err != nil || turn.Screen.Shows(c.out.stdout):
		return err
	default:
		return c.out.print(answer)
	}
}

func (c *chat) reviewCommands() string {
	if c.flags.Server != "" {
		return "/diff"
	}
	return "/diff, /undo"
}

// interrupts returns a channel that the first Ctrl-C closes, and calls again at the second. It listens until ctx ends.
func interrupts(ctx context.Context, again func()) <-chan struct{} {
	signals, first := make(chan os.Signal, 2), make(chan struct{})
	signal.Notify(signals, os.Interrupt)
	go func() {
		defer signal.Stop(signals)
		for _, react := range []func(){func() { close(first) }, again} {
			select {
			case <-signals:
				react()
			case <-ctx.Done():
				return
			}
		}
	}()
	return first
}

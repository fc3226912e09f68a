package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/console/progress"
	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/cmd/internal/inspector"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/spec/wire"
)

// cancelPatience is how long a canceled turn gets to stop its processes and record its usage.
const cancelPatience = 30 * time.Second

var errTimedOut = errors.New("timed out")

// messageFlags belong to the commands that run one turn.
type messageFlags struct {
	promptFlags
	turnBudgetFlags
	JSON     bool    `help:"Print events as JSON, one to a line. The last is the result."`
	Timeout  timeout `placeholder:"DURATION" help:"Cancel the turn once the command has run for this long, such as 20m."`
	ReadOnly bool    `help:"For this turn, refuse the shell and every tool that could change something."`
}

// timeout is zero only if none was given.
type timeout time.Duration

func (t *timeout) UnmarshalText(text []byte) error {
	limit, err := time.ParseDuration(string(text))
	if *t = timeout(limit); err != nil || limit <= 0 {
		return fmt.Errorf("%q is not a duration above zero with a unit, such as 90s or 20m", text)
	}
	return nil
}

// exchange is the one turn of such a command.
type exchange struct {
	progress.Turn
	out *console
	// answer is set once the turn has completed.
	answer *string
}

// take reads the prompt and has carry deliver it, within the timeout. With --json it writes the last line, whatever happens.
func (f *messageFlags) take(ctx context.Context, out *console, dirs *dirFlags, message stack.Message, carry func(context.Context, *exchange) error) error {
	if limit := time.Duration(f.Timeout); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w after %s", errTimedOut, limit))
		defer cancel()
	}
	e := &exchange{out: out}
	e.Message, e.Screen = message, dirs.screen(out.stderr)
	lines := progress.NewLines(out.stdout)
	if f.JSON {
		// It is no terminal to the screen, which would draw over what a filter such as jq prints there.
		e.Also, e.Screen = lines, dirs.screen(io.MultiWriter(out.stderr))
	}
	err := f.compose(ctx, e)
	if err == nil {
		err = carry(ctx, e)
	}
	if err != nil && e.answer == nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	if !f.JSON {
		return err
	}
	result := progress.Result{MessageID: &message.ID, Answer: e.answer, Usage: e.Usage, ChangedFiles: dirs.changedFiles(ctx, message.ID)}
	return cmp.Or(err, lines.End(endingOf(ctx, err), result, err))
}

func (f *messageFlags) compose(ctx context.Context, e *exchange) (err error) {
	if e.Attachments, err = readImages(ctx, f.Attach); err != nil {
		return fmt.Errorf("--attach: %w", err)
	}
	e.Message.ReadOnly, e.Message.Budget = f.ReadOnly, f.turnBudget()
	e.Message.Text, err = f.text(ctx, e.out)
	return err
}

func endingOf(ctx context.Context, err error) progress.Ending {
	switch {
	case err == nil:
		return progress.Completed
	case errors.Is(err, errTimedOut):
		return progress.TimedOut
	case errors.Is(err, context.Cause(ctx)), wire.CodeOf(err) == wire.CodeTurnCanceled:
		return progress.Canceled
	default:
		return progress.Failed
	}
}

// refuseAsJSON writes the last line for a command line that asks for one, but could not be used.
func refuseAsJSON(out *console, args []string, err error) {
	if len(args) > 0 && (args[0] == "run" || args[0] == "send") && slices.Contains(args, "--json") {
		_ = progress.NewLines(out.stdout).End(progress.Failed, progress.Result{}, err) // The command fails anyway.
	}
}

// onSignal is what Ctrl-C does to a turn.
type onSignal bool

const cancelTurn, leaveTurn onSignal = true, false

// show presents the turn and prints its answer. At the timeout it cancels the turn, and waits to hear what it cost.
func (e *exchange) show(ctx context.Context, signaled onSignal, follow func(context.Context) (string, error)) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	wait, leave := context.WithCancelCause(context.WithoutCancel(ctx))
	defer leave(nil)
	cancel := make(chan struct{})
	e.Cancel = cancel
	defer context.AfterFunc(ctx, func() {
		if signaled == cancelTurn || errors.Is(context.Cause(ctx), errTimedOut) {
			close(cancel)
			_ = await.For(wait, cancelPatience) // It is cut short if the turn has stopped.
		}
		leave(context.Cause(ctx))
	})()

	done := func() { e.Screen.Usage(e.Usage) }
	switch {
	case !terminal.Is(e.out.stderr):
		done = e.out.working("Working")
	case e.Also != nil: // A program reads the turn, so nobody is asked.
	case terminal.Is(os.Stdin):
		e.Keyboard = progress.NewKeyboard(os.Stdin, e.out.stderr)
	default: // The prompt came down a pipe.
		if tty, err := os.Open("/dev/tty"); err == nil {
			defer tty.Close()
			e.Keyboard = progress.NewKeyboard(tty, e.out.stderr)
		}
	}
	answer, err := follow(wait)
	done()
	if err != nil {
		return err
	}
	if e.answer = &answer; e.Also != nil || e.Screen.Shows(e.out.stdout) {
		return nil
	}
	return e.out.print(answer)
}

// screen is for one turn in the workspace.
func (f *dirFlags) screen(w io.Writer) *progress.Screen {
	screen := progress.NewScreen(w)
	screen.Workspace, _, _ = files.Resolve(f.Workspace) // Without it, paths are only longer.
	return screen
}

// changedFiles is nil if checkpoints are off, or the turn's cannot be read. It is wanted after a timeout too.
func (f *dirFlags) changedFiles(ctx context.Context, turn wire.UUID) *[]wire.ChangedFile {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), inspector.Patience)
	defer cancel()
	changed, err := read(ctx, *f, func(c conversation, ctx context.Context) ([]wire.ChangedFile, error) {
		return c.Changes(ctx, turn.String())
	})
	if err != nil {
		return nil
	}
	return &changed
}

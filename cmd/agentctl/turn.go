package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agenthost/agenthost/cmd/internal/console/progress"
	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
)

// promptArg is the text of a turn.
type promptArg struct {
	Text string `arg:"" help:"The prompt, in quotes, or - to read it from stdin."`
}

// read returns the prompt, and refuses a bad one before anything is started.
func (p promptArg) read(ctx context.Context) (string, error) {
	if p.Text != "-" {
		return p.Text, wire.ValidatePrompt(p.Text)
	}
	stdin := transform.NewReader(progress.Interruptible(ctx, os.Stdin), unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(stdin, wire.MaxPromptBytes+1))
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), fmt.Errorf("reading stdin: %w", err))
	}
	if len(text) > wire.MaxPromptBytes {
		return "", wire.Errorf(wire.CodeA2AMessageInvalid, "stdin holds more than the limit of %d bytes", wire.MaxPromptBytes)
	}
	return string(text), wire.ValidatePrompt(string(text))
}

// showTurn shows a single turn's tool calls, and prints its answer. On a terminal it has the text and the approvals of chat too.
func showTurn(out *console, message stack.Message, follow func(*progress.Turn) (string, error)) error {
	turn := &progress.Turn{Message: message, Screen: progress.NewScreen(out.stderr)}
	done := func() {}
	if !terminal.Is(out.stderr) {
		done = out.working("Working")
	} else if terminal.Is(os.Stdin) {
		turn.Keyboard = progress.NewKeyboard(os.Stdin, out.stderr)
	} else if tty, err := os.Open("/dev/tty"); err == nil { // The prompt came down a pipe.
		defer tty.Close()
		turn.Keyboard = progress.NewKeyboard(tty, out.stderr)
	}
	answer, err := follow(turn)
	done()
	if terminal.Is(out.stderr) {
		turn.Screen.Usage(turn.Usage)
	}
	if err != nil || turn.Screen.Shows(out.stdout) {
		return err
	}
	return out.print(answer)
}

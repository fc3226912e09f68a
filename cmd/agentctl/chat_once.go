package main

import (
	"os"

	"github.com/agenthost/agenthost/cmd/internal/console/progress"
	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/cmd/internal/stack"
)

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

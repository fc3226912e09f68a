package copilot

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/github/copilot-sdk/go/rpc"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// settleBudget is how long the runtime may be silent on its way to rest after a turn, before it is killed.
	// The way takes milliseconds, or seconds after a very long answer, which several events repeat.
	settleBudget = 5 * time.Second
	// toolGrace is how long a turn's processes wait for the runtime to stop them.
	toolGrace = 100 * time.Millisecond
	// maxKilledBytes bounds one command in the notice of what was killed.
	maxKilledBytes = 60
)

// settle leaves nothing of the turn behind: no call to its guard, no work in
// the runtime and no process. It names the commands that the agent had left
// running. After an error the runtime's state is unknown.
func (s *session) settle(t *turn) (killed []string, err error) {
	ctx, cancel := withBudget(s.alive, s.options.StartBudget, "come to rest")
	defer cancel()
	ctx, giveUp := context.WithCancelCause(ctx)
	silence := time.AfterFunc(settleBudget, func() {
		giveUp(wire.Errorf(wire.CodeNativeTurnIndeterminate, "the native runtime did not confirm the end of the turn within %s", settleBudget))
	})
	defer silence.Stop()
	t.settling.Store(silence)

	// A runtime that is slow or frozen must not keep its tools alive.
	early := make(chan []string, 1)
	impatience := time.AfterFunc(toolGrace, func() {
		swept, _ := s.process.confined.Sweep(ctx) // The sweep below reports a failure.
		early <- swept
	})
	killed, err = s.stopWork(ctx, t)
	if !impatience.Stop() {
		killed = append(killed, <-early...)
	}
	if err != nil {
		return nil, err
	}
	swept, err := s.process.confined.Sweep(ctx)
	if err != nil {
		return nil, unavailable(ctx, "stop the turn's processes", err)
	}
	if !t.await(ctx, (*transcript).atRest) {
		return nil, interruption(ctx)
	}
	if !t.is((*transcript).usedShell) {
		return nil, nil // What was swept was the runtime's own.
	}
	return append(killed, swept...), nil
}

// stopWork has the runtime end the turn, and returns the commands that it stopped.
func (s *session) stopWork(ctx context.Context, t *turn) (stopped []string, err error) {
	ended := time.Now()
	t.close()
	if s.alive.Err() != nil {
		return nil, interruption(s.alive)
	}
	// If an abort overtakes the prompt, the runtime never says that it is at rest.
	if !t.await(ctx, (*transcript).begun) {
		return nil, interruption(ctx)
	}
	if !t.is((*transcript).finished) {
		if err := s.sdk.Abort(ctx); err != nil {
			return nil, unavailable(ctx, "abort the turn", err)
		}
	}
	if !t.is((*transcript).usedShell) {
		return nil, nil
	}
	s.log.suspect = true
	if stopped, err = s.cancelShells(ctx, t, ended); err != nil {
		return nil, unavailable(ctx, "cancel the turn's shells", err)
	}
	return stopped, nil
}

// cancelShells has the runtime stop the shells that it tracks. If they were
// only killed, it would start a turn of its own to tell the model.
func (s *session) cancelShells(ctx context.Context, t *turn, ended time.Time) (commands []string, err error) {
	list, err := s.sdk.RPC.Tasks.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, task := range list.Tasks {
		switch shell, ok := task.(*rpc.TaskShellInfo); {
		case !ok:
		case shell.CompletedAt != nil && shell.CompletedAt.Before(ended.Truncate(time.Millisecond)):
			t.endedUnseen(shell.ID)
		case shell.Status == rpc.TaskStatusRunning:
			if _, err := s.sdk.RPC.Tasks.Cancel(ctx, &rpc.TasksCancelRequest{ID: shell.ID}); err != nil {
				return nil, err
			}
			commands = append(commands, head(shell.Command, maxKilledBytes))
		}
	}
	return commands, nil
}

func killedNotice(killed []string) string {
	slices.Sort(killed)
	return fmt.Sprintf("The end of the turn killed what was still running: %s", strings.Join(slices.Compact(killed), ", "))
}

// afterTurn lets the sandbox put its affairs in order. The answer is paid for
// by now, so a failure is told to the person and does not fail the turn.
func (s *session) afterTurn(guard native.Turn) {
	if err := trimOutput(s.process.confined.Temp()); err != nil {
		s.options.Logger.Warn("large tool output could not be removed", "error", err)
	}
	notices, err := s.process.confined.AfterTurn()
	if err != nil {
		s.options.Logger.Error("the sandbox could not settle the turn", "error", err)
		notices = append(notices, err.Error())
	}
	for _, notice := range notices {
		guard.Report(native.Progress{Kind: native.Notice, Text: notice})
	}
}

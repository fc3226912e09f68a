package copilot

import (
	"context"
	"time"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// settleBudget bounds each step of bringing the runtime to rest after a turn.
// They take milliseconds; a runtime that misses this is killed.
const settleBudget = 5 * time.Second

func (s *session) Send(ctx context.Context, prompt string, guard native.Turn) (native.Result, error) {
	if err := s.refuseSend(ctx); err != nil {
		return native.Result{}, err
	}
	t := newTurn(ctx, guard)
	defer t.stop(errTurnOver)
	if !s.turn.CompareAndSwap(nil, t) {
		return native.Result{}, wire.Errorf(wire.CodeNativeTurnUnavailable, "another turn is running")
	}
	defer s.turn.Store(nil)
	defer context.AfterFunc(s.alive, func() { t.stop(context.Cause(s.alive)) })()

	result, failure := s.run(t, prompt)
	if err := s.settle(t); err != nil {
		s.options.Logger.Warn("the native runtime did not come to rest, so it is stopped", "error", err)
		s.lose(err)
		if err := s.process.confined.Kill(); err != nil {
			failure = wire.Errorf(wire.CodeNativeTurnIndeterminate, "stop the native runtime: %w", err)
		}
	}
	s.afterTurn(context.WithoutCancel(ctx), guard)
	s.cursor.Store(new(s.cache.cursor()))

	if failure != nil {
		if failure.Code == wire.CodePromptCapacityExceeded {
			// What did not fit cannot be compacted either, and would fail every later turn.
			s.lose(wire.Errorf(wire.CodeNativeUnavailable, "the session's context no longer fits its capacity"))
		}
		return native.Result{}, failure
	}
	result.Cursor = s.Cursor()
	return result, nil
}

// afterTurn lets the sandbox put its affairs in order. The answer is paid for
// by now, so a failure is told to the person and does not fail the turn.
func (s *session) afterTurn(ctx context.Context, guard native.Guard) {
	notices, err := s.process.confined.AfterTurn(ctx)
	if err != nil {
		s.options.Logger.Error("the sandbox could not settle the turn", "error", err)
		notices = append(notices, err.Error())
	}
	for _, notice := range notices {
		guard.Report(native.Progress{Kind: native.Notice, Text: notice})
	}
}

func (s *session) refuseSend(ctx context.Context) *wire.Error {
	switch {
	case ctx.Err() != nil:
		return interruption(ctx)
	case s.alive.Err() != nil:
		return interruption(s.alive)
	}
	return nil
}

// run sends the prompt, and waits until the agent has no more to say or the
// turn is stopped.
func (s *session) run(t *turn, prompt string) (result native.Result, failure *wire.Error) {
	// An abort must not overtake the send, so the turn's end does not cut it short.
	ctx, cancel := withBudget(s.alive, s.options.StartBudget, "take the prompt")
	defer cancel()
	if _, err := s.sdk.Send(ctx, sdk.MessageOptions{Prompt: prompt}); err != nil {
		failure = unavailable(ctx, "send the prompt", err)
		s.lose(failure)
		return result, failure
	}
	// The result is taken in the same instant: a shell that ends just then sets
	// the agent going again, only to be refused.
	concluded := func(so *transcript) bool {
		if so.finished() {
			result, failure = so.result()
		}
		return so.finished()
	}
	if !t.await(t.ctx, concluded) {
		return result, interruption(t.ctx)
	}
	return result, failure
}

// settle leaves nothing of the turn behind: no call to its guard, no work in
// the runtime and no process. After an error the runtime's state is unknown.
func (s *session) settle(t *turn) error {
	t.close()
	if s.alive.Err() != nil {
		return interruption(s.alive)
	}
	ctx, cancel := context.WithTimeoutCause(s.alive, settleBudget,
		wire.Errorf(wire.CodeNativeTurnIndeterminate, "the native runtime did not confirm the end of the turn within %s", settleBudget))
	defer cancel()

	if !t.is((*transcript).finished) {
		if err := s.sdk.Abort(ctx); err != nil {
			return unavailable(ctx, "abort the turn", err)
		}
	}
	if t.is((*transcript).usedShell) {
		s.log.suspect = true
		if err := s.cancelShells(ctx); err != nil {
			return unavailable(ctx, "cancel the turn's shells", err)
		}
	}
	if _, err := s.process.confined.Sweep(ctx); err != nil {
		return unavailable(ctx, "stop the turn's processes", err)
	}
	if !t.await(ctx, (*transcript).atRest) {
		return interruption(ctx)
	}
	return nil
}

// cancelShells has the runtime stop the shells that it tracks. If they were
// only killed, it would start a turn of its own to tell the model.
func (s *session) cancelShells(ctx context.Context) error {
	list, err := s.sdk.RPC.Tasks.List(ctx)
	if err != nil {
		return err
	}
	for _, task := range list.Tasks {
		if shell, ok := task.(*rpc.TaskShellInfo); ok && shell.Status == rpc.TaskStatusRunning {
			if _, err := s.sdk.RPC.Tasks.Cancel(ctx, &rpc.TasksCancelRequest{ID: shell.ID}); err != nil {
				return err
			}
		}
	}
	return nil
}

package copilot

import (
	"context"
	"errors"
	"io/fs"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

func (s *session) Send(ctx context.Context, prompt string, guard native.Turn, attachments ...wire.AttachedFile) (native.Result, error) {
	s.cache.beginTurn()
	if err := s.refuseSend(ctx); err != nil {
		return native.Result{}, err
	}
	if err := s.shed(); err != nil {
		return native.Result{}, err
	}
	t := newTurn(ctx, guard)
	t.transcript.inspect, t.transcript.temp = s.inspect, s.process.confined.Temp()
	defer t.stop(errTurnOver)
	if !s.turn.CompareAndSwap(nil, t) {
		return native.Result{}, wire.Errorf(wire.CodeNativeTurnUnavailable, "another turn is running")
	}
	defer s.turn.Store(nil)
	defer context.AfterFunc(s.alive, func() { t.stop(context.Cause(s.alive)) })()

	if err := s.process.confined.CheckWorkspace(); err != nil {
		return native.Result{}, unavailable(ctx, "begin the turn", err)
	}
	prompt, err := s.offerMCP(t, prompt)
	if err != nil {
		t.close()
		s.servers.Rest()
		return native.Result{}, err
	}
	disk := s.process.jail.WatchDisk(func(err error) {
		code := wire.CodeDiskFull
		if errors.Is(err, fs.ErrNotExist) { // Whoever replaces this host has cleared it away.
			code = wire.CodeShuttingDown
		}
		t.stop(wire.Errorf(code, "%w", err))
	})
	result, failure := s.run(t, sdk.MessageOptions{Prompt: prompt, Attachments: blobs(attachments)})
	killed, err := s.settle(t)
	if err != nil {
		s.options.Logger.Warn("the native runtime did not come to rest, so it is stopped", "error", err)
		s.lose(err)
		if err := s.process.confined.Kill(); err != nil {
			failure = wire.Errorf(wire.CodeNativeTurnIndeterminate, "stop the native runtime: %w", err)
		}
	}
	s.servers.Rest()
	if failure == nil && len(killed) > 0 {
		guard.Report(native.Progress{Kind: native.Notice, Text: killedNotice(killed)})
	}
	if err := disk.Close(); err != nil && failure == nil {
		guard.Report(native.Progress{Kind: native.Notice, Text: err.Error()})
	}
	s.afterTurn(guard)
	s.cursor.Store(new(s.cache.cursor()))

	if failure != nil {
		return native.Result{}, failure
	}
	result.Cursor = s.Cursor()
	return result, nil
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
func (s *session) run(t *turn, message sdk.MessageOptions) (result native.Result, failure *wire.Error) {
	// An abort must not overtake the send, so the turn's end does not cut it short.
	ctx, cancel := withBudget(s.alive, s.options.StartBudget, "take the prompt")
	defer cancel()
	if _, err := s.sdk.Send(ctx, message); err != nil {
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

package model

import (
	"context"
	"sync"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// turn stands between the runtime and the guard during one Send. It implements native.Turn.
type turn struct {
	*session
	ctx       context.Context
	stop      context.CancelCauseFunc
	guard     gated.Guard
	silence   *watchdog
	exchanges sync.WaitGroup

	mu       sync.Mutex
	requests requestRecord
}

// requestRecord is what the gate has seen of a turn's model requests.
type requestRecord struct {
	left bool // at least one left the host
	// unreachable counts the attempts in a row that could not leave.
	unreachable int
	// failure describes the last attempt, unless it succeeded.
	failure *wire.Error
}

func newTurn(ctx context.Context, s *session, guard gated.Guard) *turn {
	t, limit := &turn{session: s, guard: guard}, s.gate.options.SilenceLimit
	t.ctx, t.stop = context.WithCancelCause(ctx)
	t.silence = newWatchdog(t.ctx, limit, func() {
		t.stop(wire.Errorf(wire.CodeTurnSilenceExceeded, "neither the model nor a tool made progress for %s", limit))
	})
	return t
}

func (t *turn) AdmitTool(ctx context.Context, call native.ToolCall) error {
	t.silence.pause()
	defer t.silence.resume()
	return t.guard.AdmitTool(ctx, call)
}

func (t *turn) Report(progress native.Progress) { t.guard.Report(progress) }
func (t *turn) Advanced()                       { t.silence.reset() }

// close returns once every request has been metered.
func (t *turn) close() {
	t.stop(nil)
	t.exchanges.Wait()
}

func (t *turn) record(change func(*requestRecord)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.requests)
}

func (t *turn) recorded() requestRecord {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.requests
}

// explain prefers the gate's account of a failed request to the runtime's,
// which tells the user to run its own commands.
func (t *turn) explain(err error) *wire.Error {
	failure, requests := wire.AsError(err), t.recorded()
	if failure.Code == wire.CodeModelRequestFailed && requests.failure != nil {
		failure = requests.failure
	}
	if requests.left {
		return failure.WithSent(wire.SentYes)
	}
	return failure.WithSent(wire.SentNo)
}

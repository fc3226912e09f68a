package model

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// turn stands between the runtime and the guard during one Send. It implements native.Turn.
type turn struct {
	*session
	prompt    string
	attached  int // how many images the prompt has
	ctx       context.Context
	stop      context.CancelCauseFunc
	guard     gated.Guard
	silence   *silence
	exchanges sync.WaitGroup
	// unended counts the exchanges too.
	unended atomic.Int32
	// sent is set once a request has left the host.
	sent    atomic.Bool
	callIDs sync.Map

	mu       sync.Mutex
	requests requests
}

// requests is what has become of a turn's requests.
type requests struct {
	// fault is that of the last request, unless it was answered, and failures counts those in a row.
	fault    *fault
	failures int
	// ending is that of the last response.
	ending ending
	// trial, if set, is for the runtime's next attempt at a response that was stopped part way.
	trial *note
	// unsummarized is set once a summary was stopped part way, for good.
	unsummarized bool
}

func newTurn(ctx context.Context, s *session, prompt string, guard gated.Guard) *turn {
	t := &turn{session: s, prompt: prompt, guard: guard}
	t.ctx, t.stop = context.WithCancelCause(ctx)
	t.silence = newSilence(t.ctx, s.gate.options, t.stop)
	return t
}

func (t *turn) AdmitTool(ctx context.Context, call native.ToolCall) error {
	if strings.HasPrefix(call.ID, repeatPrefix) {
		return wire.Errorf(wire.CodeNativeToolCallConflict, "another call of this response has the same ID")
	}
	t.silence.pause()
	defer t.silence.resume()
	return t.guard.AdmitTool(ctx, call)
}

func (t *turn) AdmitConnection(ctx context.Context, connection native.Connection) error {
	t.silence.pause()
	defer t.silence.resume()
	return t.guard.AdmitConnection(ctx, connection)
}

func (t *turn) Recheck(ctx context.Context) error { return t.guard.Recheck(ctx) }

func (t *turn) Report(progress native.Progress) {
	t.silence.follow(progress)
	t.guard.Report(progress)
}

func (t *turn) Advanced() { t.silence.reset() }

func (t *turn) retrying(f *fault, how string) {
	t.Report(native.Progress{Kind: native.Retrying, Text: f.error().Detail + "; " + how})
}

func (t *turn) record(change func(*requests)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.requests)
}

func (t *turn) recorded() requests {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.requests
}

// close waits until every request has been metered, and judges the runtime's verdict on the turn.
// It also returns the fault that ended the turn, if one did.
func (t *turn) close(verdict error) (*fault, *wire.Error) {
	t.stop(nil)
	t.exchanges.Wait()
	h, failure := t.recorded(), wire.AsError(verdict)
	switch {
	case failure == nil && h.ending == truncated:
		return nil, wire.Errorf(wire.CodeAnswerIncomplete, "the model reached its output limit each time that it was asked to go on")
	case failure == nil || h.fault == nil:
		return nil, failure
	case failure.Code == wire.CodeModelRequestFailed || failure.Code == h.fault.error().Code:
		// The runtime knows only that the request failed.
		return h.fault, h.fault.error()
	}
	return nil, failure
}

package states

import (
	"iter"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// finishedTurns is the latest turns that are over, and will never run again.
type finishedTurns struct {
	byMessage map[wire.UUID]finishedTurn
	order     []wire.UUID
	// unlisted is what is known of a message that is neither open nor finished: that it was
	// never sent, unless the journal may hold turns of an earlier host, or evicted ones.
	unlisted wire.Sent
}

type finishedTurn struct {
	fingerprint wire.Hash
	state       TurnState
	// outcome is nil if the turn has a durable answer.
	outcome *wire.Error
	foreign bool
}

func (f *finishedTurns) add(message wire.UUID, t finishedTurn, limit int) {
	if f.byMessage == nil {
		f.byMessage = map[wire.UUID]finishedTurn{}
	}
	f.byMessage[message], f.order = t, append(f.order, message)
	if len(f.order) > limit {
		delete(f.byMessage, f.order[0])
		f.order, f.unlisted = f.order[1:], wire.SentUnknown
	}
}

// last is the latest turn, or the zero value.
func (f *finishedTurns) last() finishedTurn {
	if len(f.order) == 0 {
		return finishedTurn{}
	}
	return f.byMessage[f.order[len(f.order)-1]]
}

// Sent tells whether a message has reached the model, as far as the host knows without asking an owner.
func (h *Host) Sent(message wire.UUID) wire.Sent {
	switch known, finished := h.finished.byMessage[message]; {
	case finished && known.outcome == nil:
		return wire.SentYes
	case finished:
		return known.outcome.Sent
	case h.openTurn(message) != nil:
		return wire.SentUnknown
	default:
		return h.finished.unlisted
	}
}

// Outcome returns how a turn that the host remembers has ended. The error is nil if it has a durable answer.
func (h *Host) Outcome(message wire.UUID) (_ TurnState, _ *wire.Error, remembered bool) {
	known, remembered := h.finished.byMessage[message]
	return known.state, known.outcome, remembered
}

// Failure is why a turn that is not yet over is failing, or nil.
func (h *Host) Failure(message wire.UUID) *wire.Error {
	if t := h.openTurn(message); t != nil {
		return t.Failure()
	}
	return nil
}

// OpenTurn is a turn that has been accepted, and is not over.
type OpenTurn struct {
	Request RequestID
	State   TurnState
	// Asking lists what waits for a person's approval.
	Asking []RequestID
}

// OpenTurns yields them in order of arrival.
func (h *Host) OpenTurns() iter.Seq[OpenTurn] {
	return func(yield func(OpenTurn) bool) {
		for t := range fsm.All[*turn](h.tree) {
			if t.accepted() && !yield(OpenTurn{t.request.ID, t.State(), h.asking(t)}) {
				return
			}
		}
	}
}

func (h *Host) asking(t *turn) (ids []RequestID) {
	for q := range fsm.All[question](h.tree) {
		if r := q.asks(); r != nil && r.Parent == t.request.ID {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

package states

import (
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
)

// finishedTurn is what a retry needs to know.
type finishedTurn struct {
	fingerprint wire.Hash
	outcome     *wire.Error
}

// routeMessage takes a Send or a Follow. The message ID is looked up first, so
// that a retry is never turned away by a full queue or a drain.
func (h *Host) routeMessage(r Request) bool {
	if t := h.openTurn(r.Key); t != nil {
		switch {
		case t.request.Fingerprint != r.Fingerprint:
			h.decline(r, errMessageConflict)
		case r.Kind == Follow && t.accepted():
			h.serve(r, "read")
		default:
			return false
		}
		return true
	}
	known, finished := h.finished[r.Key]
	switch {
	case finished && known.fingerprint != r.Fingerprint:
		h.decline(r, errMessageConflict)
	case finished && (known.outcome == nil || r.Kind == Follow):
		h.serve(r, "read")
	case finished:
		h.decline(r, known.outcome.WithSent("")) // That is looked up again for the reply.
	case h.closedToTurns() != nil:
		h.refuse(r, h.closedToTurns())
	case len(h.turns) > h.config.Limits.PendingTurns:
		h.refuse(r, errQueueFull)
	default:
		h.turns = append(h.turns, &turn{path: newPath(turnChart, r.ID), request: r, sent: h.unlisted})
	}
	return true
}

func (h *Host) closedToTurns() *wire.Error {
	switch {
	case h.shutdown.state() != ShutdownRunning:
		return errShuttingDown
	case !h.suspension.serving():
		return errSuspended
	default:
		return nil
	}
}

func (h *Host) openTurn(message wire.UUID) *turn {
	for _, t := range h.turns {
		if t.request.Key == message {
			return t
		}
	}
	return nil
}

// dispatch gives a queued turn the session if it is free and the turn is next.
func (h *Host) dispatch(t *turn) turnEvent {
	if h.running != nil || h.nextInLine() != t {
		return ""
	}
	h.running = t
	return "dispatch"
}

// nextInLine keeps the order of arrival, except that immediate work goes first.
func (h *Host) nextInLine() *turn {
	for _, t := range h.turns {
		if t.request.Immediate {
			return t
		}
	}
	return h.turns[0]
}

// sending reports whether tools and model requests may be admitted.
func (h *Host) sending() bool {
	return h.running != nil && h.running.busy.has(SendPrompt) && !h.running.aborting
}

// sendingFor returns the running turn if it is the one that a request came from.
func (h *Host) sendingFor(r Request) *turn {
	if h.sending() && h.running.request.ID == r.Parent {
		return h.running
	}
	return nil
}

func (h *Host) stepTurns() {
	for i := 0; i < len(h.turns); i++ {
		t := h.turns[i]
		t.run(h, t.next)
		if t.over() {
			h.turns = slices.Delete(h.turns, i, i+1)
			i--
			h.retire(t)
		}
	}
}

func (h *Host) retire(t *turn) {
	if h.running == t {
		h.running = nil
	}
	message, outcome := t.request.Key, t.outcome()
	t.reply(h, outcome)
	if t.state() != TurnRefused {
		h.remember(message, finishedTurn{t.request.Fingerprint, outcome})
		return
	}
	// The copies that wait have their own bearers, and each is owed the evidence of a credit denial.
	if t.failedBy == CheckCaller || t.failure == nil {
		return
	}
	h.parked = slices.DeleteFunc(h.parked, func(r Request) bool {
		copied := (r.Kind == Send || r.Kind == Follow) && r.Key == message
		if copied {
			h.refuse(r, outcome)
		}
		return copied
	})
}

func (h *Host) remember(message wire.UUID, t finishedTurn) {
	h.finished[message] = t
	h.finishedOrder = append(h.finishedOrder, message)
	if len(h.finishedOrder) > h.config.Limits.FinishedTurns {
		delete(h.finished, h.finishedOrder[0])
		h.finishedOrder, h.unlisted = h.finishedOrder[1:], wire.SentUnknown
	}
}

func (h *Host) cancel(message wire.UUID) *wire.Error {
	t := h.openTurn(message)
	_, finished := h.finished[message]
	switch {
	case t == nil && !finished:
		return errTurnNotFound
	case t != nil && t.failure == errCanceled:
		return nil
	case t == nil || !t.cancelable():
		return errNotCancelable
	}
	t.interrupt(h, errCanceled)
	return nil
}

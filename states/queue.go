package states

import (
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// routeMessage takes a Send or a Follow. The message ID is looked up first, so
// that a retry is never turned away by a full queue or a drain.
func (h *Host) routeMessage(r Request) bool {
	if t := h.openTurn(r.Key); t != nil {
		return h.routeCopy(t, r)
	}
	known, finished := h.finished.byMessage[r.Key]
	switch {
	case finished && known.fingerprint != r.Fingerprint:
		h.decline(r, errMessageConflict)
	case finished && (known.outcome == nil || known.state == TurnUnconfirmed || r.Kind == Follow):
		h.serve(r, requestRead)
	case finished:
		h.decline(r, known.outcome)
	case h.closedToTurns() != nil:
		h.refuse(r, h.closedToTurns())
	case h.seeding():
		return false
	case fsm.Count[*turn](h.tree) > h.config.Limits.PendingTurns:
		h.refuse(r, errQueueFull)
	default:
		h.tree.Open(&turn{request: r, sent: h.finished.unlisted}, r.ID, 0)
	}
	return true
}

// routeCopy takes a message whose ID belongs to an open turn. A Send waits for that to end.
func (h *Host) routeCopy(t *turn, r Request) bool {
	switch {
	case t.request.Fingerprint != r.Fingerprint:
		h.decline(r, errMessageConflict)
	case r.Kind == Follow && t.accepted():
		h.serve(r, requestRead)
	default:
		return false
	}
	return true
}

func (h *Host) closedToTurns() *wire.Error {
	switch {
	case !h.shutdown().In(ShutdownRunning):
		return errShuttingDown
	case !h.suspension().admitsTurns():
		return errSuspended
	default:
		return nil
	}
}

func (h *Host) openTurn(message wire.UUID) *turn {
	return fsm.Find(h.tree, func(t *turn) bool { return t.request.Key == message })
}

// nextInLine keeps the order of arrival, except that immediate work goes first. It is nil while a turn has the session.
func (h *Host) nextInLine() (next *turn) {
	for t := range fsm.All[*turn](h.tree) {
		switch {
		case t.hasSession():
			return nil
		case next == nil, t.request.Immediate && !next.request.Immediate:
			next = t
		}
	}
	return next
}

// retire remembers a turn that is over, and returns what its caller is told.
func (h *Host) retire(t *turn) *wire.Error {
	message, outcome := t.request.Key, t.outcome()
	switch {
	case !t.In(TurnRefused):
		known := finishedTurn{t.request.Fingerprint, t.State(), pick(t.In(TurnWithheld), nil, outcome), t.request.Foreign}
		h.finished.add(message, known, h.config.Limits.FinishedTurns)
	// Otherwise the copies that wait try for themselves: they have their own
	// bearers, and each is owed the evidence of a credit denial.
	case t.Failure() != nil && !t.FailedBy(CheckCaller):
		h.parked = slices.DeleteFunc(h.parked, func(r Request) bool {
			copied := r.IsMessage() && r.Key == message
			if copied {
				h.decline(r, outcome)
			}
			return copied
		})
	}
	return outcome
}

func (h *Host) cancel(message wire.UUID) *wire.Error {
	t := h.openTurn(message)
	_, finished := h.finished.byMessage[message]
	switch {
	case t == nil && !finished:
		return errTurnNotFound
	case t != nil && t.Failure() == errCanceled:
		return nil
	case t == nil || !t.cancelable():
		return errNotCancelable
	}
	t.Interrupt(errCanceled)
	return nil
}

package states

import (
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
)

func (h *Host) accept(r Request) {
	switch {
	case r.Kind == UseTool:
		h.openToolCall(r)
	case r.Kind == UseModel:
		h.openModelRequest(r)
	case r.Kind == Meter:
		h.ledger.records = append(h.ledger.records, &usage{path: newPath(usageChart, r.ID), counted: r.Counted})
	case len(h.parked)+len(h.requests) >= h.config.Limits.Requests:
		h.refuse(r, errTooManyRequests)
	default:
		h.parked = append(h.parked, r)
	}
}

// routeParked hands each waiting request to its machine, once that can take it.
func (h *Host) routeParked() {
	h.parked = slices.DeleteFunc(h.parked, h.route)
}

// route reports false if the request must wait for another one to end.
func (h *Host) route(r Request) bool {
	if err := h.closedTo(r.Kind); err != nil {
		h.refuse(r, err)
		return true
	}
	switch r.Kind {
	case Configure, Activate:
		return h.suspension.caller == 0 && h.bootstrap.route(h, r)
	case Suspend, VerifyWorkspace:
		return h.suspension.route(h, r)
	case Send, Follow:
		return h.routeMessage(r)
	case Refresh:
		return h.routeRefresh(r)
	case Cancel, Decide:
		h.serve(r, "steer")
	case Read, Peek:
		h.serve(r, "read")
	case Health:
		h.serveIf(h.closedToTurns() == nil && h.ledger.unsettled == nil, r, "probe", errNotServing)
	default:
		h.serve(r, "vouch")
	}
	return true
}

func (h *Host) closedTo(kind Kind) *wire.Error {
	beforeSession := kind == Configure || kind == Activate || kind == VerifyWorkspace || kind == Peek
	switch {
	case beforeSession && h.bootstrap.state() == BootstrapFailed:
		return errBootstrapFailed
	case h.halted() != nil:
		return h.halted()
	case (beforeSession || kind == Suspend) && h.shutdown.state() != ShutdownRunning:
		return errShuttingDown
	case !beforeSession && !h.bootstrap.ready():
		return errNotReady
	default:
		return nil
	}
}

func (h *Host) refuse(r Request, err *wire.Error) {
	h.emit(Reply{r.ID, h.withKnownSent(r, err)})
}

// withKnownSent tells the sender of a message what this host did with its ID.
func (h *Host) withKnownSent(r Request, err *wire.Error) *wire.Error {
	if r.Kind != Send && r.Kind != Follow || err.Sent != "" {
		return err
	}
	if err == errMessageConflict {
		return err.WithSent(wire.SentNo) // This content was not sent, whatever the ID's first owner was.
	}
	return err.WithSent(h.Sent(r.Key))
}

// Sent tells whether a message has reached the model, as far as the host knows without asking an owner.
func (h *Host) Sent(message wire.UUID) wire.Sent {
	switch known, finished := h.finished[message]; {
	case finished && known.outcome == nil:
		return wire.SentYes
	case finished:
		return known.outcome.Sent
	case h.openTurn(message) != nil:
		return wire.SentUnknown
	default:
		return h.unlisted
	}
}

// sentIfFound is what a look at the journal shows. A prompt is stored before its send, so a miss proves that there was none.
func sentIfFound(look Done) wire.Sent {
	return pick(look.Err == nil && look.Signal != Found, wire.SentNo, wire.SentUnknown)
}

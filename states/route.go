package states

import (
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

func (h *Host) accept(r Request) {
	switch {
	case r.Kind == UseTool:
		h.tree.Open(&toolCall{request: r}, r.ID, r.Parent)
	case r.Kind == UseNetwork:
		h.tree.Open(&connection{request: r}, r.ID, r.Parent)
	case r.Kind == UseModel:
		h.tree.Open(&modelRequest{}, r.ID, r.Parent)
	case r.Kind == Meter:
		h.tree.Open(&usage{counted: r.Counted}, r.ID, 0)
	case r.Kind == Record:
		h.tree.Open(&record{}, r.ID, 0)
	case h.open(r.Kind) >= h.config.Limits.Requests:
		h.refuse(r, errTooManyRequests)
	default:
		h.parked = append(h.parked, r)
	}
}

// open counts the requests of a kind that are parked or being served.
func (h *Host) open(kind Kind) (n int) {
	for _, r := range h.parked {
		n += pick(r.Kind == kind, 1, 0)
	}
	for r := range fsm.All[*request](h.tree) {
		n += pick(r.request.Kind == kind, 1, 0)
	}
	return n
}

// withdraw drops a request that is still parked, so that abandoned retries do not pile up.
func (h *Host) withdraw(id RequestID) {
	if i := slices.IndexFunc(h.parked, func(r Request) bool { return r.ID == id }); i >= 0 {
		h.refuse(h.parked[i], errWithdrawn)
		h.parked = slices.Delete(h.parked, i, i+1)
	}
}

// routeParked hands each waiting request to its machine, once that can take it, and reports whether any went.
func (h *Host) routeParked() bool {
	waiting := len(h.parked)
	h.parked = slices.DeleteFunc(h.parked, h.route)
	return len(h.parked) < waiting
}

// route reports false if the request must wait for another one to end.
func (h *Host) route(r Request) bool {
	if err := h.closedTo(r.Kind); err != nil {
		h.refuse(r, err)
		return true
	}
	switch r.Kind {
	case Configure, Activate:
		return h.routeBootstrap(r)
	case Suspend:
		return h.routeSuspend(r)
	case VerifyWorkspace:
		return h.routeVerification(r)
	case Send, Follow:
		return h.routeMessage(r)
	case Seed:
		return h.routeSeed(r)
	case Refresh:
		return h.routeRefresh(r)
	case Cancel, Decide:
		h.serve(r, requestSteer)
	case Read, Peek:
		h.serve(r, requestRead)
	case Health:
		h.serveIf(h.closedToTurns() == nil && h.ledger().In(LedgerOpen), r, requestHealth, errNotServing)
	case Recheck:
		h.serve(r, requestRecheck)
	case Vouch:
		h.serve(r, requestReadiness)
	default:
		panic("no route for a request of the kind " + r.Kind)
	}
	return true
}

func (h *Host) closedTo(kind Kind) *wire.Error {
	beforeSession := kind == Configure || kind == Activate || kind == VerifyWorkspace || kind == Peek
	switch {
	case beforeSession && h.bootstrap().In(BootstrapFailed):
		return errBootstrapFailed
	case h.Halted() != nil:
		return h.Halted()
	case (beforeSession || kind == Suspend) && !h.shutdown().In(ShutdownRunning):
		return errShuttingDown
	case !beforeSession && !h.ready():
		return errNotReady
	default:
		return nil
	}
}

func (h *Host) refuse(r Request, err *wire.Error) {
	h.tree.Emit(fsm.Reply{To: r.ID, Err: h.withKnownSent(r, err)})
}

// IsMessage reports whether the request carries a prompt.
func (r Request) IsMessage() bool { return r.Kind == Send || r.Kind == Follow }

// withKnownSent tells the sender of a message what this host has done with its ID by now.
func (h *Host) withKnownSent(r Request, err *wire.Error) *wire.Error {
	switch {
	case !r.IsMessage():
		return err
	case err.Code == wire.CodeA2AMessageConflict:
		return err.WithSent(wire.SentNo) // This content was not sent, whatever the ID's first owner was.
	default:
		return err.WithSent(h.Sent(r.Key))
	}
}

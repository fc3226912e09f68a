package states

import (
	"cmp"
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// RequestState is the life of a request that moves no other machine: a
// replay, a read, a refresh, a cancellation or a person's decision.
type RequestState string

// The states of a request.
const (
	RequestReceived RequestState = "received"
	RequestAnswered RequestState = "answered"
	RequestRefused  RequestState = "refused"
)

type requestEvent string

var received = from(RequestReceived)

var requestChart = fsm.MustChart(RequestMachine, RequestReceived, []fsm.Edge[RequestState, requestEvent, Command]{
	{From: received, On: "probe", To: RequestAnswered, Do: do{{Answer}}},
	{From: received, On: "vouch", To: RequestAnswered, Do: do{{Check, CheckCaller}, {Answer}}},
	{From: received, On: "read", To: RequestAnswered, Do: do{{Check, CheckCaller}, {Fetch}, {Answer}}},
	{From: received, On: "steer", To: RequestAnswered, Do: do{{Check, CheckCaller}, {Steer}, {Answer}}},
	{From: received, On: "rotate", To: RequestAnswered, Do: do{{Check, CheckCaller}, {RotateGrant}, {Answer}}},
	{From: received, On: "flush_again", To: RequestAnswered, Do: do{{Check, CheckCaller, ConfirmSuspend}, {FlushWorkspace}, {Answer}}},
	{From: received, On: "decline", To: RequestRefused, Do: do{{Check, CheckCaller}}},
	{From: received, On: "refuse", To: RequestRefused},
})

type request struct {
	path[RequestState, requestEvent]
	request Request
	event   requestEvent
	// verdict is the reply to a request that is declined.
	verdict *wire.Error
}

// serve gives a request a machine of its own.
func (h *Host) serve(r Request, event requestEvent) {
	h.requests = append(h.requests, &request{path: newPath(requestChart, r.ID), request: r, event: event})
}

// decline refuses a request only once its caller has passed, because the refusal tells of
// another request: a turn's error may quote its prompt, and a conflict would let one be guessed.
func (h *Host) decline(r Request, verdict *wire.Error) {
	h.requests = append(h.requests, &request{path: newPath(requestChart, r.ID), request: r, event: "decline", verdict: verdict})
}

// step reports whether the request is over.
func (r *request) step(h *Host) bool {
	r.run(h, r.next)
	return r.caller == 0
}

func (r *request) next(h *Host) requestEvent {
	switch r.state() {
	case RequestReceived:
		return pick(r.failure == nil, r.event, "refuse")
	case RequestRefused:
		r.reply(h, h.withKnownSent(r.request, cmp.Or(r.failure, r.verdict)))
	case RequestAnswered:
	}
	return ""
}

// steer applies a cancellation or a decision, in the step in which its caller was checked.
func (h *Host) steer(id RequestID) *wire.Error {
	h.moved = true
	r := h.requests[slices.IndexFunc(h.requests, func(r *request) bool { return r.request.ID == id })].request
	if r.Kind == Cancel {
		return h.cancel(r.Key)
	}
	return h.decide(r)
}

// routeRefresh lets one rotation run at a time, and none twice.
func (h *Host) routeRefresh(r Request) bool {
	switch {
	case h.rotating():
		return false
	case h.suspension.state() == SuspensionSuspended:
		h.refuse(r, errSuspended)
	case r.Key == h.rotation.Key:
		h.serveIf(r.Fingerprint == h.rotation.Fingerprint, r, "vouch", errRefreshConflict)
	default:
		h.serveIf(!r.Superseded, r, "rotate", errProofSuperseded)
	}
	return true
}

func (h *Host) rotating() bool {
	return slices.ContainsFunc(h.requests, func(r *request) bool { return r.event == "rotate" })
}

// finish records a rotation as soon as Identity has made it, even if the reply to the caller then fails.
func (r *request) finish(h *Host, done Done) bool {
	if !r.path.finish(h, done) {
		return false
	}
	if done.Job.Command == RotateGrant && done.Err == nil {
		h.rotation = r.request
	}
	return true
}

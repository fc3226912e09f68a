package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// RequestMachine has an instance for each request that no other machine takes.
const RequestMachine fsm.Name = "request"

// RequestState is the life of a replay, a read, a cancellation or a person's decision.
type RequestState string

type requestEvent string

// The states and events of a request.
const (
	RequestReceived RequestState = "received"
	RequestAnswered RequestState = "answered"
	RequestRefused  RequestState = "refused"

	requestHealth     requestEvent = "health"
	requestReadiness  requestEvent = "readiness"
	requestVouch      requestEvent = "vouch"
	requestRecheck    requestEvent = "recheck"
	requestRead       requestEvent = "read"
	requestSteer      requestEvent = "steer"
	requestFlushAgain requestEvent = "flush_again"
	requestDecline    requestEvent = "decline"
	requestRefuse     requestEvent = "refuse"
)

// The commands of a request. Steer applies a cancellation or a decision, in the step in which its caller was checked.
var (
	Fetch = call("fetch", 0, orchestrator, events)
	Steer = vet("steer", fsm.Protected, func(h *Host, r *request) *wire.Error {
		if r.request.Kind == Cancel {
			return h.cancel(r.request.Key)
		}
		return h.decide(r.request)
	})
)

var (
	received = from(RequestReceived)
	declined = fsm.FailedAnd(fsm.Told("")).Named("it is to be refused for a reason that tells of another request")
)

var requestChart = fsm.MustChart[request](fsm.Spec[RequestState, requestEvent]{
	Name: RequestMachine, Purpose: "Serves one read, replay, cancellation or decision.",
	Many: true, End: fsm.Act((*Host).concludeRequest),
	Edges: []fsm.Edge[RequestState, requestEvent]{
		{From: received, On: requestHealth, To: RequestAnswered, When: fsm.Told("it asks whether the host is healthy"), Do: do{{Answer}}, Patience: Impatient},
		{From: received, On: requestReadiness, To: RequestAnswered, When: fsm.Told("it asks for a readiness receipt"), Do: do{{Check, CheckCaller}, {Answer}}, Patience: Impatient},
		{From: received, On: requestVouch, To: RequestAnswered, When: fsm.Told("it repeats one that took effect"), Do: do{{Check, CheckCaller}, {Answer}}},
		{From: received, On: requestRecheck, To: RequestAnswered, When: fsm.Told("a turn has waited since its last check"), Do: do{{Answer}}},
		{From: received, On: requestRead, To: RequestAnswered, When: fsm.Told("it reads a turn or a record"), Do: do{{Check, CheckCaller}, {Fetch}, {Answer}}},
		{From: received, On: requestSteer, To: RequestAnswered, When: fsm.Told("it cancels a turn, or decides an approval"), Do: do{{Check, CheckCaller}, {Steer}, {Answer}}},
		{From: received, On: requestFlushAgain, To: RequestAnswered, When: fsm.Told("it repeats the suspend"), Do: do{{Check, CheckCaller, ConfirmSuspend}, {FlushWorkspace}, {Answer}}},
		{From: received, On: requestDecline, To: RequestRefused, When: declined, Do: do{{Check, CheckCaller}}},
		{From: received, On: requestRefuse, To: RequestRefused, When: fsm.Failed},
	},
})

type request struct {
	fsm.Machine[RequestState, requestEvent]
	request Request
}

// serve gives a request a machine of its own.
func (h *Host) serve(r Request, event requestEvent) *request {
	m := &request{request: r}
	h.tree.Open(m, r.ID, 0)
	m.Tell(event)
	return m
}

func (h *Host) serveIf(allowed bool, r Request, event requestEvent, otherwise *wire.Error) {
	if allowed {
		h.serve(r, event)
	} else {
		h.refuse(r, otherwise)
	}
}

// decline refuses a request only once its caller has passed, because the refusal tells of
// another request: a turn's error may quote its prompt, and a conflict would let one be guessed.
func (h *Host) decline(r Request, verdict *wire.Error) { h.serve(r, requestDecline).Interrupt(verdict) }

func (h *Host) concludeRequest(r *request) *wire.Error {
	if r.In(RequestAnswered) {
		return nil
	}
	return h.withKnownSent(r.request, r.Failure())
}

// Package states holds the host's lifecycles as tables, and Host.Step, which
// runs them. It is pure: no I/O, clock, randomness, goroutine or lock. Time
// passes only as jobs that return, and credentials never enter it.
package states

import (
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// The machines. The last five have an instance for each request, named by its ID.
const (
	RegistrationMachine fsm.Name = "registration"
	BootstrapMachine    fsm.Name = "bootstrap"
	SessionMachine      fsm.Name = "session"
	CredentialMachine   fsm.Name = "credential"
	WatchMachine        fsm.Name = "watch"
	SuspensionMachine   fsm.Name = "suspension"
	ShutdownMachine     fsm.Name = "shutdown"
	TurnMachine         fsm.Name = "turn"
	ModelMachine        fsm.Name = "model"
	ToolMachine         fsm.Name = "tool"
	UsageMachine        fsm.Name = "usage"
	RequestMachine      fsm.Name = "request"
)

// Host composes the machines of one process.
type Host struct {
	config Config

	registration registration
	bootstrap    bootstrap
	session      session
	credential   credential
	watch        watch
	suspension   suspension
	shutdown     shutdown
	ledger       ledger

	// turns are open, in order of arrival. running is the one that has the session.
	turns   []*turn
	running *turn
	tools   []*toolCall
	models  []*modelRequest

	// parked requests wait for another of their kind to end.
	parked   []Request
	requests []*request
	// rotation is the last Refresh that took effect.
	rotation Request

	finished      map[wire.UUID]finishedTurn
	finishedOrder []wire.UUID
	// unlisted is what is known of a message that is neither open nor finished: that it was
	// never sent, unless the journal may hold turns of an earlier host, or evicted ones.
	unlisted wire.Sent

	// out and moved belong to the step in progress.
	out   []Output
	moved bool
}

// New returns a host that waits for its configuration.
func New(config Config) *Host {
	h := &Host{config: config, finished: map[wire.UUID]finishedTurn{}, unlisted: wire.SentUnknown}
	h.registration.path = newPath(registrationChart, 0)
	h.bootstrap.path = newPath(bootstrapChart, 0)
	h.session.path = newPath(sessionChart, 0)
	h.credential.path = newPath(credentialChart, 0)
	h.watch.path = newPath(watchChart, 0)
	h.suspension.path = newPath(suspensionChart, 0)
	h.shutdown.path = newPath(shutdownChart, 0)
	return h
}

// Step takes one input and moves every machine as far as it can go. The
// outputs are in order, and valid until the next call.
func (h *Host) Step(input Input) []Output {
	h.out = h.out[:0]
	switch input := input.(type) {
	case Request:
		h.accept(input)
	case Done:
		h.finish(input)
	case Terminate:
		h.shutdown.terminate(h)
	}
	for h.moved = true; h.moved; {
		h.moved = false
		h.stepMachines()
	}
	for m := range h.machines() {
		m.endStep()
	}
	return h.out
}

// stepMachines goes from cause to effect: whatever can end a send comes before what needs one.
func (h *Host) stepMachines() {
	h.bootstrap.run(h, h.bootstrap.next)
	h.session.step(h)
	h.credential.step(h)
	h.ledger.step(h)
	h.routeParked()
	h.bootstrap.run(h, h.bootstrap.next)
	h.requests = slices.DeleteFunc(h.requests, func(r *request) bool { return r.step(h) })
	h.stepTurns()
	h.watch.step(h)
	h.models = slices.DeleteFunc(h.models, func(m *modelRequest) bool { return m.step(h) })
	h.tools = slices.DeleteFunc(h.tools, func(c *toolCall) bool { return c.step(h) })
	h.suspension.run(h, h.suspension.next)
	h.shutdown.run(h, h.shutdown.next)
}

func (h *Host) finish(done Done) {
	for m := range h.machines() {
		if m.finish(h, done) {
			h.observe(done)
			return
		}
	}
}

// observe takes from a job's result what concerns more than its own machine.
func (h *Host) observe(done Done) {
	switch {
	case done.Signal == SecretLost:
		h.registration.lose(h, done.Err)
		h.shutdown.terminate(h)
	case done.Job.Command == Check:
		h.registration.observe(h, done)
	case done.Job.Command == ReadHistory && done.Job.Ticket.Machine.Chart == BootstrapMachine:
		h.unlisted = sentIfFound(done)
	case done.Signal == SessionLost:
		h.session.lose(h)
	}
}

// halted returns why no guarded edge may run any more, or nil.
func (h *Host) halted() *wire.Error {
	if h.registration.failure == nil && h.shutdown.closing() {
		return errShuttingDown
	}
	return h.registration.failure
}

// waitIsOver reports whether a wait's condition holds, or why it never will.
func (h *Host) waitIsOver(c Command, caller RequestID) (bool, *wire.Error) {
	switch c {
	case AwaitUsage:
		return !h.ledger.open(), h.ledger.unsettled
	case AwaitLedgerRoom:
		return len(h.ledger.records) < h.config.Limits.UnacknowledgedUsage, h.ledger.unsettled
	case SettleUsage:
		return !h.ledger.open(), nil
	case AwaitSession:
		return h.session.usable(), nil
	case AwaitCredential:
		return h.credential.state() == CredentialValid, nil
	case AwaitApproval:
		return h.toolCall(caller).consent != 0, nil
	case AwaitDrain:
		return len(h.turns)+len(h.tools)+len(h.models) == 0, nil
	default:
		return !h.busy(), nil
	}
}

func (h *Host) emit(output Output) {
	h.out = append(h.out, output)
	h.moved = true
}

package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// Charts returns every lifecycle of the host. Machines move in this order, causes
// before their effects, so that a request which fails is told the first cause.
func Charts() []*fsm.Chart {
	return []*fsm.Chart{
		grantChart, registrationChart, shutdownChart, bootstrapChart, sessionChart, cacheChart, credentialChart, ledgerChart, usageChart, recordChart,
		rotationChart, requestChart, seedChart, turnChart, watchChart, modelChart, toolChart, checkpointChart, connectionChart, suspensionChart, resumptionChart,
	}
}

// Host is the machines of one process, and what outlasts them.
type Host struct {
	config Config
	tree   *fsm.Tree

	// parked requests wait for another of their kind to end.
	parked   []Request
	finished finishedTurns
	// callIDs are those of the send in progress, since the runtime runs a repeated one twice.
	callIDs map[string]bool
	// consents are the answers that outlast their connections, by the hash of host and port.
	consents map[wire.Hash]wire.Consent
}

// New returns a host that waits for its configuration.
func New(config Config) *Host {
	h := &Host{config: config, finished: finishedTurns{unlisted: wire.SentUnknown}, consents: map[wire.Hash]wire.Consent{}}
	h.tree = fsm.NewTree(h, Charts()...)
	return h
}

// Step takes one input and moves every machine as far as it can go. The
// outputs are in order, and valid until the next call.
func (h *Host) Step(input Input) []Output {
	switch input := input.(type) {
	case Request:
		h.accept(input)
	case Withdraw:
		h.withdraw(input.ID)
	case Ended:
		h.end(input.ID)
	case Done:
		if m := h.tree.Finish(fsm.Done(input)); m != nil {
			h.learn(m, input)
		}
	case Terminate:
		h.shutdown().Tell(shutdownTerminate)
	}
	for h.tree.Run(); h.routeParked(); {
		h.tree.Run()
	}
	return h.tree.EndStep()
}

// learn passes on what a job's result means to other machines than its own.
func (h *Host) learn(m fsm.Node, done Done) {
	switch done.Job.Command {
	case Check:
		h.learnOfAuthority(done)
	case RotateGrant:
		h.grant().learnOfRotation(done)
	case ReadHistory:
		if m.ID().Chart == BootstrapMachine {
			h.finished.unlisted = sentIfFound(done)
		}
	case Probe, SendPrompt:
		h.learnOfSend(m.(*turn), done)
	}
	switch done.Signal {
	case SecretLost:
		h.grant().Interrupt(done.Err)
	case PlainOwners:
		h.bootstrap().profile.Plain = true
	case SessionLost:
		h.session().Tell(sessionLose)
	}
}

// Halted returns why the host may do nothing more that needs authority, or nil.
func (h *Host) Halted() *wire.Error {
	switch r := h.registration(); {
	case r.In(RegistrationStale, RegistrationRevoked, RegistrationExpired):
		return r.Failure()
	case h.shutdown().In(ShutdownSaved, ShutdownStopped):
		return errShuttingDown
	default:
		return nil
	}
}

// Views describes every machine that exists now.
func (h *Host) Views() (views []fsm.View) {
	for m := range fsm.All[fsm.Node](h.tree) {
		views = append(views, m.View())
	}
	return views
}

// working reports whether any machine has a transition pending, but those of one chart.
func (h *Host) working(except fsm.Name) bool {
	return fsm.Find(h.tree, func(m fsm.Node) bool { return !m.AtRest() && m.ID().Chart != except }) != nil
}

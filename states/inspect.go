package states

import (
	"iter"
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// Chart is a lifecycle without its types.
type Chart interface {
	Table() fsm.Table
	Visualize() string
}

// Charts returns every lifecycle that Step runs.
func Charts() []Chart {
	return []Chart{
		registrationChart, bootstrapChart, turnChart, modelChart, toolChart, usageChart,
		watchChart, sessionChart, credentialChart, requestChart, suspensionChart, shutdownChart,
	}
}

// View is one machine as it stands.
type View struct {
	Machine fsm.ID
	State   string
	// On and To describe the pending transition, if there is one.
	On, To string
	// Jobs are the commands that are out.
	Jobs []Command
	// Outage is the owner's failure that is being retried; Failure, why the machine gave up.
	Outage, Failure *wire.Error
}

// Views describes every machine that exists now.
func (h *Host) Views() []View {
	var views []View
	for m := range h.machines() {
		views = append(views, m.view())
	}
	return views
}

// machine is what the host does to every path alike.
type machine interface {
	finish(*Host, Done) bool
	endStep()
	view() View
	appendKey([]byte) []byte
}

func (h *Host) machines() iter.Seq[machine] {
	return func(yield func(machine) bool) {
		_ = yield(&h.registration) && yield(&h.bootstrap) && yield(&h.session) && yield(&h.credential) &&
			yield(&h.watch) && yield(&h.suspension) && yield(&h.shutdown) &&
			each(h.turns, yield) && each(h.models, yield) && each(h.tools, yield) &&
			each(h.ledger.records, yield) && each(h.requests, yield)
	}
}

func each[M machine](machines []M, yield func(machine) bool) bool {
	for _, m := range machines {
		if !yield(m) {
			return false
		}
	}
	return true
}

func (p *path[S, E]) view() View {
	v := View{Machine: p.machine.ID(), State: string(p.state()), Jobs: slices.Collect(p.busy.all()), Outage: p.outage, Failure: p.failure}
	if edge, _ := p.machine.Pending(); edge != nil {
		v.On, v.To = string(edge.On), string(edge.To)
	}
	return v
}

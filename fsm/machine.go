package fsm

import (
	"context"
	"errors"
	"fmt"

	looplab "github.com/looplab/fsm"
)

// Errors of the two-phase protocol.
var (
	ErrBusy    = errors.New("another transition is pending")
	ErrIllegal = errors.New("no such edge")
	ErrStale   = errors.New("the ticket's transition is over")
)

// ID names one machine. A chart with a single machine uses instance zero.
type ID struct {
	Chart    Name
	Instance uint64
}

// Ticket names one prepared transition of one machine.
type Ticket struct {
	Machine ID
	Serial  uint32
}

// Machine is one walk of a chart. It is not safe for concurrent use; copy it with Clone.
type Machine[S, E ~string, C Command] struct {
	chart   *Chart[S, E, C]
	ticket  Ticket
	state   S
	pending *Edge[S, E, C]
	// inner is built on first use, so that a clone that never moves costs nothing.
	inner *looplab.FSM
}

// New returns a machine in the chart's initial state.
func (c *Chart[S, E, C]) New(instance uint64) Machine[S, E, C] {
	return Machine[S, E, C]{chart: c, state: c.initial, ticket: Ticket{Machine: ID{c.name, instance}}}
}

// ID names the machine.
func (m *Machine[S, E, C]) ID() ID { return m.ticket.Machine }

// State is the last committed state.
func (m *Machine[S, E, C]) State() S { return m.state }

// Pending returns the prepared edge and its ticket, or nil if the machine is at rest.
func (m *Machine[S, E, C]) Pending() (*Edge[S, E, C], Ticket) { return m.pending, m.ticket }

// Prepare parks the transition for an event. The state does not change yet.
func (m *Machine[S, E, C]) Prepare(event E) (*Edge[S, E, C], Ticket, error) {
	switch err := park(m.engine(), event); {
	case is[looplab.AsyncError](err):
		m.pending = m.chart.byEvent[origin[S, E]{m.state, event}]
		m.ticket.Serial++
		return m.pending, m.ticket, nil
	case is[looplab.InTransitionError](err):
		return nil, Ticket{}, fmt.Errorf("%s on %s: %w", m.chart.name, event, ErrBusy)
	default:
		return nil, Ticket{}, fmt.Errorf("%s in %s on %s: %w", m.chart.name, m.state, event, ErrIllegal)
	}
}

// Commit completes the transition that the ticket names.
func (m *Machine[S, E, C]) Commit(ticket Ticket) error {
	if m.pending == nil || ticket != m.ticket {
		return ErrStale
	}
	engine := m.engine()
	if err := engine.Transition(); err != nil {
		return fmt.Errorf("%s on %s: %w", m.chart.name, m.pending.On, err)
	}
	m.state, m.pending = S(engine.Current()), nil
	return nil
}

// Abort drops the pending transition. looplab's own CancelTransition wedges
// it for good, so the inner machine is rebuilt at the committed state.
func (m *Machine[S, E, C]) Abort() { m.pending, m.inner = nil, nil }

// Clone returns an independent machine with the same state and pending transition.
func (m *Machine[S, E, C]) Clone() Machine[S, E, C] {
	clone := *m
	clone.inner = nil
	return clone
}

var parkEveryEdge = looplab.Callbacks{"leave_state": func(_ context.Context, e *looplab.Event) { e.Async() }}

func (m *Machine[S, E, C]) engine() *looplab.FSM {
	if m.inner == nil {
		m.inner = looplab.NewFSM(string(m.state), m.chart.events, parkEveryEdge)
		if m.pending != nil {
			_ = park(m.inner, m.pending.On) // It parked before, from the same state.
		}
	}
	return m.inner
}

// park never passes a caller's context: a cancelled one wedges looplab.
func park[E ~string](engine *looplab.FSM, event E) error {
	return engine.Event(context.Background(), string(event))
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

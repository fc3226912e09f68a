package fsm

import (
	"cmp"
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
)

// Machine is one walk of a chart with the states S and the events E. A program
// embeds it in a type of its own, beside the data that the chart's guards read.
type Machine[S, E ~string] struct{ walk }

// Node is any type that embeds a Machine.
type Node interface {
	ID() ID
	Parent() Node
	AtRest() bool
	Awaits(*Command) bool
	Failure() *wire.Error
	Signalled(Signal) bool
	Interrupt(*wire.Error)
	View() View
	base() *walk
}

type typed[S, E ~string] interface {
	Node
	State() S
	Tell(E)
}

// walk is the part of a Machine that does not depend on its types.
type walk struct {
	tree  *Tree
	self  Node
	chart *Chart
	// parent is the instance of the parent's chart.
	parent Caller
	ticket Ticket
	// caller is owed a reply.
	caller Caller
	position
	progress

	// told is the event that has happened, until its edge is taken.
	told string
	// failure is why the machine is failing. An edge that handles it makes it the cause.
	failure, cause *wire.Error
	failedBy       *Command
	// signal is the last that a job of the last transition gave.
	signal Signal
}

// State is the last committed state.
func (m *Machine[S, E]) State() S { return S(m.state()) }

// In reports whether the machine is in one of the states.
func (m *Machine[S, E]) In(states ...S) bool { return slices.Contains(states, m.State()) }

// Stays is In for a machine that is not failing, and has not been told to move on.
func (m *Machine[S, E]) Stays(states ...S) bool {
	return m.told == "" && !m.failing() && m.In(states...)
}

// Tell lets the machine know that an event has happened. An edge that is guarded by
// [Told] fires, and one that is pending stops waiting. A state with no such edge ignores it.
func (m *Machine[S, E]) Tell(event E) {
	if slices.ContainsFunc(m.chart.from[m.state()], func(r *row) bool { return r.on == string(event) }) {
		m.told, m.tree.moved = string(event), true
	}
}

// Serve is Tell for a request that the machine is to answer. It must owe no other reply.
func (m *Machine[S, E]) Serve(caller Caller, event E) {
	m.caller = caller
	m.Tell(event)
}

func (m *walk) base() *walk { return m }

// ID names the machine.
func (m *walk) ID() ID { return m.ticket.Machine }

// Parent returns the machine's parent, for as long as that lets it work, and then nil.
func (m *walk) Parent() Node {
	within := &m.chart.parent
	parent := m.tree.find(ID{within.chart, m.parent})
	if parent == nil || parent.failing() || !slices.Contains(within.states, parent.state()) {
		return nil
	}
	return parent.self
}

// AtRest reports that no transition is pending.
func (m *walk) AtRest() bool { return m.pending == nil }

// Serving reports whether the machine owes a reply.
func (m *walk) Serving() bool { return m.caller != 0 }

// Awaits reports whether the machine is held up by a wait.
func (m *walk) Awaits(c *Command) bool { return m.todo&m.chart.bit(c) != 0 && !m.aborting }

// Failure is why the machine is failing, or the failure that its last edge handled.
func (m *walk) Failure() *wire.Error { return cmp.Or(m.failure, m.cause) }

// FailedBy reports whether the Failure was this command's.
func (m *walk) FailedBy(c *Command) bool { return m.failedBy == c }

// Signalled reports whether a job of the last transition gave this signal.
func (m *walk) Signalled(s Signal) bool { return m.signal == s }

// Interrupt fails the machine, unless it is failing already, or settling.
func (m *walk) Interrupt(cause *wire.Error) {
	if m.pending == nil || m.pending.needsAuthority() {
		m.abort(cause)
	}
}

func (m *walk) failing() bool { return m.failure != nil || m.pending != nil && m.pending.when.failed }

func (m *walk) final() bool { return len(m.chart.from[m.state()]) == 0 }

func (r *row) needsAuthority() bool { return r.class == Guarded || r.class == Recording }

// run drives the machine as far as it can go.
func (m *walk) run() {
	m.heed()
	for m.pending == nil || m.advance() {
		next := m.choose()
		if next == nil {
			return
		}
		m.prepare(next)
	}
}

// heed fails a machine that has lost its authority or its parent.
func (m *walk) heed() {
	if m.pending != nil && m.pending.needsAuthority() {
		if cause := m.tree.world.Halted(); cause != nil {
			m.abort(cause)
			m.failure = cause // It explains whatever else went wrong.
		}
	}
	if within := &m.chart.parent; within.chart != "" && !m.failing() && m.Parent() == nil {
		cause := within.cause
		if cause == nil {
			cause = m.tree.find(ID{within.chart, m.parent}).Failure()
		}
		m.abort(cause)
	}
}

// choose returns the first row that may fire, or nil.
func (m *walk) choose() *row {
	for _, r := range m.chart.from[m.state()] {
		if g := r.when; g.failed == (m.failure != nil) && (!g.told || m.told == r.on) && g.allows(m) {
			return r
		}
	}
	return nil
}

func (m *walk) prepare(r *row) {
	m.park(m.chart, r)
	m.ticket.Serial++
	m.progress = progress{passed: m.passed}
	if m.failure == nil {
		m.failedBy = nil
	}
	m.cause, m.failure, m.signal, m.told = m.failure, nil, "", ""
	m.report(r, m.state(), Prepared)
	m.heed()
}

func (m *walk) commit() {
	r, origin, replies := m.pending, m.state(), m.todo != 0
	m.complete(m.chart)
	m.report(r, origin, Committed)
	m.progress, m.told = progress{passed: m.passed}, ""
	switch {
	case m.final() && m.chart.end != nil:
		m.reply(m.chart.end(m.tree.world, m.self))
	case m.final():
		m.reply(m.cause)
	case replies:
		m.reply(m.cause)
		m.cause = nil // The machine lives on, and the failure was its caller's.
	}
}

// reply pays what is owed to the caller, once. Their check does not pass to the next one.
func (m *walk) reply(err *wire.Error) {
	if m.caller != 0 {
		m.tree.Emit(Reply{m.caller, err})
		m.caller, m.passed = 0, 0
	}
}

func (m *walk) report(r *row, origin string, phase Phase) {
	final := phase == Committed && m.final()
	m.tree.Emit(Moved{
		Machine: m.ID(), From: origin, On: r.on, To: r.to, Phase: phase, Routine: r.routine, Caller: m.caller, Err: m.Failure(),
		Final: final, Replies: m.caller != 0 && phase == Committed && (final || m.todo != 0),
	})
}

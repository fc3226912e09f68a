package fsm

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
)

// World is the program that a tree runs in. Guards, conditions and actions get it back under its own type.
type World interface {
	// Halted returns why no edge that needs authority may run any more, or nil.
	Halted() *wire.Error
}

// Tree is all the machines of a program. It is not safe for concurrent use.
type Tree struct {
	world  World
	charts []*Chart
	// walks has a list for each chart, in order of arrival.
	walks [][]*walk
	out   []Output
	moved bool
}

// NewTree starts the machine of each chart that has only one. Machines move in the order of the charts.
func NewTree(world World, charts ...*Chart) *Tree {
	t := &Tree{world: world, charts: charts, walks: make([][]*walk, len(charts))}
	for _, c := range charts {
		if !c.many {
			t.Add(c.create(), 0, 0)
		}
	}
	return t
}

// Add starts a machine, as the instance of its chart and under that of its parent's.
// It leaves the tree again when it reaches a final state.
func (t *Tree) Add(n Node, instance, parent Caller) {
	rank := slices.IndexFunc(t.charts, func(c *Chart) bool { return c.owns(n) })
	if rank < 0 {
		panic(fmt.Sprintf("the tree has no chart for %T", n))
	}
	c, m := t.charts[rank], n.base()
	*m = walk{tree: t, self: n, chart: c, parent: parent, ticket: Ticket{Machine: ID{c.name, instance}}, position: c.positionAt(c.initial())}
	t.walks[rank], t.moved = append(t.walks[rank], m), true
}

// Open is Add for a machine that exists to answer one request, and is named after it.
func (t *Tree) Open(n Node, caller, parent Caller) {
	t.Add(n, caller, parent)
	n.base().caller = caller
}

// Finish gives a job's result to its machine, and returns that. It returns nil for a job that is not out.
func (t *Tree) Finish(done Done) Node {
	if m := t.find(done.Job.Ticket.Machine); m != nil && m.finish(done) {
		return m.self
	}
	return nil
}

// Run moves every machine as far as it can go.
func (t *Tree) Run() {
	for t.moved = true; t.moved; {
		t.moved = false
		for rank, c := range t.charts {
			for _, m := range t.walks[rank] {
				m.run()
			}
			if c.many {
				t.walks[rank] = slices.DeleteFunc(t.walks[rank], (*walk).final)
			}
		}
	}
}

// Emit adds an output to the step.
func (t *Tree) Emit(o Output) { t.out, t.moved = append(t.out, o), true }

// EndStep returns the step's outputs in order. They are valid until the next step emits one.
func (t *Tree) EndStep() []Output {
	for m := range t.all() {
		m.endStep()
	}
	out := t.out
	t.out = t.out[:0]
	return out
}

func (t *Tree) all() iter.Seq[*walk] {
	return func(yield func(*walk) bool) {
		for _, walks := range t.walks {
			for _, m := range walks {
				if !yield(m) {
					return
				}
			}
		}
	}
}

func (t *Tree) find(id ID) *walk {
	walks := t.walks[slices.IndexFunc(t.charts, func(c *Chart) bool { return c.name == id.Chart })]
	if i := slices.IndexFunc(walks, func(m *walk) bool { return m.ID().Instance == id.Instance }); i >= 0 {
		return walks[i]
	}
	return nil
}

// Has reports whether the tree has a machine of a chart, or a child that has outlasted one.
func (t *Tree) Has(chart Name) bool {
	for rank, c := range t.charts {
		if (c.name == chart || c.parent.chart == chart) && slices.ContainsFunc(t.walks[rank], func(m *walk) bool { return !m.final() }) {
			return true
		}
	}
	return false
}

// All yields the machines that have a type, chart by chart and oldest first.
func All[M Node](t *Tree) iter.Seq[M] {
	return func(yield func(M) bool) {
		for _, walks := range t.walks {
			for _, m := range walks {
				n, ok := m.self.(M)
				if !ok {
					break // The machines of one chart have one type.
				}
				if left := m.chart.many && m.final(); !left && !yield(n) {
					return
				}
			}
		}
	}
}

// Find returns the oldest machine of a type that fits, or nil.
func Find[M Node](t *Tree, fits func(M) bool) (none M) {
	for m := range All[M](t) {
		if fits(m) {
			return m
		}
	}
	return none
}

// The returns the machine of a chart that has only one.
func The[M Node](t *Tree) M { return Find(t, func(M) bool { return true }) }

// Count returns how many machines have a type.
func Count[M Node](t *Tree) (n int) {
	for range All[M](t) {
		n++
	}
	return n
}

// Clone returns an independent copy for another world, from which another interleaving can be tried.
func (t *Tree) Clone(world World) *Tree {
	clone := &Tree{world: world, charts: t.charts, walks: make([][]*walk, len(t.walks))}
	all := make([]*walk, 0, 2*len(t.walks))
	for rank, walks := range t.walks {
		for _, m := range walks {
			m.shared = true
			n := m.chart.clone(m.self)
			n.base().tree, n.base().self = clone, n
			all = append(all, n.base())
		}
		clone.walks[rank] = slices.Clip(all[len(all)-len(walks):])
	}
	return clone
}

// AppendKey appends bytes that are equal, within one process, for two trees that will
// behave alike. Ticket serials are left out: they only count the transitions so far.
func (t *Tree) AppendKey(key []byte) []byte {
	for m := range t.all() {
		key = appendTexts(key, string(m.chart.name), m.state(), m.told, string(m.signal))
		key = appendNumbers(key, m.chart.digest(m.self), uint64(m.ID().Instance), uint64(m.parent), uint64(m.caller))
		key = appendNumbers(key, uint64(m.chart.bit(m.failedBy)), uint64(slices.Index(m.chart.rows, m.pending)+1))
		key = AppendError(AppendError(key, m.failure), m.cause)
		if m.pending != nil {
			key = AppendError(appendNumbers(key, uint64(m.stage), uint64(m.todo), uint64(m.round), uint64(m.busy), uint64(m.stopped)), m.outage)
		}
	}
	return append(key, 0)
}

// AppendError appends the part of an error that a decision can depend on.
func AppendError(key []byte, err *wire.Error) []byte {
	if err == nil {
		return append(key, 0)
	}
	return appendTexts(key, string(err.Code), string(err.Sent))
}

func appendTexts(key []byte, texts ...string) []byte {
	for _, text := range texts {
		key = append(append(key, text...), 0)
	}
	return key
}

func appendNumbers(key []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		key = binary.AppendUvarint(key, n)
	}
	return key
}

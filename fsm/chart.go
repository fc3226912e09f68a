package fsm

import (
	"fmt"
	"hash/maphash"

	looplab "github.com/looplab/fsm"

	"github.com/agenthost/agenthost/spec/wire"
)

// Name names a chart.
type Name string

// Class tells how an edge stands to authority.
type Class string

// The classes of edge. Left out, it is Guarded for an edge with jobs or an Answer, and Noting for any other.
const (
	// Guarded edges stop when authority is lost, and commit only on a fresh check.
	Guarded Class = "guarded"
	// Recording edges stop likewise, but need no last check: their target only says what has happened.
	Recording Class = "recording"
	// Settling edges run without authority: they pay, wait or clean up.
	Settling Class = "settling"
	// Noting edges need nothing from outside, and commit at once.
	Noting Class = "noting"
)

// Patience names how long an edge retries an owner that gives no verdict. The runner puts a time to it.
type Patience string

// Edge is one row of a chart.
type Edge[S, E ~string] struct {
	From []S
	On   E
	To   S
	When Guard
	// Do lists the stages in order. The commands of one stage run concurrently.
	Do       [][]*Command
	Class    Class
	Patience Patience
	// Routine marks what a healthy program does unasked, which traces and logs leave out.
	Routine bool
}

// Spec is all that there is to say about one kind of machine.
type Spec[S, E ~string] struct {
	Name Name
	// Purpose is one sentence for the diagrams.
	Purpose string
	// Many charts have a machine for each [Tree.Add]. Any other has one, for as long as its tree.
	Many   bool
	Parent Parent
	// Edges are tried in order. A machine starts in the first state of the first.
	Edges []Edge[S, E]
	// End, if set, runs when a machine reaches a final state. It returns what the caller is told.
	End Action
}

// Parent ties a machine's life to another's.
type Parent struct {
	chart  Name
	states []string
	cause  *wire.Error
}

// Within makes a machine the child of one of a chart. Once that fails, or is in none of
// the states, the child fails too: with the cause or, if that is nil, with its parent's.
func Within[S ~string](chart Name, cause *wire.Error, states ...S) Parent {
	return Parent{chart, texts(states), cause}
}

// Chart is a validated, immutable table.
type Chart struct {
	name    Name
	purpose string
	many    bool
	parent  Parent
	end     Action

	rows   []*row
	from   map[string][]*row
	events looplab.Events
	// commands numbers those that the rows use, for the sets below and in each walk.
	commands                                           []*Command
	protected, reads, waits, acts, optional, stoppable set
	replies                                            set

	// These know the machine's own type.
	owns   func(Node) bool
	create func() Node
	clone  func(Node) Node
	digest func(Node) uint64
}

var seed = maphash.MakeSeed()

// MustChart ties a table to the type T, which embeds its [Machine]. T is comparable,
// so that a copy is a whole clone and equal ones behave alike. What it points to must never change.
// Tables are part of the program, so it panics at one that is not valid.
func MustChart[T comparable, P interface {
	*T
	typed[S, E]
}, S, E ~string](spec Spec[S, E]) *Chart {
	c := &Chart{
		name: spec.Name, purpose: spec.Purpose, many: spec.Many, parent: spec.Parent, end: spec.End,
		from: map[string][]*row{}, commands: []*Command{Check, Backoff},
		owns:   func(n Node) bool { _, ok := n.(P); return ok },
		create: func() Node { return P(new(T)) },
		clone:  func(n Node) Node { return P(new(*n.(P))) },
		digest: func(n Node) uint64 {
			data := *n.(P)
			*P(&data).base() = walk{}
			return maphash.Comparable(seed, data)
		},
	}
	for _, e := range spec.Edges {
		r := &row{from: texts(e.From), on: string(e.On), to: string(e.To), when: e.When, class: e.Class, patience: e.Patience, routine: e.Routine}
		if err := c.add(r, e.Do); err != nil {
			panic(fmt.Errorf("chart %s, edge %s: %w", c.name, e.On, err))
		}
	}
	if err := c.seal(); err != nil {
		panic(fmt.Errorf("chart %s: %w", c.name, err))
	}
	return c
}

func (c *Chart) initial() string { return c.rows[0].from[0] }

func texts[S ~string](list []S) []string {
	all := make([]string, len(list))
	for i, s := range list {
		all[i] = string(s)
	}
	return all
}

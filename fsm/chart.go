// Package fsm is a typed, two-phase layer on looplab/fsm. A Chart is a
// lifecycle written as a table. A Machine walks it: a transition is prepared,
// its commands are performed elsewhere, and then it commits or aborts.
package fsm

import (
	"errors"
	"fmt"
	"slices"

	looplab "github.com/looplab/fsm"
)

// Name names a chart.
type Name string

// Command is an effect that an edge asks for.
type Command interface {
	comparable
	fmt.Stringer
	// Protected reports whether the effect needs a fresh authority check.
	Protected() bool
}

// Class tells what an edge needs before it may commit.
type Class string

// The classes of edge.
const (
	// Guarded edges commit only on a fresh authority check.
	Guarded Class = "guarded"
	// Settling edges run without authority: they pay, wait or clean up.
	Settling Class = "settling"
	// Noting edges record a fact. They have no commands and commit at once.
	Noting Class = "noting"
)

// Edge is one row of a chart.
type Edge[S, E ~string, C Command] struct {
	From []S
	On   E
	To   S
	// Do lists the stages in order. The commands of one stage run concurrently.
	Do [][]C
	// Settles exempts the edge from the authority check.
	Settles bool
}

// Class is derived, so that an edge with commands is guarded unless it says otherwise.
func (e *Edge[S, E, C]) Class() Class {
	switch {
	case e.Settles:
		return Settling
	case len(e.Do) == 0:
		return Noting
	default:
		return Guarded
	}
}

type origin[S, E ~string] struct {
	from S
	on   E
}

// Chart is a validated, immutable table of edges.
type Chart[S, E ~string, C Command] struct {
	name    Name
	initial S
	edges   []Edge[S, E, C]
	byEvent map[origin[S, E]]*Edge[S, E, C]
	events  looplab.Events
}

// NewChart rejects what looplab would accept and then mishandle: it overwrites
// duplicate rows silently, and cannot park an edge from a state to itself.
func NewChart[S, E ~string, C Command](name Name, initial S, edges []Edge[S, E, C]) (*Chart[S, E, C], error) {
	c := &Chart[S, E, C]{name: name, initial: initial, edges: edges, byEvent: map[origin[S, E]]*Edge[S, E, C]{}}
	for i := range edges {
		if err := c.add(&edges[i]); err != nil {
			return nil, fmt.Errorf("chart %s, edge %s: %w", name, edges[i].On, err)
		}
	}
	reached := c.reachable()
	for _, e := range edges {
		for _, from := range e.From {
			if !reached[from] {
				return nil, fmt.Errorf("chart %s: state %s is unreachable", name, from)
			}
		}
	}
	return c, nil
}

// MustChart is NewChart for tables that are part of the program.
func MustChart[S, E ~string, C Command](name Name, initial S, edges []Edge[S, E, C]) *Chart[S, E, C] {
	c, err := NewChart(name, initial, edges)
	if err != nil {
		panic(err)
	}
	return c
}

func (c *Chart[S, E, C]) add(e *Edge[S, E, C]) error {
	if len(e.From) == 0 {
		return errors.New("no source state")
	}
	if e.Settles && slices.ContainsFunc(slices.Concat(e.Do...), C.Protected) {
		return errors.New("a settling edge has a protected command")
	}
	sources := make([]string, len(e.From))
	for i, from := range e.From {
		key := origin[S, E]{from, e.On}
		if from == e.To {
			return fmt.Errorf("leads from %s to itself", from)
		}
		if c.byEvent[key] != nil {
			return fmt.Errorf("leaves %s twice", from)
		}
		c.byEvent[key] = e
		sources[i] = string(from)
	}
	c.events = append(c.events, looplab.EventDesc{Name: string(e.On), Src: sources, Dst: string(e.To)})
	return nil
}

func (c *Chart[S, E, C]) reachable() map[S]bool {
	reached := map[S]bool{c.initial: true}
	for grew := true; grew; {
		grew = false
		for key, e := range c.byEvent {
			if reached[key.from] && !reached[e.To] {
				reached[e.To], grew = true, true
			}
		}
	}
	return reached
}

// Package diagram draws charts as Mermaid, DOT and SVG. The same tables always
// give the same bytes, and no format needs another program.
//
// In an SVG, the root has data-diagram. Each state has data-state. Each row of
// the table has data-event, data-to and data-from, a list of states separated by
// spaces. In the overview, each machine has data-machine. Adding the class "lit"
// to any of these highlights it. There are no IDs, so drawings can share a page.
package diagram

import (
	"fmt"
	"strings"

	"github.com/agenthost/agenthost/fsm"
)

// Format is a language that a diagram can be written in.
type Format string

// The formats.
const (
	Mermaid Format = "mermaid"
	DOT     Format = "dot"
	SVG     Format = "svg"
)

// Overview names the diagram of how the machines relate.
const Overview fsm.Name = "overview"

// Atlas is a set of machines. The overview reads downward in their order.
type Atlas struct {
	Machines  []Machine
	Relations []Relation
}

// Machine is a chart and what it is for.
type Machine struct {
	Table   fsm.Table
	Purpose string
}

// Relation reads as a sentence: From does something to To.
type Relation struct {
	From fsm.Name
	Does string
	To   fsm.Name
}

// Names lists the diagrams: the overview, then each machine.
func (a Atlas) Names() []fsm.Name {
	names := []fsm.Name{Overview}
	for _, m := range a.Machines {
		names = append(names, m.Table.Name)
	}
	return names
}

// Draw returns the diagram of one machine, or the Overview.
func (a Atlas) Draw(name fsm.Name, format Format) (string, error) {
	g, err := a.graph(name)
	if err != nil {
		return "", err
	}
	switch format {
	case Mermaid:
		return g.mermaid(), nil
	case DOT:
		return g.dot(), nil
	case SVG:
		return g.svg(), nil
	default:
		return "", fmt.Errorf("no format %q: choose %s, %s or %s", format, Mermaid, DOT, SVG)
	}
}

func (a Atlas) graph(name fsm.Name) (*graph, error) {
	if name == Overview {
		return overviewGraph(a)
	}
	var known []string
	for _, m := range a.Machines {
		if m.Table.Name == name {
			return machineGraph(m), nil
		}
		known = append(known, string(m.Table.Name))
	}
	return nil, fmt.Errorf("no machine %q: choose one of %s", name, strings.Join(known, ", "))
}

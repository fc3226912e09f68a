// Package diagram writes charts as Mermaid and as Graphviz's DOT. The same tables always give the same bytes.
package diagram

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agenthost/agenthost/fsm"
)

// Graph is one diagram. Every format draws it as it is.
type Graph struct {
	Name    fsm.Name
	Purpose string
	Nodes   []Node
	Arrows  []Arrow
	legend  []string
}

// Kind is what a node stands for.
type Kind string

// The kinds of node.
const (
	State   Kind = "state"
	Final   Kind = "final"
	Group   Kind = "group"
	Machine Kind = "machine"
)

// Node is a box. The name of a [Group] is its states, separated by spaces.
type Node struct {
	Kind  Kind
	Name  string
	lines []string
}

// Arrow joins two nodes by their names. It is one row of a table or, with no event, one relation.
type Arrow struct {
	From, To, Event string
	class           fsm.Class
	lines           []string
}

const (
	startMark     = "● "
	protectedMark = "◆"
	thenMark      = "→"
	besideMark    = "+"

	// Lines wrap at these numbers of characters.
	stagesWidth = 32
	proseWidth  = 22
)

var legend = []string{
	string(fsm.Guarded) + ": authority is checked again before the edge commits",
	string(fsm.Settling) + ": runs without authority: pays, waits or cleans up",
	string(fsm.Noting) + ": records a fact and commits at once",
	protectedMark + "command: protected: a fresh authority check precedes it",
	"a " + thenMark + " b " + besideMark + " c: a first, then b and c concurrently",
	startMark + "state: the start; a double border marks an end",
}

// Graphs returns the overview of how the machines relate, and then each machine.
func Graphs(atlas fsm.Atlas) ([]*Graph, error) {
	overview := &Graph{Name: "overview", Purpose: "How the machines relate. Read each arrow as a sentence."}
	graphs := []*Graph{overview}
	for _, m := range atlas.Machines {
		name := string(m.Table.Name)
		overview.add(Node{Machine, name, append([]string{name}, prose(m.Purpose)...)})
		graphs = append(graphs, machineGraph(m))
	}
	for _, r := range atlas.Relations {
		from, to := string(r.From), string(r.To)
		if overview.find(from) < 0 || overview.find(to) < 0 || from == to {
			return nil, fmt.Errorf("%q %s %q: a relation joins two machines of the atlas", from, r.Does, to)
		}
		overview.Arrows = append(overview.Arrows, Arrow{From: from, To: to, lines: prose(r.Does)})
	}
	return graphs, nil
}

// machineGraph draws a row that ends the machine from several states as leaving one group of them.
func machineGraph(m fsm.Described) *Graph {
	g := &Graph{Name: m.Table.Name, Purpose: m.Purpose, legend: legend}
	g.add(Node{State, m.Table.Initial, []string{startMark + m.Table.Initial}})
	for _, row := range m.Table.Rows {
		kind, sources := State, row.From
		if !slices.ContainsFunc(m.Table.Rows, func(r fsm.Row) bool { return slices.Contains(r.From, row.To) }) {
			kind = Final
		}
		g.add(Node{kind, row.To, []string{row.To}})
		if kind == Final && len(sources) > 1 {
			sources = []string{strings.Join(row.From, " ")}
			g.add(Node{Group, sources[0], append([]string{"any of"}, prose(strings.Join(row.From, ", "))...)})
		}
		for _, from := range sources {
			g.Arrows = append(g.Arrows, Arrow{from, row.To, row.On, row.Class, label(row)})
		}
	}
	return g
}

func (g *Graph) find(name string) int {
	return slices.IndexFunc(g.Nodes, func(n Node) bool { return n.Name == name })
}

func (g *Graph) add(n Node) {
	if g.find(n.Name) < 0 {
		g.Nodes = append(g.Nodes, n)
	}
}

// label never breaks a line within a stage.
func label(row fsm.Row) []string {
	var phrases []string
	for i, stage := range row.Stages {
		var names []string
		for _, step := range stage {
			if step.Protected {
				step.Name = protectedMark + step.Name
			}
			names = append(names, step.Name)
		}
		phrase := strings.Join(names, " "+besideMark+" ")
		if i > 0 {
			phrase = thenMark + " " + phrase
		}
		phrases = append(phrases, phrase)
	}
	return append([]string{fmt.Sprintf("%s [%s]", row.On, row.Class)}, wrap(phrases, stagesWidth)...)
}

func prose(text string) []string { return wrap(strings.Fields(text), proseWidth) }

func wrap(words []string, width int) []string {
	var lines []string
	for _, word := range words {
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

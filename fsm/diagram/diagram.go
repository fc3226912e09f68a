// Package diagram writes charts as Mermaid and as Graphviz's DOT. The same tables always give the same bytes.
package diagram

import (
	"cmp"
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
	// direction is TB or LR, which both formats know.
	direction string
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

// Arrow joins two nodes by their names. It is one row of a table or, with no event, leads to a child.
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
	string(fsm.Recording) + ": stops without authority, but its target only says what has happened",
	string(fsm.Settling) + ": runs without authority: pays, waits or cleans up",
	string(fsm.Noting) + ": records a fact and commits at once",
	"when: why the edge fires; with none, at once",
	"it failed: a command failed, and its edge left the machine where it was",
	protectedMark + "command: protected: a fresh authority check precedes it",
	"a " + thenMark + " b " + besideMark + " c: a first, then b and c concurrently",
	startMark + "state: the start; a double border marks an end",
}

// root stands for the program in the overview, as the parent of the machines that have no other.
const root = "host"

// Graphs returns the overview, which is the tree of machines, and then each machine.
func Graphs(charts []*fsm.Chart) []*Graph {
	overview := &Graph{Name: "overview", Purpose: "The tree of machines. A child fails when its parent does, or leaves the states on its arrow.", direction: "LR"}
	overview.add(Node{Group, root, []string{root}})
	graphs := []*Graph{overview}
	for _, chart := range charts {
		table := chart.Table()
		name, arrow := string(table.Name), "one"
		if table.Many {
			arrow = "many"
		}
		if table.Parent != "" {
			arrow += ", while " + strings.Join(table.Within, " or ")
		}
		overview.add(Node{Machine, name, append([]string{name}, wrap(strings.Fields(table.Purpose), stagesWidth)...)})
		overview.Arrows = append(overview.Arrows, Arrow{From: cmp.Or(string(table.Parent), root), To: name, lines: prose(arrow)})
		graphs = append(graphs, Of(table))
	}
	return graphs
}

// Of draws one chart. It shows a row that ends the machine from several states as leaving one group of them.
func Of(table fsm.Table) *Graph {
	g := &Graph{Name: table.Name, Purpose: table.Purpose, legend: legend, direction: "TB"}
	g.add(Node{State, table.Initial, []string{startMark + table.Initial}})
	for _, row := range table.Rows {
		kind, sources := State, row.From
		if !slices.ContainsFunc(table.Rows, func(r fsm.Row) bool { return slices.Contains(r.From, row.To) }) {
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
		for j, step := range stage {
			name := step.Name
			if step.Is(fsm.Protected) {
				name = protectedMark + name
			}
			if step.If != "" && (j == 0 || stage[j-1].If != step.If) {
				name = "(if " + step.If + ": " + name
			}
			if step.If != "" && (j+1 == len(stage) || stage[j+1].If != step.If) {
				name += ")"
			}
			names = append(names, name)
		}
		phrase := strings.Join(names, " "+besideMark+" ")
		if i > 0 {
			phrase = thenMark + " " + phrase
		}
		phrases = append(phrases, phrase)
	}
	lines := []string{fmt.Sprintf("%s [%s]", row.On, row.Class)}
	var why string
	if row.When != "" {
		why = "when " + row.When
	}
	if row.Otherwise {
		why += " otherwise"
	}
	lines = append(lines, wrap(strings.Fields(why), stagesWidth)...)
	return append(lines, wrap(phrases, stagesWidth)...)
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

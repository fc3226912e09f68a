package diagram

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agenthost/agenthost/fsm"
)

// graph is a diagram after folding. Every format draws it as it is.
type graph struct {
	name    fsm.Name
	purpose string
	nodes   []node
	arrows  []arrow
	legend  []legendEntry
}

type nodeKind string

const (
	stateNode   nodeKind = "state"
	finalNode   nodeKind = "final"
	groupNode   nodeKind = "group"
	machineNode nodeKind = "machine"
)

type node struct {
	kind nodeKind
	name string
	// lines start with the node's heading.
	lines []string
	// members are the states that a group stands for.
	members []int
}

// arrow carries every row that joins the same two nodes.
type arrow struct {
	from, to int
	labels   []label
}

// label is one row of a table or, with lines alone, one relation.
type label struct {
	event string
	class fsm.Class
	lines []string
}

type legendEntry struct{ style, term, meaning string }

const (
	startMark     = "● "
	protectedMark = "◆"
	thenMark      = "→"
	besideMark    = "+"
	groupHeading  = "any of"

	// Lines wrap at these numbers of characters.
	stagesWidth   = 44
	groupWidth    = 22
	purposeWidth  = 24
	relationWidth = 18
)

var legend = []legendEntry{
	{"guarded", string(fsm.Guarded), "authority is checked again before the edge commits"},
	{"settling", string(fsm.Settling), "runs without authority: pays, waits or cleans up"},
	{"noting", string(fsm.Noting), "records a fact and commits at once"},
	{"protected", protectedMark + "command", "protected: a fresh authority check precedes it"},
	{"detail", "a " + thenMark + " b " + besideMark + " c", "a first, then b and c concurrently"},
	{"name", startMark + "state", "the start; a double border marks an end"},
}

// machineGraph folds twice. Rows between the same two states share an arrow, and
// a row that ends the machine from several states leaves from one group of them.
func machineGraph(m Machine) *graph {
	g := &graph{name: m.Table.Name, purpose: m.Purpose, legend: legend}
	g.add(node{kind: stateNode, name: m.Table.Initial, lines: []string{startMark + m.Table.Initial}})
	for _, row := range m.Table.Rows {
		kind := finalNode
		if slices.ContainsFunc(m.Table.Rows, func(r fsm.Row) bool { return slices.Contains(r.From, row.To) }) {
			kind = stateNode
		}
		g.add(node{kind: kind, name: row.To, lines: []string{row.To}})
	}
	for _, row := range m.Table.Rows {
		to := g.find(row.To)
		var sources []int
		for _, state := range row.From {
			sources = append(sources, g.find(state))
		}
		if len(sources) > 1 && g.nodes[to].kind == finalNode {
			lines := append([]string{groupHeading}, wrap(strings.Fields(strings.Join(row.From, ", ")), groupWidth)...)
			sources = []int{g.add(node{groupNode, strings.Join(row.From, " "), lines, sources})}
		}
		for _, from := range sources {
			g.join(from, to, label{row.On, row.Class, stageLines(row.Stages)})
		}
	}
	return g
}

func overviewGraph(a Atlas) (*graph, error) {
	g := &graph{name: Overview, purpose: "How the machines relate. Read each arrow as a sentence."}
	for _, m := range a.Machines {
		name := string(m.Table.Name)
		g.add(node{kind: machineNode, name: name, lines: append([]string{name}, wrap(strings.Fields(m.Purpose), purposeWidth)...)})
	}
	for _, r := range a.Relations {
		from, to := g.find(string(r.From)), g.find(string(r.To))
		if from < 0 || to < 0 || from == to {
			return nil, fmt.Errorf("%q %s %q: a relation joins two machines of the atlas", r.From, r.Does, r.To)
		}
		g.join(from, to, label{lines: wrap(strings.Fields(r.Does), relationWidth)})
	}
	return g, nil
}

func (g *graph) find(name string) int {
	return slices.IndexFunc(g.nodes, func(n node) bool { return n.name == name })
}

// add returns the node's index, whether or not it is new.
func (g *graph) add(n node) int {
	if i := g.find(n.name); i >= 0 {
		return i
	}
	g.nodes = append(g.nodes, n)
	return len(g.nodes) - 1
}

func (g *graph) join(from, to int, l label) {
	if i := slices.IndexFunc(g.arrows, func(a arrow) bool { return a.from == from && a.to == to }); i >= 0 {
		g.arrows[i].labels = append(g.arrows[i].labels, l)
		return
	}
	g.arrows = append(g.arrows, arrow{from, to, []label{l}})
}

// class styles the arrow's line. Where its rows differ, the line claims nothing.
func (a arrow) class() fsm.Class {
	class := a.labels[0].class
	if slices.ContainsFunc(a.labels, func(l label) bool { return l.class != class }) {
		return ""
	}
	return class
}

// text is the arrow's labels for a format without colour.
func (a arrow) text() []string {
	var lines []string
	for i, l := range a.labels {
		if i > 0 {
			lines = append(lines, "— or —")
		}
		lines = append(lines, l.text()...)
	}
	return lines
}

func (l label) text() []string {
	if l.event == "" {
		return l.lines
	}
	return append([]string{fmt.Sprintf("%s [%s]", l.event, l.class)}, l.lines...)
}

func (g *graph) legendText() []string {
	var lines []string
	for _, entry := range g.legend {
		lines = append(lines, entry.term+": "+entry.meaning)
	}
	return lines
}

// stageLines never breaks a line within a stage.
func stageLines(stages [][]fsm.Step) []string {
	var phrases []string
	for i, stage := range stages {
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
	return wrap(phrases, stagesWidth)
}

func wrap(words []string, width int) []string {
	var lines []string
	for _, word := range words {
		if last := len(lines) - 1; last >= 0 && columns(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// columns is the length of the longest line.
func columns(lines ...string) (n int) {
	for _, line := range lines {
		n = max(n, utf8.RuneCountInString(line))
	}
	return n
}

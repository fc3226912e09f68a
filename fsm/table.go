package fsm

import (
	"slices"

	looplab "github.com/looplab/fsm"

	"github.com/agenthost/agenthost/spec/wire"
)

// Table describes a chart, for diagrams and coverage.
type Table struct {
	Name             Name
	Purpose, Initial string
	Many             bool
	// Parent is "" for a root. Within lists the parent's states in which the machine works.
	Parent Name
	Within []string
	Rows   []Row
}

// Row describes an Edge. When is its guard's name, or "".
type Row struct {
	From         []string
	On, To, When string
	// Otherwise tells that the guard has no condition, and comes after one that has.
	Otherwise bool
	Class     Class
	Stages    [][]Step
}

// Step is a command, with the name of the guard that [If] gave it.
type Step struct {
	*Command
	If   string
	only Guard
}

// Table describes the chart, in the order of its rows.
func (c *Chart) Table() Table {
	table := Table{Name: c.name, Purpose: c.purpose, Initial: c.initial(), Many: c.many, Parent: c.parent.chart, Within: c.parent.states}
	for _, r := range c.rows {
		described := Row{From: r.from, On: r.on, To: r.to, When: r.when.name, Class: r.class, Stages: r.stages}
		for _, from := range r.from {
			first := slices.IndexFunc(c.from[from], func(other *row) bool { return other.when.failed == r.when.failed })
			described.Otherwise = described.Otherwise || r.when.always() && c.from[from][first] != r
		}
		table.Rows = append(table.Rows, described)
	}
	return table
}

// Commands lists every command that the chart's machines may perform.
func (c *Chart) Commands() []*Command { return c.commands }

// Visualize is looplab's own DOT view of the chart, against which other renderings can be checked.
func (c *Chart) Visualize() string { return looplab.Visualize(c.positionAt(c.initial()).engine) }

// View is one machine as it stands.
type View struct {
	Machine ID
	State   string
	// Failure is why the machine is failing, or gave up.
	Failure *wire.Error
}

// View describes the machine.
func (m *walk) View() View { return View{m.ID(), m.state(), m.Failure()} }

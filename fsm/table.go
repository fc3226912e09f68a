package fsm

import looplab "github.com/looplab/fsm"

// Table is a chart without its types, for diagrams and coverage.
type Table struct {
	Name    Name
	Initial string
	Rows    []Row
}

// Row is an Edge without its types.
type Row struct {
	From   []string
	On, To string
	Class  Class
	Stages [][]Step
}

// Step is a Command without its type.
type Step struct {
	Name      string
	Protected bool
}

// Table describes the chart, in the order of its rows.
func (c *Chart[S, E, C]) Table() Table {
	table := Table{Name: c.name, Initial: string(c.initial)}
	for i, e := range c.edges {
		row := Row{From: c.events[i].Src, On: string(e.On), To: string(e.To), Class: e.Class()}
		for _, stage := range e.Do {
			steps := make([]Step, len(stage))
			for j, command := range stage {
				steps[j] = Step{command.String(), command.Protected()}
			}
			row.Stages = append(row.Stages, steps)
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// Visualize is looplab's own DOT view of the chart, against which other renderings can be checked.
func (c *Chart[S, E, C]) Visualize() string {
	return looplab.Visualize(looplab.NewFSM(string(c.initial), c.events, nil))
}

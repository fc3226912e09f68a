package sim

import (
	"fmt"
	"maps"
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/states"
)

// Ending is one edge, from one of its source states, committing or aborting.
type Ending struct {
	Chart        fsm.Name
	From, On, To string
	Phase        fsm.Phase
}

func (e Ending) String() string {
	return fmt.Sprintf("%s: %s from %s to %s, %s", e.Chart, e.On, e.From, e.To, e.Phase)
}

// Coverage is the set of endings that were seen.
type Coverage map[Ending]struct{}

// Add takes in what another run saw.
func (c Coverage) Add(other Coverage) { maps.Copy(c, other) }

func (c Coverage) watch(output states.Output) {
	if m, ok := output.(fsm.Moved); ok && m.Phase != fsm.Prepared {
		c[Ending{m.Machine.Chart, m.From, m.On, m.To, m.Phase}] = struct{}{}
	}
}

// Missing lists the endings that the tables allow and that were not seen.
func (c Coverage) Missing() (missing []Ending) {
	for _, ending := range Endings() {
		if _, seen := c[ending]; !seen {
			missing = append(missing, ending)
		}
	}
	return missing
}

// Endings lists every way in which an edge of the tables can end. Any can
// commit, and one can abort if it has a job that may not fail, or needs authority.
func Endings() (all []Ending) {
	for _, chart := range states.Charts() {
		table := chart.Table()
		for _, row := range table.Rows {
			aborts := row.Class == fsm.Guarded || row.Class == fsm.Recording ||
				slices.ContainsFunc(slices.Concat(row.Stages...), func(s fsm.Step) bool { return s.HasJob() && !s.Is(fsm.Optional) })
			for _, from := range row.From {
				all = append(all, Ending{table.Name, from, row.On, row.To, fsm.Committed})
				if aborts {
					all = append(all, Ending{table.Name, from, row.On, row.To, fsm.Aborted})
				}
			}
		}
	}
	return all
}

package sim

import (
	"fmt"
	"maps"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/states"
)

// Ending is one edge, from one of its source states, committing or aborting.
type Ending struct {
	Chart    fsm.Name
	From, On string
	Phase    states.Phase
}

func (e Ending) String() string {
	return fmt.Sprintf("%s: %s from %s, %s", e.Chart, e.On, e.From, e.Phase)
}

// Coverage is the set of endings that were seen.
type Coverage map[Ending]struct{}

// Add takes in what another run saw.
func (c Coverage) Add(other Coverage) { maps.Copy(c, other) }

func (c Coverage) watch(output states.Output) {
	if m, ok := output.(states.Moved); ok && m.Phase != states.Prepared {
		c[Ending{m.Machine.Chart, m.From, m.On, m.Phase}] = struct{}{}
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

// Endings lists every way in which an edge of the tables can end. A noting
// edge cannot abort. Nor can a settling one, which goes on past any failure,
// except where usage is refused or the renewal timer is called off.
func Endings() (all []Ending) {
	for _, chart := range states.Charts() {
		table := chart.Table()
		givesUp := table.Name == states.UsageMachine || table.Name == states.CredentialMachine
		for _, row := range table.Rows {
			for _, from := range row.From {
				all = append(all, Ending{table.Name, from, row.On, states.Committed})
				if row.Class == fsm.Guarded || row.Class == fsm.Settling && givesUp {
					all = append(all, Ending{table.Name, from, row.On, states.Aborted})
				}
			}
		}
	}
	return all
}

package sim

import (
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/states"
)

// Reductions says how Explore cuts the search down, and why nothing is lost by it.
const Reductions = `States are told apart by a 128-bit hash. Ticket serials, which only count, are left out.
Of two identical requests, the one named first is made first.
A state is skipped if it was seen with at least as many calls and faults to spare.
Where rounds are joined, the jobs of a round that leave no trace at an owner return together and in order: until the last has, no other path can tell.`

// reserve is what may still be done to a world. With more of it, a world has every future that it has with less.
type reserve struct {
	budget budget
	// unasked are the calls still to be made.
	unasked callSet
}

func (r *reserve) covers(other *reserve) bool {
	for c, n := range other.budget.each {
		if r.budget.each[c] < n {
			return false
		}
	}
	return r.budget.faults >= other.budget.faults && other.unasked&^r.unasked == 0
}

// traceless jobs change nothing but their own path's progress, unless they are refused.
var traceless = append(commandSet{states.AuthorizeTool, states.RecordEvidence, states.StoreCache, states.FlushWorkspace}, reads...)

// quiet reports whether a move returns a job without anyone else being able to tell.
func (w *world) quiet(m move) bool {
	return (m.verb == verbOK || m.verb == verbStopped || m.verb == verbOutage) && traceless.has(w.jobs[m.job].Command)
}

// redundant reports whether all that can follow a move can also follow another.
func (s *Scenario) redundant(w *world, m move) bool {
	if isCall(m) {
		twin := cast[m.request-1].twin
		return twin != "" && w.unasked.has(callID(twin))
	}
	return s.joinRounds && w.quiet(m) && slices.ContainsFunc(w.jobs, func(j job) bool {
		return j.Command.Name < w.jobs[m.job].Command.Name && traceless.has(j.Command) && j.Ticket == w.jobs[m.job].Ticket
	})
}

// sequel narrows the moves of a world to those that must come at once, if any:
// the rest of a round that has begun to return, or a timer that was called off.
func (s *Scenario) sequel(w *world, round *fsm.Job) func(move) bool {
	if s.joinRounds && round != nil && slices.ContainsFunc(w.jobs, func(j job) bool { return j.Ticket == round.Ticket }) {
		return func(m move) bool { return m.verb >= verbOK && w.jobs[m.job].Ticket == round.Ticket }
	}
	if !s.promptTimers {
		return nil
	}
	timer := slices.IndexFunc(w.jobs, func(j job) bool {
		return j.stopped && (deadlines.has(j.Command) || timers.has(j.Command) || background.has(j.Command))
	})
	if timer < 0 {
		return nil
	}
	return func(m move) bool { return m.verb >= verbOK && m.job == timer && m.cost == due }
}

package fsm

import "github.com/agenthost/agenthost/spec/wire"

// progress is how far the pending transition has come. This file is the one place that
// decides where authority checks go: before each protected command, and before a guarded edge commits.
type progress struct {
	// stage counts the stages that have been opened.
	stage int
	// todo is what the open stage still needs. round was started together;
	// busy is the part of it that has not returned, and stopped was asked to.
	todo, round, busy, stopped set
	// passed is the check that came back clean in this very step, with the
	// reads beside it. The end of the step clears it, so no check can be cached.
	passed set
	// outage is why the round must be retried after a pause.
	outage   *wire.Error
	aborting bool
}

// advance performs the pending transition until it must wait, and reports whether it is over.
func (m *walk) advance() bool {
	r := m.pending
	for m.busy == 0 {
		switch {
		case m.aborting:
			m.abandon(m.chart)
			m.report(r, m.state(), Aborted)
			m.progress = progress{}
			return true
		case m.outage != nil:
			m.start(backoff)
		case m.todo == 0 && m.stage < len(r.stages):
			m.openStage()
		case m.needsCheck():
			m.start(check)
		case m.todo&^m.chart.replies == 0:
			m.commit()
			return true
		default:
			m.perform()
		}
	}
	m.stop(m.endedWaits(m.busy&^m.stopped), nil)
	return false
}

func (m *walk) openStage() {
	for _, s := range m.pending.stages[m.stage] {
		if s.only.allows(m) {
			m.todo |= m.chart.bit(s.Command)
		}
	}
	m.stage++
}

func (m *walk) needsCheck() bool {
	closing := m.todo == 0 && m.pending.class == Guarded
	return (closing || m.todo&m.chart.protected != 0) && m.passed&check == 0
}

// perform starts what the open stage still needs, or does it on the spot.
func (m *walk) perform() {
	if m.todo&^m.passed == 0 {
		m.todo = 0 // The last transition's closing check is this one's opening check.
		return
	}
	for bit, c := range m.chart.each(m.todo & m.chart.acts) {
		m.todo &^= bit
		if err := c.Act(m.tree.world, m.self); err != nil {
			m.fail(bit, c, err)
			return
		}
	}
	if m.todo &^= m.endedWaits(m.todo); m.todo != 0 && !m.aborting {
		m.start(m.todo)
	}
}

// endedWaits returns the waits among some commands that are over. One that never will be aborts the transition.
func (m *walk) endedWaits(among set) (ended set) {
	for bit, c := range m.chart.each(among & m.chart.waits) {
		if m.told == m.pending.on {
			ended |= bit
		} else if over, err := c.Until(m.tree.world, m.self); err != nil {
			m.abort(err)
		} else if over {
			ended |= bit
		}
	}
	return ended
}

func (m *walk) start(round set) {
	m.round, m.busy, m.stopped, m.passed = round, round, 0, 0
	for _, c := range m.chart.each(round) {
		m.tree.Emit(Start{m.job(c)})
	}
}

func (m *walk) job(c *Command) Job {
	return Job{Ticket: m.ticket, Command: c, Patience: m.pending.patience, Caller: m.caller}
}

func (m *walk) stop(jobs set, cause *wire.Error) {
	for bit, c := range m.chart.each(jobs & m.busy &^ m.stopped) {
		m.stopped |= bit
		m.tree.Emit(Stop{m.job(c), cause})
	}
}

// abort fails the machine, whatever it is doing. A pending transition is given
// up once every job has returned, so that clean-up sees what they acquired.
func (m *walk) abort(cause *wire.Error) {
	if m.failure == nil && !m.final() {
		m.failure, m.failedBy, m.tree.moved = cause, nil, true
	}
	if m.pending != nil {
		m.aborting = true
		m.stop(m.chart.stoppable, cause)
	}
}

// finish takes a job's result. It reports false for a job that is not out.
func (m *walk) finish(done Done) bool {
	c := done.Job.Command
	bit := m.chart.bit(c)
	if m.busy&bit == 0 || done.Job != m.job(c) {
		return false
	}
	m.busy &^= bit
	if done.Signal != Unreachable && done.Signal != "" {
		m.signal = done.Signal
	}
	switch {
	case m.aborting:
	case bit&m.chart.waits&m.stopped != 0:
		// The stage stays open, so the condition is looked at again.
	case c == Check && m.round&^m.chart.reads != 0:
		// Beside a write it permits nothing, so it holds nothing up. A denial halts the world.
		m.todo &^= bit
	case done.Err == nil && c == Backoff:
		m.outage = nil
	case done.Err == nil:
		m.todo &^= bit &^ m.chart.reads // Reads are repeated if the round is.
	case done.Signal == Unreachable && !c.Is(Once):
		m.outage = done.Err
	case c == Backoff:
		m.fail(m.todo, c, m.outage)
	default:
		m.fail(bit, c, done.Err)
	}
	if m.busy == 0 && m.outage == nil && !m.aborting && c != Backoff {
		m.closeRound()
	}
	return true
}

// fail lets the rest of the round return: a check among it may know better why.
func (m *walk) fail(failed set, by *Command, cause *wire.Error) {
	m.outage = nil
	if failed != 0 && failed&^m.chart.optional == 0 {
		for _, c := range m.chart.each(failed) {
			m.tree.Emit(Undone{m.ID(), c, cause})
		}
		m.todo &^= failed
		return
	}
	m.failure, m.failedBy, m.aborting = cause, by, true
}

// closeRound ends a round that succeeded. A check counts only if nothing but
// reads ran beside it: after anything else, it began too early.
func (m *walk) closeRound() {
	m.todo &^= m.round & m.chart.reads
	if m.round&check != 0 && m.round&^m.chart.reads == 0 {
		m.passed = m.round
	}
}

// endStep lets go of the step's check: whatever comes next follows a wait.
func (m *walk) endStep() { m.passed = 0 }

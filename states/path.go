package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// path is a machine together with the progress of its pending transition. It
// is the one place that decides where authority checks go: before each
// protected command, and before a guarded edge commits.
type path[S, E ~string] struct {
	machine fsm.Machine[S, E, Command]
	progress
}

// progress is the part of a path that does not depend on its chart.
type progress struct {
	// caller is owed a reply.
	caller RequestID
	// stage counts the stages of the pending edge that have been opened.
	stage int
	// todo is what the open stage still needs. round was started together;
	// busy is the part of it that has not returned, and stopped was asked to.
	todo, round, busy, stopped commandSet
	// tried is every command that the machine has ever started.
	tried commandSet
	// passed is the check that came back clean in this very step, with the
	// reads beside it. Host.Step clears it, so no check can be cached.
	passed commandSet
	// outage is why the round must be retried after a pause.
	outage *wire.Error
	// failure is why the transition is aborting, or why the last one did.
	failure  *wire.Error
	failedBy Command
	aborting bool
	signal   Signal
}

func newPath[S, E ~string](chart *fsm.Chart[S, E, Command], id RequestID) path[S, E] {
	return path[S, E]{machine: chart.New(uint64(id)), progress: progress{caller: id}}
}

func (p *path[S, E]) state() S { return p.machine.State() }

func (p *path[S, E]) atRest() bool {
	edge, _ := p.machine.Pending()
	return edge == nil
}

// run drives the path as far as it can go. next picks the event to fire when
// the machine is at rest, or returns "" to stay.
func (p *path[S, E]) run(h *Host, next func(*Host) E) {
	for p.advance(h) {
		event := next(h)
		if event == "" {
			return
		}
		p.prepare(h, event)
	}
}

func (p *path[S, E]) prepare(h *Host, event E) {
	edge, _, err := p.machine.Prepare(event)
	if err != nil {
		panic(err) // next chose an edge that is not in the table.
	}
	p.stage, p.todo, p.outage, p.signal = 0, 0, nil, ""
	p.report(h, edge, p.state(), Prepared)
}

// advance performs the pending transition until it must wait, and reports
// whether the machine is at rest.
func (p *path[S, E]) advance(h *Host) bool {
	edge, _ := p.machine.Pending()
	if edge == nil {
		return true
	}
	if cause := h.halted(); cause != nil && edge.Class() == fsm.Guarded {
		p.abort(h, cause)
	}
	for p.busy == 0 {
		switch {
		case p.aborting:
			p.machine.Abort()
			p.aborting, p.todo, p.passed = false, 0, 0
			p.report(h, edge, p.state(), Aborted)
			return true
		case p.outage != nil:
			p.start(h, setOf(Backoff))
		case p.todo == 0 && p.stage < len(edge.Do):
			p.todo = setOf(edge.Do[p.stage]...)
			p.stage++
		case p.needsCheck(edge):
			p.start(h, setOf(Check))
		case p.todo == 0 || p.todo == setOf(Answer):
			p.commit(h)
			return true
		default:
			p.perform(h)
		}
	}
	p.endWaits(h)
	return false
}

func (p *path[S, E]) needsCheck(edge *fsm.Edge[S, E, Command]) bool {
	closing := p.todo == 0 && edge.Class() == fsm.Guarded
	return (closing || p.todo&protectedCommands != 0) && !p.passed.has(Check)
}

// perform starts what the open stage still needs, or does it on the spot.
func (p *path[S, E]) perform(h *Host) {
	switch {
	case p.todo&^p.passed == 0:
		p.todo = 0 // The last transition's closing check is this one's opening check.
	case p.todo == setOf(Steer):
		p.todo = 0
		if err := h.steer(p.caller); err != nil {
			p.abort(h, err)
		}
	default:
		for c := range (p.todo & waitCommands).all() {
			if over, err := h.waitIsOver(c, p.caller); err != nil {
				p.abort(h, err)
			} else if over {
				p.todo &^= setOf(c)
			}
		}
		if p.todo != 0 && !p.aborting {
			p.start(h, p.todo)
		}
	}
}

func (p *path[S, E]) start(h *Host, round commandSet) {
	p.round, p.busy, p.stopped, p.passed = round, round, 0, 0
	p.tried |= round
	for c := range round.all() {
		h.emit(Start{p.job(c)})
	}
}

func (p *path[S, E]) job(c Command) Job {
	_, ticket := p.machine.Pending()
	return Job{Ticket: ticket, Command: c, Caller: p.caller}
}

func (p *path[S, E]) endWaits(h *Host) {
	for c := range (p.busy & waitCommands &^ p.stopped).all() {
		if over, err := h.waitIsOver(c, p.caller); err != nil {
			p.abort(h, err)
		} else if over {
			p.stop(h, setOf(c), nil)
		}
	}
}

func (p *path[S, E]) stop(h *Host, jobs commandSet, cause *wire.Error) {
	for c := range (jobs & p.busy &^ p.stopped).all() {
		p.stopped |= setOf(c)
		h.emit(Stop{p.job(c), cause})
	}
}

func (p *path[S, E]) commit(h *Host) {
	edge, ticket := p.machine.Pending()
	origin := p.state()
	if err := p.machine.Commit(ticket); err != nil {
		panic(err) // The ticket is the machine's own.
	}
	p.report(h, edge, origin, Committed)
	if p.todo.has(Answer) {
		p.reply(h, p.failure)
	}
	p.todo = 0
}

func (p *path[S, E]) report(h *Host, edge *fsm.Edge[S, E, Command], origin S, phase Phase) {
	h.emit(Moved{
		Machine: p.machine.ID(), From: string(origin), On: string(edge.On), To: string(edge.To),
		Phase: phase, Caller: p.caller, Err: p.failure,
	})
}

// abort gives up the pending transition, whatever its class. It takes effect
// once every job has returned, so that clean-up sees what they acquired.
func (p *path[S, E]) abort(h *Host, cause *wire.Error) {
	if !p.aborting || cause == h.registration.failure {
		p.failure = cause
	}
	p.aborting = true
	p.stop(h, ^acquiringCommands, cause)
	h.moved = h.moved || p.busy == 0
}

// interrupt fails the path, unless it is already failing or settling.
func (p *path[S, E]) interrupt(h *Host, cause *wire.Error) {
	switch edge, _ := p.machine.Pending(); {
	case edge == nil && p.failure == nil:
		p.failure, h.moved = cause, true
	case edge != nil && edge.Class() == fsm.Guarded:
		p.abort(h, cause)
	}
}

// finish takes a job's result. It reports false for a job that is not this path's.
func (p *path[S, E]) finish(h *Host, done Done) bool {
	c := done.Job.Command
	if !p.busy.has(c) || done.Job != p.job(c) {
		return false
	}
	p.busy &^= setOf(c)
	if done.Signal != Unreachable && done.Signal != "" {
		p.signal = done.Signal
	}
	switch {
	case p.aborting:
	case c.is(wait) && p.stopped.has(c):
		// The stage stays open, so the condition is looked at again.
	case done.Err == nil && c == Backoff:
		p.outage = nil
	case done.Err == nil:
		p.todo &^= setOf(c) &^ readCommands // Reads are repeated if the round is.
	case done.Signal == Unreachable && !c.is(once):
		p.outage = done.Err
	case c == Backoff:
		p.fail(p.todo, c, p.outage)
	default:
		p.fail(setOf(c), c, done.Err)
	}
	if p.busy == 0 && p.outage == nil && !p.aborting && c != Backoff {
		p.closeRound()
	}
	h.moved = true
	return true
}

// fail lets the rest of the round return: a check among it may know better why.
func (p *progress) fail(failed commandSet, by Command, cause *wire.Error) {
	p.outage = nil
	if failed != 0 && failed&^optionalCommands == 0 {
		p.todo &^= failed
		return
	}
	p.failure, p.failedBy, p.aborting = cause, by, true
}

// closeRound ends a round that succeeded. A check counts only if nothing but
// reads ran beside it: after anything else, it began too early.
func (p *progress) closeRound() {
	p.todo &^= p.round & readCommands
	if p.round.has(Check) && p.round&^readCommands == 0 {
		p.passed = p.round
	}
}

// reply pays what is owed to the caller, once. Their check does not pass to the next one.
func (p *progress) reply(h *Host, err *wire.Error) {
	if p.caller != 0 {
		h.emit(Reply{p.caller, err})
		p.caller, p.passed = 0, 0
	}
}

// refuse passes the failure on to the caller and forgets it, for a machine that lives on.
func (p *progress) refuse(h *Host) {
	p.reply(h, p.failure)
	p.failure = nil
}

// awaits reports whether the path is held up by a wait.
func (p *progress) awaits(c Command) bool { return p.todo.has(c) && !p.aborting }

// endStep lets go of the step's check: whatever comes next follows a wait.
func (p *progress) endStep() { p.passed = 0 }

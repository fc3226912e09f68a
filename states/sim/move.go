package sim

import (
	"math/bits"
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/states"
)

// verb is what a move does. From verbOK on, it is the way in which a job returns.
type verb uint8

const (
	verbAsk verb = iota
	// verbEnd is a tool that returns, and verbHangUp a caller who stops waiting.
	verbEnd
	verbHangUp
	verbSigterm
	verbCrash

	// verbOK gives the owner's true answer, even to a job that was asked to stop.
	verbOK
	verbStopped
	// verbOutage never reaches the owner; verbLose does, and the reply is lost.
	verbOutage
	verbLose
	verbRefuse
	verbTimeout
	verbRevoke
	verbExpire
	verbChange
	// verbExhaust is the owner's limit on credits or tool calls.
	verbExhaust
	// verbBreak loses the native session.
	verbBreak
	verbRejectCache
)

var verbNames = [...]string{
	"ask", "end", "hang-up", "sigterm", "crash", "ok", "stopped", "outage", "lose", "refuse", "timeout",
	"revoke", "expire", "change", "exhaust", "break", "reject-cache",
}

// move is one thing that can happen next. It is valid only in the state that offered it.
type move struct {
	verb    verb
	cost    cost
	job     int
	request states.RequestID
}

// menu collects the moves that the budget allows.
type menu struct {
	moves  []move
	budget *budget
	// job is the one whose outcomes are being offered.
	job int
}

func (m *menu) offer(v verb, c cost) {
	if m.budget.allows(c) {
		m.moves = append(m.moves, move{verb: v, cost: c, job: m.job})
	}
}

func (m *menu) ask(id states.RequestID, c cost) { m.about(id, verbAsk, c) }

func (m *menu) about(id states.RequestID, v verb, c cost) {
	if m.budget.allows(c) {
		m.moves = append(m.moves, move{verb: v, cost: c, request: id})
	}
}

// moves lists what can happen next, in the space of an earlier list.
func (w *world) moves(reuse []move) []move {
	m := menu{moves: reuse[:0], budget: &w.budget}
	for m.job = range w.jobs {
		w.offerOutcomes(&m, &w.jobs[m.job])
	}
	w.native.offerRequests(&m)
	w.offerWithdrawals(&m)
	if len(w.boot) > 0 && w.booting == 0 {
		m.ask(w.boot[0], due)
	}
	for rest := w.unasked; rest != 0; rest &= rest - 1 {
		m.ask(states.RequestID(bits.TrailingZeros64(uint64(rest))), free)
	}
	for _, r := range w.oracle.requests {
		if r.kind == states.Send {
			m.about(r.id, verbHangUp, hangUp)
		}
	}
	if !w.oracle.terminated {
		m.offer(verbSigterm, sigterm)
	}
	m.offer(verbCrash, crash)
	return m.moves
}

func first(moves []move, c cost) (move, bool) {
	if i := slices.IndexFunc(moves, func(m move) bool { return m.cost == c }); i >= 0 {
		return moves[i], true
	}
	return move{}, false
}

// atRest reports that nothing more will happen by itself.
func atRest(moves []move) bool {
	return !slices.ContainsFunc(moves, func(m move) bool { return m.cost <= overdue })
}

// describe names a move as a transcript does.
func (w *world) describe(m move) string {
	if m.verb == verbSigterm || m.verb == verbCrash {
		return verbNames[m.verb]
	}
	return verbNames[m.verb] + " " + w.subject(m)
}

func (w *world) subject(m move) string {
	if m.request != 0 {
		return nameOf(m.request)
	}
	return jobName(w.jobs[m.job].Job)
}

func jobName(j fsm.Job) string { return pathName(j) + ": " + j.Command.String() }

func pathName(j fsm.Job) string {
	if j.Caller != 0 {
		return nameOf(j.Caller)
	}
	return string(j.Ticket.Machine.Chart)
}

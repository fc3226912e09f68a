package sim

import (
	"math/bits"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Every model request costs one token, and these are the limits.
const (
	conversationBudget = 2
	turnBudget         = 1
)

var errOverBudget = wire.Errorf(wire.CodeTokenLimitExhausted, "the next request would pass a limit")

// spending is Orchestrator's record of what was spent, and the runner's copy of it.
type spending struct {
	// held and reported have a bit for each request of each message. Usage takes the place of a hold.
	held, reported [messageCount]uint16
	// earlier is what the running host last read.
	earlier uint8
}

// spend plays Orchestrator and the runner for a job that concerns a budget.
func (w *world) spend(j fsm.Job) *wire.Error {
	s, metered := &w.spending, w.native.send.metered
	_, _, n := splitID(j.Caller)
	switch c := j.Command; {
	case c == states.Allot:
		over := w.setup.has(budgeted) && s.earlier+metered >= conversationBudget || w.setup.has(turnBudgeted) && metered >= turnBudget
		return pick(over, errOverBudget, nil)
	case c == states.HoldAllotment:
		s.held[messageOf(j.Caller)] |= 1 << n
	case c == states.ReportUsage && w.setup.has(budgeted):
		s.reported[messageOf(j.Caller)] |= 1 << n
	case c == states.ReadSpending:
		s.earlier = 0
		for m := range messageCount {
			s.earlier += uint8(max(bits.OnesCount16(s.held[m]), bits.OnesCount16(s.reported[m])))
		}
	}
	return nil
}

// offerWithdrawals lets the runtime lose interest in a model request that waits, but for a turn's first.
func (w *world) offerWithdrawals(m *menu) {
	for _, r := range w.oracle.requests {
		if parent, _, n := splitID(r.id); r.kind == states.UseModel && parent == w.native.send.parent && n > 1 {
			m.about(r.id, verbEnd, hangUp)
		}
	}
}

func (s *spending) appendKey(key []byte) []byte {
	for m := range messageCount {
		key = appendNumbers(key, uint64(s.held[m])|uint64(s.reported[m])<<16)
	}
	return append(key, s.earlier)
}

// judgeSpending counts the requests that leave, whatever any host or owner has recorded of them.
func (o *oracle) judgeSpending(r openRequest) {
	o.fates[messageOf(r.id)].requests++
	var all uint8
	for _, f := range o.fates {
		all += f.requests
	}
	o.require(!o.setup.has(budgeted) || all <= conversationBudget, r.id, "leaves past the conversation's budget")
	o.require(!o.setup.has(turnBudgeted) || o.fates[messageOf(r.id)].requests <= turnBudget, r.id, "leaves past its turn's budget")
}

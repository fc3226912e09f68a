package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// This file has what the machines under a turn have in common.

var (
	whileSending = fsm.Within(TurnMachine, errTurnOver, TurnSending)

	stopTurn = act("stop the turn, if it is still sending", func(_ *Host, m fsm.Node) {
		if t := m.Parent(); t != nil {
			t.Interrupt(m.Failure())
		}
	})
)

// permit is a machine that stands for something which runs outside the core, until that has Ended.
type permit interface {
	fsm.Node
	end()
}

// question is a machine that may need a person's approval.
type question interface {
	fsm.Node
	// asks returns its request while it waits for them, and nil otherwise.
	asks() *Request
	approve()
}

func (h *Host) end(id RequestID) {
	if m := fsm.Find(h.tree, func(m permit) bool { return m.ID().Instance == id }); m != nil {
		m.end()
	}
}

// decide takes a person's answer, which is bound to the input that they were shown.
func (h *Host) decide(r Request) *wire.Error {
	q := fsm.Find(h.tree, func(q question) bool {
		asked := q.asks()
		return asked != nil && asked.ID == r.Parent && asked.Fingerprint == r.Fingerprint
	})
	switch q.(type) {
	case nil:
		return errNoSuchApproval
	case *connection:
		h.decideDestination(r)
	default:
		settle(q, r.Consent, errApprovalDenied)
	}
	return nil
}

func settle(q question, consent wire.Consent, refusal *wire.Error) {
	switch consent {
	case wire.ConsentOnce, wire.ConsentAlways:
		q.approve()
	case wire.ConsentUnattended:
		q.Interrupt(errUnattended)
	default:
		q.Interrupt(refusal)
	}
}

package owners_test

import (
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestUsageTakesThePlaceOfItsHoldInAnyOrder(t *testing.T) {
	o := open(t, owners.Options{})
	h, message := start(t, o), uuid.New()
	h.authorizeTurn(message, "hi").ok()
	charge := func(output int64) wire.Charge {
		return wire.Charge{MessageID: message, Spending: wire.Spending{Requests: 1, Tokens: wire.Tokens{Output: output}, Cost: wire.NewDecimal(output, 3)}}
	}
	hold := func(u wire.Usage, output int64) reply {
		return h.post(orchestrator, wire.PathHold, wire.HoldRequest{Authorization: h.auth, EventID: u.EventID, Charge: charge(output)})
	}
	report := func(u wire.Usage, output int64) reply {
		return h.post(orchestrator, wire.PathUsage, wire.UsageRequest{Authorization: h.auth, Observation: u}, wire.HeaderCharge, string(must.Get(wire.Encode(charge(output)))))
	}
	spent := func() wire.Spending {
		return as[wire.SpendingTotal](h.post(orchestrator, wire.PathSpending, wire.SpendingRequest{Authorization: h.auth})).Spending
	}

	first, late, unsettled := h.usage(), h.usage(), h.usage()
	hold(first, -1).want(400, "")
	report(first, -1).want(400, "")
	hold(first, 900).ok()
	hold(first, 900).ok()
	equal(t, "while held", spent(), charge(900).Spending)
	report(first, 5).ok()
	report(first, 5).ok()
	equal(t, "once reported", spent(), charge(5).Spending)
	report(late, 7).ok()
	hold(late, 900).ok()
	hold(unsettled, 100).ok()

	h = start(t, o)
	want := wire.Spending{Requests: 3, Tokens: wire.Tokens{Output: 112}, Cost: wire.NewDecimal(112, 3)}
	equal(t, "what the next host is told", spent(), want)
	equal(t, "the turn's", must.Get(o.UsageReport()).Turns[0].Charge, wire.Charge{MessageID: message, Spending: want})
}

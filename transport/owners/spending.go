package owners

import (
	"context"
	"errors"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// maxSpending leaves room to add to any total.
const maxSpending = 1e18

func (o *orchestrator) Spending(ctx context.Context, scope port.Scope) (wire.SpendingTotal, error) {
	return forBudget(ctx, &o.owner, scope.Caller, wire.PathSpending, wire.SpendingRequest{Authorization: scope.Auth}, func(t *wire.SpendingTotal) error {
		return require(wire.CodeOwnerContractInvalid, version(t.ContractVersion), rule{t.Within(maxSpending) && t.Today.Spent.Within(maxSpending), "an amount is negative, or above 10^18"})
	})
}

func (o *orchestrator) Hold(ctx context.Context, scope port.Scope, event wire.UUID, charge wire.Charge) error {
	request := wire.HoldRequest{Authorization: scope.Auth, EventID: event, Charge: charge}
	_, err := forBudget(ctx, &o.owner, scope.Caller, wire.PathHold, request, func(held *wire.Charge) error {
		return require(wire.CodeOwnerContractInvalid, rule{*held == charge, "the reply does not repeat the charge"})
	})
	return err
}

// forBudget calls a route that only some owners have, and that a budget cannot do without.
func forBudget[Reply, Request any](ctx context.Context, o *owner, caller port.Caller, path string, request Request, check func(*Reply) error) (Reply, error) {
	c := call{caller: caller, path: path, missing: routeMayBeGone}
	reply, err := post(ctx, o, c, request, check)
	if errors.Is(err, errNoContent) {
		err = o.fail(wire.CodeSpendingUnavailable, c, "it keeps no record of spending, which the conversation's budget needs")
	}
	return reply, err
}

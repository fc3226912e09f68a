package effects_test

import (
	"cmp"
	"context"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/spec/wire"
)

// estimate is exact, and the model writes all that it may, so no budget may be passed by a single token.
var estimate = gated.Estimate{Prompt: 10, MinOutput: 2, MaxOutput: 5}

// turnBudgetKey tags a caller's context with the limit that it gave its message.
type turnBudgetKey struct{}

// bills is what the provider has billed, and what Orchestrator has been told.
type bills struct {
	limit   wire.TokenLimit
	total   int64
	byTurn  map[string]int64
	charges map[wire.UUID]wire.Spending
}

// bill is the provider taking a request. Its duration names it to the owners.
func (in *instance) bill(ctx context.Context, permit gated.Permit) gated.Usage {
	output, turn, b := cmp.Or(permit.MaxOutput, estimate.MaxOutput), pathOf(ctx), &in.bills
	if !in.dead {
		b.total, b.byTurn[turn] = b.total+estimate.Prompt+output, b.byTurn[turn]+estimate.Prompt+output
		own, _ := ctx.Value(turnBudgetKey{}).(wire.TokenLimit)
		in.require(b.limit == 0 || b.total <= int64(b.limit), "%s took the conversation to %d tokens, past its budget of %d", turn, b.total, b.limit)
		in.require(own == 0 || b.byTurn[turn] <= int64(own), "%s took %d tokens, past its budget of %d", turn, b.byTurn[turn], own)
	}
	return gated.Usage{InputTokens: &estimate.Prompt, OutputTokens: &output, Duration: time.Duration(in.tick()) * time.Millisecond}
}

func receiptFor(milliseconds wire.Decimal) wire.UUID { return wire.DeriveUUID(milliseconds.String()) }

func (o *owners) ReportUsage(ctx context.Context, _ port.Scope, usage wire.Usage, charge wire.Charge) (wire.UsageReceipt, error) {
	return wire.UsageReceipt{ReceiptID: receiptFor(*usage.DurationMilliseconds)}, o.do(ctx, call{owner: orchestrator, work: "usage"}, func() error {
		o.bills.charges[usage.EventID] = charge.Spending
		return nil
	})
}

func (o *owners) Hold(ctx context.Context, _ port.Scope, event wire.UUID, charge wire.Charge) error {
	return o.do(ctx, call{owner: orchestrator, work: "hold"}, func() error {
		o.require(o.bills.limit != 0, "a conversation with no budget paid for a hold")
		if _, known := o.bills.charges[event]; !known {
			o.bills.charges[event] = charge.Spending
		}
		return nil
	})
}

func (o *owners) Spending(ctx context.Context, _ port.Scope) (wire.SpendingTotal, error) {
	return roundTrip(ctx, o.instance, call{owner: orchestrator}, func() (sum wire.SpendingTotal, _ error) {
		o.require(o.bills.limit != 0, "a conversation with no budget paid for a read of its spending")
		for _, charge := range o.bills.charges {
			sum.Spending = sum.Plus(charge)
		}
		return sum, nil
	})
}

package turn

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/spec/wire"
)

// Limit gives the turn its budgets, before its first step.
func (t *Turn) Limit(conversation, own wire.Budget) {
	account := &t.bill.account
	account.Price, account.Conversation, account.Turn = t.conversation.Price(), conversation, own
}

// ReadSpending learns what the conversation spent before this turn, on whichever hosts.
func (t *Turn) ReadSpending(ctx context.Context) error {
	total, err := Spending(ctx, t.authority)
	t.bill.account.Earlier, t.bill.account.Today = total.Spending, total.Today
	return err
}

// Spending asks Orchestrator what the conversation has spent.
func Spending(ctx context.Context, a *authority.Authority) (wire.SpendingTotal, error) {
	return authority.Ask(ctx, a, func(scope port.Scope) (wire.SpendingTotal, error) { return a.Owners.Orchestrator.Spending(ctx, scope) })
}

// ModelRequest is one request to the model. The runtime can end it while a job still works on it, so the bill's lock guards it.
type ModelRequest struct {
	turn     *Turn
	id       wire.UUID
	estimate gated.Estimate

	// allotted is the most that it may spend. It is zero where no budget applies.
	allotted wire.Spending
	ended    bool
}

// ModelRequest returns a request of which nothing has been decided.
func (t *Turn) ModelRequest(estimate gated.Estimate) *ModelRequest {
	return &ModelRequest{turn: t, id: uuid.New(), estimate: estimate}
}

// Allot gives the request its share of what the budgets have left.
func (r *ModelRequest) Allot(context.Context) (err error) {
	b := &r.turn.bill
	b.mu.Lock()
	defer b.mu.Unlock()
	if !r.ended {
		r.allotted, err = b.account.Allot(r.estimate)
	}
	return err
}

func (r *ModelRequest) allotment() wire.Spending {
	r.turn.bill.mu.Lock()
	defer r.turn.bill.mu.Unlock()
	return r.allotted
}

// MaxOutput is the output that was allotted, or zero where no budget applies.
func (r *ModelRequest) MaxOutput() int64 { return r.allotment().Output }

// Hold has Orchestrator count the allotment as spent, until the request's usage takes its place.
func (r *ModelRequest) Hold(ctx context.Context) error {
	t, source := r.turn, r.turn.authority.Source()
	event, charge := wire.UsageEventID(source.RuntimeInstanceID, source.SDKSessionID, r.id), wire.Charge{MessageID: t.id(), Spending: r.allotment()}
	return t.authority.WithGrant(ctx, func(scope port.Scope) error { return t.owner.Hold(ctx, scope, event, charge) })
}

// End adds the request to the turn's bill, and returns the usage to report, if any. metered is nil
// if the request never left. Where it may have a hold all the same, a usage of zero lifts that.
func (r *ModelRequest) End(metered *gated.Usage) *Usage {
	t, b := r.turn, &r.turn.bill
	b.mu.Lock()
	defer b.mu.Unlock()
	r.ended = true
	charge := wire.Charge{MessageID: t.id()}
	switch {
	case metered != nil:
		charge.Spending = b.account.Charge(*metered)
	case r.allotted.Requests > 0 && b.account.Conversation.IsSet():
		metered = &gated.Usage{At: time.Now(), InputTokens: new(int64), OutputTokens: new(int64), NanoAIU: new(wire.Decimal)}
	default:
		return nil
	}
	u := &Usage{Observation: observationOf(r.id, *metered, t.authority.Source()), Counted: metered.Counted(), authority: t.authority, charge: charge}
	if t.authority.Registration.Binding.WorkflowBound() {
		u.Observation.A2AMessageID = t.id()
	}
	b.records, b.account.Spent = append(b.records, u), b.account.Spent.Plus(charge.Spending)
	return u
}

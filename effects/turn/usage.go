package turn

import (
	"context"
	"log/slog"
	"sync"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/gate/model/budget"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/spec/wire"
)

// Usage is the cost of one model request, on its way to Events.
type Usage struct {
	Observation wire.Usage
	// Counted is set if the provider gave the counts.
	Counted bool

	authority  *authority.Authority
	charge     wire.Charge
	receipt    wire.UsageReceipt
	accounting wire.Accounting
}

func observationOf(id wire.UUID, metered gated.Usage, source *wire.Facts) wire.Usage {
	observation := wire.Usage{
		EventID:              wire.UsageEventID(source.RuntimeInstanceID, source.SDKSessionID, id),
		SDKEventID:           id,
		SDKSessionID:         source.SDKSessionID,
		OccurredAt:           wire.NewTime(metered.At),
		ModelID:              source.ModelID,
		InputTokens:          metered.InputTokens,
		OutputTokens:         metered.OutputTokens,
		CacheReadTokens:      metered.CacheReadTokens,
		CacheWriteTokens:     metered.CacheWriteTokens,
		ReasoningTokens:      metered.ReasoningTokens,
		DurationMilliseconds: new(wire.NewDecimal(metered.Duration.Microseconds(), 3)),
	}
	hosted := source.SourceMode == wire.FactsHosted
	if hosted {
		observation.TotalNanoAIU = metered.NanoAIU
	}
	if !metered.Counted() || hosted && metered.NanoAIU == nil {
		observation.Accounting = &wire.UsageAccounting{AICreditsStatus: wire.CreditsUnavailable}
	}
	return observation
}

// Report trades the usage for Orchestrator's receipt.
func (u *Usage) Report(ctx context.Context) error {
	return u.authority.WithGrant(ctx, func(scope port.Scope) (err error) {
		u.receipt, err = u.authority.Owners.Orchestrator.ReportUsage(ctx, scope, u.Observation, u.charge)
		return err
	})
}

// Acknowledge has Events account for the receipt.
func (u *Usage) Acknowledge(ctx context.Context) (err error) {
	u.accounting, err = u.authority.Owners.Events.AcknowledgeUsage(ctx, u.authority.Scope(), u.receipt)
	return err
}

// LogUnsettled leaves the only trace of a cost that no owner has taken.
func (u *Usage) LogUnsettled(logger *slog.Logger, err *wire.Error) {
	logger.Error("usage is unsettled", "eventId", u.Observation.EventID, "counted", u.Counted,
		"inputTokens", orZero(u.Observation.InputTokens), "outputTokens", orZero(u.Observation.OutputTokens), "error", err)
}

func orZero(count *int64) int64 {
	if count == nil {
		return 0
	}
	return *count
}

// bill is the usage of one turn. Model requests end concurrently.
type bill struct {
	mu      sync.Mutex
	records []*Usage
	account budget.Account
}

// eachCounted leaves out the records without counts, which an owner may refuse.
// They are reported and waited for all the same.
func eachCounted[T any](b *bill, pick func(*Usage) T) []T {
	b.mu.Lock()
	defer b.mu.Unlock()
	picked := []T{}
	for _, u := range b.records {
		if u.Counted {
			picked = append(picked, pick(u))
		}
	}
	return picked
}

// Tokens is what a turn's model requests cost.
type Tokens struct {
	Input, Output int64
	// Uncounted is the number of requests whose cost the provider did not report.
	Uncounted int
	// Estimated is what budgets count for those, beside Input and Output.
	Estimated int64
	// Cost covers the estimated tokens too. It is nil if the model has no price.
	Cost *wire.Decimal
}

// Tokens adds up the turn's bill.
func (t *Turn) Tokens() (total Tokens) {
	b := &t.bill
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, u := range b.records {
		total.Input += orZero(u.Observation.InputTokens)
		total.Output += orZero(u.Observation.OutputTokens)
		if !u.Counted {
			total.Uncounted++
		}
	}
	if total.Estimated = b.account.Spent.Estimated; b.account.Price != nil {
		total.Cost = new(b.account.Spent.Cost)
	}
	return total
}

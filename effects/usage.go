package effects

import (
	"context"
	"sync"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/spec/wire"
)

// usage is the cost of one model request, on its way to Events.
type usage struct {
	observation wire.Usage
	counted     bool
	receipt     wire.UsageReceipt
	accounting  wire.Accounting
}

func observationOf(metered gated.Usage, source *wire.Facts) wire.Usage {
	observation := wire.Usage{
		EventID:              wire.UsageEventID(source.RuntimeInstanceID, source.SDKSessionID, metered.ID),
		SDKEventID:           metered.ID,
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

func (j *job) reportUsage(ctx context.Context) error {
	u := j.call.usage
	return j.held.withGrant(ctx, func(scope Scope) (err error) {
		u.receipt, err = j.options.Owners.Orchestrator.ReportUsage(ctx, scope, u.observation)
		return err
	})
}

func (j *job) acknowledgeUsage(ctx context.Context) (err error) {
	u := j.call.usage
	u.accounting, err = j.options.Owners.Events.AcknowledgeUsage(ctx, j.held.now().scope(), u.receipt)
	return err
}

// logUnsettled leaves the only trace of a cost that no owner has taken.
func (h *Host) logUnsettled(u *usage, err *wire.Error) {
	if err != nil {
		h.options.Logger.Error("usage is unsettled", "eventId", u.observation.EventID, "counted", u.counted,
			"inputTokens", orZero(u.observation.InputTokens), "outputTokens", orZero(u.observation.OutputTokens), "error", err)
	}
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
	records []*usage
}

func (b *bill) add(u *usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.records = append(b.records, u)
}

// eachCounted leaves out the records without counts, which an owner may refuse.
// They are reported and waited for all the same.
func eachCounted[T any](b *bill, pick func(*usage) T) []T {
	b.mu.Lock()
	defer b.mu.Unlock()
	picked := []T{}
	for _, u := range b.records {
		if u.counted {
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
}

func (b *bill) total() (total Tokens) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, u := range b.records {
		total.Input += orZero(u.observation.InputTokens)
		total.Output += orZero(u.observation.OutputTokens)
		if !u.counted {
			total.Uncounted++
		}
	}
	return total
}

package owners

import (
	"math/big"
	"slices"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// Both are far above what any real request uses, and keep the totals from overflowing.
	maxTokens  = 1e12
	maxNanoAIU = 1e18
	// nanoDigits is the scale from nano-AIU to credits.
	nanoDigits = 9
	rateCard   = "nano-aiu"

	unpricedBYOK       = "byokProviderBilled"
	unpricedNoRateCard = "rateCardUnavailable"
	unpricedNoUnits    = "providerUnitsUnavailable"
)

func receiptID(event wire.UUID) wire.UUID {
	return wire.DeriveUUID("agenthost.owners.receipt.v1", event.String())
}

// RecordUsage settles: the money is spent, so it asks only that the instance once had a turn admitted.
func (tx *Tx) RecordUsage(asked wire.UsageRequest, stated *wire.Charge) (none wire.UsageReceipt, _ error) {
	holder, err := tx.settler(asked.Authorization)
	if err != nil {
		return none, err
	}
	in, err := tx.withSource(holder)
	if err != nil || !in.Admitted {
		return none, denied(wire.CodeUsageSourceUnavailable, "no turn of that instance was admitted")
	}
	usage, source := asked.Observation, in.Source.Source
	if err := validateUsage(usage, source); err != nil {
		return none, err
	}
	charge, err := chargeFor(usage, stated)
	if err != nil {
		return none, err
	}
	submission := usage.Submission(in.Registration.Binding, source)
	id, hash := receiptID(usage.EventID), wire.UsageHash(in.Registration, submission)
	record, found := receipts.get(tx, id)
	if !found {
		record = UsageRecord{
			ReceiptID: id, Instance: in.id(), Attribution: submission.Attribution, Meter: source.MeterSource,
			Usage: usage, Charge: charge, Hash: hash, RecordedAt: now(),
		}
		receipts.put(tx, id, record)
		tx.settle(record)
	} else if record.Hash != hash {
		return none, conflict(wire.CodeUsageReceiptMismatch, "other usage has that event ID")
	}
	return wire.UsageReceipt{
		ContractVersion: wire.ContractVersion, ReceiptID: id, Registration: in.Registration,
		Usage: submission, CanonicalPayloadHash: hash, RecordedAt: record.RecordedAt,
	}, nil
}

func validateUsage(u wire.Usage, source wire.Facts) error {
	outOfRange := func(n *int64) bool { return n != nil && (*n < 0 || *n > maxTokens) }
	flagged := u.Accounting != nil && (u.Accounting.AICreditsStatus == wire.CreditsUnavailable || u.Accounting.AICreditsStatus == wire.CreditsPartial)
	switch nano := u.TotalNanoAIU; {
	case u.SDKSessionID != source.SDKSessionID || u.SDKEventID == uuid.Nil ||
		u.EventID != wire.UsageEventID(source.RuntimeInstanceID, u.SDKSessionID, u.SDKEventID):
		return invalid("the usage's eventId is not derived from this source and its sdkEventId")
	case u.OccurredAt.IsZero() || u.ModelID == "":
		return invalid("usage needs occurredAt and a modelId")
	case slices.ContainsFunc([]*int64{u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.ReasoningTokens}, outOfRange),
		nano != nil && (nano.Sign() < 0 || nano.Cmp(wire.NewDecimal(maxNanoAIU, 0)) > 0):
		return invalid("a count is negative, or above 10^12 tokens or 10^18 nano-AIU")
	case source.MeterSource == wire.MeterBYOK && nano != nil:
		return invalid("BYOK usage has no nano-AIU")
	case source.MeterSource == wire.MeterBYOK && (u.InputTokens == nil || u.OutputTokens == nil) && !flagged:
		return invalid("BYOK usage needs its token counts, or the flag that they are unavailable")
	}
	return nil
}

// AcknowledgeUsage enters a receipt in Events' ledger, once. Like RecordUsage, it settles.
func (tx *Tx) AcknowledgeUsage(asked wire.UsageAckRequest) (wire.UsageAck, error) {
	record, found := receipts.get(tx, asked.ReceiptID)
	if !found {
		return wire.UsageAck{}, denied(wire.CodeUsageAccountingMismatch, "Orchestrator gave no such receipt")
	}
	duplicate := record.Accounting != nil
	if !duplicate {
		accounting, err := tx.price(record)
		if err != nil {
			return wire.UsageAck{}, err
		}
		record.Accounting = &accounting
		receipts.put(tx, record.ReceiptID, record)
		ledger := tx.ledger()
		ledger.Usage.add(record)
		ledger.Digest = wire.HashText(string(ledger.Digest + record.Hash))
		tx.saveLedger(ledger)
	}
	return wire.UsageAck{SourceReceiptID: record.ReceiptID, Accounting: *record.Accounting, IsDuplicate: duplicate}, nil
}

// unpriced returns why usage on a meter has no price, or nil if it has one.
func (tx *Tx) unpriced(meter wire.MeterSource) *string {
	switch {
	case meter != wire.MeterCopilot:
		return new(unpricedBYOK)
	case tx.Options.Unpriced:
		return new(unpricedNoRateCard)
	}
	return nil
}

func (tx *Tx) price(r UsageRecord) (wire.Accounting, error) {
	a := wire.Accounting{
		EventID: r.Usage.EventID, Attribution: r.Attribution, CanonicalPayloadHash: r.Hash, SourceReceiptID: r.ReceiptID,
		Disposition: wire.DispositionUnpriced, UnpricedReason: tx.unpriced(r.Meter), RecordedAt: now(),
	}
	if a.UnpricedReason == nil && r.Usage.TotalNanoAIU == nil {
		a.UnpricedReason = new(unpricedNoUnits)
	}
	if a.UnpricedReason != nil {
		return a, nil
	}
	credits := new(big.Rat).Mul(r.Usage.TotalNanoAIU.Rat(), wire.NewDecimal(1, nanoDigits).Rat())
	amount, err := wire.ParseDecimal(credits.FloatString(2 * nanoDigits))
	amount = amount.Add(wire.Decimal{}) // drops the trailing zeros
	a.Disposition, a.Amount, a.Unit = wire.DispositionEstimate, &amount, new(wire.UnitCredits)
	a.RateCardID, a.RateCardVersion = new(rateCard), new("1")
	return a, err
}

func (t *UsageTotals) add(r UsageRecord) {
	add := func(total, count *int64) {
		if count != nil {
			*total += *count
		}
	}
	add(&t.InputTokens, r.Usage.InputTokens)
	add(&t.OutputTokens, r.Usage.OutputTokens)
	add(&t.CacheReadTokens, r.Usage.CacheReadTokens)
	add(&t.CacheWriteTokens, r.Usage.CacheWriteTokens)
	add(&t.ReasoningTokens, r.Usage.ReasoningTokens)
	t.Requests++
	if r.Flagged() {
		t.Flagged++
	}
	if amount := r.Accounting.Amount; amount != nil {
		t.Credits = t.Credits.Add(*amount)
		t.Priced++
	} else if r.Meter == wire.MeterCopilot {
		t.Unpriced++
	}
}

// snapshot quotes a turn's price, beside the run's hosted totals.
func snapshot(in serving, dispatch wire.UUID, totals UsageTotals, required []wire.RequiredReceipt) wire.CostSnapshot {
	b, hosted := &in.Registration.Binding, totals.Priced+totals.Unpriced
	s := wire.CostSnapshot{
		ContractVersion: wire.ContractVersion, SourceHash: in.Source.CanonicalPayloadHash, Quote: quote(required),
		DispatchID: dispatch, RepresentedReceipts: required,
		CopilotTotals: wire.CostTotals{
			TenantID: b.TenantID, ProjectID: b.ProjectID, RunID: b.RunID,
			Events: hosted, IsFullyPriced: totals.Unpriced == 0, Agents: []byte("[]"),
		},
	}
	if hosted > 0 {
		s.CopilotTotals.Amounts = []wire.CostAmount{{
			MeterSource: wire.MeterCopilot, Unit: wire.UnitCredits, Amount: totals.Credits,
			PricedEvents: totals.Priced, UnpricedEvents: totals.Unpriced,
		}}
	}
	return s
}

func quote(required []wire.RequiredReceipt) wire.Quote {
	var sum wire.Decimal
	for _, receipt := range required {
		if receipt.Accounting.Amount == nil {
			return wire.Quote{Disposition: wire.DispositionUnpriced, UnpricedReason: receipt.Accounting.UnpricedReason}
		}
		sum = sum.Add(*receipt.Accounting.Amount)
	}
	return wire.Quote{Disposition: wire.DispositionEstimate, Amount: &sum, Unit: new(wire.UnitCredits)}
}

// Preflight tells whether an instance's usage can be priced.
func (tx *Tx) Preflight(id wire.UUID, asked wire.PreflightRequest) (none wire.Preflight, _ error) {
	host, err := tx.authorized(id)
	switch {
	case err != nil:
		return none, err
	case asked.ContractVersion != wire.ContractVersion:
		return none, invalid("contractVersion must be 1")
	}
	in, err := tx.withSource(host)
	if err != nil {
		return none, err
	}
	source := in.Source.Source
	reason := tx.unpriced(source.MeterSource)
	return wire.Preflight{
		ContractVersion: wire.ContractVersion, RuntimeInstanceID: in.id(), RegistrationRevision: in.Registration.Revision,
		ExecutionFence: in.Registration.Binding.ExecutionFence, ModelSelectionReference: source.ModelSelectionReference,
		ModelID: source.ModelID, MeterSource: source.MeterSource, AcceptedSelectionHash: source.AcceptedSelectionHash,
		SourceReceiptHash: in.Source.CanonicalPayloadHash, IsPriced: reason == nil, UnpricedReason: reason,
	}, nil
}

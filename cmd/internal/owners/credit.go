package owners

import (
	"cmp"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// hardLimit is the credit limit that applies to a binding. A BYOK model has none.
func hardLimit(b *wire.Binding) *wire.Decimal {
	if b.ModelSourceMode != wire.SourceHosted {
		return nil
	}
	return b.CopilotHardCreditLimit
}

func (o *Owners) outOfCredit(b *wire.Binding) bool {
	limit := hardLimit(b)
	return limit != nil && o.ledger.Usage.Credits.Cmp(*limit) >= 0
}

// denyCredit returns the denial of a dispatch, which it records the first time. The dispatch stays prepared.
func (o *Owners) denyCredit(v *view, dispatch wire.UUID) *wire.CreditDenial {
	key := instanceKey(v.id(), dispatch)
	if record, found := denials.get(o.store, key); found {
		return record.Receipt
	}
	b, spent := &v.Registration.Binding, o.ledger.Usage
	d := &wire.CreditDenial{
		ContractVersion: wire.ContractVersion, RuntimeInstanceID: v.id(), RegistrationRevision: v.Registration.Revision,
		ExecutionFence: b.ExecutionFence, SourceGrantID: v.Observe.Grant.GrantID, DispatchID: dispatch,
		Stage: wire.DenialNativeTurnBegin, Code: wire.DenialHardLimitReached,
		RegistrationHash: v.Registration.Hash(), SourceHash: v.Source.CanonicalPayloadHash, CheckpointHash: wire.HashText(b.ContextID()),
		HardCreditLimit: *b.CopilotHardCreditLimit, ObservedCredits: spent.Credits, CostIdentity: string(wire.MeterCopilot),
		LedgerEventCount: spent.Requests, LedgerDigest: cmp.Or(o.ledger.Digest, wire.HashText("")),
		GuardRevisionBefore: o.ledger.Denials + 1, GuardRevisionAfter: o.ledger.Denials + 2,
		DispatchStateBefore: wire.DispatchPrepared, DispatchRevisionBefore: int64(prepared),
		DispatchStateAfter: wire.DispatchPrepared, DispatchRevisionAfter: int64(prepared), RecordedAt: now(),
	}
	d.DispatchHash = d.ComputeDispatchHash()
	d.CanonicalPayloadHash = d.Seal()
	denials.put(o.store, key, wire.DenialRecord{Receipt: d})
	o.ledger.Denials++
	o.saveLedger()
	return d
}

var errBadEvidence = denied(wire.CodeNativeCreditDenialInvalid, "the evidence does not show that the denied message was not sent")

// quiet reports whether a range shows that this instance's native log did not move.
func (v *view) quiet(r wire.QuietRange) bool {
	return r.NativeSessionHash == wire.HashText(v.Source.Source.SDKSessionID) &&
		r.BeforeCursorHash.Valid() && r.BeforeCursorHash == r.AfterCursorHash &&
		r.ObservedEventCount == 0 && r.RangeComplete && !r.VerifiedAt.IsZero()
}

// recordNoSend keeps the first evidence for a denial, and answers every repeat with it.
func (o *Owners) recordNoSend(_ *request, asked wire.NoSendRequest) (*wire.NoSend, error) {
	v, err := o.sourced(asked.Authorization)
	if err != nil {
		return nil, err
	}
	d, e, key := asked.Denial, asked.Evidence, instanceKey(v.id(), asked.Denial.DispatchID)
	record, _ := denials.get(o.store, key)
	want := wire.NoSend{
		ContractVersion: wire.ContractVersion, RuntimeInstanceID: d.RuntimeInstanceID, RegistrationRevision: d.RegistrationRevision,
		DispatchID: d.DispatchID, DenialReceiptHash: d.CanonicalPayloadHash, RegistrationHash: d.RegistrationHash,
		SourceHash: d.SourceHash, QuietRange: e.QuietRange,
	}
	if !wire.Same(record.Receipt, &d) || !wire.Same(e, want) || !v.quiet(e.QuietRange) || e.CanonicalPayloadHash != e.Seal() {
		return nil, errBadEvidence
	}
	if record.NoSend == nil {
		record.NoSend = &e
		denials.put(o.store, key, record)
	}
	return record.NoSend, nil
}

func (o *Owners) readDenial(_ *request, asked wire.DenialLookup) (wire.DenialRecord, error) {
	v, err := o.observer(asked.Authorization)
	if err != nil || asked.Stage != wire.DenialNativeTurnBegin { // preparation is never denied here
		return wire.DenialRecord{}, err
	}
	record, _ := denials.get(o.store, instanceKey(v.id(), asked.DispatchID))
	return record, nil
}

// recordGuard keeps the first guard record for a message, and answers every repeat with it.
func (o *Owners) recordGuard(_ *request, asked wire.GuardRequest) (wire.Guard, error) {
	g := asked.Receipt
	v, err := o.sourced(asked.Authorization)
	if err != nil {
		return g, err
	}
	if !v.guardedBy(g) {
		return g, denied(wire.CodeNativeCreditDenialInvalid, "the guard record is not this instance's, or its hard limit is not zero")
	}
	key := instanceKey(v.id(), g.RequestID)
	record, found := guards.get(o.store, key)
	switch {
	case !found:
		guards.put(o.store, key, wire.FixedCreditDenial{Receipt: g})
		return g, nil
	case record.Receipt.RequestHash != g.RequestHash:
		return g, conflict(wire.CodeA2AMessageConflict, "another message was denied under that ID")
	}
	return record.Receipt, nil
}

func (v *view) guardedBy(g wire.Guard) bool {
	limit, grant := hardLimit(&v.Registration.Binding), v.Observe.Grant
	return limit != nil && limit.Sign() == 0 &&
		g.ContractVersion == wire.ContractVersion && g.Stage == wire.GuardHostPreQueue && g.Code == wire.GuardHardLimitZero &&
		g.Registration.Equal(v.Registration) && g.RegistrationHash == v.Registration.Hash() &&
		g.SourceHash == v.Source.CanonicalPayloadHash && g.SourceGrantID == grant.GrantID && g.SourceGrantRevision <= grant.Revision &&
		g.RequestID != uuid.Nil && g.RequestHash.Valid() && g.CanonicalPayloadHash == g.Seal()
}

// recordZeroProof keeps the first evidence for a guard record, and answers every repeat with it.
func (o *Owners) recordZeroProof(_ *request, asked wire.ZeroProofRequest) (*wire.ZeroProof, error) {
	v, err := o.sourced(asked.Authorization)
	if err != nil {
		return nil, err
	}
	g, e, key := asked.Receipt, asked.Evidence, instanceKey(v.id(), asked.Receipt.RequestID)
	record, found := guards.get(o.store, key)
	want := wire.ZeroProof{
		ContractVersion: wire.ContractVersion, RuntimeInstanceID: v.id(), RegistrationRevision: v.Registration.Revision,
		ExecutionFence: v.Registration.Binding.ExecutionFence, RequestID: g.RequestID, Stage: g.Stage,
		GuardReceiptHash: g.CanonicalPayloadHash, RegistrationHash: g.RegistrationHash, SourceHash: g.SourceHash,
		SourceGrantID: g.SourceGrantID, SourceGrantRevision: g.SourceGrantRevision, QuietRange: e.QuietRange,
	}
	if !found || !wire.Same(record.Receipt, g) || !wire.Same(e, want) || !v.quiet(e.QuietRange) || e.CanonicalPayloadHash != e.Seal() {
		return nil, errBadEvidence
	}
	if record.Evidence == nil {
		record.Evidence = &e
		guards.put(o.store, key, record)
	}
	return record.Evidence, nil
}

func (o *Owners) readGuard(_ *request, asked wire.GuardLookup) (none wire.FixedCreditDenial, _ error) {
	v, err := o.observer(asked.Authorization)
	if err != nil {
		return none, err
	}
	record, found := guards.get(o.store, instanceKey(v.id(), asked.RequestID))
	if !found || !v.names(asked.RuntimeInstanceID, asked.RegistrationRevision, asked.ExecutionFence) ||
		record.Receipt.Stage != asked.Stage || record.Receipt.RequestHash != asked.RequestHash {
		return none, notFound("no such message was denied")
	}
	return record, nil
}

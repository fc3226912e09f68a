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

func (tx *Tx) outOfCredit(b *wire.Binding) bool {
	limit := hardLimit(b)
	return limit != nil && tx.ledger().Usage.Credits.Cmp(*limit) >= 0
}

// denyCredit returns the denial of a dispatch, which it records the first time. The dispatch stays prepared.
func (tx *Tx) denyCredit(in serving, dispatch wire.UUID) *wire.CreditDenial {
	key := instanceKey(in.id(), dispatch)
	if record, found := denials.get(tx, key); found {
		return record.Receipt
	}
	b, ledger := &in.Registration.Binding, tx.ledger()
	d := &wire.CreditDenial{
		ContractVersion: wire.ContractVersion, RuntimeInstanceID: in.id(), RegistrationRevision: in.Registration.Revision,
		ExecutionFence: b.ExecutionFence, SourceGrantID: in.Observe.Grant.GrantID, DispatchID: dispatch,
		Stage: wire.DenialNativeTurnBegin, Code: wire.DenialHardLimitReached,
		RegistrationHash: in.Registration.Hash(), SourceHash: in.Source.CanonicalPayloadHash, CheckpointHash: wire.HashText(b.ContextID()),
		HardCreditLimit: *b.CopilotHardCreditLimit, ObservedCredits: ledger.Usage.Credits, CostIdentity: string(wire.MeterCopilot),
		LedgerEventCount: ledger.Usage.Requests, LedgerDigest: cmp.Or(ledger.Digest, wire.HashText("")),
		GuardRevisionBefore: ledger.Denials + 1, GuardRevisionAfter: ledger.Denials + 2,
		DispatchStateBefore: wire.DispatchPrepared, DispatchRevisionBefore: int64(prepared),
		DispatchStateAfter: wire.DispatchPrepared, DispatchRevisionAfter: int64(prepared), RecordedAt: now(),
	}
	d.DispatchHash = d.ComputeDispatchHash()
	d.CanonicalPayloadHash = d.Seal()
	denials.put(tx, key, wire.DenialRecord{Receipt: d})
	ledger.Denials++
	tx.saveLedger(ledger)
	return d
}

var errBadEvidence = denied(wire.CodeNativeCreditDenialInvalid, "the evidence does not show that the denied message was not sent")

// quiet reports whether a range shows that this instance's native log did not move.
func (in serving) quiet(r wire.QuietRange) bool {
	return r.NativeSessionHash == wire.HashText(in.Source.Source.SDKSessionID) &&
		r.BeforeCursorHash.Valid() && r.BeforeCursorHash == r.AfterCursorHash &&
		r.ObservedEventCount == 0 && r.RangeComplete && !r.VerifiedAt.IsZero()
}

// RecordNoSend keeps the first evidence for a denial, and answers every repeat with it.
func (tx *Tx) RecordNoSend(asked wire.NoSendRequest) (*wire.NoSend, error) {
	in, err := tx.sourced(asked.Authorization)
	if err != nil {
		return nil, err
	}
	d, e, key := asked.Denial, asked.Evidence, instanceKey(in.id(), asked.Denial.DispatchID)
	record, _ := denials.get(tx, key)
	want := wire.NoSend{
		ContractVersion: wire.ContractVersion, RuntimeInstanceID: d.RuntimeInstanceID, RegistrationRevision: d.RegistrationRevision,
		DispatchID: d.DispatchID, DenialReceiptHash: d.CanonicalPayloadHash, RegistrationHash: d.RegistrationHash,
		SourceHash: d.SourceHash, QuietRange: e.QuietRange,
	}
	if !wire.Same(record.Receipt, &d) || !wire.Same(e, want) || !in.quiet(e.QuietRange) || e.CanonicalPayloadHash != e.Seal() {
		return nil, errBadEvidence
	}
	if record.NoSend == nil {
		record.NoSend = &e
		denials.put(tx, key, record)
	}
	return record.NoSend, nil
}

// ReadDenial returns the denial of a dispatch, if there was one.
func (tx *Tx) ReadDenial(asked wire.DenialLookup) (wire.DenialRecord, error) {
	in, err := tx.observer(asked.Authorization)
	if err != nil || asked.Stage != wire.DenialNativeTurnBegin { // preparation is never denied here
		return wire.DenialRecord{}, err
	}
	record, _ := denials.get(tx, instanceKey(in.id(), asked.DispatchID))
	return record, nil
}

// RecordGuard keeps the first guard record for a message, and answers every repeat with it.
func (tx *Tx) RecordGuard(asked wire.GuardRequest) (wire.Guard, error) {
	g := asked.Receipt
	in, err := tx.sourced(asked.Authorization)
	if err != nil {
		return g, err
	}
	if !in.guardedBy(g) {
		return g, denied(wire.CodeNativeCreditDenialInvalid, "the guard record is not this instance's, or its hard limit is not zero")
	}
	key := instanceKey(in.id(), g.RequestID)
	record, found := guards.get(tx, key)
	switch {
	case !found:
		guards.put(tx, key, wire.FixedCreditDenial{Receipt: g})
		return g, nil
	case record.Receipt.RequestHash != g.RequestHash:
		return g, conflict(wire.CodeA2AMessageConflict, "another message was denied under that ID")
	}
	return record.Receipt, nil
}

func (in serving) guardedBy(g wire.Guard) bool {
	limit, grant := hardLimit(&in.Registration.Binding), in.Observe.Grant
	return limit != nil && limit.Sign() == 0 &&
		g.ContractVersion == wire.ContractVersion && g.Stage == wire.GuardHostPreQueue && g.Code == wire.GuardHardLimitZero &&
		g.Registration.Equal(in.Registration) && g.RegistrationHash == in.Registration.Hash() &&
		g.SourceHash == in.Source.CanonicalPayloadHash && g.SourceGrantID == grant.GrantID && g.SourceGrantRevision <= grant.Revision &&
		g.RequestID != uuid.Nil && g.RequestHash.Valid() && g.CanonicalPayloadHash == g.Seal()
}

// RecordZeroProof keeps the first evidence for a guard record, and answers every repeat with it.
func (tx *Tx) RecordZeroProof(asked wire.ZeroProofRequest) (*wire.ZeroProof, error) {
	in, err := tx.sourced(asked.Authorization)
	if err != nil {
		return nil, err
	}
	g, e, key := asked.Receipt, asked.Evidence, instanceKey(in.id(), asked.Receipt.RequestID)
	record, found := guards.get(tx, key)
	want := wire.ZeroProof{
		ContractVersion: wire.ContractVersion, RuntimeInstanceID: in.id(), RegistrationRevision: in.Registration.Revision,
		ExecutionFence: in.Registration.Binding.ExecutionFence, RequestID: g.RequestID, Stage: g.Stage,
		GuardReceiptHash: g.CanonicalPayloadHash, RegistrationHash: g.RegistrationHash, SourceHash: g.SourceHash,
		SourceGrantID: g.SourceGrantID, SourceGrantRevision: g.SourceGrantRevision, QuietRange: e.QuietRange,
	}
	if !found || !wire.Same(record.Receipt, g) || !wire.Same(e, want) || !in.quiet(e.QuietRange) || e.CanonicalPayloadHash != e.Seal() {
		return nil, errBadEvidence
	}
	if record.Evidence == nil {
		record.Evidence = &e
		guards.put(tx, key, record)
	}
	return record.Evidence, nil
}

// ReadGuard returns the guard record of a message, with its evidence.
func (tx *Tx) ReadGuard(asked wire.GuardLookup) (none wire.FixedCreditDenial, _ error) {
	in, err := tx.observer(asked.Authorization)
	if err != nil {
		return none, err
	}
	record, found := guards.get(tx, instanceKey(in.id(), asked.RequestID))
	if !found || !in.names(asked.RuntimeInstanceID, asked.RegistrationRevision, asked.ExecutionFence) ||
		record.Receipt.Stage != asked.Stage || record.Receipt.RequestHash != asked.RequestHash {
		return none, notFound("no such message was denied")
	}
	return record, nil
}

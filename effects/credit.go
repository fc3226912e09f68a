package effects

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// creditDenial is the evidence that a credit limit kept a message from the model.
// Each record is sealed once and kept, so that a retry sends the same one.
type creditDenial struct {
	// cursor is where the native log stood before the denial.
	cursor  string
	atBegin *wire.CreditDenial
	noSend  *wire.NoSend
	guard   *wire.Guard
	proof   *wire.ZeroProof
}

// quietRange shows that the native log has not moved since the cursor was taken.
func (s *standing) quietRange(before string) (wire.QuietRange, error) {
	if s.session.Cursor() != before {
		return wire.QuietRange{}, wire.Errorf(wire.CodeFixedCreditNoSendUnavailable, "the native log moved, so it cannot show that nothing was sent")
	}
	cursor := wire.HashText(before)
	return wire.QuietRange{
		NativeSessionHash: wire.HashText(s.source.SDKSessionID),
		BeforeCursorHash:  cursor,
		AfterCursorHash:   cursor,
		RangeComplete:     true,
		VerifiedAt:        wire.NewTime(time.Now()),
	}, nil
}

func (j *job) recordGuard(ctx context.Context) error {
	t, held := j.call.turn, j.held.now()
	d, r := &t.denial, held.registration()
	if d.guard == nil {
		d.cursor = held.session.Cursor()
		d.guard = &wire.Guard{
			ContractVersion:     wire.ContractVersion,
			Stage:               wire.GuardHostPreQueue,
			Code:                wire.GuardHardLimitZero,
			Registration:        *r,
			RegistrationHash:    r.Hash(),
			RequestID:           t.id(),
			RequestHash:         t.request.Fingerprint(),
			SourceHash:          wire.SourceHash(*r, *held.source),
			SourceGrantID:       held.observe.GrantID,
			SourceGrantRevision: held.observe.Revision,
			RecordedAt:          wire.NewTime(time.Now()),
		}
		d.guard.CanonicalPayloadHash = d.guard.Seal()
	}
	// Orchestrator's copy counts: for a retried message it is the first one's.
	stored, err := askWithGrant(ctx, j.held, func(scope Scope) (wire.Guard, error) {
		return j.options.Owners.Orchestrator.RecordGuard(ctx, scope, *d.guard)
	})
	if err == nil {
		d.guard = &stored
	}
	return j.evidenceError(err, wire.CodeFixedCreditGuardUnavailable)
}

func (j *job) recordZeroProof(ctx context.Context) error {
	d, held := &j.call.turn.denial, j.held.now()
	if d.proof == nil {
		quiet, err := held.quietRange(d.cursor)
		if err != nil {
			return err
		}
		d.proof = &wire.ZeroProof{
			ContractVersion:      wire.ContractVersion,
			RuntimeInstanceID:    d.guard.Registration.RuntimeInstanceID,
			RegistrationRevision: d.guard.Registration.Revision,
			ExecutionFence:       d.guard.Registration.Binding.ExecutionFence,
			RequestID:            d.guard.RequestID,
			Stage:                d.guard.Stage,
			GuardReceiptHash:     d.guard.CanonicalPayloadHash,
			RegistrationHash:     d.guard.RegistrationHash,
			SourceHash:           d.guard.SourceHash,
			SourceGrantID:        d.guard.SourceGrantID,
			SourceGrantRevision:  d.guard.SourceGrantRevision,
			QuietRange:           quiet,
		}
		d.proof.CanonicalPayloadHash = d.proof.Seal()
	}
	stored, err := askWithGrant(ctx, j.held, func(scope Scope) (wire.ZeroProof, error) {
		return j.options.Owners.Orchestrator.RecordZeroProof(ctx, scope, *d.guard, *d.proof)
	})
	if err == nil {
		d.proof = &stored
	}
	return j.evidenceError(err, wire.CodeFixedCreditNoSendUnavailable)
}

func (j *job) recordNoSend(ctx context.Context) error {
	d := &j.call.turn.denial
	if d.noSend == nil {
		quiet, err := j.held.now().quietRange(d.cursor)
		if err != nil {
			return err
		}
		d.noSend = &wire.NoSend{
			ContractVersion:      wire.ContractVersion,
			RuntimeInstanceID:    d.atBegin.RuntimeInstanceID,
			RegistrationRevision: d.atBegin.RegistrationRevision,
			DispatchID:           d.atBegin.DispatchID,
			DenialReceiptHash:    d.atBegin.CanonicalPayloadHash,
			RegistrationHash:     d.atBegin.RegistrationHash,
			SourceHash:           d.atBegin.SourceHash,
			QuietRange:           quiet,
		}
		d.noSend.CanonicalPayloadHash = d.noSend.Seal()
	}
	return j.held.withGrant(ctx, func(scope Scope) error {
		return j.options.Owners.Orchestrator.RecordNoSend(ctx, scope, *d.atBegin, *d.noSend)
	})
}

// evidenceError gives an outage the code that callers know for this evidence. It is retried all the same.
func (j *job) evidenceError(err error, code wire.Code) error {
	if !unreachable(wire.AsError(err)) {
		return err
	}
	j.signal = states.Unreachable
	return wire.Errorf(code, "%w", err)
}

// withEvidence adds the records of a zero-credit denial to its error.
func (d *creditDenial) withEvidence(err error) error {
	if wire.CodeOf(err) != wire.CodeCostBudgetExhausted || d.proof == nil {
		return err
	}
	denied := *wire.AsError(err)
	denied.FixedCreditGuard = &wire.FixedCreditDenial{Receipt: *d.guard, Evidence: d.proof}
	return &denied
}

// ReadGuard relays Orchestrator's record of a zero-credit denial.
func (h *Host) ReadGuard(ctx context.Context, caller Caller, request wire.GuardReadRequest) (wire.FixedCreditDenial, error) {
	return relay(ctx, h, caller, request.Proof, func(ctx context.Context, scope Scope) (wire.FixedCreditDenial, error) {
		return h.options.Owners.Orchestrator.ReadGuard(ctx, scope, request.RequestID, request.RequestHash)
	})
}

// ReadDenial relays Orchestrator's record of a dispatch that it denied.
func (h *Host) ReadDenial(ctx context.Context, caller Caller, request wire.DenialReadRequest) (wire.DenialRecord, error) {
	return relay(ctx, h, caller, request.Proof, func(ctx context.Context, scope Scope) (wire.DenialRecord, error) {
		return h.options.Owners.Orchestrator.ReadDenial(ctx, scope, request.DispatchID, request.Stage)
	})
}

func relay[T any](ctx context.Context, h *Host, caller Caller, proof wire.Proof, read func(context.Context, Scope) (T, error)) (none T, _ error) {
	if err := h.held.now().matchProof(proof); err != nil {
		return none, err
	}
	return readFor(ctx, h, caller, func(ctx context.Context) (T, error) {
		return askWithGrant(ctx, h.held, func(scope Scope) (T, error) { return read(ctx, scope) })
	})
}

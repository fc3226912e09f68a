package turn

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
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
func (t *Turn) quietRange() (wire.QuietRange, error) {
	before := t.denial.cursor
	if t.conversation.Session().Cursor() != before {
		return wire.QuietRange{}, wire.Errorf(wire.CodeFixedCreditNoSendUnavailable, "the native log moved, so it cannot show that nothing was sent")
	}
	cursor := wire.HashText(before)
	return wire.QuietRange{
		NativeSessionHash: wire.HashText(t.authority.Source().SDKSessionID),
		BeforeCursorHash:  cursor,
		AfterCursorHash:   cursor,
		RangeComplete:     true,
		VerifiedAt:        wire.NewTime(time.Now()),
	}, nil
}

// RecordGuard tells Orchestrator that a limit of zero turned the message away.
func (t *Turn) RecordGuard(ctx context.Context) (fsm.Signal, error) {
	d, r, grant := &t.denial, &t.authority.Registration, t.authority.Grant()
	if d.guard == nil {
		d.cursor = t.conversation.Session().Cursor()
		d.guard = &wire.Guard{
			ContractVersion:     wire.ContractVersion,
			Stage:               wire.GuardHostPreQueue,
			Code:                wire.GuardHardLimitZero,
			Registration:        *r,
			RegistrationHash:    r.Hash(),
			RequestID:           t.id(),
			RequestHash:         t.request.Fingerprint(),
			SourceHash:          wire.SourceHash(*r, *t.authority.Source()),
			SourceGrantID:       grant.GrantID,
			SourceGrantRevision: grant.Revision,
			RecordedAt:          wire.NewTime(time.Now()),
		}
		d.guard.CanonicalPayloadHash = d.guard.Seal()
	}
	// Orchestrator's copy counts: for a retried message it is the first one's.
	stored, err := authority.Ask(ctx, t.authority, func(scope port.Scope) (wire.Guard, error) {
		return t.owner.RecordGuard(ctx, scope, *d.guard)
	})
	if err == nil {
		d.guard = &stored
	}
	return evidenceError(err, wire.CodeFixedCreditGuardUnavailable)
}

// RecordZeroProof adds the proof that nothing was sent.
func (t *Turn) RecordZeroProof(ctx context.Context) (fsm.Signal, error) {
	d := &t.denial
	if d.proof == nil {
		quiet, err := t.quietRange()
		if err != nil {
			return "", err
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
	stored, err := authority.Ask(ctx, t.authority, func(scope port.Scope) (wire.ZeroProof, error) {
		return t.owner.RecordZeroProof(ctx, scope, *d.guard, *d.proof)
	})
	if err == nil {
		d.proof = &stored
	}
	return evidenceError(err, wire.CodeFixedCreditNoSendUnavailable)
}

// RecordNoSend proves that nothing was sent for a turn that Orchestrator denied at its limit.
func (t *Turn) RecordNoSend(ctx context.Context) error {
	d := &t.denial
	if d.noSend == nil {
		quiet, err := t.quietRange()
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
	return t.authority.WithGrant(ctx, func(scope port.Scope) error {
		return t.owner.RecordNoSend(ctx, scope, *d.atBegin, *d.noSend)
	})
}

// evidenceError gives an outage the code that callers know for this evidence. It is retried all the same.
func evidenceError(err error, code wire.Code) (fsm.Signal, error) {
	if port.Unreachable(err) {
		return fsm.Unreachable, wire.Errorf(code, "%w", err)
	}
	return "", err
}

// WithEvidence adds the records of a zero-credit denial to the turn's error.
func (t *Turn) WithEvidence(err error) error {
	d := &t.denial
	if wire.CodeOf(err) != wire.CodeCostBudgetExhausted || d.proof == nil {
		return err
	}
	denied := *wire.AsError(err)
	denied.FixedCreditGuard = &wire.FixedCreditDenial{Receipt: *d.guard, Evidence: d.proof}
	return &denied
}

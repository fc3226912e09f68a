package owners

import (
	"cmp"
	"context"
	"errors"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// Orchestrator answers a repeated record with the copy that it stored first. So
// a stored copy is checked for what it is about, and may differ in its time and
// in the grant's revision.

func (o *orchestrator) RecordGuard(ctx context.Context, scope port.Scope, guard wire.Guard) (wire.Guard, error) {
	request := wire.GuardRequest{Authorization: scope.Auth, Receipt: guard}
	return post(ctx, &o.owner, call{caller: scope.Caller, path: wire.PathGuardRecord}, request, func(g *wire.Guard) error {
		return cmp.Or(
			guards(g, scope, guard.RequestID, guard.RequestHash),
			require(wire.CodeFixedCreditGuardUnavailable, rule{g.SourceHash == guard.SourceHash, "the guard record is of another source"}))
	})
}

func (o *orchestrator) RecordZeroProof(ctx context.Context, scope port.Scope, guard wire.Guard, proof wire.ZeroProof) (wire.ZeroProof, error) {
	request := wire.ZeroProofRequest{Authorization: scope.Auth, Receipt: guard, Evidence: proof}
	return post(ctx, &o.owner, call{caller: scope.Caller, path: wire.PathZeroProof}, request, func(p *wire.ZeroProof) error {
		return provesGuard(p, &guard)
	})
}

func (o *orchestrator) ReadGuard(ctx context.Context, scope port.Scope, message wire.UUID, fingerprint wire.Hash) (wire.FixedCreditDenial, error) {
	r := scope.Registration
	request := wire.GuardLookup{
		Authorization:        scope.Auth,
		RuntimeInstanceID:    r.RuntimeInstanceID,
		RegistrationRevision: r.Revision,
		ExecutionFence:       r.Binding.ExecutionFence,
		Stage:                wire.GuardHostPreQueue,
		RequestID:            message,
		RequestHash:          fingerprint,
	}
	c := call{caller: scope.Caller, path: wire.PathGuardLookup, missing: recordMayBeGone}
	denial, err := post(ctx, &o.owner, c, request, func(d *wire.FixedCreditDenial) error {
		if err := guards(&d.Receipt, scope, message, fingerprint); err != nil || d.Evidence == nil {
			return err
		}
		return provesGuard(d.Evidence, &d.Receipt)
	})
	if errors.Is(err, errNoContent) {
		err = o.fail(wire.CodeFixedCreditGuardUnavailable, c, "there is no guard record of that message")
	}
	return denial, err
}

func (o *orchestrator) RecordNoSend(ctx context.Context, scope port.Scope, denial wire.CreditDenial, proof wire.NoSend) error {
	request := wire.NoSendRequest{Authorization: scope.Auth, Denial: denial, Evidence: proof}
	_, err := post(ctx, &o.owner, call{caller: scope.Caller, path: wire.PathNoSend}, request, func(p *wire.NoSend) error {
		return provesDenial(p, &denial, scope)
	})
	return err
}

func (o *orchestrator) ReadDenial(ctx context.Context, scope port.Scope, dispatch wire.UUID, stage wire.DenialStage) (wire.DenialRecord, error) {
	request := wire.DenialLookup{Authorization: scope.Auth, DispatchID: dispatch, Stage: stage}
	return post(ctx, &o.owner, call{caller: scope.Caller, path: wire.PathDenialLookup}, request, func(r *wire.DenialRecord) error {
		if r.Receipt == nil {
			return require(wire.CodeNativeCreditDenialInvalid, rule{r.NoSend == nil, "the reply has a proof without its denial"})
		}
		if err := denies(r.Receipt, scope, dispatch, stage); err != nil || r.NoSend == nil {
			return err
		}
		return provesDenial(r.NoSend, r.Receipt, scope)
	})
}

func (o *orchestrator) ReadLimitDenial(ctx context.Context, scope port.Scope, attempt wire.UUID) (wire.LimitDenial, error) {
	r := scope.Registration
	request := wire.LimitDenialLookup{
		RuntimeInstanceID: r.RuntimeInstanceID, RegistrationRevision: r.Revision, ExecutionFence: r.Binding.ExecutionFence, AttemptID: attempt,
	}
	record, err := post(ctx, &o.owner, call{caller: scope.Caller, path: wire.PathLimitDenialLookup}, request, func(record *wire.LimitDenialRecord) error {
		d := record.Receipt
		if d == nil {
			return wire.Errorf(wire.CodeNumericLimitDenialNotFound, "no limit denied that attempt")
		}
		return require(wire.CodeNumericLimitDenialInvalid,
			version(d.ContractVersion),
			rule{d.RuntimeInstanceID == r.RuntimeInstanceID && d.RegistrationRevision == r.Revision && d.ExecutionFence == r.Binding.ExecutionFence &&
				wire.SessionIdentity{ProjectID: d.ProjectID, RunID: d.RunID, SessionID: d.SessionID} == r.Binding.Identity(), "the denial is of another registration"},
			rule{d.SourceGrantID == scope.Auth.GrantID && d.SourceHash == wire.SourceHash(*r, *scope.Source), "the denial is of another source"},
			rule{d.AttemptID == attempt, "the denial is of another attempt"},
			rule{d.ObservedCount >= d.AcceptedLimit, "the denial shows less used than the limit"},
			rule{d.SendStateBeforeHash == d.SendStateAfterHash, "the denial does not show that nothing was sent"},
			rule{d.CanonicalPayloadHash == d.Seal(), "the denial's seal is wrong"})
	})
	if err != nil {
		return wire.LimitDenial{}, err
	}
	return *record.Receipt, nil
}

func guards(g *wire.Guard, scope port.Scope, message wire.UUID, fingerprint wire.Hash) error {
	return require(wire.CodeFixedCreditGuardUnavailable,
		version(g.ContractVersion),
		rule{g.Stage == wire.GuardHostPreQueue && g.Code == wire.GuardHardLimitZero, "the guard record is of another kind"},
		rule{g.Registration.Equal(*scope.Registration) && g.RegistrationHash == g.Registration.Hash(),
			"the guard record is of another registration"},
		rule{g.RequestID == message && g.RequestHash == fingerprint, "the guard record is of another message"},
		rule{g.SourceGrantID == scope.Auth.GrantID, "the guard record names another grant"},
		rule{g.CanonicalPayloadHash == g.Seal(), "the guard record's seal is wrong"})
}

func provesGuard(p *wire.ZeroProof, g *wire.Guard) error {
	r := &g.Registration
	return require(wire.CodeFixedCreditNoSendUnavailable,
		version(p.ContractVersion),
		rule{p.RuntimeInstanceID == r.RuntimeInstanceID && p.RegistrationRevision == r.Revision &&
			p.ExecutionFence == r.Binding.ExecutionFence && p.RegistrationHash == g.RegistrationHash &&
			p.SourceHash == g.SourceHash && p.SourceGrantID == g.SourceGrantID, "the proof is of another runtime"},
		rule{p.RequestID == g.RequestID && p.Stage == g.Stage && p.GuardReceiptHash == g.CanonicalPayloadHash,
			"the proof is of another guard record"},
		quiet(&p.QuietRange, r),
		rule{p.CanonicalPayloadHash == p.Seal(), "the proof's seal is wrong"})
}

func denies(d *wire.CreditDenial, scope port.Scope, dispatch wire.UUID, stage wire.DenialStage) error {
	r := scope.Registration
	limit := r.Binding.CopilotHardCreditLimit
	return require(wire.CodeNativeCreditDenialInvalid,
		version(d.ContractVersion),
		rule{d.RuntimeInstanceID == r.RuntimeInstanceID && d.RegistrationRevision == r.Revision &&
			d.ExecutionFence == r.Binding.ExecutionFence && d.RegistrationHash == r.Hash(), "the denial is of another registration"},
		rule{d.DispatchID == dispatch && d.Stage == stage, "the denial is of another dispatch or stage"},
		rule{d.Code == wire.DenialHardLimitReached && limit != nil && d.HardCreditLimit.Cmp(*limit) == 0,
			"the denial is not for the binding's hard limit"},
		rule{d.ObservedCredits.Cmp(d.HardCreditLimit) >= 0, "the denial shows less spent than the limit"},
		rule{d.CanonicalPayloadHash == d.Seal(), "the denial's seal is wrong"})
}

func deniesBegin(d *wire.CreditDenial, scope port.Scope, message wire.UUID) error {
	return cmp.Or(denies(d, scope, message, wire.DenialNativeTurnBegin), require(wire.CodeNativeCreditDenialInvalid,
		rule{d.SourceGrantID == scope.Auth.GrantID && d.SourceHash == wire.SourceHash(*scope.Registration, *scope.Source),
			"the denial is of another source"},
		rule{d.GuardRevisionAfter == d.GuardRevisionBefore+1, "the denial's guard revision did not rise by one"},
		rule{d.DispatchStateBefore == wire.DispatchPrepared && d.DispatchStateAfter == wire.DispatchPrepared &&
			d.DispatchRevisionAfter == d.DispatchRevisionBefore, "the denied dispatch has moved on"},
		rule{d.DispatchHash == d.ComputeDispatchHash(), "the denial's dispatch hash is wrong"}))
}

func provesDenial(p *wire.NoSend, d *wire.CreditDenial, scope port.Scope) error {
	return require(wire.CodeNativeCreditDenialInvalid,
		version(p.ContractVersion),
		rule{p.RuntimeInstanceID == d.RuntimeInstanceID && p.RegistrationRevision == d.RegistrationRevision &&
			p.RegistrationHash == d.RegistrationHash && p.SourceHash == d.SourceHash, "the proof is of another runtime"},
		rule{p.DispatchID == d.DispatchID && p.DenialReceiptHash == d.CanonicalPayloadHash, "the proof is of another denial"},
		quiet(&p.QuietRange, scope.Registration),
		rule{p.CanonicalPayloadHash == p.Seal(), "the proof's seal is wrong"})
}

func quiet(q *wire.QuietRange, r *wire.Registration) rule {
	return rule{
		q.NativeSessionHash == wire.HashText(r.Binding.ContextID()) && q.BeforeCursorHash.Valid() &&
			q.AfterCursorHash == q.BeforeCursorHash && q.ObservedEventCount == 0 && q.RangeComplete,
		"the proof does not show that this session's log stood still",
	}
}

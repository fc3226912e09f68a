package effects

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// denialGrace is how long a denial waits for the other reads. It keeps the
// reported cause stable without letting a hung owner delay the stop.
const denialGrace = 100 * time.Millisecond

// staleAfter is how long a check may take before it is made once more: an
// owner or the host itself stalled, so its first answers are old by now.
const staleAfter = time.Second

type ownerRead func(context.Context) error

// check asks every owner whether the host may still act. Nothing of it is kept.
func (j *job) check(ctx context.Context) error {
	held := j.held.now()
	if held.bearer.Bearer == "" {
		return j.call.check(ctx)
	}
	began := time.Now().Round(0) // The wall clock, which also runs while a sandbox is paused.
	err := concurrently(ctx, j.authorityReads(held)...)
	if err == nil && time.Since(began) > staleAfter {
		err = concurrently(ctx, j.authorityReads(j.held.now())...)
	}
	// The clock is read last, and speaks first: an owner would only say 401.
	err = cmp.Or(j.held.now().expired(time.Now()), err)
	if errors.Is(err, errRotationLost) {
		j.signal = states.SecretLost
	} else if denies(err) {
		j.signal = states.Denied
	}
	return err
}

func (h *Host) authorityReads(held *standing) []ownerRead {
	scope, owners := held.scope(), h.options.Owners
	reads := append(h.placementReads(held, scope.Caller, held.activation),
		func(ctx context.Context) error { return h.checkSkills(ctx, scope, held.activation) })
	if held.observe != nil {
		reads = append(reads, h.verifyGrant)
	}
	if grant := held.modelGrant; grant != nil {
		reads = append(reads, func(ctx context.Context) error { return owners.Identity.VerifyModel(ctx, scope, *grant) })
	}
	return reads
}

// placementReads are the reads that apply before any grant exists.
func (h *Host) placementReads(held *standing, caller Caller, a *activation) []ownerRead {
	reads := []ownerRead{
		func(ctx context.Context) error { return h.checkRegistration(ctx, caller, held.registration()) },
		func(ctx context.Context) error { return h.checkPlacement(ctx, caller, held) },
	}
	if resume := a.request.ResumeBootstrap; resume != nil && held.readyAt.IsZero() {
		reads = append(reads, func(ctx context.Context) error {
			return h.options.Owners.Orchestrator.ConfirmBootstrap(ctx, caller, *resume)
		})
	}
	return reads
}

// concurrently makes the reads at once. A denial outranks any other failure.
func concurrently(ctx context.Context, reads ...ownerRead) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	errs := make([]error, len(reads))
	var group sync.WaitGroup
	for i, read := range reads {
		group.Go(func() {
			growStack()
			if errs[i] = read(ctx); denies(errs[i]) {
				time.AfterFunc(denialGrace, cancel)
			}
		})
	}
	group.Wait()
	for _, err := range errs {
		if denies(err) {
			return err
		}
	}
	return cmp.Or(errs...)
}

// denies reports whether an error is an owner's verdict that authority is gone.
func denies(err error) bool {
	return wire.CodeOf(err).Class() == wire.ClassDenied
}

// checkCaller lets Orchestrator judge the caller, by reading the registration with their bearer.
func (j *job) checkCaller(ctx context.Context) error {
	held := j.held.now()
	if held.bearer.Bearer == "" {
		return nil // The check beside this one is made with the caller's bearer.
	}
	return j.checkRegistration(ctx, j.call.caller, held.registration())
}

func (h *Host) checkRegistration(ctx context.Context, caller Caller, pinned *wire.Registration) error {
	current, err := h.options.Owners.Orchestrator.Registration(ctx, caller, pinned.RuntimeInstanceID)
	switch {
	case err != nil:
		return err
	case !active(current):
		return errRegistrationGone
	case !current.Equal(*pinned):
		return wire.Errorf(wire.CodeRegistrationStale, "Orchestrator has changed the registration since it was delivered")
	default:
		return nil
	}
}

var errRegistrationGone = wire.Errorf(wire.CodeRegistrationUnavailable, "Orchestrator has revoked the registration, or it has expired")

func active(r wire.Registration) bool {
	return r.State == wire.RegistrationActive && r.ExpiresAt.Time().After(time.Now())
}

func (h *Host) checkSkills(ctx context.Context, scope Scope, a *activation) error {
	current, _, err := h.options.Owners.Orchestrator.Skills(ctx, scope, a.skillsETag)
	switch {
	case err != nil || current == nil:
		return err
	case !current.SamePins(a.skills):
		return wire.Errorf(wire.CodeSkillContentStale, "the assigned skills have changed since activation")
	default:
		return current.Verify(*scope.Registration)
	}
}

func (s *standing) expired(now time.Time) error {
	switch {
	case !s.bearer.ExpiresAt.After(now):
		return wire.Errorf(wire.CodeActorExpired, "the retained bearer expired before a refresh renewed it")
	case s.observe != nil && !s.observe.ExpiresAt.Time().After(now):
		return wire.Errorf(wire.CodeCredentialUnavailable, "the observe grant expired before a refresh renewed it")
	case s.modelGrant != nil && !s.modelGrant.ExpiresAt.Time().After(now):
		return wire.Errorf(wire.CodeCredentialUnavailable, "the model grant has expired")
	default:
		return nil
	}
}

// matchProof compares a caller's claim with what the host holds. The owners are asked afterwards.
func (s *standing) matchProof(proof wire.Proof) error {
	switch {
	case s.observe == nil:
		return wire.Errorf(wire.CodeSessionProofInvalid, "the host has no active session")
	case !proof.Registration.Equal(*s.registration()):
		return wire.Errorf(wire.CodeSessionProofInvalid, "the proof names another registration than this host's")
	case proof.SourceGrantID != s.observe.GrantID || proof.SourceGrantRevision != s.observe.Revision:
		return wire.Errorf(wire.CodeSessionProofInvalid, "the proof does not name the current observe grant, which is at revision %d", s.observe.Revision)
	default:
		return nil
	}
}

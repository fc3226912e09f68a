package authority

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/fsm"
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

// Check asks every owner whether the host may still act. Nothing of it is kept.
func (a *Authority) Check(ctx context.Context) (fsm.Signal, error) {
	return a.check(ctx, a.placementReads(a.checkPlacement))
}

// CheckStarting is Check for a host that is activated, and not yet ready.
func (a *Authority) CheckStarting(ctx context.Context) (fsm.Signal, error) {
	return a.check(ctx, a.startingReads())
}

// CheckActivation is the check before the host is activated, when a denial is about the caller alone.
func (a *Authority) CheckActivation(ctx context.Context) error {
	return a.together(ctx, a.startingReads())
}

func (a *Authority) check(ctx context.Context, placement []ownerRead) (fsm.Signal, error) {
	ask := func() error {
		reads := append(slices.Clip(placement), a.checkSkills)
		for _, grant := range a.held().grants {
			reads = append(reads, grant.verify)
		}
		return a.together(ctx, reads)
	}
	began := time.Now().Round(0) // The wall clock, which also runs while a sandbox is paused.
	err := ask()
	if err == nil && time.Since(began) > staleAfter {
		err = ask()
	}
	// The clock is read last, and speaks first: an owner would only say 401.
	switch err = cmp.Or(a.ExpiredAt(time.Now()), err); {
	case !denies(err):
		return "", err
	case errors.Is(err, errObserveGrant):
		return states.GrantDenied, err
	default:
		return states.Denied, err
	}
}

func (a *Authority) placementReads(placement ownerRead) []ownerRead {
	return []ownerRead{func(ctx context.Context) error { return a.CheckRegistration(ctx, a.held().bearer, &a.Registration) }, placement}
}

func (a *Authority) startingReads() []ownerRead {
	reads := a.placementReads(a.checkStartingPlacement)
	if resume := a.activation.ResumeBootstrap; resume != nil {
		reads = append(reads, func(ctx context.Context) error {
			return a.Owners.Orchestrator.ConfirmBootstrap(ctx, a.held().bearer, *resume)
		})
	}
	return reads
}

// grantInUse marks the context of a check that keeps rotations out itself.
type grantInUse struct{}

// together makes the reads in one call, where the owners allow it. During a rotation
// they go apart, or the read that waits for it would hold up the others' denials.
func (a *Authority) together(ctx context.Context, reads []ownerRead) error {
	if gather := a.Owners.Gather; gather != nil && a.grantUsers.TryAcquire(1) {
		defer a.grantUsers.Release(1)
		ctx = gather(context.WithValue(ctx, grantInUse{}, true), len(reads))
	}
	return concurrently(ctx, reads...)
}

// concurrently makes the reads at once. A denial outranks any other failure.
func concurrently(ctx context.Context, reads ...ownerRead) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	errs := make([]error, len(reads))
	var group sync.WaitGroup
	for i, read := range reads {
		group.Go(func() {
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

// CheckRegistration also lets Orchestrator judge a caller, since it is read with their bearer.
func (s *Site) CheckRegistration(ctx context.Context, caller port.Caller, pinned *wire.Registration) error {
	current, err := s.Owners.Orchestrator.Registration(ctx, caller, pinned.RuntimeInstanceID)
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

func (a *Authority) checkSkills(ctx context.Context) error {
	current, _, err := a.Owners.Orchestrator.Skills(ctx, a.Scope(), a.skillsETag)
	switch {
	case err != nil || current == nil:
		return err
	case !current.SamePins(a.skills):
		return wire.Errorf(wire.CodeSkillContentStale, "the assigned skills have changed since activation")
	default:
		return current.Verify(a.Registration)
	}
}

// ExpiredAt returns which of the bearer and the grants has run out by a time, or nil.
func (a *Authority) ExpiredAt(now time.Time) error {
	held := a.held()
	if !held.bearer.ExpiresAt.After(now) {
		return wire.Errorf(wire.CodeActorExpired, "the retained bearer expired before a refresh renewed it")
	}
	for _, grant := range held.grants {
		if !grant.end(held).Time().After(now) {
			return grant.expired
		}
	}
	return nil
}

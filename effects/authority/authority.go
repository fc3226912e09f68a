// Package authority holds what the owners have given the host, and asks them whether it
// still stands. A [Site] takes a [Delivery], and activating that gives an [Authority].
// When any of it is done is for the core to decide.
package authority

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// Authority is what the owners have given an activated host. Its methods are safe for concurrent use.
type Authority struct {
	*Delivery
	activation wire.ActivateRequest
	// These are read during the activation, and not changed after it.
	configuration []byte
	skills        wire.SkillSet
	skillsETag    string

	current atomic.Pointer[holdings]
	writing sync.Mutex
	// grantUsers is a read-write lock that can be given up: a rotation takes all
	// of it, so that no call presents a secret that has just been replaced.
	grantUsers *semaphore.Weighted
}

const allGrantUsers = math.MaxInt32

// holdings is the part that changes. A value is never changed once published, so a job reads a consistent set without a lock.
type holdings struct {
	// bearer is the retained one, for everything that no caller is waiting on.
	bearer port.Caller
	// grants has an entry for each that was acquired, which every check then reads.
	grants []heldGrant

	observe    wire.Grant
	secret     wire.Secret
	refresh    wire.RefreshReceipt
	modelGrant wire.ModelGrant
	credential wire.ModelCredential

	// plain owners lack the host's additions to the protocol.
	plain bool

	source *wire.Facts
	// phases is Environment's startup evidence, and readyAt the end of the host's own.
	phases  []wire.Phase
	readyAt time.Time
	saved   wire.Ack
}

type heldGrant struct {
	verify  ownerRead
	end     func(*holdings) wire.Time
	expired *wire.Error
}

func (a *Authority) held() *holdings { return a.current.Load() }

func (a *Authority) update(change func(*holdings)) {
	a.writing.Lock()
	defer a.writing.Unlock()
	next := *a.held()
	change(&next)
	a.current.Store(&next)
}

// Scope is for the routes that take no grant.
func (a *Authority) Scope() port.Scope { return a.scopeOf(a.held()) }

func (a *Authority) scopeOf(held *holdings) port.Scope {
	return port.Scope{Caller: held.bearer, Registration: &a.Registration, Source: held.source}
}

// WithGrant calls an owner with the observe grant, waiting out a rotation.
func (a *Authority) WithGrant(ctx context.Context, use func(port.Scope) error) error {
	if ctx.Value(grantInUse{}) != nil {
		return use(a.grantScope())
	}
	if err := a.grantUsers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.grantUsers.Release(1)
	return use(a.grantScope())
}

// Ask is WithGrant for a call that has a result.
func Ask[T any](ctx context.Context, a *Authority, ask func(port.Scope) (T, error)) (result T, err error) {
	err = a.WithGrant(ctx, func(scope port.Scope) error {
		result, err = ask(scope)
		return err
	})
	return result, err
}

func (a *Authority) grantScope() port.Scope {
	held := a.held()
	scope := a.scopeOf(held)
	scope.Auth = held.observe.Auth(held.secret)
	return scope
}

// Grant returns the observe grant, without its secret.
func (a *Authority) Grant() wire.Grant { return a.held().observe }

// Credential returns the key for model requests, which may have expired.
func (a *Authority) Credential() wire.ModelCredential { return a.held().credential }

// Skills returns the pinned skills.
func (a *Authority) Skills() []wire.Skill { return a.skills.Skills }

// Source returns how the session is described to the owners: by the facts of the first
// one to be opened, since a healed session goes on under the source that was registered.
func (a *Authority) Source() *wire.Facts { return a.held().source }

// Describe offers the facts of a session that has been opened.
func (a *Authority) Describe(facts *wire.Facts) {
	a.update(func(held *holdings) { held.source = cmp.Or(held.source, facts) })
}

// Action fills in who is asking.
func (a *Authority) Action(event wire.UUID, action wire.ActionID, input wire.Hash) wire.Action {
	r := &a.Registration
	return wire.Action{
		ContractVersion:      wire.ContractVersion,
		RuntimeInstanceID:    r.RuntimeInstanceID,
		RegistrationRevision: r.Revision,
		ExecutionFence:       r.Binding.ExecutionFence,
		EventID:              event,
		ActionID:             action,
		InputHash:            input,
	}
}

// MatchProof compares a caller's claim with what the host holds. The owners are asked afterwards.
func (a *Authority) MatchProof(proof wire.Proof) error {
	switch observe := a.Grant(); {
	case !proof.Registration.Equal(a.Registration):
		return wire.Errorf(wire.CodeSessionProofInvalid, "the proof names another registration than this host's")
	case proof.SourceGrantID != observe.GrantID || proof.SourceGrantRevision != observe.Revision:
		return wire.Errorf(wire.CodeSessionProofInvalid, "the proof does not name the current observe grant, which is at revision %d", observe.Revision)
	default:
		return nil
	}
}

// Subject is whom the retained bearer was issued to.
func (a *Authority) Subject() string { return a.held().bearer.Subject }

package effects

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/spec/wire"
)

// standing is what the owners have given this host so far. A value is never
// changed once published, so a job reads a consistent set without a lock.
type standing struct {
	delivery   *delivery
	activation *activation
	// bearer is the retained one, for everything that no caller is waiting on.
	bearer Caller

	observe    *heldGrant
	refresh    wire.RefreshReceipt
	modelGrant *wire.ModelGrant
	credential wire.ModelCredential

	session       gated.Session
	source        *wire.Facts
	recovery      recovery
	configuration wire.Ack
	// phases is Environment's startup evidence, and readyAt the end of the host's own.
	phases  []wire.Phase
	readyAt time.Time

	lastTurn *wire.RecordedTurn
	// verified is the resume whose workspace was hashed, and suspended the evidence given.
	verified  *wire.ResumeRequest
	suspended wire.Ack
}

type heldGrant struct {
	wire.Grant
	secret wire.Secret
	// doubted means that a rotation got no reply, so Identity may have replaced the secret.
	// No passing check clears it, since the rotation may land late. It only names the cause of a denial.
	doubted bool
}

func (s *standing) registration() *wire.Registration { return &s.delivery.registration }

// scope is for the routes that take no grant.
func (s *standing) scope() Scope {
	return Scope{Caller: s.bearer, Registration: s.registration(), Source: s.source}
}

// holdings publishes the standing.
type holdings struct {
	current atomic.Pointer[standing]
	writing sync.Mutex
	// grantUsers is a read-write lock that can be given up: a rotation takes all
	// of it, so that no call presents a secret that has just been replaced.
	grantUsers *semaphore.Weighted
}

const allGrantUsers = math.MaxInt32

func newHoldings() *holdings {
	h := &holdings{grantUsers: semaphore.NewWeighted(allGrantUsers)}
	h.current.Store(&standing{})
	return h
}

func (h *holdings) now() *standing { return h.current.Load() }

func (h *holdings) update(change func(*standing)) {
	h.writing.Lock()
	defer h.writing.Unlock()
	next := *h.now()
	change(&next)
	h.current.Store(&next)
}

// withGrant calls an owner with the observe grant, waiting out a rotation.
func (h *holdings) withGrant(ctx context.Context, use func(Scope) error) error {
	return h.lockGrant(ctx, 1, use)
}

// askWithGrant is withGrant for a call that has a result.
func askWithGrant[T any](ctx context.Context, h *holdings, ask func(Scope) (T, error)) (result T, err error) {
	err = h.withGrant(ctx, func(scope Scope) error {
		result, err = ask(scope)
		return err
	})
	return result, err
}

func (h *holdings) lockGrant(ctx context.Context, weight int64, use func(Scope) error) error {
	if err := h.grantUsers.Acquire(ctx, weight); err != nil {
		return err
	}
	defer h.grantUsers.Release(weight)
	held := h.now()
	scope := held.scope()
	scope.Auth = held.observe.Auth(held.observe.secret)
	return use(scope)
}

package authority

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// revoked owners deny every read of a check, and answer no rotation.
type revoked struct {
	port.Orchestrator
	port.Environment
	port.Identity
	// missing counts the reads that a gathering waits for.
	missing  atomic.Int32
	complete chan struct{}
}

func (r *revoked) gather(ctx context.Context, reads int) context.Context {
	r.missing.Store(int32(reads))
	r.complete = make(chan struct{})
	return ctx
}

func (r *revoked) read(ctx context.Context) error {
	if r.complete != nil && r.missing.Add(-1) == 0 {
		close(r.complete)
	} else if r.complete != nil {
		select {
		case <-r.complete:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return wire.Errorf(wire.CodeOwnerDenied, "revoked")
}

func (r *revoked) Registration(ctx context.Context, _ port.Caller, _ wire.UUID) (wire.Registration, error) {
	return wire.Registration{}, r.read(ctx)
}

func (r *revoked) Skills(ctx context.Context, _ port.Scope, _ string) (*wire.SkillSet, string, error) {
	return nil, "", r.read(ctx)
}

func (r *revoked) Placement(ctx context.Context, _ port.Scope) (wire.PlacementReadiness, error) {
	return wire.PlacementReadiness{}, r.read(ctx)
}

func (r *revoked) VerifyGrant(ctx context.Context, _ port.Scope) error { return r.read(ctx) }

func (*revoked) Rotate(ctx context.Context, _ port.Scope) (wire.Exchange, error) {
	<-ctx.Done()
	return wire.Exchange{}, ctx.Err()
}

func TestARotationThatHangsDelaysNoDenial(t *testing.T) {
	for _, when := range []string{"before the check", "as its reads are gathered"} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			owners, end := new(revoked), time.Now().Add(time.Hour)
			a := &Authority{Delivery: &Delivery{Site: new(Site)}, grantUsers: semaphore.NewWeighted(allGrantUsers)}
			a.Owners = port.Owners{Orchestrator: owners, Environment: owners, Identity: owners, Gather: owners.gather}
			a.current.Store(&holdings{
				bearer: port.Caller{ExpiresAt: end},
				grants: []heldGrant{{verify: a.verifyGrant, end: func(*holdings) wire.Time { return wire.NewTime(end) }}},
			})
			rotate := func() {
				go func() { _, _ = a.Rotate(ctx, port.Caller{}, wire.RefreshRequest{}) }()
				synctest.Wait()
			}
			if when == "before the check" {
				rotate()
			} else {
				a.Owners.Gather = func(ctx context.Context, reads int) context.Context {
					rotate()
					return owners.gather(ctx, reads)
				}
			}
			began := time.Now()
			signal, _ := a.Check(ctx)
			must.Equal(t, when+": the verdict", signal, states.Denied)
			must.Equal(t, when+": it came at once", time.Since(began) <= denialGrace, true)
		})
	}
}

package fleet

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/spec/wire"
)

// toleratedFailures lets a keeper try once more, as it does after a resume that is refused.
const toleratedFailures = 2

// Reach returns the address of a session's host, with a bearer that lasts for lifetime. It wakes a session that
// sleeps, and waits until ctx ends. The host may be gone or suspended by the time that it is called: then ask again.
func (r *Replica) Reach(ctx context.Context, id wire.UUID, lifetime time.Duration) (address owners.Address, _ error) {
	session, asked := r.options.Owners.Session(ctx, id), false
	err := poll(ctx, func() (bool, error) {
		k, err := owners.View(session, func(tx *owners.Tx) (*owners.Keeping, error) {
			address, _ = tx.Address(lifetime) // A host that is not activated has none.
			return tx.Claim()
		})
		switch {
		case err != nil:
			return false, err
		case k != nil && k.State == owners.Serving && address.Origin != "":
			return true, nil
		case k == nil || !asked || time.Since(k.Wanted.Time()) > r.options.Idle/2: // A host may take longer to start than it may be idle.
			asked = true
			return false, r.follow(id)(session.Want(r.id))
		case k.Failures > toleratedFailures:
			return false, wire.Errorf(wire.CodeHostNotReady, "the session's host does not start: %s", k.Failure)
		default:
			return false, nil
		}
	})
	return address, err
}

// Delete ends a session, and waits until its hosts, volume and content are gone. If ctx ends first, that is still done.
func (r *Replica) Delete(ctx context.Context, id wire.UUID) error {
	session := r.options.Owners.Session(ctx, id)
	if err := r.follow(id)(session.Delete(r.id)); err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		known, err := session.Status()
		return known.Keeping == nil, err
	})
}

// follow takes up a session for which this replica has turned out to be the keeper.
func (r *Replica) follow(id wire.UUID) func(keeper wire.UUID, err error) error {
	return func(keeper wire.UUID, err error) error {
		if err == nil && keeper == r.id {
			r.keep(id)
		}
		return err
	}
}

// poll asks the store, since the keeper may be another replica.
func poll(ctx context.Context, done func() (bool, error)) error {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(5*time.Millisecond), backoff.WithMultiplier(1.1), backoff.WithMaxInterval(250*time.Millisecond), backoff.WithMaxElapsedTime(0))
	for {
		if over, err := done(); over || err != nil {
			return err
		}
		if err := await.For(ctx, pauses.NextBackOff()); err != nil {
			return err
		}
	}
}

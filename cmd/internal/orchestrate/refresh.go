package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/spec/wire"
)

// Refresh renews the host's bearer and observe grant, which changes its proof.
// It outlasts an outage for as long as the old ones do.
func (h *Host) Refresh(ctx context.Context) error {
	h.refreshing.Lock()
	defer h.refreshing.Unlock()
	held := h.held()
	request := wire.RefreshRequest{Proof: held.proof, OperationID: uuid.New()}
	policy := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(5*time.Second), backoff.WithMaxElapsedTime(0))
	err := backoff.Retry(func() error {
		bearer, err := h.session.options.Owners.IssueBearer(0)
		var receipt wire.RefreshReceipt
		if err == nil {
			receipt, err = h.as(bearer.Token).Refresh(ctx, request)
		}
		if err == nil {
			held.readiness.SourceGrant = receipt.SourceGrant
			h.hold(held.readiness, held.proof.Registration, bearer)
		} else if !passing(err) || time.Now().After(held.expiresAt) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(policy, ctx))
	if err == nil {
		h.session.options.OnChange()
	}
	return err
}

// WithProof makes a call, and again if a refresh overtook it.
func (h *Host) WithProof(ctx context.Context, call func(wire.Proof) error) error {
	for proof := h.Proof(); ; {
		err := call(proof)
		if unanswered(err) {
			return h.CauseOr(ctx, err)
		}
		if wire.CodeOf(err) != wire.CodeSessionProofInvalid {
			return err
		}
		h.refreshing.Lock()
		latest := h.Proof()
		h.refreshing.Unlock()
		if latest.SourceGrantRevision == proof.SourceGrantRevision {
			return err
		}
		proof = latest
	}
}

// passing reports whether a refresh may succeed if it is repeated. A suspension can be abandoned.
func passing(err error) bool {
	if errors.Is(err, owners.ErrNotKeeper) || errors.Is(err, owners.ErrNoSession) {
		return false
	}
	refusal, ok := errors.AsType[*wire.Error](err)
	return !ok || refusal.Code.Class() == wire.ClassUnavailable || refusal.Code == wire.CodeSessionSuspended
}

// keepFresh refreshes at half of each lifetime. A host that cannot be refreshed is lost.
func (h *Host) keepFresh() {
	for await.Until(h.life, time.Now().Add(time.Until(h.held().expiresAt)/2)) == nil {
		if err := h.Refresh(h.life); err != nil {
			h.end(fmt.Errorf("the host could not be refreshed: %w", err))
		}
	}
}

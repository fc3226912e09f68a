package stack

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/google/uuid"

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
		bearer, err := h.stack.Owners.IssueBearer(0)
		if err != nil {
			return backoff.Permanent(err)
		}
		receipt, err := h.as(bearer.Token).Refresh(ctx, request)
		if err == nil {
			held.readiness.SourceGrant = receipt.SourceGrant
			h.hold(held.readiness, held.proof.Registration, bearer)
		} else if !passing(err) || time.Now().After(held.expiresAt) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(policy, ctx))
	if err != nil {
		return err
	}
	return h.announce()
}

// passing reports whether a refresh may succeed if it is repeated. A suspension can be abandoned.
func passing(err error) bool {
	refusal, ok := errors.AsType[*wire.Error](err)
	return !ok || refusal.Code.Class() == wire.ClassUnavailable || refusal.Code == wire.CodeSessionSuspended
}

// keepFresh refreshes at half of each lifetime. A host that cannot be refreshed is lost.
func (h *Host) keepFresh() {
	for sleepUntil(h.life, time.Now().Add(time.Until(h.held().expiresAt)/2)) {
		if err := h.Refresh(h.life); err != nil {
			h.end(fmt.Errorf("the host could not be refreshed: %w", err))
		}
	}
}

// sleepUntil reports whether the time came before ctx ended. It follows the
// wall clock, as credentials do, because timers stand still while a laptop sleeps.
func sleepUntil(ctx context.Context, due time.Time) bool {
	const glance = 10 * time.Second
	for due = due.Round(0); ctx.Err() == nil && time.Now().Before(due); {
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(due), glance)):
		}
	}
	return ctx.Err() == nil
}

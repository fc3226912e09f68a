package authority

import (
	"context"
	"slices"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// MatchRefresh is MatchProof that lets a proof one revision old pass, since the request may be a replay.
func (a *Authority) MatchRefresh(proof wire.Proof) error {
	if proof.SourceGrantRevision == a.Grant().Revision-1 {
		proof.SourceGrantRevision++
	}
	return a.MatchProof(proof)
}

// Rotate replaces the observe grant's secret, and retains the caller's bearer in place of the last.
// Others get the grant again when ctx ends, so that the core hears of a lost reply before any of them is denied.
func (a *Authority) Rotate(ctx context.Context, caller port.Caller, request wire.RefreshRequest) (fsm.Signal, error) {
	if err := a.grantUsers.Acquire(ctx, allGrantUsers); err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { a.grantUsers.Release(allGrantUsers) })
	if err := a.MatchProof(request.Proof); err != nil {
		return "", err // Another refresh went first.
	}
	scope := a.grantScope()
	scope.Caller, scope.Auth.OperationID = caller, request.OperationID
	switch exchange, err := a.Owners.Identity.Rotate(ctx, scope); {
	case denies(err), port.Unreachable(err):
		return "", err
	case err != nil:
		return states.Garbled, err
	case exchange.CredentialValue == nil:
		return secretLost(wire.CodeRefreshCredentialUnavailable)
	default:
		a.update(func(held *holdings) {
			held.bearer, held.observe, held.secret = caller, exchange.Receipt, *exchange.CredentialValue
			held.refresh = a.refreshReceipt(held, request)
		})
		return "", nil
	}
}

// LastRefresh returns the receipt of the latest rotation.
func (a *Authority) LastRefresh() wire.RefreshReceipt { return a.held().refresh }

// refreshReceipt counts the model grant, not its credential, which the host renews by itself.
func (a *Authority) refreshReceipt(held *holdings, request wire.RefreshRequest) wire.RefreshReceipt {
	ends := []time.Time{held.observe.ExpiresAt.Time(), held.modelGrant.ExpiresAt.Time(), a.Registration.ExpiresAt.Time(), held.bearer.ExpiresAt}
	return wire.RefreshReceipt{
		ContractVersion:           wire.ContractVersion,
		RuntimeInstanceID:         held.observe.RuntimeInstanceID,
		OperationID:               request.OperationID,
		PreviousRevision:          request.Proof.SourceGrantRevision,
		SourceGrant:               held.observe,
		EffectiveSessionExpiresAt: wire.NewTime(slices.MinFunc(ends, time.Time.Compare)),
	}
}

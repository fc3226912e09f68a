package authority

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// shortestRenewal keeps an Identity that hands out dying credentials from causing a busy loop.
const shortestRenewal = 100 * time.Millisecond

// configureScope proves the configure grant, at the revision that an operation needs.
func (a *Authority) configureScope(revision int64, operation wire.UUID) port.Scope {
	scope := a.Scope()
	scope.Auth = a.grant.Auth(a.request.CredentialValue)
	scope.Auth.Revision, scope.Auth.OperationID = revision, operation
	return scope
}

// ConsumeProof spends the delivered credential.
func (a *Authority) ConsumeProof(ctx context.Context) error {
	_, err := a.Owners.Identity.Consume(ctx, a.configureScope(1, a.activation.ConsumeOperationID))
	return err
}

// ExchangeProof trades the spent credential for the observe grant.
func (a *Authority) ExchangeProof(ctx context.Context) (fsm.Signal, error) {
	exchange, err := a.Owners.Identity.Exchange(ctx, a.configureScope(2, a.activation.ExchangeOperationID))
	if err != nil {
		return "", err
	}
	if exchange.CredentialValue == nil {
		return secretLost(wire.CodeSourceCredentialUnavailable)
	}
	grant := heldGrant{
		verify: a.verifyGrant, end: func(held *holdings) wire.Time { return held.observe.ExpiresAt },
		expired: wire.Errorf(wire.CodeCredentialUnavailable, "the observe grant expired before a refresh renewed it"),
	}
	a.update(func(held *holdings) {
		held.observe, held.secret = exchange.Receipt, *exchange.CredentialValue
		held.grants = append([]heldGrant{grant}, held.grants...) // First, so that two denials always name the same cause.
	})
	return "", nil
}

func secretLost(code wire.Code) (fsm.Signal, error) {
	return states.SecretLost, wire.Errorf(code, "Identity's first reply was lost, and a replay carries no secret; the host must be replaced")
}

// errObserveGrant marks the errors of one read, since the core may know that its secret was lost.
var errObserveGrant = errors.New("the observe grant")

func (a *Authority) verifyGrant(ctx context.Context) error {
	if err := a.WithGrant(ctx, func(scope port.Scope) error { return a.Owners.Identity.VerifyGrant(ctx, scope) }); err != nil {
		return errors.Join(err, errObserveGrant)
	}
	return nil
}

// GrantModel gets the right to redeem the model credential.
func (a *Authority) GrantModel(ctx context.Context) error {
	granted, err := a.Owners.Identity.GrantModel(ctx, a.Scope(), a.activation.ConsumeOperationID)
	if err != nil {
		return err
	}
	grant := heldGrant{
		verify:  func(ctx context.Context) error { return a.Owners.Identity.VerifyModel(ctx, a.Scope(), granted) },
		end:     func(*holdings) wire.Time { return granted.ExpiresAt },
		expired: wire.Errorf(wire.CodeCredentialUnavailable, "the model grant has expired"),
	}
	a.update(func(held *holdings) { held.modelGrant, held.grants = granted, append(slices.Clip(held.grants), grant) })
	return nil
}

// RedeemCredential gets the model credential, or a new one.
func (a *Authority) RedeemCredential(ctx context.Context) (fsm.Signal, error) {
	credential, err := a.Owners.Identity.RedeemModel(ctx, a.Scope(), a.held().modelGrant)
	if err == nil {
		a.update(func(held *holdings) { held.credential = credential })
	} else if !denies(err) && ctx.Err() == nil && a.Credential().ExpiresAt.Time().After(time.Now()) {
		return fsm.Unreachable, err // A garbled reply is no verdict, and there is time to ask again.
	}
	return "", err
}

// AwaitRenewal returns halfway through the credential's life, or at its end if the grant ends with it.
func (a *Authority) AwaitRenewal(ctx context.Context) error {
	held := a.held()
	life := time.Until(held.credential.ExpiresAt.Time())
	if held.credential.ExpiresAt.Before(held.modelGrant.ExpiresAt) {
		life /= 2
	}
	return await.Until(ctx, time.Now().Add(max(life, shortestRenewal)))
}

// RevokeGrant gives up every credential. Identity has no route to revoke the model's, so that is forgotten.
func (a *Authority) RevokeGrant(ctx context.Context) error {
	a.update(func(held *holdings) { held.credential = wire.ModelCredential{} })
	if a.held().secret == "" {
		return nil // A bootstrap can fail before the exchange.
	}
	return a.WithGrant(ctx, func(scope port.Scope) error {
		scope.Auth.OperationID = wire.DeriveUUID("agenthost.revoke.v1", scope.Auth.GrantID.String())
		return a.Owners.Identity.RevokeGrant(ctx, scope)
	})
}

package effects

import (
	"context"
	"slices"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// shortestRenewal keeps an Identity that hands out dying credentials from causing a busy loop.
const shortestRenewal = 100 * time.Millisecond

// configureScope proves the configure grant, at the revision that an operation needs.
func (s *standing) configureScope(revision int64, operation wire.UUID) Scope {
	scope := s.scope()
	scope.Auth = s.delivery.grant.Auth(s.delivery.request.CredentialValue)
	scope.Auth.Revision, scope.Auth.OperationID = revision, operation
	return scope
}

func (j *job) consumeProof(ctx context.Context) error {
	held := j.held.now()
	_, err := j.options.Owners.Identity.Consume(ctx, held.configureScope(1, held.activation.request.ConsumeOperationID))
	return err
}

func (j *job) exchangeProof(ctx context.Context) error {
	held := j.held.now()
	exchange, err := j.options.Owners.Identity.Exchange(ctx, held.configureScope(2, held.activation.request.ExchangeOperationID))
	if err != nil {
		return err
	}
	grant, err := j.secretOf(exchange, wire.CodeSourceCredentialUnavailable)
	if err == nil {
		j.held.update(func(s *standing) { s.observe = grant })
	}
	return err
}

func (j *job) secretOf(exchange wire.Exchange, lost wire.Code) (*heldGrant, error) {
	if exchange.CredentialValue == nil {
		j.signal = states.SecretLost
		return nil, wire.Errorf(lost, "Identity's first reply was lost, and a replay carries no secret; the host must be replaced")
	}
	return &heldGrant{Grant: exchange.Receipt, secret: *exchange.CredentialValue}, nil
}

func (j *job) grantModel(ctx context.Context) error {
	held := j.held.now()
	grant, err := j.options.Owners.Identity.GrantModel(ctx, held.scope(), held.activation.request.ConsumeOperationID)
	if err == nil {
		j.held.update(func(s *standing) { s.modelGrant = &grant })
	}
	return err
}

func (j *job) redeemCredential(ctx context.Context) error {
	held := j.held.now()
	credential, err := j.options.Owners.Identity.RedeemModel(ctx, held.scope(), *held.modelGrant)
	if err == nil {
		j.held.update(func(s *standing) { s.credential = credential })
	} else if !denies(err) && ctx.Err() == nil && held.credential.ExpiresAt.Time().After(time.Now()) {
		j.signal = states.Unreachable // A garbled reply is no verdict, and there is time to ask again.
	}
	return err
}

// awaitRenewal returns halfway through the credential's life, or at its end if the grant ends with it.
func (j *job) awaitRenewal(ctx context.Context) error {
	held := j.held.now()
	life := time.Until(held.credential.ExpiresAt.Time())
	if held.credential.ExpiresAt.Before(held.modelGrant.ExpiresAt) {
		life /= 2
	}
	// Timers stand still while a sandbox or a laptop is paused, and the credential's expiry does not.
	due := time.Now().Round(0).Add(max(life, shortestRenewal))
	for time.Until(due) > 0 {
		if err := sleep(ctx, min(time.Until(due), time.Second)); err != nil {
			return err
		}
	}
	return nil
}

// revokeGrant gives up every credential. Identity has no route to revoke the model's, so that is forgotten.
func (j *job) revokeGrant(ctx context.Context) error {
	j.held.update(func(s *standing) { s.credential = wire.ModelCredential{} })
	if j.held.now().observe == nil {
		return nil
	}
	return j.held.withGrant(ctx, func(scope Scope) error {
		scope.Auth.OperationID = wire.DeriveUUID("agenthost.revoke.v1", scope.Auth.GrantID.String())
		return j.options.Owners.Identity.RevokeGrant(ctx, scope)
	})
}

// Refresh rotates the observe grant, and retains the caller's bearer in place of the last.
func (h *Host) Refresh(ctx context.Context, caller Caller, request wire.RefreshRequest) (wire.RefreshReceipt, error) {
	held, proof := h.held.now(), request.Proof
	superseded := held.observe != nil && proof.SourceGrantRevision == held.observe.Revision-1
	if superseded {
		proof.SourceGrantRevision++
	}
	if err := held.matchProof(proof); err != nil {
		return wire.RefreshReceipt{}, err
	}
	identity, err := fingerprint(request)
	if err != nil {
		return wire.RefreshReceipt{}, err
	}
	c := h.newCall(ctx, caller, states.Request{Kind: states.Refresh, Key: request.OperationID, Fingerprint: identity, Superseded: superseded})
	c.rotation = &request
	var receipt wire.RefreshReceipt
	c.onReply = func(*wire.Error) { receipt = h.held.now().refresh }
	if err := h.ask(ctx, c); err != nil {
		return wire.RefreshReceipt{}, err
	}
	return receipt, nil
}

func (j *job) rotateGrant(ctx context.Context) error {
	request, caller := j.call.rotation, j.call.caller
	return j.held.lockGrant(ctx, allGrantUsers, func(scope Scope) error {
		if err := j.held.now().matchProof(request.Proof); err != nil {
			return err // Another refresh went first.
		}
		scope.Caller, scope.Auth.OperationID = caller, request.OperationID
		exchange, err := j.options.Owners.Identity.Rotate(ctx, scope)
		if err != nil && !denies(err) {
			j.held.update(func(s *standing) {
				s.observe = &heldGrant{Grant: s.observe.Grant, secret: s.observe.secret, doubted: true}
			})
		}
		if err != nil {
			return err
		}
		grant, err := j.secretOf(exchange, wire.CodeRefreshCredentialUnavailable)
		if err != nil {
			return err
		}
		j.held.update(func(s *standing) {
			s.bearer, s.observe = caller, grant
			s.refresh = s.refreshReceipt(request)
		})
		return nil
	})
}

var errRotationLost = wire.Errorf(wire.CodeRefreshCredentialUnavailable, "Identity rotated the observe grant, but its reply was lost; the host must be replaced")

// verifyGrant tells a secret that was lost from one that was revoked.
func (h *Host) verifyGrant(ctx context.Context) error {
	return h.held.withGrant(ctx, func(scope Scope) error {
		err := h.options.Owners.Identity.VerifyGrant(ctx, scope)
		if denies(err) && h.held.now().observe.doubted {
			return errRotationLost
		}
		return err
	})
}

// refreshReceipt counts the model grant, not its credential, which the host renews by itself.
func (s *standing) refreshReceipt(request *wire.RefreshRequest) wire.RefreshReceipt {
	ends := []time.Time{s.observe.ExpiresAt.Time(), s.modelGrant.ExpiresAt.Time(), s.registration().ExpiresAt.Time(), s.bearer.ExpiresAt}
	return wire.RefreshReceipt{
		ContractVersion:           wire.ContractVersion,
		RuntimeInstanceID:         s.observe.RuntimeInstanceID,
		OperationID:               request.OperationID,
		PreviousRevision:          request.Proof.SourceGrantRevision,
		SourceGrant:               s.observe.Grant,
		EffectiveSessionExpiresAt: wire.NewTime(slices.MinFunc(ends, time.Time.Compare)),
	}
}

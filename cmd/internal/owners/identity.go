package owners

import (
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

var errNoOperation = invalid("operationId must be a UUID other than nil")

// VerifyPending confirms that a delivery is still to be spent.
func (tx *Tx) VerifyPending(asked wire.VerifyPendingRequest) (wire.Grant, error) {
	in, err := tx.registered(asked.RuntimeInstanceID)
	if err != nil {
		return wire.Grant{}, err
	}
	held := in.Configure
	err = held.check(wire.Auth{
		GrantID: asked.GrantID, RuntimeInstanceID: asked.RuntimeInstanceID, Revision: asked.Revision,
		Purpose: wire.ProofConfigure, Audience: asked.Audience, ConfigurationHash: asked.ConfigurationHash,
		CredentialValue: asked.CredentialValue, CredentialExpiresAt: asked.CredentialExpiresAt,
	})
	if err != nil || held.Grant.State != wire.GrantActive || held.Operation != asked.DeliveryOperationID {
		return wire.Grant{}, denied(wire.CodePendingDeliveryInvalid, "the delivery is not pending: it is unknown, spent or expired")
	}
	return held.Grant, nil
}

// Consume spends the configure grant. Its secret carries over, for the exchange.
func (tx *Tx) Consume(auth wire.Auth) (wire.Grant, error) {
	in, err := tx.changing(auth)
	if err != nil {
		return wire.Grant{}, err
	}
	unspent := in.Configure
	unspent.Grant.Revision = 1
	if err := unspent.check(auth); err != nil {
		return wire.Grant{}, err
	}
	switch spent := &in.Configure; {
	case spent.Grant.State == wire.GrantActive:
		spent.Grant.State, spent.Grant.Revision, spent.Grant.RecordedAt = wire.GrantConsumed, 2, now()
		spent.Operation = auth.OperationID
		tx.save(in)
	case spent.Operation != auth.OperationID:
		return wire.Grant{}, conflict(wire.CodeDeliveryUnavailable, "another operation has spent the configure grant")
	}
	return in.Configure.Grant, nil
}

// changing returns an authorized instance that asks to change a grant.
func (tx *Tx) changing(auth wire.Auth) (*instance, error) {
	if auth.OperationID == uuid.Nil {
		return nil, errNoOperation
	}
	return tx.authorized(auth.RuntimeInstanceID)
}

var errUnspent = denied(wire.CodeCredentialUnavailable, "the configure grant has not been consumed")

// Exchange trades the spent configure grant for the observe grant, once.
func (tx *Tx) Exchange(auth wire.Auth) (wire.Exchange, error) {
	in, err := tx.changing(auth)
	if err != nil {
		return wire.Exchange{}, err
	}
	switch err := in.Configure.check(auth); {
	case err != nil:
		return wire.Exchange{}, err
	case in.Configure.Grant.State != wire.GrantConsumed:
		return wire.Exchange{}, errUnspent
	case in.Observe.Operation == auth.OperationID:
		return wire.Exchange{Receipt: in.Observe.Grant, IsReplay: true}, nil
	case in.Observe.Grant.GrantID != uuid.Nil:
		return wire.Exchange{}, conflict(wire.CodeConfigurationConflict, "another operation has exchanged the configure grant")
	}
	return tx.issueObserve(in, in.newGrant(wire.PurposeObserve, auth.ConfigurationHash), auth.OperationID), nil
}

// Rotate gives the observe grant its next revision and a new secret.
func (tx *Tx) Rotate(auth wire.Auth) (wire.Exchange, error) {
	in, err := tx.changing(auth)
	if err != nil {
		return wire.Exchange{}, err
	}
	repeated := in.Observe.Operation == auth.OperationID
	switch err := in.Observe.check(auth); {
	case repeated && in.Rotated.heldBy(auth):
		return wire.Exchange{Receipt: in.Observe.Grant, IsReplay: true}, nil
	case err != nil:
		return wire.Exchange{}, err
	case repeated:
		return wire.Exchange{}, conflict(wire.CodeRefreshConflict, "the operation has been used")
	}
	return tx.issueObserve(in, in.Observe.Grant, auth.OperationID), nil
}

func (tx *Tx) issueObserve(in *instance, grant wire.Grant, operation wire.UUID) wire.Exchange {
	next, secret := issueGrant(grant, operation, in.expiry(tx.Options.GrantLifetime, tx.caller.ExpiresAt))
	in.Rotated, in.Observe = in.Observe, next
	tx.save(in)
	return wire.Exchange{Receipt: next.Grant, CredentialValue: &secret}
}

// VerifySource confirms the observe grant. Like each read of a check, it speaks
// for its own authority only, so that a host can name what it lost.
func (tx *Tx) VerifySource(auth wire.Auth) (wire.Grant, error) {
	in, err := tx.registered(auth.RuntimeInstanceID)
	switch {
	case err != nil:
		return wire.Grant{}, err
	case in.Released || in.lost(Observe):
		return wire.Grant{}, Observe.refusal()
	}
	return in.Observe.Grant, in.Observe.check(auth)
}

// RevokeSource takes the observe grant back from a host that is done with it. It settles.
func (tx *Tx) RevokeSource(auth wire.Auth) (wire.Grant, error) {
	if auth.OperationID == uuid.Nil {
		return wire.Grant{}, errNoOperation
	}
	in, err := tx.settler(auth)
	if err != nil {
		return wire.Grant{}, err
	}
	in.Released = true
	tx.save(in)
	grant := in.Observe.Grant
	grant.State, grant.RecordedAt = wire.GrantRevoked, now()
	grant.Revision++
	return grant, nil
}

// GrantModel issues the model grant, once.
func (tx *Tx) GrantModel(asked wire.ModelGrantRequest) (*wire.ModelGrant, error) {
	in, err := tx.authorized(asked.RuntimeInstanceID)
	switch {
	case err != nil:
		return nil, err
	case in.Configure.Grant.State != wire.GrantConsumed || in.Configure.Operation != asked.OperationID:
		return nil, errUnspent
	case in.Model != nil:
		return in.Model, nil
	}
	b := in.Registration.Binding
	in.Model = &wire.ModelGrant{
		GrantID: uuid.NewString(), Revision: 1, RuntimeInstanceID: in.id(), RegistrationRevision: in.Registration.Revision,
		ModelSelectionReference: b.ModelSelectionReference, CredentialReference: modelCredential,
		Purpose: wire.ModelSessionPurpose, ExpiresAt: in.Registration.ExpiresAt,
		SourceMode: b.ModelSourceMode, CredentialKind: wire.CredentialBYOKKey,
	}
	if b.ModelSourceMode == wire.SourceHosted {
		in.Model.ConnectionID, in.Model.ConnectionRevision = b.ModelConnectionID, 1
		in.Model.CredentialKind = wire.CredentialGitHubUserAccess
	}
	tx.save(in)
	return in.Model, nil
}

// RedeemModel trades the model grant for the key.
func (tx *Tx) RedeemModel(asked wire.ModelReceiptRequest) (wire.ModelCredential, error) {
	in, err := tx.authorized(asked.Receipt.RuntimeInstanceID)
	if err == nil {
		err = in.checkModel(asked.Receipt)
	}
	if err != nil {
		return wire.ModelCredential{}, err
	}
	return wire.ModelCredential{Receipt: *in.Model, ExpiresAt: in.expiry(tx.Options.CredentialLifetime), Value: tx.Options.ModelKey}, nil
}

// VerifyModel confirms that the model grant holds.
func (tx *Tx) VerifyModel(asked wire.ModelReceiptRequest) (*wire.ModelGrant, error) {
	in, err := tx.registered(asked.Receipt.RuntimeInstanceID)
	if err != nil {
		return nil, err
	}
	return in.Model, in.checkModel(asked.Receipt)
}

func (in *instance) checkModel(receipt wire.ModelGrant) error {
	switch {
	case in.lost(Model):
		return Model.refusal()
	case in.Model == nil || !in.Model.Equal(receipt):
		return denied(wire.CodeModelGrantStale, "this is not the model grant that was issued")
	}
	return nil
}

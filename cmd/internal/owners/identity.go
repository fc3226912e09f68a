package owners

import (
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

var errNoOperation = invalid("operationId must be a UUID other than nil")

func (o *Owners) verifyPending(_ *request, asked wire.VerifyPendingRequest) (wire.Grant, error) {
	v, err := o.registered(asked.RuntimeInstanceID)
	if err != nil {
		return wire.Grant{}, err
	}
	held := v.Configure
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

// consume spends the configure grant. Its secret carries over, for the exchange.
func (o *Owners) consume(_ *request, auth wire.Auth) (wire.Grant, error) {
	v, err := o.changing(auth)
	if err != nil {
		return wire.Grant{}, err
	}
	unspent := v.Configure
	unspent.Grant.Revision = 1
	if err := unspent.check(auth); err != nil {
		return wire.Grant{}, err
	}
	in := v.instance
	switch spent := &in.Configure; {
	case spent.Grant.State == wire.GrantActive:
		spent.Grant.State, spent.Grant.Revision, spent.Grant.RecordedAt = wire.GrantConsumed, 2, now()
		spent.Operation = auth.OperationID
		o.save(in)
	case spent.Operation != auth.OperationID:
		return wire.Grant{}, conflict(wire.CodeDeliveryUnavailable, "another operation has spent the configure grant")
	}
	return in.Configure.Grant, nil
}

// changing returns the view of an authorized instance that asks to change a grant.
func (o *Owners) changing(auth wire.Auth) (*view, error) {
	if auth.OperationID == uuid.Nil {
		return nil, errNoOperation
	}
	return o.authorized(auth.RuntimeInstanceID)
}

var errUnspent = denied(wire.CodeCredentialUnavailable, "the configure grant has not been consumed")

// exchangeGrant trades the spent configure grant for the observe grant, once.
func (o *Owners) exchangeGrant(r *request, auth wire.Auth) (wire.Exchange, error) {
	v, err := o.changing(auth)
	if err != nil {
		return wire.Exchange{}, err
	}
	switch err := v.Configure.check(auth); {
	case err != nil:
		return wire.Exchange{}, err
	case v.Configure.Grant.State != wire.GrantConsumed:
		return wire.Exchange{}, errUnspent
	case v.Observe.Operation == auth.OperationID:
		return wire.Exchange{Receipt: v.Observe.Grant, IsReplay: true}, nil
	case v.Observe.Grant.GrantID != uuid.Nil:
		return wire.Exchange{}, conflict(wire.CodeConfigurationConflict, "another operation has exchanged the configure grant")
	}
	return o.issueObserve(r, v.instance, v.newGrant(wire.PurposeObserve, auth.ConfigurationHash), auth.OperationID), nil
}

func (o *Owners) rotate(r *request, auth wire.Auth) (wire.Exchange, error) {
	v, err := o.changing(auth)
	if err != nil {
		return wire.Exchange{}, err
	}
	repeated := v.Observe.Operation == auth.OperationID
	switch err := v.Observe.check(auth); {
	case repeated && v.Rotated.heldBy(auth):
		return wire.Exchange{Receipt: v.Observe.Grant, IsReplay: true}, nil
	case err != nil:
		return wire.Exchange{}, err
	case repeated:
		return wire.Exchange{}, conflict(wire.CodeRefreshConflict, "the operation has been used")
	}
	return o.issueObserve(r, v.instance, v.Observe.Grant, auth.OperationID), nil
}

func (o *Owners) issueObserve(r *request, in instance, grant wire.Grant, operation wire.UUID) wire.Exchange {
	next, secret := issueGrant(grant, operation, in.expiry(o.opts.GrantLifetime, r.bearerExpiry))
	in.Rotated, in.Observe = in.Observe, next
	o.save(in)
	return wire.Exchange{Receipt: next.Grant, CredentialValue: &secret}
}

// verifySource, like each read of a check, speaks for its own authority only, so that a host can name what it lost.
func (o *Owners) verifySource(_ *request, auth wire.Auth) ([]byte, error) {
	v, err := o.registered(auth.RuntimeInstanceID)
	switch {
	case err != nil:
		return nil, err
	case v.lost(Observe):
		return nil, Observe.refusal()
	}
	if err := v.Observe.check(auth); err != nil {
		return nil, err
	}
	return v.replies.observe, nil
}

func (o *Owners) revokeSource(_ *request, auth wire.Auth) (wire.Grant, error) {
	if auth.OperationID == uuid.Nil {
		return wire.Grant{}, errNoOperation
	}
	in, err := o.settler(auth)
	if err != nil {
		return wire.Grant{}, err
	}
	in.revoke(Observe)
	o.save(in)
	grant := in.Observe.Grant
	grant.State, grant.RecordedAt = wire.GrantRevoked, now()
	grant.Revision++
	return grant, nil
}

func (o *Owners) grantModel(_ *request, asked wire.ModelGrantRequest) (*wire.ModelGrant, error) {
	v, err := o.authorized(asked.RuntimeInstanceID)
	switch {
	case err != nil:
		return nil, err
	case v.Configure.Grant.State != wire.GrantConsumed || v.Configure.Operation != asked.OperationID:
		return nil, errUnspent
	case v.Model != nil:
		return v.Model, nil
	}
	in, b := v.instance, v.Registration.Binding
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
	o.save(in)
	return in.Model, nil
}

func (o *Owners) redeemModel(_ *request, asked wire.ModelReceiptRequest) (wire.ModelCredential, error) {
	v, err := o.authorized(asked.Receipt.RuntimeInstanceID)
	if err == nil {
		err = v.checkModel(asked.Receipt)
	}
	if err != nil {
		return wire.ModelCredential{}, err
	}
	return wire.ModelCredential{Receipt: *v.Model, ExpiresAt: v.expiry(o.opts.CredentialLifetime), Value: o.opts.ModelKey}, nil
}

func (o *Owners) verifyModel(_ *request, asked wire.ModelReceiptRequest) ([]byte, error) {
	v, err := o.registered(asked.Receipt.RuntimeInstanceID)
	if err != nil {
		return nil, err
	}
	return v.replies.model, v.checkModel(asked.Receipt)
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

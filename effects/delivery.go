package effects

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// delivery is a configure credential, with the registration that it pins.
type delivery struct {
	request      wire.ConfigureRequest
	registration wire.Registration
	grant        wire.Grant
	at           time.Time
}

// Configure takes the one-time configure credential. No session exists yet.
func (h *Host) Configure(ctx context.Context, caller Caller, request wire.ConfigureRequest) (wire.DeliveryReceipt, error) {
	if held := h.held.now().delivery; held != nil && held.request.RuntimeInstanceID != request.RuntimeInstanceID {
		return wire.DeliveryReceipt{}, errOtherRegistration
	}
	identity, err := fingerprint(request)
	if err != nil {
		return wire.DeliveryReceipt{}, err
	}
	c := h.newCall(ctx, caller, states.Request{Kind: states.Configure, Fingerprint: identity})
	c.delivery = &delivery{request: request}
	c.check = func(ctx context.Context) error {
		pinned := h.held.now().delivery
		if pinned == nil {
			pinned = c.delivery
		}
		return h.checkRegistration(ctx, caller, &pinned.registration)
	}
	c.onCommit = func(m states.Moved) {
		if m.Machine.Chart == states.BootstrapMachine {
			h.held.update(func(s *standing) { s.delivery = c.delivery })
		}
	}
	if err := h.ask(ctx, c); err != nil {
		return wire.DeliveryReceipt{}, err
	}
	return h.held.now().delivery.receipt(), nil
}

var errOtherRegistration = wire.Errorf(wire.CodeConfigurationConflict, "the host serves another registration")

func (j *job) verifyDelivery(ctx context.Context) error {
	d, caller, owners := j.call.delivery, j.call.caller, j.options.Owners
	d.at = time.Now()
	if !d.request.CredentialExpiresAt.Time().After(d.at) {
		return wire.Errorf(wire.CodeRequestInvalid, "the delivered credential has expired")
	}
	err := concurrently(ctx, func(ctx context.Context) (err error) {
		d.registration, err = owners.Orchestrator.Registration(ctx, caller, d.request.RuntimeInstanceID)
		return err
	}, func(ctx context.Context) (err error) {
		d.grant, err = owners.Identity.VerifyPending(ctx, caller, d.request, j.options.ConfigureEndpoint)
		return err
	})
	if err != nil {
		return err
	}
	switch binding := d.registration.Binding; {
	case !active(d.registration):
		return errRegistrationGone
	case binding.ConfigureEndpoint != j.options.ConfigureEndpoint || !binding.Image.Equal(&j.options.Image):
		return wire.Errorf(wire.CodeImageOrEndpointMismatch, "the registration names another image or endpoint than this host's")
	case d.grant.RegistrationRevision != d.registration.Revision:
		return wire.Errorf(wire.CodeGrantRegistrationMismatch, "the credential was issued for another revision of the registration")
	case d.request.CredentialExpiresAt.After(d.registration.ExpiresAt):
		return wire.Errorf(wire.CodeDeliveryBindingInvalid, "the credential outlives the registration")
	default:
		return d.registration.Validate()
	}
}

func (d *delivery) receipt() wire.DeliveryReceipt {
	binding := &d.registration.Binding
	return wire.DeliveryReceipt{
		OperationID:                          d.request.OperationID,
		GrantID:                              d.request.GrantID,
		RuntimeInstanceID:                    d.registration.RuntimeInstanceID,
		RegistrationRevision:                 d.registration.Revision,
		PlacementUID:                         binding.PlacementUID,
		PlacementGeneration:                  binding.PlacementGeneration,
		ExecutionFence:                       binding.ExecutionFence,
		ConfigurationHash:                    d.request.ConfigurationHash,
		DeliveredAt:                          wire.NewTime(d.at),
		EnvironmentCurrentFencingGeneration:  binding.EnvironmentCurrentFencingGeneration,
		EnvironmentProviderFencingGeneration: binding.EnvironmentProviderFencingGeneration,
	}
}

package authority

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// Site is what this host is, and whom it answers to. The registration and the placement must agree with it.
type Site struct {
	Owners port.Owners

	ConfigureEndpoint string
	Image             wire.Image
	WorkingDirectory  string
	// ObservationEndpoint is where Orchestrator takes usage.
	ObservationEndpoint string
	// PodUID names the Kubernetes pod that the host runs in, or is "".
	PodUID string
}

// Delivery is a configure credential, with the registration that it pins.
type Delivery struct {
	*Site
	Registration wire.Registration

	request wire.ConfigureRequest
	grant   wire.Grant
	at      time.Time
}

// ErrOtherRegistration refuses a request that is meant for another host.
var ErrOtherRegistration = wire.Errorf(wire.CodeConfigurationConflict, "the host serves another registration")

// VerifyDelivery asks the owners whether a credential is pending, and meant for this host.
func (s *Site) VerifyDelivery(ctx context.Context, caller port.Caller, request wire.ConfigureRequest) (*Delivery, error) {
	d := &Delivery{Site: s, request: request, at: time.Now()}
	return d, d.verify(ctx, caller)
}

func (d *Delivery) verify(ctx context.Context, caller port.Caller) error {
	if !d.request.CredentialExpiresAt.Time().After(d.at) {
		return wire.Errorf(wire.CodeRequestInvalid, "the delivered credential has expired")
	}
	err := concurrently(ctx, func(ctx context.Context) (err error) {
		d.Registration, err = d.Owners.Orchestrator.Registration(ctx, caller, d.request.RuntimeInstanceID)
		return err
	}, func(ctx context.Context) (err error) {
		d.grant, err = d.Owners.Identity.VerifyPending(ctx, caller, d.request, d.ConfigureEndpoint)
		return err
	})
	if err != nil {
		return err
	}
	switch binding := d.Registration.Binding; {
	case !active(d.Registration):
		return errRegistrationGone
	case binding.ConfigureEndpoint != d.ConfigureEndpoint || !binding.Image.Equal(&d.Image):
		return wire.Errorf(wire.CodeImageOrEndpointMismatch, "the registration names another image or endpoint than this host's")
	case d.grant.RegistrationRevision != d.Registration.Revision:
		return wire.Errorf(wire.CodeGrantRegistrationMismatch, "the credential was issued for another revision of the registration")
	case d.request.CredentialExpiresAt.After(d.Registration.ExpiresAt):
		return wire.Errorf(wire.CodeDeliveryBindingInvalid, "the credential outlives the registration")
	default:
		return d.Registration.Validate()
	}
}

// Receipt acknowledges the delivery.
func (d *Delivery) Receipt() wire.DeliveryReceipt {
	binding := &d.Registration.Binding
	return wire.DeliveryReceipt{
		OperationID:                          d.request.OperationID,
		GrantID:                              d.request.GrantID,
		RuntimeInstanceID:                    d.Registration.RuntimeInstanceID,
		RegistrationRevision:                 d.Registration.Revision,
		PlacementUID:                         binding.PlacementUID,
		PlacementGeneration:                  binding.PlacementGeneration,
		ExecutionFence:                       binding.ExecutionFence,
		ConfigurationHash:                    d.request.ConfigurationHash,
		DeliveredAt:                          wire.NewTime(d.at),
		EnvironmentCurrentFencingGeneration:  binding.EnvironmentCurrentFencingGeneration,
		EnvironmentProviderFencingGeneration: binding.EnvironmentProviderFencingGeneration,
	}
}

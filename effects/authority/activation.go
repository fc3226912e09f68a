package authority

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Profile is what an activation's binding changes about the lifecycles.
func Profile(request wire.ActivateRequest) states.Profile {
	binding := &request.Registration.Binding
	profile := states.Profile{Workflow: binding.WorkflowBound(), Resume: request.ResumeBootstrap != nil, Replacement: request.ReplacementRecovery != nil}
	if limit := binding.CopilotHardCreditLimit; limit != nil && binding.ModelSourceMode == wire.SourceHosted {
		profile.ZeroCredit, profile.Priced = limit.Sign() == 0, limit.Sign() > 0
	}
	return profile
}

// Activate refuses what can be refused before anything is spent, and retains the caller's bearer.
// verified is the resume whose workspace was hashed, and is read only if the request is a resume.
func (d *Delivery) Activate(caller port.Caller, request wire.ActivateRequest, verified *wire.ResumeRequest) (*Authority, error) {
	binding, profile := &d.Registration.Binding, Profile(request)
	switch resume := request.ResumeBootstrap; {
	case !request.Registration.Equal(d.Registration):
		return nil, ErrOtherRegistration
	case !profile.Resume && wire.HashBytes(request.Configuration) != d.request.ConfigurationHash:
		return nil, wire.Errorf(wire.CodeConfigurationInvalid, "the configuration's hash is not the one that was delivered")
	case profile.Resume && !d.continues(*verified, resume):
		return nil, wire.Errorf(wire.CodeResumeBootstrapRequestInvalid, "the resume is not the one that was verified and delivered")
	case request.MCPServer != nil:
		return nil, wire.Errorf(wire.CodeMCPToolInterceptionUnavailable, "the host cannot guard the tools of an MCP server")
	case binding.ObservationEndpoint != d.ObservationEndpoint:
		return nil, wire.Errorf(wire.CodeUsageAudienceInvalid, "the binding's observationEndpoint is not %s", d.ObservationEndpoint)
	case !profile.Workflow && profile.Priced:
		return nil, wire.Errorf(wire.CodeUsageAffinityUnavailable, "a hard credit limit above zero needs a workflow step")
	}
	a := &Authority{Delivery: d, activation: request, configuration: request.Configuration, grantUsers: semaphore.NewWeighted(allGrantUsers)}
	a.current.Store(&holdings{bearer: caller})
	return a, nil
}

func (d *Delivery) continues(verified wire.ResumeRequest, bootstrap *wire.ResumeBootstrap) bool {
	verified.PhaseVersion = bootstrap.Resume.PhaseVersion
	return wire.Same(verified, bootstrap.Resume) && d.request.OperationID == bootstrap.BootstrapOperationID
}

// Manifest is that of the suspension which the host resumes, or nil.
func (a *Authority) Manifest() *wire.Manifest {
	if resume := a.activation.ResumeBootstrap; resume != nil {
		return &resume.Resume.SourceManifest
	}
	return nil
}

// ReadSkills pins the assigned skills.
func (a *Authority) ReadSkills(ctx context.Context) error {
	skills, etag, err := a.Owners.Orchestrator.Skills(ctx, a.Scope(), "")
	if err != nil {
		return err
	}
	a.skills, a.skillsETag = *skills, etag
	return skills.Verify(a.Registration)
}

// ReadConfiguration takes the configuration that the suspended host saved.
func (a *Authority) ReadConfiguration(ctx context.Context) (err error) {
	a.configuration, err = a.Owners.Events.SavedConfiguration(ctx, a.held().bearer, *a.activation.ResumeBootstrap)
	if err == nil && wire.HashBytes(a.configuration) != a.request.ConfigurationHash {
		return wire.Errorf(wire.CodeResumeConfigurationChanged, "the saved configuration is not the one that was delivered")
	}
	return err
}

// RegisterSource tells Orchestrator of the session that usage will come from.
func (a *Authority) RegisterSource(ctx context.Context) error {
	_, err := Ask(ctx, a, func(scope port.Scope) (wire.SourceReceipt, error) {
		return a.Owners.Orchestrator.RegisterSource(ctx, scope)
	})
	return err
}

// CheckPricing has Events look for a price for the source's usage.
func (a *Authority) CheckPricing(ctx context.Context) error {
	return a.Owners.Events.Preflight(ctx, a.Scope())
}

// StoreConfiguration is the last step of the startup.
func (a *Authority) StoreConfiguration(ctx context.Context) error {
	material := port.Material{ID: a.activation.ConsumeOperationID, Kind: wire.MaterialConfiguration, Bytes: a.configuration}
	ack, err := a.Owners.Events.Write(ctx, a.Scope(), material)
	if err == nil {
		a.update(func(held *holdings) { held.saved, held.readyAt = ack, time.Now() })
	}
	return err
}

// SavedConfiguration returns Events' acknowledgment of it.
func (a *Authority) SavedConfiguration() wire.Ack { return a.held().saved }

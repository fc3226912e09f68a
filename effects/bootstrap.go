package effects

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// activation is the request that starts the session, and what was resolved for it.
type activation struct {
	request       wire.ActivateRequest
	configuration []byte
	model         model
	skills        wire.SkillSet
	skillsETag    string
}

// Activate spends the delivery and opens the session.
func (h *Host) Activate(ctx context.Context, caller Caller, request wire.ActivateRequest) (wire.Readiness, error) {
	identity, err := fingerprint(request)
	if err != nil {
		return wire.Readiness{}, err
	}
	// Encoding compacts the configuration, but its hash covers the bytes as sent.
	identity += wire.HashBytes(request.Configuration)
	c := h.newCall(ctx, caller, states.Request{Kind: states.Activate, Fingerprint: identity, Profile: profileOf(request)})
	c.activation = &activation{request: request, configuration: request.Configuration}
	c.check = func(ctx context.Context) error {
		return concurrently(ctx, h.placementReads(h.held.now(), caller, c.activation)...)
	}
	c.onCommit = func(m states.Moved) {
		if m.Machine.Chart == states.BootstrapMachine && m.To == string(states.BootstrapActivated) {
			h.held.update(func(s *standing) { s.activation, s.bearer = c.activation, caller })
		}
	}
	if err := h.ask(ctx, c); err != nil {
		return wire.Readiness{}, err
	}
	return h.readiness(), nil
}

func profileOf(request wire.ActivateRequest) states.Profile {
	binding := &request.Registration.Binding
	profile := states.Profile{Workflow: binding.WorkflowBound(), Resume: request.ResumeBootstrap != nil}
	if limit := binding.CopilotHardCreditLimit; limit != nil && binding.ModelSourceMode == wire.SourceHosted {
		profile.ZeroCredit, profile.Priced = limit.Sign() == 0, limit.Sign() > 0
	}
	return profile
}

// matchActivation refuses what can be refused before anything is spent.
func (j *job) matchActivation(context.Context) (err error) {
	a, held := j.call.activation, j.held.now()
	binding, profile := &held.registration().Binding, j.call.request.Profile
	switch resume := a.request.ResumeBootstrap; {
	case !a.request.Registration.Equal(*held.registration()):
		return errOtherRegistration
	case resume == nil && wire.HashBytes(a.configuration) != held.delivery.request.ConfigurationHash:
		return wire.Errorf(wire.CodeConfigurationInvalid, "the configuration's hash is not the one that was delivered")
	case resume != nil && !held.matchesResume(*resume):
		return wire.Errorf(wire.CodeResumeBootstrapRequestInvalid, "the resume is not the one that was verified and delivered")
	case a.request.MCPServer != nil:
		return wire.Errorf(wire.CodeMCPToolInterceptionUnavailable, "the host cannot guard the tools of an MCP server")
	case binding.ObservationEndpoint != j.options.ObservationEndpoint:
		return wire.Errorf(wire.CodeUsageAudienceInvalid, "the binding's observationEndpoint is not %s", j.options.ObservationEndpoint)
	case !profile.Workflow && (binding.MaxModelTurns != nil || binding.MaxToolCalls != nil):
		return wire.Errorf(wire.CodeNumericLimitsUnsupported, "limits on turns and tool calls need a workflow step")
	case !profile.Workflow && profile.Priced:
		return wire.Errorf(wire.CodeUsageAffinityUnavailable, "a hard credit limit above zero needs a workflow step")
	}
	a.model, err = resolveModel(binding, j.options.ModelBindings, j.options.ModelBindingsRevision)
	return err
}

func (j *job) readSkills(ctx context.Context) error {
	scope := Scope{Caller: j.call.caller, Registration: j.held.now().registration()}
	skills, etag, err := j.options.Owners.Orchestrator.Skills(ctx, scope, "")
	if err != nil {
		return err
	}
	j.call.activation.skills, j.call.activation.skillsETag = *skills, etag
	return skills.Verify(*scope.Registration)
}

func (j *job) readConfiguration(ctx context.Context) error {
	a := j.call.activation
	saved, err := j.options.Owners.Events.SavedConfiguration(ctx, j.call.caller, *a.request.ResumeBootstrap)
	if err != nil {
		return err
	}
	if wire.HashBytes(saved) != j.held.now().delivery.request.ConfigurationHash {
		return wire.Errorf(wire.CodeResumeConfigurationChanged, "the saved configuration is not the one that was delivered")
	}
	a.configuration = saved
	return nil
}

func (j *job) registerSource(ctx context.Context) error {
	return j.held.withGrant(ctx, func(scope Scope) error {
		_, err := j.options.Owners.Orchestrator.RegisterSource(ctx, scope)
		return err
	})
}

func (j *job) checkPricing(ctx context.Context) error {
	return j.options.Owners.Events.Preflight(ctx, j.held.now().scope())
}

func (j *job) storeConfiguration(ctx context.Context) error {
	a := j.call.activation
	ack, err := j.write(ctx, Material{ID: a.request.ConsumeOperationID, Kind: wire.MaterialConfiguration, Bytes: a.configuration})
	if err != nil {
		return err
	}
	j.held.update(func(s *standing) { s.configuration, s.readyAt = ack, time.Now() })
	return nil
}

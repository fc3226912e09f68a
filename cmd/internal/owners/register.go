package owners

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// Tenant is the tenant of every session. A request needs no tenant header, but may not name another.
const Tenant = "local"

const (
	projectID     = "project"
	runID         = "run"
	environmentID = "environment"
	providerID    = "local"
	// configuration is what an ordinary activation carries. A host stores it and never reads it.
	configuration = "{}"
	// deliveryLifetime bounds a configure grant, which is spent as soon as it is delivered.
	deliveryLifetime = 10 * time.Minute
)

// Calls that come at the wrong point in a session's life.
var (
	ErrNoHost       = errors.New("no host is registered")
	ErrNotActivated = errors.New("the host has not been activated")
	ErrSuspended    = errors.New("the session is suspended: resume it, or give the suspension up")
	ErrNotSuspended = errors.New("the session is not suspended")
)

// Register admits a new host under the next fence, which shuts out every earlier one. The endpoint is the
// URL of the host's [wire.PathConfigure]. It fails with [ErrSuspended] while there is a suspension.
func (o *Owners) Register(endpoint string, image wire.Image) (wire.Registration, error) {
	return transact(o.store, func() (wire.Registration, error) {
		if o.session.Suspension != nil {
			return wire.Registration{}, ErrSuspended
		}
		in, err := o.newInstance(endpoint, image, o.session.Fence+1, o.session.Lifecycle)
		if err == nil {
			o.install(in)
		}
		return in.Registration, err
	})
}

func (o *Owners) install(in instance) {
	o.session.Fence = in.Registration.Binding.ExecutionFence
	o.session.Lifecycle = in.Registration.Binding.EnvironmentLifecycleGeneration
	o.saveSession()
	instances.put(o.store, in.id(), in)
	o.show(in)
}

func (o *Owners) newInstance(endpoint string, image wire.Image, fence, lifecycle int64) (instance, error) {
	switch {
	case !filepath.IsAbs(o.opts.Workspace):
		return instance{}, errors.New("a host needs the absolute path of its workspace")
	case o.opts.ModelKey == "" || o.opts.Model.SourceMode == "":
		return instance{}, errors.New("a host needs a model pin and a model key")
	}
	id := uuid.New()
	binding := wire.Binding{
		ActorIssuer: o.Issuer(), ActorID: o.session.ActorID,
		TenantID: Tenant, ProjectID: projectID, RunID: runID, SessionID: o.session.ID, AgentID: "agent", TurnID: "turn",
		ProjectRevision: 1, ProjectConfigurationRevision: 1, PlatformRuntimeRevision: 1, ContextRevision: "1",
		ExecutionFence: fence,

		EnvironmentID: environmentID, ProfileID: "default", Image: &image,
		PlacementProviderID: providerID, PlacementUID: id.String(), PlacementGeneration: fence,
		EnvironmentCurrentFencingGeneration: fence, EnvironmentProviderFencingGeneration: fence,
		EnvironmentLifecycleGeneration: lifecycle, EnvironmentLeaseRevision: 1,
		ConfigureEndpoint: endpoint, ObservationEndpoint: o.Origin(Orchestrator) + wire.PathUsage,
	}
	o.opts.bind(&binding)
	registration := wire.Registration{
		RuntimeInstanceID: id, Revision: 1, Binding: binding,
		State: wire.RegistrationActive, ExpiresAt: wire.NewTime(time.Now().Add(leaseLifetime)),
	}
	if err := registration.Validate(); err != nil {
		return instance{}, fmt.Errorf("register the host: %w", err)
	}
	return instance{Registration: registration, CreatedAt: now()}, nil
}

// bind fills in a binding's workflow, model and limits.
func (opts Options) bind(b *wire.Binding) {
	if !opts.Unbound {
		b.WorkflowStepID = "step"
	}
	pin := opts.Model
	b.ModelBindingPin, b.ModelSelectionReference = &pin, pin.ModelSelectionReference
	b.ModelSourceMode, b.ReasoningEffort = pin.SourceMode, pin.ReasoningEffort
	// The provider's address is left out, so that a cache outlasts a local model's change of port.
	b.AcceptedSelectionHash = wire.HashText(fmt.Sprintf("%q %q %q %q %q",
		pin.ModelSelectionReference, pin.ModelID, pin.SourceMode, pin.ProviderType, b.Effort()))
	if pin.SourceMode == wire.SourceHosted {
		b.ModelConnectionID, b.ModelConnectionScope = wire.DeriveUUID("agenthost.owners.connection.v1", b.SessionID), wire.ScopeProject
	} else {
		b.ModelCredentialReference = modelCredential
	}
	b.MaxModelTurns, b.MaxToolCalls = limit(opts.MaxModelTurns), limit(opts.MaxToolCalls)
	b.MaxPromptTokens, b.CopilotHardCreditLimit = limit(opts.MaxPromptTokens), opts.HardCreditLimit
}

func limit(n int) *int {
	if n == 0 {
		return nil
	}
	return &n
}

// Bootstrap is the two requests that start a registered host, and the bearer to send them with.
type Bootstrap struct {
	Bearer    Bearer
	Configure wire.ConfigureRequest
	Activate  wire.ActivateRequest // with its ResumeBootstrap after [Owners.RegisterResume]
}

// Bootstrap issues the current host's configure grant, in place of any unspent one.
// The grant is short-lived, so call this when the host is listening.
func (o *Owners) Bootstrap() (Bootstrap, error) {
	bearer, err := o.IssueBearer(0)
	if err != nil {
		return Bootstrap{}, err
	}
	return withHost(o, func(in instance) (Bootstrap, error) {
		if in.Configure.Grant.State == wire.GrantConsumed {
			return Bootstrap{}, errors.New("the host has spent its configure grant: register a new host")
		}
		delivery, hash := uuid.New(), wire.HashText(configuration)
		activate := wire.ActivateRequest{
			ContractVersion: wire.ContractVersion, Registration: in.Registration,
			ConsumeOperationID: uuid.New(), ExchangeOperationID: uuid.New(), Configuration: []byte(configuration),
		}
		if r := in.Resume; r != nil {
			delivery, hash = r.BootstrapOperationID, savedConfiguration(r).Reference.Material.SHA256
			activate.ConsumeOperationID, activate.ExchangeOperationID = r.ConsumeOperationID, r.ExchangeOperationID
			activate.Configuration, activate.ResumeBootstrap = nil, new(*r)
		}
		var secret wire.Secret
		in.Configure, secret = issueGrant(in.newGrant(wire.PurposeConfigure, hash), delivery,
			in.expiry(min(o.opts.GrantLifetime, deliveryLifetime), bearer.ExpiresAt))
		o.save(in)
		grant := in.Configure.Grant
		return Bootstrap{Bearer: bearer, Activate: activate, Configure: wire.ConfigureRequest{
			RuntimeInstanceID: in.id(), OperationID: delivery, GrantID: grant.GrantID,
			ConfigurationHash: hash, CredentialValue: secret, CredentialExpiresAt: grant.ExpiresAt,
		}}, nil
	})
}

// withHost runs a step on a copy of the current instance.
func withHost[T any](o *Owners, step func(instance) (T, error)) (T, error) {
	return transact(o.store, func() (none T, _ error) {
		in := o.current.Load().instance
		if in.id() == uuid.Nil {
			return none, ErrNoHost
		}
		return step(in)
	})
}

// Proof returns the proof that requests to the current host carry. A refresh changes it; a revocation does not.
// It fails with [ErrNotActivated] until the host has its observe grant.
func (o *Owners) Proof() (wire.Proof, error) { return o.current.Load().proof() }

func (in *instance) proof() (wire.Proof, error) {
	if in.Observe.Grant.GrantID == uuid.Nil {
		return wire.Proof{}, ErrNotActivated
	}
	return wire.NewProof(in.Registration, in.Observe.Grant), nil
}

// Refresh returns a new request to rotate the observe grant. Send it with a new bearer, before [Status.ObserveExpiresAt].
func (o *Owners) Refresh() (wire.RefreshRequest, error) {
	proof, err := o.Proof()
	return wire.RefreshRequest{Proof: proof, OperationID: uuid.New()}, err
}

// Status is where the session stands.
type Status struct {
	ContextID        string
	Fence            int64              // of the latest host; 0 if there has been none
	Registration     *wire.Registration // nil until a host is registered
	ObserveExpiresAt time.Time          // zero until that host is activated
	Revoked          []Authority        // what that host has lost
	Suspended        bool               // until a resumed host stores something, or the suspension is given up
	JournalPosition  int64              // 0 while there is no history
	ModelTurns       int                // admitted so far, by all hosts
	ToolCalls        int
}

// Status reads where the session stands.
func (o *Owners) Status() (Status, error) {
	return transact(o.store, func() (Status, error) {
		v := o.current.Load()
		status := Status{
			ContextID: o.session.contextID(), Fence: o.session.Fence, Revoked: slices.Clone(v.Revoked),
			Suspended: o.session.Suspension != nil, JournalPosition: journal.last(o.store),
			ModelTurns: o.ledger.ModelTurns, ToolCalls: o.ledger.ToolCalls,
		}
		if v.id() != uuid.Nil {
			status.Registration = new(v.published())
		}
		if expiry := v.Observe.Grant.ExpiresAt; !expiry.IsZero() {
			status.ObserveExpiresAt = expiry.Time()
		}
		return status, nil
	})
}

func (s session) contextID() string {
	return wire.Binding{TenantID: Tenant, ProjectID: projectID, RunID: runID, SessionID: s.ID}.ContextID()
}

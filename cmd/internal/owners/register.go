package owners

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/spec/wire"
)

// Tenant is the tenant of every session. A request needs no tenant header, but may not name another.
const Tenant = "local"

const (
	projectID     = "project"
	runID         = "run"
	environmentID = "environment"
	profileID     = "default"
	providerID    = "local"
	// configuration is what an ordinary activation carries. A host stores it and never reads it.
	configuration = "{}"
	// deliveryLifetime bounds a configure grant, which is spent as soon as it is delivered.
	deliveryLifetime = 10 * time.Minute
)

// Register admits a new host under the next fence, which shuts out every earlier one. The endpoint is the
// URL of the host's [wire.PathConfigure]. It fails with [ErrSuspended] while there is a suspension.
func (s Session) Register(endpoint string, image wire.Image) (wire.Registration, error) {
	return s.register(endpoint, image, 1)
}

// RegisterReplacement is [Session.Register] under the same fence, as Agentweaver replaces the host of a coordinator's root.
func (s Session) RegisterReplacement(endpoint string, image wire.Image) (wire.Registration, error) {
	return s.register(endpoint, image, 0)
}

func (s Session) register(endpoint string, image wire.Image, fencesOn int64) (wire.Registration, error) {
	return Update(s, func(tx *Tx) (wire.Registration, error) {
		if tx.session.Suspension != nil {
			return wire.Registration{}, ErrSuspended
		}
		in, err := tx.newInstance(endpoint, image, s.observed, tx.session.Fence+fencesOn, tx.session.Lifecycle)
		if err != nil {
			return wire.Registration{}, err
		}
		tx.install(in)
		return in.Registration, nil
	})
}

func (tx *Tx) install(in *instance) {
	tx.retire()
	tx.assignSkills(in, tx.Options.Skills)
	tx.session.Host = in
	tx.session.Fence = in.Registration.Binding.ExecutionFence
	tx.session.Lifecycle = in.Registration.Binding.EnvironmentLifecycleGeneration
	tx.saveSession()
}

func (tx *Tx) newInstance(endpoint string, image wire.Image, observed Observation, fence, lifecycle int64) (*instance, error) {
	switch {
	case tx.session.Deleted:
		return nil, ErrNoSession
	case tx.userRevoked():
		return nil, ErrUserRevoked
	case !filepath.IsAbs(tx.Options.Workspace):
		return nil, errors.New("a host needs the absolute path of its workspace")
	case tx.Options.ModelKey == "" || tx.Options.Model.SourceMode == "":
		return nil, errors.New("a host needs a model pin and a model key")
	}
	id := uuid.New()
	binding := wire.Binding{
		ActorIssuer: tx.Issuer.URL, ActorID: tx.session.ActorID,
		TenantID: Tenant, ProjectID: projectID, RunID: runID, SessionID: tx.session.ID, AgentID: "agent", TurnID: "turn",
		ProjectRevision: 1, ProjectConfigurationRevision: 1, PlatformRuntimeRevision: 1, ContextRevision: "1",
		ExecutionFence: fence,

		EnvironmentID: environmentID, ProfileID: profileID, Image: &image,
		PlacementProviderID: cmp.Or(observed.Provider, providerID), PlacementUID: cmp.Or(observed.UID, id.String()), PlacementGeneration: fence,
		EnvironmentCurrentFencingGeneration: fence, EnvironmentProviderFencingGeneration: fence,
		EnvironmentLifecycleGeneration: lifecycle, EnvironmentLeaseRevision: 1,
		ConfigureEndpoint: endpoint, ObservationEndpoint: tx.Orchestrator + wire.PathUsage,
	}
	tx.Options.bind(&binding)
	registration := wire.Registration{
		RuntimeInstanceID: id, Revision: 1, Binding: binding,
		State: wire.RegistrationActive, ExpiresAt: wire.NewTime(time.Now().Add(leaseLifetime)),
	}
	if err := errors.Join(registration.Validate(), wire.ValidateSkills(tx.Options.Skills)); err != nil {
		return nil, fmt.Errorf("register the host: %w", err)
	}
	return &instance{Registration: registration, CreatedAt: now(), Workspace: tx.Options.Workspace, Observed: observed}, nil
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
	Bearer    pki.Bearer
	Configure wire.ConfigureRequest
	Activate  wire.ActivateRequest // with its ResumeBootstrap after [Session.RegisterResume]
}

// Bootstrap issues the current host's configure grant, in place of any unspent one.
// The grant is short-lived, so call this when the host is listening.
func (s Session) Bootstrap() (Bootstrap, error) {
	bearer, err := s.IssueBearer(0)
	if err != nil {
		return Bootstrap{}, err
	}
	return withHost(s, func(tx *Tx, in *instance) (Bootstrap, error) {
		if in.Configure.Grant.State == wire.GrantConsumed {
			return Bootstrap{}, errors.New("the host has spent its configure grant: register a new host")
		}
		delivery, hash := uuid.New(), wire.HashText(configuration)
		activate := wire.ActivateRequest{
			ContractVersion: wire.ContractVersion, Registration: in.Registration,
			ConsumeOperationID: uuid.New(), ExchangeOperationID: uuid.New(), Configuration: []byte(configuration),
		}
		if r, resuming := resumes.get(tx, in.id()); resuming {
			delivery, hash = r.BootstrapOperationID, savedConfiguration(r).Reference.Material.SHA256
			activate.ConsumeOperationID, activate.ExchangeOperationID = r.ConsumeOperationID, r.ExchangeOperationID
			activate.Configuration, activate.ResumeBootstrap = nil, &r
		}
		var secret wire.Secret
		in.Configure, secret = issueGrant(in.newGrant(wire.PurposeConfigure, hash), delivery,
			in.expiry(tx.Options.GrantLifetime, time.Now().Add(deliveryLifetime), bearer.ExpiresAt))
		tx.save(in)
		grant := in.Configure.Grant
		return Bootstrap{Bearer: bearer, Activate: activate, Configure: wire.ConfigureRequest{
			RuntimeInstanceID: in.id(), OperationID: delivery, GrantID: grant.GrantID,
			ConfigurationHash: hash, CredentialValue: secret, CredentialExpiresAt: grant.ExpiresAt,
		}}, nil
	})
}

// withHost runs a rule that needs a current instance.
func withHost[T any](s Session, rule func(*Tx, *instance) (T, error)) (T, error) {
	return Update(s, func(tx *Tx) (none T, _ error) {
		if tx.session.Host == nil {
			return none, ErrNoHost
		}
		return rule(tx, tx.session.Host)
	})
}

// Proof returns the proof that requests to the current host carry. A refresh changes it; a revocation does not.
// It fails with [ErrNotActivated] until the host has its observe grant.
func (s Session) Proof() (wire.Proof, error) {
	return View(s, func(tx *Tx) (wire.Proof, error) { return tx.session.Host.proof() })
}

func (in *instance) proof() (wire.Proof, error) {
	if in == nil || in.Observe.Grant.GrantID == uuid.Nil {
		return wire.Proof{}, ErrNotActivated
	}
	return wire.NewProof(in.Registration, in.Observe.Grant), nil
}

// Status is where the session stands.
type Status struct {
	ContextID       string      `json:"contextId"`
	Fence           int64       `json:"executionFence"`  // of the latest host; 0 if there has been none
	JournalPosition int64       `json:"journalPosition"` // 0 while there is no history
	ModelTurns      int         `json:"modelTurns"`      // admitted so far, by all hosts
	ToolCalls       int         `json:"toolCalls"`
	Revoked         []Authority `json:"revoked"` // what was taken from the current host; not what it gave back
	Suspended       bool        `json:"-"`       // until a resumed host stores something, or the suspension is given up
	Deleted         bool        `json:"-"`
	Keeping         *Keeping    `json:"-"` // nil unless a replica of a fleet keeps the session
}

// Status reads where the session stands.
func (s Session) Status() (Status, error) {
	return View(s, func(tx *Tx) (Status, error) { return tx.Status(), nil })
}

// Status is [Session.Status] within a transaction.
func (tx *Tx) Status() Status {
	ledger := tx.ledger()
	status := Status{
		ContextID: tx.session.contextID(), Fence: tx.session.Fence, Suspended: tx.session.Suspension != nil,
		JournalPosition: journal.last(tx), ModelTurns: ledger.ModelTurns, ToolCalls: ledger.ToolCalls,
		Deleted: tx.session.Deleted, Keeping: tx.keeping(),
	}
	if in := tx.session.Host; in != nil {
		status.Revoked = in.Revoked
		if in.Changed != nil && !in.lost(Registration) {
			status.Revoked = append(slices.Clip(in.Revoked), Registration)
		}
	}
	// The keeper stops what runs of a revoked user's session, even if whoever revoked them got no further.
	if status.Keeping != nil && tx.userRevoked() {
		status.Keeping.Wanted, status.Revoked = wire.Time{}, []Authority{Registration}
	}
	return status
}

func (s session) contextID() string {
	return wire.Binding{TenantID: Tenant, ProjectID: projectID, RunID: runID, SessionID: s.ID}.ContextID()
}

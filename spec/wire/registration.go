package wire

import (
	"cmp"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"
)

// Registration is Orchestrator's record of one runtime instance. A host process serves exactly one.
type Registration struct {
	RuntimeInstanceID UUID              `json:"runtimeInstanceId"`
	Revision          int64             `json:"revision"`
	Binding           Binding           `json:"binding"`
	State             RegistrationState `json:"state"`
	ExpiresAt         Time              `json:"expiresAt"`
	Extra
}

// Equal reports whether every member, known to this package or not, is the same in both.
func (r Registration) Equal(other Registration) bool { return reflect.DeepEqual(&r, &other) }

// Binding is all that a runtime was accepted to do: as whom, where, with which model, within which limits.
// A nil limit is no limit. Its raw members are opaque to the host.
type Binding struct {
	ActorIssuer                          string              `json:"actorIssuer"`
	ActorID                              UUID                `json:"actorId"`
	TenantID                             string              `json:"tenantId"`
	ProjectID                            string              `json:"projectId"`
	RunID                                string              `json:"runId"`
	SessionID                            string              `json:"sessionId"`
	AgentID                              string              `json:"agentId"`
	TurnID                               string              `json:"turnId"`
	ProjectRevision                      int64               `json:"projectRevision"`
	ProjectConfigurationRevision         int64               `json:"projectConfigurationRevision"`
	PlatformRuntimeRevision              int64               `json:"platformRuntimeRevision"`
	ContextRevision                      string              `json:"contextRevision"`
	AcceptedSelectionHash                Hash                `json:"acceptedSelectionHash"`
	ExecutionFence                       int64               `json:"executionFence"`
	EnvironmentID                        string              `json:"environmentId"`
	PlacementUID                         string              `json:"placementUid"`
	PlacementGeneration                  int64               `json:"placementGeneration"`
	ProfileID                            string              `json:"profileId"`
	ConfigureEndpoint                    string              `json:"configureEndpoint"`
	ObservationEndpoint                  string              `json:"observationEndpoint"`
	WorkflowStepID                       string              `json:"workflowStepId,omitzero"`
	EnvironmentCurrentFencingGeneration  int64               `json:"environmentCurrentFencingGeneration"`
	EnvironmentProviderFencingGeneration int64               `json:"environmentProviderFencingGeneration"`
	ModelSelectionReference              string              `json:"modelSelectionReference,omitzero"`
	ModelCredentialReference             CredentialReference `json:"modelCredentialReference,omitzero"`
	ModelCredentialIdentity              jsontext.Value      `json:"modelCredentialIdentity,omitzero"`
	ModelSourceMode                      SourceMode          `json:"modelSourceMode,omitzero"`
	ReasoningEffort                      ReasoningEffort     `json:"reasoningEffort,omitzero"`
	ModelBindingPin                      *Pin                `json:"modelBindingPin,omitzero"`
	ProviderBindingRevision              *ProviderRevision   `json:"providerBindingRevision,omitzero"`
	RuntimeRateCardAdmission             jsontext.Value      `json:"runtimeRateCardAdmission,omitzero"`
	ModelConnectionID                    UUID                `json:"modelConnectionId,omitzero"`
	ModelConnectionScope                 ConnectionScope     `json:"modelConnectionScope,omitzero"`
	MaxModelTurns                        *int                `json:"maxModelTurns,omitzero"`
	MaxToolCalls                         *int                `json:"maxToolCalls,omitzero"`
	MaxPromptTokens                      *int                `json:"maxPromptTokens,omitzero"`
	MaxRevisionAttempts                  *int                `json:"maxRevisionAttempts,omitzero"`
	CopilotSoftCreditLimit               *Decimal            `json:"copilotSoftCreditLimit,omitzero"`
	CopilotHardCreditLimit               *Decimal            `json:"copilotHardCreditLimit,omitzero"`
	PlacementProviderID                  string              `json:"placementProviderId,omitzero"`
	EnvironmentLifecycleGeneration       int64               `json:"environmentLifecycleGeneration,omitzero"`
	EnvironmentLeaseRevision             int64               `json:"environmentLeaseRevision,omitzero"`
	Image                                *Image              `json:"image,omitzero"`
	ResumeOperationID                    UUID                `json:"resumeOperationId,omitzero"`
	ResumeAttemptID                      UUID                `json:"resumeAttemptId,omitzero"`
	Extra
}

// WorkflowBound reports whether turns go through a workflow's admission and accounting.
func (b Binding) WorkflowBound() bool { return b.WorkflowStepID != "" }

// Effort is the reasoning effort to use, which is high where the binding names none.
func (b Binding) Effort() ReasoningEffort { return cmp.Or(b.ReasoningEffort, EffortHigh) }

// Identity names the bound session.
func (b Binding) Identity() SessionIdentity {
	return SessionIdentity{ProjectID: b.ProjectID, RunID: b.RunID, SessionID: b.SessionID}
}

// Attribution names who is charged for the binding's usage.
func (b Binding) Attribution() Attribution {
	return Attribution{
		TenantID: b.TenantID, ProjectID: b.ProjectID, RunID: b.RunID,
		SessionID: b.SessionID, AgentID: b.AgentID, TurnID: b.TurnID,
	}
}

// Sandbox names the resource that the binding is placed in.
func (b Binding) Sandbox() Resource {
	return Resource{Seam: SeamSandbox, ProviderID: b.PlacementProviderID, ResourceID: b.PlacementUID, Generation: b.PlacementGeneration}
}

// SessionIdentity names a session within a tenant.
type SessionIdentity struct {
	ProjectID string `json:"projectId"`
	RunID     string `json:"runId"`
	SessionID string `json:"sessionId"`
}

// CredentialReference names one version of a key that Identity holds.
type CredentialReference struct {
	ID      string `json:"id"`
	Version string `json:"version"`
}

// Image identifies the container image that a host runs from.
type Image struct {
	Digest              string `json:"digest"`
	Platform            string `json:"platform"`
	CompressedPullBytes int64  `json:"compressedPullBytes"`
	Extra
}

// Equal reports whether both name the same image. A nil image equals only nil.
func (i *Image) Equal(other *Image) bool {
	if i == nil || other == nil {
		return i == other
	}
	return i.Digest == other.Digest && i.Platform == other.Platform && i.CompressedPullBytes == other.CompressedPullBytes
}

// Pin fixes a model reference to one concrete model under one revision of the host's model bindings.
type Pin struct {
	ContractVersion         int             `json:"contractVersion"`
	ModelSelectionReference string          `json:"modelSelectionReference"`
	ModelID                 string          `json:"modelId"`
	SourceMode              SourceMode      `json:"sourceMode"`
	ConfigurationRevision   string          `json:"configurationRevision"`
	ConfigurationHash       Hash            `json:"configurationHash"`
	ReasoningEffort         ReasoningEffort `json:"reasoningEffort,omitzero"`
	ProviderType            ProviderType    `json:"providerType,omitzero"`
	ProviderID              string          `json:"providerId,omitzero"`
	Extra
}

// Equal reports whether both pins are the same in every member. A nil pin equals only nil.
func (p *Pin) Equal(other *Pin) bool { return reflect.DeepEqual(p, other) }

// Facts describes the native session that usage and turn evidence come from. The wire calls it "source".
type Facts struct {
	RuntimeInstanceID       UUID            `json:"runtimeInstanceId"`
	SDKSessionID            string          `json:"sdkSessionId"`
	SDKVersion              string          `json:"sdkVersion"`
	RuntimeVersion          string          `json:"runtimeVersion"`
	ModelSelectionReference string          `json:"modelSelectionReference"`
	ModelID                 string          `json:"modelId"`
	CatalogHash             Hash            `json:"catalogHash"`
	ModelMultiplier         *Decimal        `json:"modelMultiplier"`
	SourceMode              FactsMode       `json:"sourceMode"`
	MeterSource             MeterSource     `json:"meterSource"`
	AcceptedSelectionHash   Hash            `json:"acceptedSelectionHash"`
	RegistrationRevision    int64           `json:"registrationRevision"`
	MaxPromptTokens         int             `json:"maxPromptTokens,omitzero"`
	ReasoningEffort         ReasoningEffort `json:"reasoningEffort,omitzero"`
	ModelBindingPin         *Pin            `json:"modelBindingPin,omitzero"`
	ResolvedModelBindingPin *Pin            `json:"resolvedModelBindingPin,omitzero"`
	BYOKProvider            *BYOKProvider   `json:"byokProvider,omitzero"`
	Extra
}

// Equal reports whether both are the same in every member.
func (f Facts) Equal(other Facts) bool { return reflect.DeepEqual(&f, &other) }

// BYOKProvider names the provider behind a bring-your-own-key session.
type BYOKProvider struct {
	Type              ProviderType `json:"type"`
	DeploymentID      string       `json:"deploymentId"`
	ConfigurationHash Hash         `json:"configurationHash"`
	Extra
}

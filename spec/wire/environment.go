package wire

import (
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// PlacementReadiness is Environment's current view of a runtime's sandbox.
type PlacementReadiness struct {
	ContractVersion    int                `json:"contractVersion"`
	Placement          Placement          `json:"placement"`
	LeaseCreatedAt     Time               `json:"leaseCreatedAt"`
	Observation        SandboxObservation `json:"observation"`
	StartupBudgets     StartupBudgets     `json:"startupBudgets"`
	WorkspaceMountPath string             `json:"workspaceMountPath"`
}

// Placement is a sandbox lease. RuntimeEndpoint is opaque to the host.
type Placement struct {
	ContractVersion           int            `json:"contractVersion"`
	TenantID                  string         `json:"tenantId"`
	ProjectID                 string         `json:"projectId"`
	RunID                     string         `json:"runId"`
	EnvironmentID             string         `json:"environmentId"`
	LifecycleGeneration       int64          `json:"lifecycleGeneration"`
	CurrentFencingGeneration  int64          `json:"currentFencingGeneration"`
	ProviderFencingGeneration int64          `json:"providerFencingGeneration"`
	LeaseRevision             int64          `json:"leaseRevision"`
	LeaseExpiresAt            Time           `json:"leaseExpiresAt"`
	Resource                  Resource       `json:"resource"`
	Endpoint                  Handle         `json:"endpoint"`
	Placement                 Handle         `json:"placement"`
	ProfileID                 string         `json:"profileId"`
	ConfigureEndpoint         string         `json:"configureEndpoint"`
	ObservationEndpoint       string         `json:"observationEndpoint"`
	RuntimeOwnerContext       *OwnerContext  `json:"runtimeOwnerContext,omitzero"`
	Image                     *Image         `json:"image,omitzero"`
	MCPServer                 *MCPServer     `json:"mcpServer,omitzero"`
	RuntimeEndpoint           jsontext.Value `json:"runtimeEndpoint,omitzero"`
	Extra
}

// Holds reports whether this is the lease that the binding names, with its image and endpoints.
// It looks at neither the expiry nor the owner context.
func (p Placement) Holds(b Binding) bool {
	return p.TenantID == b.TenantID && p.ProjectID == b.ProjectID && p.RunID == b.RunID &&
		p.EnvironmentID == b.EnvironmentID && p.ProfileID == b.ProfileID &&
		p.LifecycleGeneration == b.EnvironmentLifecycleGeneration &&
		p.CurrentFencingGeneration == b.EnvironmentCurrentFencingGeneration &&
		p.ProviderFencingGeneration == b.EnvironmentProviderFencingGeneration &&
		p.LeaseRevision == b.EnvironmentLeaseRevision &&
		p.Resource == b.Sandbox() && p.Image.Equal(b.Image) &&
		p.ConfigureEndpoint == b.ConfigureEndpoint && p.ObservationEndpoint == b.ObservationEndpoint
}

// Handle is a provider's opaque name for something.
type Handle struct {
	Value string `json:"value"`
}

// Resource names one generation of something that a provider runs.
type Resource struct {
	Seam       Seam   `json:"seam"`
	ProviderID string `json:"providerId"`
	ResourceID string `json:"resourceId"`
	Generation int64  `json:"generation"`
}

// Seam is the kind of provider behind a [Resource].
type Seam string

// The seams that a host meets.
const (
	SeamSandbox Seam = "sandbox"
	SeamStorage Seam = "storage"
)

func (s Seam) ordinal() int { return slices.Index([]Seam{2: SeamSandbox, 3: SeamStorage}, s) }

// OwnerContext is Environment's copy of the part of a [Binding] that Orchestrator decides.
type OwnerContext struct {
	ContractVersion              int                 `json:"contractVersion"`
	ActorIssuer                  string              `json:"actorIssuer"`
	ActorID                      UUID                `json:"actorId"`
	TenantID                     string              `json:"tenantId"`
	ProjectID                    string              `json:"projectId"`
	RunID                        string              `json:"runId"`
	SessionID                    string              `json:"sessionId"`
	AgentID                      string              `json:"agentId"`
	TurnID                       string              `json:"turnId"`
	ProjectRevision              int64               `json:"projectRevision"`
	ProjectConfigurationRevision int64               `json:"projectConfigurationRevision"`
	PlatformRuntimeRevision      int64               `json:"platformRuntimeRevision"`
	ContextRevision              string              `json:"contextRevision"`
	AcceptedSelectionHash        Hash                `json:"acceptedSelectionHash"`
	ExecutionFence               int64               `json:"executionFence"`
	WorkflowStepID               string              `json:"workflowStepId,omitzero"`
	ModelSelectionReference      string              `json:"modelSelectionReference,omitzero"`
	ModelCredentialReference     CredentialReference `json:"modelCredentialReference,omitzero"`
	ModelSourceMode              SourceMode          `json:"modelSourceMode,omitzero"`
	ReasoningEffort              ReasoningEffort     `json:"reasoningEffort,omitzero"`
	ModelBindingPin              *Pin                `json:"modelBindingPin,omitzero"`
	ModelConnectionID            UUID                `json:"modelConnectionId,omitzero"`
	ModelConnectionScope         ConnectionScope     `json:"modelConnectionScope,omitzero"`
	MaxModelTurns                *int                `json:"maxModelTurns,omitzero"`
	MaxToolCalls                 *int                `json:"maxToolCalls,omitzero"`
	MaxPromptTokens              *int                `json:"maxPromptTokens,omitzero"`
	MaxRevisionAttempts          *int                `json:"maxRevisionAttempts,omitzero"`
	CopilotSoftCreditLimit       *Decimal            `json:"copilotSoftCreditLimit,omitzero"`
	CopilotHardCreditLimit       *Decimal            `json:"copilotHardCreditLimit,omitzero"`
	LogicalTurnOrdinal           int64               `json:"logicalTurnOrdinal"`
	OwnerStateVersion            int64               `json:"ownerStateVersion"`
	DecisionStateVersion         int64               `json:"decisionStateVersion"`
	Extra
}

// OwnerContext returns the members of the binding that Environment keeps a copy of.
func (b Binding) OwnerContext() OwnerContext {
	return OwnerContext{
		ContractVersion:              ContractVersion,
		ActorIssuer:                  b.ActorIssuer,
		ActorID:                      b.ActorID,
		TenantID:                     b.TenantID,
		ProjectID:                    b.ProjectID,
		RunID:                        b.RunID,
		SessionID:                    b.SessionID,
		AgentID:                      b.AgentID,
		TurnID:                       b.TurnID,
		ProjectRevision:              b.ProjectRevision,
		ProjectConfigurationRevision: b.ProjectConfigurationRevision,
		PlatformRuntimeRevision:      b.PlatformRuntimeRevision,
		ContextRevision:              b.ContextRevision,
		AcceptedSelectionHash:        b.AcceptedSelectionHash,
		ExecutionFence:               b.ExecutionFence,
		WorkflowStepID:               b.WorkflowStepID,
		ModelSelectionReference:      b.ModelSelectionReference,
		ModelCredentialReference:     b.ModelCredentialReference,
		ModelSourceMode:              b.ModelSourceMode,
		ReasoningEffort:              b.ReasoningEffort,
		ModelBindingPin:              b.ModelBindingPin,
		ModelConnectionID:            b.ModelConnectionID,
		ModelConnectionScope:         b.ModelConnectionScope,
		MaxModelTurns:                b.MaxModelTurns,
		MaxToolCalls:                 b.MaxToolCalls,
		MaxPromptTokens:              b.MaxPromptTokens,
		MaxRevisionAttempts:          b.MaxRevisionAttempts,
		CopilotSoftCreditLimit:       b.CopilotSoftCreditLimit,
		CopilotHardCreditLimit:       b.CopilotHardCreditLimit,
	}
}

// Matches reports whether the context agrees with the binding in every member that they share.
func (c OwnerContext) Matches(b Binding) bool {
	want := b.OwnerContext()
	c.LogicalTurnOrdinal, c.OwnerStateVersion, c.DecisionStateVersion, c.Extra = 0, 0, 0, Extra{}
	return reflect.DeepEqual(&c, &want)
}

// SandboxObservation is what the provider last reported. Its raw members are opaque to the host.
type SandboxObservation struct {
	Resource                    Resource        `json:"resource"`
	State                       SandboxState    `json:"state"`
	FencingGeneration           int64           `json:"fencingGeneration"`
	VMIsolationVerified         bool            `json:"vmIsolationVerified"`
	WorkspaceAttachmentVerified bool            `json:"workspaceAttachmentVerified"`
	VerifiedNetworkGeneration   *int64          `json:"verifiedNetworkGeneration"`
	StartupPhases               []Phase         `json:"startupPhases"`
	TerminalEvidence            jsontext.Value  `json:"terminalEvidence"`
	ProvisionOperationID        jsontext.Value  `json:"provisionOperationId"`
	ProvisionedResource         jsontext.Value  `json:"provisionedResource"`
	StartupFailure              *StartupFailure `json:"startupFailure"`
	RuntimeEndpoint             jsontext.Value  `json:"runtimeEndpoint,omitzero"`
	PodObservation              jsontext.Value  `json:"podObservation,omitzero"`
}

// Phase is the evidence that a startup phase ended. The last two members are set only for [PhaseImageReady].
type Phase struct {
	Phase               PhaseName `json:"phase"`
	ContractVersion     int       `json:"contractVersion"`
	ObservedAt          Time      `json:"observedAt"`
	ImageDigest         *string   `json:"imageDigest"`
	CompressedPullBytes *int64    `json:"compressedPullBytes"`
}

// StartupBudgets limits each phase, counted from the one before. The first and the total count from the lease's creation.
type StartupBudgets struct {
	ScheduledSeconds  int `json:"scheduledSeconds"`
	ImageReadySeconds int `json:"imageReadySeconds"`
	StartedSeconds    int `json:"startedSeconds"`
	ConfiguredSeconds int `json:"configuredSeconds"`
	ReadySeconds      int `json:"readySeconds"`
	TotalSeconds      int `json:"totalSeconds"`
}

// StartupFailure names the earliest startup deadline that was missed.
type StartupFailure struct {
	Kind          FailureKind `json:"kind"`
	Phase         PhaseName   `json:"phase"`
	BudgetSeconds int         `json:"budgetSeconds"`
	Deadline      Time        `json:"deadline"`
	ObservedAt    Time        `json:"observedAt"`
}

package wire

import "github.com/go-json-experiment/json/jsontext"

// SuspendRequest asks the host to drain, save its state and flush the workspace.
// Orchestrator echoes it while the suspension is current.
type SuspendRequest struct {
	Proof          Proof         `json:"proof"`
	OperationID    UUID          `json:"operationId"`
	ManifestID     UUID          `json:"manifestId"`
	PhaseVersion   int64         `json:"phaseVersion"`
	WorkspaceFlush *FlushRequest `json:"workspaceFlush"`
}

// FlushRequest names the volume to flush. ProviderBinding is opaque to the host.
type FlushRequest struct {
	Spec                   VolumeSpec       `json:"spec"`
	ResourceGeneration     int64            `json:"resourceGeneration"`
	EnvironmentFence       EnvironmentFence `json:"environmentFence"`
	Resource               Resource         `json:"resource"`
	ExpectedDataGeneration int64            `json:"expectedDataGeneration"`
	IdempotencyKey         string           `json:"idempotencyKey"`
	ProviderBinding        jsontext.Value   `json:"providerBinding"`
}

// Volume names the generation of the volume that is to be flushed.
func (f FlushRequest) Volume() Volume {
	return Volume{ProjectID: f.Spec.ProjectID, VolumeID: f.Spec.VolumeID, ResourceGeneration: f.ResourceGeneration}
}

// VolumeSpec describes a workspace volume.
type VolumeSpec struct {
	VolumeID                 string         `json:"volumeId"`
	ProjectID                string         `json:"projectId"`
	Owner                    VolumeOwner    `json:"owner"`
	EnvironmentID            *string        `json:"environmentId"`
	BindingMode              BindingMode    `json:"bindingMode"`
	AccessMode               AccessMode     `json:"accessMode"`
	CapacityGiB              int64          `json:"capacityGiB"`
	StorageClass             string         `json:"storageClass"`
	Consistency              Consistency    `json:"consistency"`
	ReclaimPolicy            ReclaimPolicy  `json:"reclaimPolicy"`
	OwnerDeletionPolicy      DeletionPolicy `json:"ownerDeletionPolicy"`
	AuthorizedEnvironmentIDs []string       `json:"authorizedEnvironmentIds"`
}

// VolumeOwner is the run, agent or team that a volume belongs to.
type VolumeOwner struct {
	Kind VolumeOwnerKind `json:"kind"`
	ID   string          `json:"id"`
}

// Volume names one generation of a volume.
type Volume struct {
	ProjectID          string `json:"projectId"`
	VolumeID           string `json:"volumeId"`
	ResourceGeneration int64  `json:"resourceGeneration"`
}

// EnvironmentFence names one lifecycle generation of an environment.
type EnvironmentFence struct {
	Owner               EnvironmentOwner `json:"owner"`
	LifecycleGeneration int64            `json:"lifecycleGeneration"`
}

// EnvironmentOwner names an environment and the run that holds it.
type EnvironmentOwner struct {
	TenantID      string `json:"tenantId"`
	ProjectID     string `json:"projectId"`
	RunID         string `json:"runId"`
	EnvironmentID string `json:"environmentId"`
}

// EnvironmentFence names the environment that the binding is placed in.
func (b Binding) EnvironmentFence() EnvironmentFence {
	return EnvironmentFence{
		Owner:               EnvironmentOwner{TenantID: b.TenantID, ProjectID: b.ProjectID, RunID: b.RunID, EnvironmentID: b.EnvironmentID},
		LifecycleGeneration: b.EnvironmentLifecycleGeneration,
	}
}

// SuspendReceipt answers a [SuspendRequest]. NativeTurn is the last recorded turn, or nil.
type SuspendReceipt struct {
	ContractVersion             int           `json:"contractVersion"`
	OperationID                 UUID          `json:"operationId"`
	ManifestID                  UUID          `json:"manifestId"`
	Registration                Registration  `json:"registration"`
	SourceGrant                 Grant         `json:"sourceGrant"`
	NativeTurn                  *RecordedTurn `json:"nativeTurn"`
	CacheAcknowledgment         Ack           `json:"cacheAcknowledgment"`
	WorkspaceFlush              FlushReceipt  `json:"workspaceFlush"`
	ConfigurationAcknowledgment Ack           `json:"configurationAcknowledgment"`
}

// FlushReceipt is the evidence of a flushed workspace.
type FlushReceipt struct {
	ContractVersion        int              `json:"contractVersion"`
	EnvironmentFence       EnvironmentFence `json:"environmentFence"`
	Volume                 Volume           `json:"volume"`
	Resource               Resource         `json:"resource"`
	ExpectedDataGeneration int64            `json:"expectedDataGeneration"`
	DataGeneration         int64            `json:"dataGeneration"`
	IdempotencyKey         string           `json:"idempotencyKey"`
	TreeSHA256             Hash             `json:"treeSha256"`
	ProviderCheckpointID   *string          `json:"providerCheckpointId"`
}

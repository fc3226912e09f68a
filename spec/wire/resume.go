package wire

// The phases of a resume, as Orchestrator numbers them.
const (
	PhaseVerifyWorkspace = 3
	PhaseResumeBootstrap = 4
)

// ManifestSuspended is the state of a manifest that can be resumed.
const ManifestSuspended = "suspended"

// ResumeRequest asks a new host to verify a restored workspace. Orchestrator echoes it while the resume is current.
type ResumeRequest struct {
	ContractVersion   int                `json:"contractVersion"`
	OperationID       UUID               `json:"operationId"`
	PhaseVersion      int64              `json:"phaseVersion"`
	SourceManifest    Manifest           `json:"sourceManifest"`
	SourceRelease     Release            `json:"sourceRelease"`
	RestoredWorkspace *RestoredWorkspace `json:"restoredWorkspace"`
}

// Manifest is Orchestrator's record of a suspension. Guest snapshots are not supported.
type Manifest struct {
	ContractVersion                  int              `json:"contractVersion"`
	ManifestID                       UUID             `json:"manifestId"`
	Identity                         SessionIdentity  `json:"identity"`
	State                            string           `json:"state"`
	EnvironmentFence                 EnvironmentFence `json:"environmentFence"`
	CoreExecutionFence               int64            `json:"coreExecutionFence"`
	CacheAcknowledgment              Ack              `json:"cacheAcknowledgment"`
	Checkpoint                       Checkpoint       `json:"checkpoint"`
	FlushedJournalPosition           int64            `json:"flushedJournalPosition"`
	WorkspaceVolume                  Volume           `json:"workspaceVolume"`
	WorkspaceResource                Resource         `json:"workspaceResource"`
	WorkspaceDataGeneration          int64            `json:"workspaceDataGeneration"`
	WorkspaceTreeSHA256              *Hash            `json:"workspaceTreeSha256"`
	WorkspaceProviderCheckpointID    *string          `json:"workspaceProviderCheckpointId"`
	GuestSnapshotResource            *Resource        `json:"guestSnapshotResource"`
	GuestSnapshotLifecycleGeneration *int64           `json:"guestSnapshotLifecycleGeneration"`
	NetworkIntentGeneration          int64            `json:"networkIntentGeneration"`
	MissingEvidence                  []string         `json:"missingEvidence"`
}

// Checkpoint names Orchestrator's own saved state.
type Checkpoint struct {
	Identity             SessionIdentity `json:"identity"`
	StoreName            string          `json:"storeName"`
	CheckpointID         string          `json:"checkpointId"`
	Revision             int64           `json:"revision"`
	WorkPlanID           string          `json:"workPlanId"`
	DecisionStateVersion int64           `json:"decisionStateVersion"`
}

// Release is what the suspended host left behind.
type Release struct {
	HostReceipt             SuspendReceipt `json:"hostReceipt"`
	FlushTransitionRevision int64          `json:"flushTransitionRevision"`
}

// RestoredWorkspace is the saved volume, attached to a new sandbox.
type RestoredWorkspace struct {
	ContractVersion    int        `json:"contractVersion"`
	Placement          Placement  `json:"placement"`
	Workspace          Attachment `json:"workspace"`
	TransitionRevision int64      `json:"transitionRevision"`
}

// Attachment describes a volume as it is mounted in a sandbox.
type Attachment struct {
	ProjectID        string           `json:"projectId"`
	EnvironmentID    string           `json:"environmentId"`
	RunID            string           `json:"runId"`
	Volume           Volume           `json:"volume"`
	SandboxResource  Resource         `json:"sandboxResource"`
	StorageResource  Resource         `json:"storageResource"`
	EnvironmentFence EnvironmentFence `json:"environmentFence"`
	DataGeneration   int64            `json:"dataGeneration"`
	MountPath        string           `json:"mountPath"`
	ReadOnly         bool             `json:"readOnly"`
	Protocol         string           `json:"protocol"`
}

// ResumeReceipt answers a [ResumeRequest].
type ResumeReceipt struct {
	ContractVersion  int               `json:"contractVersion"`
	OperationID      UUID              `json:"operationId"`
	SourceManifestID UUID              `json:"sourceManifestId"`
	Workspace        RestoredWorkspace `json:"workspace"`
	ActualTreeSHA256 Hash              `json:"actualTreeSha256"`
}

// ResumeBootstrap ties a new registration to a verified resume. It is part of the activation,
// and the whole body of the resume-state probe and of the read of the saved configuration.
type ResumeBootstrap struct {
	ContractVersion      int           `json:"contractVersion"`
	Resume               ResumeRequest `json:"resume"`
	Registration         Registration  `json:"registration"`
	BootstrapOperationID UUID          `json:"bootstrapOperationId"`
	ConsumeOperationID   UUID          `json:"consumeOperationId"`
	ExchangeOperationID  UUID          `json:"exchangeOperationId"`
	ResumeAttemptID      UUID          `json:"resumeAttemptId,omitzero"`
}

// ResumeStateReceipt tells how far this host has come with a [ResumeBootstrap].
type ResumeStateReceipt struct {
	ContractVersion  int          `json:"contractVersion"`
	OperationID      UUID         `json:"operationId"`
	SourceManifestID UUID         `json:"sourceManifestId"`
	Registration     Registration `json:"registration"`
	ResumeAttemptID  UUID         `json:"resumeAttemptId"`
	State            ResumeState  `json:"state"`
}

// ResumeCache tells where a resumed host got its history. CacheAcknowledgment is the saved one.
type ResumeCache struct {
	ContractVersion     int             `json:"contractVersion"`
	OperationID         UUID            `json:"operationId"`
	SourceManifestID    UUID            `json:"sourceManifestId"`
	Registration        Registration    `json:"registration"`
	CacheAcknowledgment Ack             `json:"cacheAcknowledgment"`
	Source              Facts           `json:"source"`
	RecoveryMode        ResumeMode      `json:"recoveryMode"`
	JournalRebuild      *JournalRebuild `json:"journalRebuild,omitzero"`
}

// ResumeMode is a [RecoveryMode] as a [ResumeCache] spells it.
type ResumeMode string

// The ways in which a resumed host gets its history.
const (
	ResumeNativeCache    ResumeMode = "native-cache"
	ResumeJournalRebuild ResumeMode = "journal-rebuild"
)

// NativeCachePending says that no cache is written until the next turn.
const NativeCachePending = "pendingUntilAuthorizedTurn"

// JournalRebuild is the evidence of a resume that fell back to the journal.
type JournalRebuild struct {
	Checkpoint       Checkpoint `json:"checkpoint"`
	ThroughPosition  int64      `json:"throughPosition"`
	JournalSHA256    Hash       `json:"journalSha256"`
	ResumeAttemptID  UUID       `json:"resumeAttemptId"`
	NativeCacheState string     `json:"nativeCacheState"`
}

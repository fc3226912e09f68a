package wire

// ReadinessEvidence is a [Readiness] with what Environment sees of the host's pod, and what the host sees of its workspace.
type ReadinessEvidence struct {
	ContractVersion               int            `json:"contractVersion"`
	ObservedAt                    Time           `json:"observedAt"`
	Readiness                     Readiness      `json:"readiness"`
	EnvironmentPodObservation     PodObservation `json:"environmentPodObservation"`
	EnvironmentPodObservationHash Hash           `json:"environmentPodObservationHash"`
	WorkspaceMount                MountEvidence  `json:"workspaceMount"`
	RegistrationHash              Hash           `json:"registrationHash"`
	SourceHash                    Hash           `json:"sourceHash"`
	NativeSessionHash             Hash           `json:"nativeSessionHash"`
}

// PodObservation is the Kubernetes pod of a sandbox, as its provider sees it.
type PodObservation struct {
	ContractVersion                int              `json:"contractVersion"`
	ObservedAt                     Time             `json:"observedAt"`
	EnvironmentFence               EnvironmentFence `json:"environmentFence"`
	Resource                       Resource         `json:"resource"`
	FencingGeneration              int64            `json:"fencingGeneration"`
	ProvisionOperationID           UUID             `json:"provisionOperationId"`
	ClusterIdentity                Hash             `json:"clusterIdentity"`
	Namespace                      string           `json:"namespace"`
	ClaimUID                       string           `json:"claimUid"`
	SandboxUID                     string           `json:"sandboxUid"`
	PodName                        string           `json:"podName"`
	PodUID                         string           `json:"podUid"`
	PodResourceVersion             string           `json:"podResourceVersion"`
	PodGeneration                  int64            `json:"podGeneration"`
	PodPhase                       string           `json:"podPhase"`
	WorkspaceAttachment            *PodVolume       `json:"workspaceAttachment"`
	IsolationConfigurationVerified bool             `json:"isolationConfigurationVerified"`
	Extra
}

// PodRunning is the PodPhase of a pod that runs.
const PodRunning = "Running"

// Hash is the EnvironmentPodObservationHash of a [ReadinessEvidence].
func (p PodObservation) Hash() Hash { return hashIn(pascalDialect, p) }

// PodVolume is the claim that a pod is configured to mount as its workspace.
type PodVolume struct {
	Namespace string `json:"namespace"`
	ClaimName string `json:"claimName"`
	ClaimUID  string `json:"claimUid"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly"`
	Extra
}

// MountEvidence is what the kernel says of the workspace's mount. Its source is covered only by MountInfoSHA256.
type MountEvidence struct {
	ContractVersion int    `json:"contractVersion"`
	ObservedAt      Time   `json:"observedAt"`
	PodUID          string `json:"podUid"`
	MountPath       string `json:"mountPath"`
	MountID         uint64 `json:"mountId"`
	DeviceMajor     uint32 `json:"deviceMajor"`
	DeviceMinor     uint32 `json:"deviceMinor"`
	DirectoryInode  uint64 `json:"directoryInode"`
	FileSystemType  string `json:"fileSystemType"`
	ReadOnly        bool   `json:"readOnly"`
	MountInfoSHA256 Hash   `json:"mountInfoSha256"`
}

package wire

import "github.com/go-json-experiment/json/jsontext"

// ConfigureRequest delivers the one-time configure credential.
type ConfigureRequest struct {
	RuntimeInstanceID   UUID   `json:"runtimeInstanceId"`
	OperationID         UUID   `json:"operationId"`
	GrantID             UUID   `json:"grantId"`
	ConfigurationHash   Hash   `json:"configurationHash"`
	CredentialValue     Secret `json:"credentialValue"`
	CredentialExpiresAt Time   `json:"credentialExpiresAt"`
}

// DeliveryReceipt answers a [ConfigureRequest].
type DeliveryReceipt struct {
	OperationID                          UUID   `json:"operationId"`
	GrantID                              UUID   `json:"grantId"`
	RuntimeInstanceID                    UUID   `json:"runtimeInstanceId"`
	RegistrationRevision                 int64  `json:"registrationRevision"`
	PlacementUID                         string `json:"placementUid"`
	PlacementGeneration                  int64  `json:"placementGeneration"`
	ExecutionFence                       int64  `json:"executionFence"`
	ConfigurationHash                    Hash   `json:"configurationHash"`
	DeliveredAt                          Time   `json:"deliveredAt"`
	EnvironmentCurrentFencingGeneration  int64  `json:"environmentCurrentFencingGeneration"`
	EnvironmentProviderFencingGeneration int64  `json:"environmentProviderFencingGeneration"`
}

// ActivateRequest starts the session.
//
// Configuration holds the bytes as they stood in the request, since its hash covers them.
// [Encode] drops white space, so a sender must hash compact JSON. It is null on a resume.
type ActivateRequest struct {
	ContractVersion     int              `json:"contractVersion"`
	Registration        Registration     `json:"registration"`
	ConsumeOperationID  UUID             `json:"consumeOperationId"`
	ExchangeOperationID UUID             `json:"exchangeOperationId"`
	Configuration       jsontext.Value   `json:"configuration"`
	MCPServer           *MCPServer       `json:"mcpServer,omitzero"`
	ResumeBootstrap     *ResumeBootstrap `json:"resumeBootstrap,omitzero"`
	ReplacementRecovery *Replacement     `json:"replacementRecovery,omitzero"`
}

// MCPServer names a remote tool server. IsValid is accepted and ignored.
type MCPServer struct {
	Name     string `json:"name"`
	HTTPSURL string `json:"httpsUrl"`
	IsValid  *bool  `json:"isValid,omitzero"`
	Extra
}

// Proof is a caller's claim about the registration and the observe grant that the host holds.
type Proof struct {
	ContractVersion     int          `json:"contractVersion"`
	Registration        Registration `json:"registration"`
	SourceGrantID       UUID         `json:"sourceGrantId"`
	SourceGrantRevision int64        `json:"sourceGrantRevision"`
	Purpose             ProofPurpose `json:"purpose"`
}

// NewProof returns the proof for a registration and its current observe grant.
func NewProof(registration Registration, observe Grant) Proof {
	return Proof{
		ContractVersion:     ContractVersion,
		Registration:        registration,
		SourceGrantID:       observe.GrantID,
		SourceGrantRevision: observe.Revision,
		Purpose:             ProofObserve,
	}
}

// RefreshRequest rotates the observe grant. The caller's bearer becomes the one that the host retains.
type RefreshRequest struct {
	Proof       Proof `json:"proof"`
	OperationID UUID  `json:"operationId"`
}

// RefreshReceipt answers a [RefreshRequest].
type RefreshReceipt struct {
	ContractVersion           int   `json:"contractVersion"`
	RuntimeInstanceID         UUID  `json:"runtimeInstanceId"`
	OperationID               UUID  `json:"operationId"`
	PreviousRevision          int64 `json:"previousRevision"`
	SourceGrant               Grant `json:"sourceGrant"`
	EffectiveSessionExpiresAt Time  `json:"effectiveSessionExpiresAt"`
}

// Readiness answers an activation and a readiness read. It holds no credential.
type Readiness struct {
	ContractVersion      int          `json:"contractVersion"`
	RuntimeInstanceID    UUID         `json:"runtimeInstanceId"`
	RegistrationRevision int64        `json:"registrationRevision"`
	ExecutionFence       int64        `json:"executionFence"`
	Image                Image        `json:"image"`
	StartupPhases        []Phase      `json:"startupPhases"`
	SourceGrant          Grant        `json:"sourceGrant"`
	ResumeCache          *ResumeCache `json:"resumeCache,omitzero"`
	Recovery             *Recovery    `json:"recovery,omitzero"`
}

// Recovery tells where an ordinary activation got its history.
// NativeCacheAcknowledgment and Journal are each set only in their own mode.
type Recovery struct {
	ContractVersion           int              `json:"contractVersion"`
	RuntimeInstanceID         UUID             `json:"runtimeInstanceId"`
	RegistrationRevision      int64            `json:"registrationRevision"`
	ExecutionFence            int64            `json:"executionFence"`
	RecoveryMode              RecoveryMode     `json:"recoveryMode"`
	Source                    Facts            `json:"source"`
	NativeCacheAcknowledgment *Ack             `json:"nativeCacheAcknowledgment,omitzero"`
	Journal                   *JournalEvidence `json:"journal,omitzero"`
	// These two answer a [Replacement]: the log stands where that said, and nothing ran to bring it there.
	ReplacementReconstructionInterval *EmptyInterval `json:"replacementReconstructionInterval,omitzero"`
	ReplacementCallSequence           *CallSequence  `json:"replacementCallSequence,omitzero"`
}

// JournalEvidence identifies the part of the journal that history was rebuilt from.
type JournalEvidence struct {
	ThroughPosition int64 `json:"throughPosition"`
	JournalSHA256   Hash  `json:"journalSha256"`
}

// Health is the body of the anonymous health routes.
type Health struct {
	Status HealthStatus `json:"status"`
}

// HealthStatus is what a health route reports.
type HealthStatus string

// The statuses of the two health routes.
const (
	HealthLive  HealthStatus = "live"
	HealthReady HealthStatus = "ready"
)

package wire

// Guard records that a hard credit limit of zero stopped a message before the queue.
// RequestID is the message ID, and RequestHash its fingerprint.
type Guard struct {
	ContractVersion      int          `json:"contractVersion"`
	Stage                GuardStage   `json:"stage"`
	Code                 GuardCode    `json:"code"`
	Registration         Registration `json:"registration"`
	RegistrationHash     Hash         `json:"registrationHash"`
	RequestID            UUID         `json:"requestId"`
	RequestHash          Hash         `json:"requestHash"`
	SourceHash           Hash         `json:"sourceHash"`
	SourceGrantID        UUID         `json:"sourceGrantId"`
	SourceGrantRevision  int64        `json:"sourceGrantRevision"`
	RecordedAt           Time         `json:"recordedAt"`
	CanonicalPayloadHash Hash         `json:"canonicalPayloadHash"`
	Extra
}

// QuietRange shows that a native session's log did not move. It ends each proof that nothing was sent.
type QuietRange struct {
	NativeSessionHash    Hash `json:"nativeSessionHash"`
	BeforeCursorHash     Hash `json:"beforeCursorHash"`
	AfterCursorHash      Hash `json:"afterCursorHash"`
	ObservedEventCount   int  `json:"observedEventCount"`
	RangeComplete        bool `json:"rangeComplete"`
	VerifiedAt           Time `json:"verifiedAt"`
	CanonicalPayloadHash Hash `json:"canonicalPayloadHash"`
}

// ZeroProof shows that the message a [Guard] stopped was not sent.
type ZeroProof struct {
	ContractVersion      int        `json:"contractVersion"`
	RuntimeInstanceID    UUID       `json:"runtimeInstanceId"`
	RegistrationRevision int64      `json:"registrationRevision"`
	ExecutionFence       int64      `json:"executionFence"`
	RequestID            UUID       `json:"requestId"`
	Stage                GuardStage `json:"stage"`
	GuardReceiptHash     Hash       `json:"guardReceiptHash"`
	RegistrationHash     Hash       `json:"registrationHash"`
	SourceHash           Hash       `json:"sourceHash"`
	SourceGrantID        UUID       `json:"sourceGrantId"`
	SourceGrantRevision  int64      `json:"sourceGrantRevision"`
	QuietRange
	Extra
}

// FixedCreditDenial is a guard record with its proof. It answers both reads of one,
// and is the fixedCreditGuard member of an error body.
type FixedCreditDenial struct {
	Receipt  Guard      `json:"receipt"`
	Evidence *ZeroProof `json:"evidence"`
}

// GuardRequest stores a [Guard] at Orchestrator.
type GuardRequest struct {
	Authorization Auth  `json:"authorization"`
	Receipt       Guard `json:"receipt"`
}

// ZeroProofRequest stores a [ZeroProof] at Orchestrator.
type ZeroProofRequest struct {
	Authorization Auth      `json:"authorization"`
	Receipt       Guard     `json:"receipt"`
	Evidence      ZeroProof `json:"evidence"`
}

// GuardLookup reads a [FixedCreditDenial] from Orchestrator.
type GuardLookup struct {
	Authorization        Auth       `json:"authorization"`
	RuntimeInstanceID    UUID       `json:"runtimeInstanceId"`
	RegistrationRevision int64      `json:"registrationRevision"`
	ExecutionFence       int64      `json:"executionFence"`
	Stage                GuardStage `json:"stage"`
	RequestID            UUID       `json:"requestId"`
	RequestHash          Hash       `json:"requestHash"`
}

// GuardReadRequest reads a [FixedCreditDenial] through the host.
type GuardReadRequest struct {
	Proof       Proof `json:"proof"`
	RequestID   UUID  `json:"requestId"`
	RequestHash Hash  `json:"requestHash"`
}

// DispatchState is the state of a workflow's dispatch at Orchestrator.
type DispatchState string

// DispatchPrepared is the state of a dispatch that has not begun.
const DispatchPrepared DispatchState = "prepared"

// CreditDenial is Orchestrator's record that spending had reached the hard limit.
type CreditDenial struct {
	ContractVersion        int           `json:"contractVersion"`
	RuntimeInstanceID      UUID          `json:"runtimeInstanceId"`
	RegistrationRevision   int64         `json:"registrationRevision"`
	ExecutionFence         int64         `json:"executionFence"`
	SourceGrantID          UUID          `json:"sourceGrantId"`
	DispatchID             UUID          `json:"dispatchId"`
	Stage                  DenialStage   `json:"stage"`
	Code                   DenialCode    `json:"code"`
	RegistrationHash       Hash          `json:"registrationHash"`
	SourceHash             Hash          `json:"sourceHash"`
	DispatchHash           Hash          `json:"dispatchHash"`
	CheckpointHash         Hash          `json:"checkpointHash"`
	HardCreditLimit        Decimal       `json:"hardCreditLimit"`
	ObservedCredits        Decimal       `json:"observedCredits"`
	LedgerEventCount       int64         `json:"ledgerEventCount"`
	LedgerDigest           Hash          `json:"ledgerDigest"`
	CostIdentity           string        `json:"costIdentity"`
	GuardRevisionBefore    int64         `json:"guardRevisionBefore"`
	GuardRevisionAfter     int64         `json:"guardRevisionAfter"`
	DispatchStateBefore    DispatchState `json:"dispatchStateBefore"`
	DispatchRevisionBefore int64         `json:"dispatchRevisionBefore"`
	DispatchStateAfter     DispatchState `json:"dispatchStateAfter"`
	DispatchRevisionAfter  int64         `json:"dispatchRevisionAfter"`
	RecordedAt             Time          `json:"recordedAt"`
	CanonicalPayloadHash   Hash          `json:"canonicalPayloadHash"`
	Extra
}

// NoSend shows that the message a [CreditDenial] stopped was not sent.
type NoSend struct {
	ContractVersion      int   `json:"contractVersion"`
	RuntimeInstanceID    UUID  `json:"runtimeInstanceId"`
	RegistrationRevision int64 `json:"registrationRevision"`
	DispatchID           UUID  `json:"dispatchId"`
	DenialReceiptHash    Hash  `json:"denialReceiptHash"`
	RegistrationHash     Hash  `json:"registrationHash"`
	SourceHash           Hash  `json:"sourceHash"`
	QuietRange
	Extra
}

// NoSendRequest stores a [NoSend] at Orchestrator.
type NoSendRequest struct {
	Authorization Auth         `json:"authorization"`
	Denial        CreditDenial `json:"denial"`
	Evidence      NoSend       `json:"evidence"`
}

// DenialLookup reads a [DenialRecord] from Orchestrator.
type DenialLookup struct {
	Authorization Auth        `json:"authorization"`
	DispatchID    UUID        `json:"dispatchId"`
	Stage         DenialStage `json:"stage"`
}

// DenialReadRequest reads a [DenialRecord] through the host.
type DenialReadRequest struct {
	Proof      Proof       `json:"proof"`
	DispatchID UUID        `json:"dispatchId"`
	Stage      DenialStage `json:"stage"`
}

// DenialRecord is what Orchestrator holds about a denied dispatch.
type DenialRecord struct {
	Receipt *CreditDenial `json:"receipt"`
	NoSend  *NoSend       `json:"noSend"`
}

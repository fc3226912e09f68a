package wire

import "github.com/go-json-experiment/json/jsontext"

// LimitKind names one of a run's counted limits.
type LimitKind string

// The values of LimitKind.
const (
	LimitModelTurns LimitKind = "modelTurns"
	LimitToolCalls  LimitKind = "toolCalls"
)

func (LimitKind) values() []LimitKind { return []LimitKind{LimitModelTurns, LimitToolCalls} }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (k *LimitKind) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, k) }

// LimitDenial is Orchestrator's record that an action met a run's limit on turns or tool calls. AttemptID is the action's event ID.
type LimitDenial struct {
	ContractVersion                int       `json:"contractVersion"`
	ReceiptID                      UUID      `json:"receiptId"`
	ProjectID                      string    `json:"projectId"`
	RunID                          string    `json:"runId"`
	RootSessionID                  string    `json:"rootSessionId"`
	SessionID                      string    `json:"sessionId"`
	RuntimeInstanceID              UUID      `json:"runtimeInstanceId"`
	RegistrationRevision           int64     `json:"registrationRevision"`
	SourceRegistrationRevision     int64     `json:"sourceRegistrationRevision"`
	SourceGrantID                  UUID      `json:"sourceGrantId"`
	SourceHash                     Hash      `json:"sourceHash"`
	GrantID                        UUID      `json:"grantId"`
	GrantRevision                  string    `json:"grantRevision"`
	ExecutionFence                 int64     `json:"executionFence"`
	AcceptedSelectionHash          Hash      `json:"acceptedSelectionHash"`
	OwnerRevision                  int64     `json:"ownerRevision"`
	LimitKind                      LimitKind `json:"limitKind"`
	AcceptedLimit                  int64     `json:"acceptedLimit"`
	ObservedCount                  int64     `json:"observedCount"`
	AttemptID                      UUID      `json:"attemptId"`
	RequestHash                    Hash      `json:"requestHash"`
	DispatchID                     *UUID     `json:"dispatchId"`
	CheckpointID                   *string   `json:"checkpointId"`
	CheckpointRevision             *int64    `json:"checkpointRevision"`
	CheckpointHash                 *Hash     `json:"checkpointHash"`
	CheckpointDecisionStateVersion *int64    `json:"checkpointDecisionStateVersion"`
	WorkPlanID                     *string   `json:"workPlanId"`
	AssociationID                  *string   `json:"associationId"`
	SendStateBeforeHash            Hash      `json:"sendStateBeforeHash"`
	SendStateAfterHash             Hash      `json:"sendStateAfterHash"`
	RecordedAt                     Time      `json:"recordedAt"`
	CanonicalPayloadHash           Hash      `json:"canonicalPayloadHash"`
	Extra
}

// Seal computes the record's CanonicalPayloadHash, whatever that holds now.
func (d LimitDenial) Seal() Hash {
	d.CanonicalPayloadHash = ""
	return hashIn(pascalDialect, d)
}

// LimitDenialLookup reads a [LimitDenialRecord] from Orchestrator.
type LimitDenialLookup struct {
	RuntimeInstanceID    UUID  `json:"runtimeInstanceId"`
	RegistrationRevision int64 `json:"registrationRevision"`
	ExecutionFence       int64 `json:"executionFence"`
	AttemptID            UUID  `json:"attemptId"`
}

// LimitDenialRecord answers a [LimitDenialLookup]. Receipt is nil if no limit denied the attempt.
type LimitDenialRecord struct {
	Receipt *LimitDenial `json:"receipt"`
}

// LimitDenialReadRequest reads a [LimitDenial] through the host.
type LimitDenialReadRequest struct {
	Proof     Proof `json:"proof"`
	AttemptID UUID  `json:"attemptId"`
}

// Validate checks the read's form.
func (r LimitDenialReadRequest) Validate() error {
	var check rules
	check.id(CodeRequestInvalid, "attemptId", r.AttemptID)
	check.include(r.Proof.Validate())
	return check.broken
}

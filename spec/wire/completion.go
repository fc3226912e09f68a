package wire

// MaxTurnEvents is the most usage records that Agentweaver takes for one turn, and the most native events in a [RootCompletion].
const MaxTurnEvents = 512

// ChildDispatch ties a workflow's message to the work plan that it is part of. Its answer comes with a [ChildCompletion].
type ChildDispatch struct {
	ContractVersion       int    `json:"contractVersion"`
	WorkPlanID            string `json:"workPlanId"`
	AssociationID         string `json:"associationId"`
	WorkItemBindingSHA256 Hash   `json:"workItemBindingSha256,omitzero"`
}

// Receipts go with an answer. At most one is set.
type Receipts struct {
	RootCompletion  *RootCompletion  `json:"rootCompletion,omitzero"`
	RootReplay      *RootReplay      `json:"rootReplay,omitzero"`
	ChildCompletion *ChildCompletion `json:"childCompletion,omitzero"`
}

// MaterialEvidence identifies stored material, without its key.
type MaterialEvidence struct {
	EventID       UUID         `json:"eventId"`
	Position      int64        `json:"position"`
	Kind          MaterialKind `json:"kind"`
	ContentSHA256 Hash         `json:"contentSha256"`
	BindingSHA256 Hash         `json:"bindingSha256"`
}

// Evidence returns the acknowledgment as receipts cite it.
func (a Ack) Evidence() MaterialEvidence {
	m := &a.Reference.Material
	return MaterialEvidence{a.EventID, a.Position, m.Kind, m.SHA256, hashIn(referenceDialect, a.Reference)}
}

// ChildCompletion shows that the turn of a [ChildDispatch] ran, was stored and was accounted for.
type ChildCompletion struct {
	ContractVersion                int              `json:"contractVersion"`
	RequestID                      UUID             `json:"requestId"`
	RequestSHA256                  Hash             `json:"requestSha256"`
	PromptSHA256                   Hash             `json:"promptSha256"`
	OutputSHA256                   Hash             `json:"outputSha256"`
	WorkPlanID                     string           `json:"workPlanId"`
	AssociationID                  string           `json:"associationId"`
	ChildSessionID                 string           `json:"childSessionId"`
	SDKSessionID                   string           `json:"sdkSessionId"`
	RuntimeInstanceID              UUID             `json:"runtimeInstanceId"`
	RegistrationRevision           int64            `json:"registrationRevision"`
	RegistrationSHA256             Hash             `json:"registrationSha256"`
	AcceptedSelectionHash          Hash             `json:"acceptedSelectionHash"`
	ExecutionFence                 int64            `json:"executionFence"`
	SourceSHA256                   Hash             `json:"sourceSha256"`
	Image                          *Image           `json:"image"`
	ModelSelectionReference        string           `json:"modelSelectionReference"`
	ModelID                        string           `json:"modelId"`
	ModelSourceMode                FactsMode        `json:"modelSourceMode"`
	ReasoningEffort                ReasoningEffort  `json:"reasoningEffort,omitzero"`
	NativeMessageID                UUID             `json:"nativeMessageId"`
	NativeTurnStartEventID         UUID             `json:"nativeTurnStartEventId"`
	NativeTurnEndEventID           UUID             `json:"nativeTurnEndEventId"`
	NativeCompletionReceiptEventID UUID             `json:"nativeCompletionReceiptEventId"`
	NativeCompletedAt              Time             `json:"nativeCompletedAt"`
	NativeCursorSHA256             Hash             `json:"nativeCursorSha256"`
	NativePayloadSHA256            Hash             `json:"nativePayloadSha256"`
	NativeOwnerRevision            int64            `json:"nativeOwnerRevision"`
	AccountingOwnerRevision        int64            `json:"accountingOwnerRevision"`
	UsageEventIDs                  []UUID           `json:"usageEventIds"`
	UserMaterial                   MaterialEvidence `json:"userMaterial"`
	AssistantMaterial              MaterialEvidence `json:"assistantMaterial"`
	WorkItemBindingSHA256          Hash             `json:"workItemBindingSha256,omitzero"`
}

// NewChildCompletion returns the receipt for a request that has a [ChildDispatch].
func NewChildCompletion(request SendRequest, turn AccountedTurn, prompt, answer Ack) ChildCompletion {
	dispatch, admission, seen := request.Message.Metadata.ChildDispatch, &turn.Recorded.Admission, &turn.Recorded.Observation
	r, source := &admission.Registration, &admission.Source
	return ChildCompletion{
		ContractVersion: ContractVersion, RequestID: admission.MessageID,
		RequestSHA256: request.Fingerprint(), PromptSHA256: admission.PromptHash, OutputSHA256: seen.OutputHash,
		WorkPlanID: dispatch.WorkPlanID, AssociationID: dispatch.AssociationID, WorkItemBindingSHA256: dispatch.WorkItemBindingSHA256,

		ChildSessionID: r.Binding.SessionID, SDKSessionID: source.SDKSessionID,
		RuntimeInstanceID: r.RuntimeInstanceID, RegistrationRevision: r.Revision, RegistrationSHA256: r.Hash(),
		AcceptedSelectionHash: r.Binding.AcceptedSelectionHash, ExecutionFence: r.Binding.ExecutionFence,
		SourceSHA256: SourceHash(*r, *source), Image: r.Binding.Image,
		ModelSelectionReference: source.ModelSelectionReference, ModelID: source.ModelID,
		ModelSourceMode: source.SourceMode, ReasoningEffort: source.ReasoningEffort,

		NativeMessageID: seen.NativeMessageID, NativeTurnStartEventID: seen.NativeTurnStartEventID,
		NativeTurnEndEventID: seen.NativeTurnEndEventID, NativeCompletionReceiptEventID: seen.NativeCompletionReceiptEventID,
		NativeCompletedAt: seen.CompletedAt, NativeCursorSHA256: HashText(seen.DurableCursor),
		NativePayloadSHA256: turn.Recorded.CanonicalPayloadHash, NativeOwnerRevision: turn.Recorded.OwnerRevision,
		AccountingOwnerRevision: turn.OwnerRevision, UsageEventIDs: seen.UsageEventIDs,
		UserMaterial: prompt.Evidence(), AssistantMaterial: answer.Evidence(),
	}
}

// RootCompletion shows that a turn of a coordinator's root ran and was stored: the prompt, then the answer,
// then the cache. CacheBaselineCursor is where the native log stands in that cache.
type RootCompletion struct {
	ContractVersion              int             `json:"contractVersion"`
	RequestID                    UUID            `json:"requestId"`
	PromptHash                   Hash            `json:"promptHash"`
	Registration                 Registration    `json:"registration"`
	Source                       Facts           `json:"source"`
	ObserveGrant                 Grant           `json:"observeGrant"`
	NativeTurn                   TurnObservation `json:"nativeTurn"`
	NativeCursorBeforeHash       Hash            `json:"nativeCursorBeforeHash"`
	NativeCursorAfterHash        Hash            `json:"nativeCursorAfterHash"`
	NativeEventIntervalHash      Hash            `json:"nativeEventIntervalHash"`
	NativeEventCount             int             `json:"nativeEventCount"`
	UserMaterial                 Ack             `json:"userMaterial"`
	AssistantMaterial            Ack             `json:"assistantMaterial"`
	CacheMaterial                Ack             `json:"cacheMaterial"`
	SuccessfulToolCount          int64           `json:"successfulToolCount"`
	FailedToolCount              int64           `json:"failedToolCount"`
	CacheBaselineCursor          string          `json:"cacheBaselineCursor"`
	CacheBaselineCursorHash      Hash            `json:"cacheBaselineCursorHash"`
	CacheBaselineAfterCursorHash Hash            `json:"cacheBaselineAfterCursorHash"`
	CacheBaselineEventCount      int             `json:"cacheBaselineEventCount"`
	CacheBaselineIsComplete      bool            `json:"cacheBaselineIsComplete"`
}

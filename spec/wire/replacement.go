package wire

import "reflect"

// Replacement asks a new host for a coordinator's root to go on from the cache of a
// turn that its predecessor completed, and to answer a repeat of that turn from Events.
type Replacement struct {
	PreviousRegistration      Registration `json:"previousRegistration"`
	Completion                RootEvidence `json:"completion"`
	NativeCacheBaselineCursor string       `json:"nativeCacheBaselineCursor"`
}

// RootEvidence is Orchestrator's summary of a [RootCompletion].
type RootEvidence struct {
	ContractVersion                int              `json:"contractVersion"`
	RequestID                      UUID             `json:"requestId"`
	PromptSHA256                   Hash             `json:"promptSha256"`
	OutputSHA256                   Hash             `json:"outputSha256"`
	RuntimeInstanceID              UUID             `json:"runtimeInstanceId"`
	RegistrationRevision           int64            `json:"registrationRevision"`
	RegistrationSHA256             Hash             `json:"registrationSha256"`
	ExecutionFence                 int64            `json:"executionFence"`
	AcceptedSelectionHash          Hash             `json:"acceptedSelectionHash"`
	SourceSHA256                   Hash             `json:"sourceSha256"`
	SDKSessionSHA256               Hash             `json:"sdkSessionSha256"`
	ObserveGrantID                 UUID             `json:"observeGrantId"`
	ObserveGrantRevision           int64            `json:"observeGrantRevision"`
	ModelSelectionReference        string           `json:"modelSelectionReference"`
	ModelID                        string           `json:"modelId"`
	ModelSourceMode                FactsMode        `json:"modelSourceMode"`
	ReasoningEffort                *ReasoningEffort `json:"reasoningEffort"`
	MaxPromptTokens                *int             `json:"maxPromptTokens"`
	Image                          Image            `json:"image"`
	NativeMessageID                UUID             `json:"nativeMessageId"`
	NativeTurnStartEventID         UUID             `json:"nativeTurnStartEventId"`
	NativeTurnEndEventID           UUID             `json:"nativeTurnEndEventId"`
	NativeCompletionReceiptEventID UUID             `json:"nativeCompletionReceiptEventId"`
	NativeCompletedAt              Time             `json:"nativeCompletedAt"`
	NativeCursorBeforeSHA256       Hash             `json:"nativeCursorBeforeSha256"`
	NativeCursorAfterSHA256        Hash             `json:"nativeCursorAfterSha256"`
	NativeEventIntervalSHA256      Hash             `json:"nativeEventIntervalSha256"`
	NativeEventCount               int              `json:"nativeEventCount"`
	UsageEventIDs                  []UUID           `json:"usageEventIds"`
	SuccessfulToolCount            int64            `json:"successfulToolCount"`
	FailedToolCount                int64            `json:"failedToolCount"`
	UserMaterial                   MaterialEvidence `json:"userMaterial"`
	AssistantMaterial              MaterialEvidence `json:"assistantMaterial"`
	CacheMaterial                  MaterialEvidence `json:"cacheMaterial"`
	CacheBaselineCursorSHA256      Hash             `json:"cacheBaselineCursorSha256"`
	CacheBaselineAfterCursorSHA256 Hash             `json:"cacheBaselineAfterCursorSha256"`
	CacheBaselineEventCount        int              `json:"cacheBaselineEventCount"`
	CacheBaselineIsComplete        bool             `json:"cacheBaselineIsComplete"`
}

// EmptyInterval shows that the native log did not move.
type EmptyInterval struct {
	StartCursorSHA256 Hash `json:"startCursorSha256"`
	EndCursorSHA256   Hash `json:"endCursorSha256"`
	EventCount        int  `json:"eventCount"`
	IsComplete        bool `json:"isComplete"`
}

// CallSequence counts one process's sends and tool calls, before and after something that must make none.
type CallSequence struct {
	HostProcessID            int   `json:"hostProcessId"`
	HostProcessInstanceID    UUID  `json:"hostProcessInstanceId"`
	RuntimeInstanceID        UUID  `json:"runtimeInstanceId"`
	RegistrationRevision     int64 `json:"registrationRevision"`
	SendSequenceBefore       int64 `json:"sendSequenceBefore"`
	SendSequenceAfter        int64 `json:"sendSequenceAfter"`
	ToolEffectSequenceBefore int64 `json:"toolEffectSequenceBefore"`
	ToolEffectSequenceAfter  int64 `json:"toolEffectSequenceAfter"`
}

// RootReplay shows that a replacement answered its predecessor's turn from Events, without the model.
type RootReplay struct {
	ContractVersion              int              `json:"contractVersion"`
	RequestID                    UUID             `json:"requestId"`
	PreviousRuntimeInstanceID    UUID             `json:"previousRuntimeInstanceId"`
	PreviousRegistrationRevision int64            `json:"previousRegistrationRevision"`
	PreviousRegistrationSHA256   Hash             `json:"previousRegistrationSha256"`
	RuntimeInstanceID            UUID             `json:"runtimeInstanceId"`
	RegistrationRevision         int64            `json:"registrationRevision"`
	RegistrationSHA256           Hash             `json:"registrationSha256"`
	ExecutionFence               int64            `json:"executionFence"`
	AcceptedSelectionHash        Hash             `json:"acceptedSelectionHash"`
	PromptSHA256                 Hash             `json:"promptSha256"`
	OutputSHA256                 Hash             `json:"outputSha256"`
	UserMaterial                 MaterialEvidence `json:"userMaterial"`
	AssistantMaterial            MaterialEvidence `json:"assistantMaterial"`
	NativeInterval               EmptyInterval    `json:"nativeInterval"`
	NativeCallSequence           CallSequence     `json:"nativeCallSequence"`
}

// Replay returns the receipt with which the host of a registration repeats the completed turn's answer.
func (r *Replacement) Replay(current Registration, interval EmptyInterval, calls CallSequence) RootReplay {
	done := &r.Completion
	return RootReplay{
		ContractVersion: ContractVersion, RequestID: done.RequestID,
		PreviousRuntimeInstanceID: done.RuntimeInstanceID, PreviousRegistrationRevision: done.RegistrationRevision,
		PreviousRegistrationSHA256: done.RegistrationSHA256,
		RuntimeInstanceID:          current.RuntimeInstanceID, RegistrationRevision: current.Revision, RegistrationSHA256: current.Hash(),
		ExecutionFence: done.ExecutionFence, AcceptedSelectionHash: done.AcceptedSelectionHash,
		PromptSHA256: done.PromptSHA256, OutputSHA256: done.OutputSHA256,
		UserMaterial: done.UserMaterial, AssistantMaterial: done.AssistantMaterial,
		NativeInterval: interval, NativeCallSequence: calls,
	}
}

// check requires that the completed turn be the previous host's, and that the current one take its very place.
func (r *Replacement) check(check *rules, current *Registration) {
	code := CodeReplacementLineageInvalid
	previous, done := &r.PreviousRegistration, &r.Completion
	old, b := &previous.Binding, &current.Binding
	check.include(previous.Validate())
	check.version(code, done.ContractVersion)
	check.id(code, "completion.requestId", done.RequestID)
	check.require(!old.WorkflowBound() && !b.WorkflowBound() && old.AgentID == b.AgentID, code, "only a coordinator's root can be replaced in this way")
	check.require(previous.RuntimeInstanceID != current.RuntimeInstanceID && old.ContextID() == b.ContextID() &&
		old.ExecutionFence == b.ExecutionFence && old.EnvironmentID == b.EnvironmentID && old.Image.Equal(b.Image),
		code, "the registration must be a new instance of the same session, fence, environment and image")
	check.require(old.AcceptedSelectionHash == b.AcceptedSelectionHash && old.ModelSelectionReference == b.ModelSelectionReference &&
		old.ModelSourceMode == b.ModelSourceMode && old.Effort() == b.Effort() && old.ModelBindingPin.Equal(b.ModelBindingPin) &&
		reflect.DeepEqual(old.MaxPromptTokens, b.MaxPromptTokens), code, "the registration must keep the previous one's model")
	check.require(done.RuntimeInstanceID == previous.RuntimeInstanceID && done.RegistrationRevision == previous.Revision &&
		done.RegistrationSHA256 == previous.Hash() && done.ExecutionFence == old.ExecutionFence &&
		done.AcceptedSelectionHash == old.AcceptedSelectionHash, code, "completion is not of previousRegistration")
	check.require(done.SuccessfulToolCount == 0 && done.FailedToolCount == 0, code, "the completed turn must have called no tool")
	check.require(done.UserMaterial.EventID == done.RequestID && done.UserMaterial.ContentSHA256 == done.PromptSHA256 &&
		done.AssistantMaterial.EventID == AssistantEventID(done.RequestID) && done.AssistantMaterial.ContentSHA256 == done.OutputSHA256,
		code, "completion's material is not that of its prompt and answer")
	check.require(done.CacheBaselineCursorSHA256 == HashText(r.NativeCacheBaselineCursor), code, "nativeCacheBaselineCursor is not the completion's")
}

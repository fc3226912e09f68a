package strict

import (
	"cmp"

	"github.com/google/uuid"
)

// The records of a coordinator's root and of its replacement, in RuntimeHostContracts.cs.
type (
	rootCompletion struct {
		version
		RequestID         uuid.UUID    `json:"requestId"`
		PromptHash        string       `json:"promptHash"`
		Registration      registration `json:"registration"`
		Source            facts        `json:"source"`
		ObserveGrant      grant        `json:"observeGrant"`
		NativeTurn        nativeTurn   `json:"nativeTurn"`
		CursorBeforeHash  string       `json:"nativeCursorBeforeHash"`
		CursorAfterHash   string       `json:"nativeCursorAfterHash"`
		EventIntervalHash string       `json:"nativeEventIntervalHash"`
		UserMaterial      ack          `json:"userMaterial"`
		AssistantMaterial ack          `json:"assistantMaterial"`
		CacheMaterial     ack          `json:"cacheMaterial"`
		rootCounts
		CacheBaselineCursor string `json:"cacheBaselineCursor"`
		BaselineHash        string `json:"cacheBaselineCursorHash"`
		BaselineAfterHash   string `json:"cacheBaselineAfterCursorHash"`
	}
	rootCounts struct {
		NativeEvents       int64 `json:"nativeEventCount"`
		SuccessfulTools    int64 `json:"successfulToolCount"`
		FailedTools        int64 `json:"failedToolCount"`
		BaselineEvents     int64 `json:"cacheBaselineEventCount"`
		BaselineIsComplete bool  `json:"cacheBaselineIsComplete"`
	}
	rootEvidence struct {
		version
		RequestID uuid.UUID `json:"requestId"`
		exchangeHashes
		registered
		SourceSHA256         string    `json:"sourceSha256"`
		SDKSessionSHA256     string    `json:"sdkSessionSha256"`
		ObserveGrantID       uuid.UUID `json:"observeGrantId"`
		ObserveGrantRevision int64     `json:"observeGrantRevision"`
		modelUsed
		MaxPromptTokens *int64 `json:"maxPromptTokens"`
		Image           image  `json:"image"`
		nativeOutcome
		CursorBeforeSHA256  string      `json:"nativeCursorBeforeSha256"`
		CursorAfterSHA256   string      `json:"nativeCursorAfterSha256"`
		EventIntervalSHA256 string      `json:"nativeEventIntervalSha256"`
		UsageEventIDs       []uuid.UUID `json:"usageEventIds"`
		exchangeMaterial
		CacheMaterial       materialEvidence `json:"cacheMaterial"`
		BaselineSHA256      string           `json:"cacheBaselineCursorSha256"`
		BaselineAfterSHA256 string           `json:"cacheBaselineAfterCursorSha256"`
		rootCounts
	}
	replacement struct {
		PreviousRegistration registration `json:"previousRegistration"`
		Completion           rootEvidence `json:"completion"`
		BaselineCursor       string       `json:"nativeCacheBaselineCursor"`
	}
	rootReplay struct {
		version
		RequestID                  uuid.UUID `json:"requestId"`
		PreviousInstanceID         uuid.UUID `json:"previousRuntimeInstanceId"`
		PreviousRevision           int64     `json:"previousRegistrationRevision"`
		PreviousRegistrationSHA256 string    `json:"previousRegistrationSha256"`
		registered
		exchangeHashes
		exchangeMaterial
		Interval emptyInterval `json:"nativeInterval"`
		Calls    callSequence  `json:"nativeCallSequence,omitzero"`
	}
	emptyInterval struct {
		StartCursorSHA256 string `json:"startCursorSha256"`
		EndCursorSHA256   string `json:"endCursorSha256"`
		EventCount        int64  `json:"eventCount"`
		IsComplete        bool   `json:"isComplete"`
	}
	callSequence struct {
		HostProcessID         int64     `json:"hostProcessId"`
		HostProcessInstanceID uuid.UUID `json:"hostProcessInstanceId"`
		instance
		SendsBefore int64 `json:"sendSequenceBefore"`
		SendsAfter  int64 `json:"sendSequenceAfter"`
		ToolsBefore int64 `json:"toolEffectSequenceBefore"`
		ToolsAfter  int64 `json:"toolEffectSequenceAfter"`
	}
)

func (i emptyInterval) empty() bool {
	return i.EventCount == 0 && i.IsComplete && i.StartCursorSHA256 == i.EndCursorSHA256 && areHashes(i.EndCursorSHA256)
}

// none is RuntimeHostNativeCallSequenceEvidence.ValidateFor.
func (s callSequence) none(r registration) bool {
	return s.HostProcessID > 0 && s.HostProcessInstanceID != uuid.Nil && s.instance == r.instance() &&
		s.SendsBefore == s.SendsAfter && s.ToolsBefore == s.ToolsAfter && min(s.SendsBefore, s.ToolsBefore) >= 0
}

func (h *Host) validateRoot(m message, reply laterResponse) error {
	u, r, hashes := h.Owners, h.registration, exchangeHashes{hash(m.text()), hash(reply.text())}
	if reply.RootCompletion == nil && reply.RootReplay != nil {
		return h.validateReplay(*reply.RootReplay, hashes)
	}
	if err := require("WorkflowGeneration's worker, after SendRuntimeHostMessageAsync", "workflow_generation_completion_receipt_unavailable", holds{
		"rootCompletion, and no rootReplay": reply.RootCompletion != nil && reply.RootReplay == nil,
	}); err != nil {
		return err
	}
	c := *reply.RootCompletion
	o, e := c.NativeTurn, c.evidence()
	h.root = c
	return cmp.Or(c.Source.validate(r), require("RuntimeHostContracts.cs RuntimeRootTurnCompletionReceipt.Validate", "runtime_root_turn_receipt_invalid", holds{
		"the request and its answer":      c.version == v1 && c.RequestID == m.MessageID && same(c.Registration, r) && e.exchangeHashes == hashes,
		"the grant and the source":        same(c.ObserveGrant, u.current.observe) && same(o.Source, c.Source),
		"native IDs and a time":           distinct(e.NativeMessageID) && distinct(o.Start) && distinct(o.End) && distinct(o.Receipt) && distinct(o.UsageEventIDs...) && !o.CompletedAt.IsZero(),
		"1 to 512 events":                 c.NativeEvents >= 1 && c.NativeEvents <= 512 && min(c.SuccessfulTools, c.FailedTools) >= 0,
		"the cursors' hashes":             isText(o.DurableCursor, 4096, "") && c.CursorAfterHash == hash(o.DurableCursor) && areHashes(c.CursorBeforeHash, c.EventIntervalHash),
		"a quiet baseline":                isText(c.CacheBaselineCursor, 4096, "") && emptyInterval{c.BaselineHash, c.BaselineAfterHash, c.BaselineEvents, c.BaselineIsComplete}.empty(),
		"the baseline's hash":             c.BaselineHash == hash(c.CacheBaselineCursor),
		"material that Events holds":      u.wrote(r, turnContent, c.UserMaterial) && u.wrote(r, turnContent, c.AssistantMaterial) && u.wrote(r, sdkCache, c.CacheMaterial),
		"the derived event IDs":           e.User.EventID == m.MessageID && e.Assistant.EventID == assistantEvent(m.MessageID),
		"prompt, answer, cache, in order": e.hold(hashes) && e.Assistant.Position < e.CacheMaterial.Position,
	}))
}

// evidence is RuntimeHostContracts.cs ToEvidence.
func (c rootCompletion) evidence() rootEvidence {
	r, o := c.Registration, c.NativeTurn
	var capacity *int64
	if c.Source.MaxPromptTokens != 0 {
		capacity = &c.Source.MaxPromptTokens
	}
	return rootEvidence{
		v1, c.RequestID, exchangeHashes{c.PromptHash, o.OutputHash}, r.registered(), c.Source.hash(r), hash(c.Source.SDKSessionID),
		c.ObserveGrant.GrantID, c.ObserveGrant.Revision, c.Source.modelUsed(), capacity, r.Binding.Image, outcomeOf(o),
		c.CursorBeforeHash, c.CursorAfterHash, c.EventIntervalHash, o.UsageEventIDs,
		exchangeMaterial{c.UserMaterial.evidence(), c.AssistantMaterial.evidence()}, c.CacheMaterial.evidence(),
		c.BaselineHash, c.BaselineAfterHash, c.rootCounts,
	}
}

func (h *Host) validateReplay(got rootReplay, hashes exchangeHashes) error {
	original, r := h.root.evidence(), h.registration
	return require("RuntimeHostContracts.cs RuntimeRootTurnReplayEvidence.ValidateFor", "runtime_root_turn_replay_invalid", holds{
		"the request and its answer": got.version == v1 && got.RequestID == original.RequestID && got.exchangeHashes == original.exchangeHashes && hashes == got.exchangeHashes,
		"the previous registration":  instance{got.PreviousInstanceID, got.PreviousRevision} == original.instance && got.PreviousRegistrationSHA256 == original.RegistrationSHA256,
		"this one, under its fence":  got.registered == r.registered() && got.ExecutionFence == original.ExecutionFence,
		"the original material":      got.exchangeMaterial == original.exchangeMaterial,
		"no event, send or tool":     got.Interval.empty() && got.Calls.none(r),
	})
}

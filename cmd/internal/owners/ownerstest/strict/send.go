package strict

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
)

// The records of a message and of a child's receipt, in RuntimeHostContracts.cs.
type (
	sendRequest struct {
		Message message `json:"message"`
	}
	message struct {
		content
		Metadata metadata `json:"metadata"`
	}
	content struct {
		Kind      string    `json:"kind"`
		MessageID uuid.UUID `json:"messageId"`
		ContextID string    `json:"contextId"`
		Role      string    `json:"role"`
		Parts     []part    `json:"parts"`
	}
	part struct {
		Kind string `json:"kind"`
		Text string `json:"text"`
	}
	metadata struct {
		Runtime sessionProof `json:"runtime"`
		deliveryMode
		ContinueAfterCallerDisconnect bool          `json:"continueAfterCallerDisconnect,omitzero"`
		ReadOnlyToolsOnly             bool          `json:"readOnlyToolsOnly,omitzero"`
		ChildDispatch                 childDispatch `json:"childDispatch,omitzero"`
	}
	deliveryMode struct {
		DeliveryMode string `json:"deliveryMode" enum:"immediate,enqueue"`
	}
	childDispatch struct {
		version
		association
		WorkItemBindingSHA256 string `json:"workItemBindingSha256"`
	}
	association struct {
		WorkPlanID    string `json:"workPlanId"`
		AssociationID string `json:"associationId"`
	}
	// laterResponse is the reply in the later revision. In the earlier one it is bare content.
	laterResponse struct {
		content
		RootCompletion  *rootCompletion  `json:"rootCompletion,omitzero"`
		RootReplay      *rootReplay      `json:"rootReplay,omitzero"`
		ChildCompletion *childCompletion `json:"childCompletion,omitzero"`
	}
	childCompletion struct {
		version
		RequestID     uuid.UUID `json:"requestId"`
		RequestSHA256 string    `json:"requestSha256"`
		exchangeHashes
		association
		ChildSessionID string `json:"childSessionId"`
		SDKSessionID   string `json:"sdkSessionId"`
		registered
		SourceSHA256 string `json:"sourceSha256"`
		Image        image  `json:"image"`
		modelUsed
		nativeOutcome
		NativeCursorSHA256      string      `json:"nativeCursorSha256"`
		NativePayloadSHA256     string      `json:"nativePayloadSha256"`
		NativeOwnerRevision     int64       `json:"nativeOwnerRevision"`
		AccountingOwnerRevision int64       `json:"accountingOwnerRevision"`
		UsageEventIDs           []uuid.UUID `json:"usageEventIds"`
		exchangeMaterial
		WorkItemBindingSHA256 string `json:"workItemBindingSha256,omitzero"`
	}
	exchangeHashes struct {
		PromptSHA256 string `json:"promptSha256"`
		OutputSHA256 string `json:"outputSha256"`
	}
	registered struct {
		instance
		RegistrationSHA256    string `json:"registrationSha256"`
		ExecutionFence        int64  `json:"executionFence"`
		AcceptedSelectionHash string `json:"acceptedSelectionHash"`
	}
	modelUsed struct {
		ModelSelectionReference string `json:"modelSelectionReference"`
		ModelID                 string `json:"modelId"`
		ModelSourceMode         string `json:"modelSourceMode"`
		ReasoningEffort         string `json:"reasoningEffort"`
	}
	nativeOutcome struct {
		NativeMessageID uuid.UUID `json:"nativeMessageId"`
		nativeEvents
		NativeCompletedAt time.Time `json:"nativeCompletedAt"`
	}
	exchangeMaterial struct {
		User      materialEvidence `json:"userMaterial"`
		Assistant materialEvidence `json:"assistantMaterial"`
	}
	materialEvidence struct {
		EventID  uuid.UUID `json:"eventId"`
		Position int64     `json:"position"`
		kind
		ContentSHA256 string `json:"contentSha256"`
		BindingSHA256 string `json:"bindingSha256"`
	}
)

func (c content) text() string {
	if len(c.Parts) != 1 || c.Parts[0].Kind != "text" {
		return ""
	}
	return c.Parts[0].Text
}

// isMessageText has the limit of AddressedMessageValidation.MaximumTextLength.
func isMessageText(text string) bool { return isText(text, 16_000, "\r\n\t") }

// Send runs a turn as Orchestrator does, for a workflow's step or else for a coordinator's root, and returns the answer.
func (h *Host) Send(ctx context.Context, id uuid.UUID, prompt string) (string, error) {
	proof, err := h.proof(ctx)
	if err != nil {
		return "", err
	}
	u, b := h.Owners, h.registration.Binding
	// MafExecutionDispatchRequestBuilder.cs Build, and CastingGenerationExecutionContracts.cs CreateHostRequest.
	m := message{content{"message", id, b.nativeSession(), "user", []part{{"text", prompt}}}, metadata{Runtime: proof, deliveryMode: deliveryMode{"enqueue"}}}
	if b.WorkflowStepID == "" {
		m.Metadata = metadata{proof, deliveryMode{"immediate"}, true, true, childDispatch{}}
	} else if u.revision == Later {
		m.Metadata.ChildDispatch = childDispatch{v1, association{"plan", "item:" + digits(id)}, hash("item")}
	}
	d := &dispatch{request: sendRequest{m}}
	u.locked(func() { u.dispatches[id] = d })

	var reply laterResponse
	if u.revision == Later {
		reply, err = ask[laterResponse](ctx, h, "a2a/message:send", encode(web, d.request))
	} else {
		reply.content, err = ask[content](ctx, h, "a2a/message:send", encode(web, d.request))
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if err := cmp.Or(err, require("MafExecutionDispatchEndpoints.cs, after SendRuntimeHostMessageAsync", "maf_execution_host_response_invalid", holds{
		"an agent's message in the session": reply.Kind == "message" && reply.MessageID != uuid.Nil && reply.ContextID == m.ContextID && reply.Role == "agent",
		"one text within the limit":         isMessageText(reply.text()),
	})); err != nil {
		return "", err
	}
	switch {
	case b.WorkflowStepID != "":
		err = u.validateChild(d, reply)
	case u.revision == Later:
		err = h.validateRoot(m, reply)
	}
	return reply.text(), err
}

func (u *Upstream) validateChild(d *dispatch, reply laterResponse) error {
	if err := require("RuntimeUsageSourceStore.cs RequireNativeTurnAccountedWithinTransactionAsync", "runtime_native_turn_output_mismatch", holds{
		"a turn that is accounted for": d.accountedRevision > 0,
		"the answer of the evidence":   d.Observation.OutputHash == hash(reply.text()),
	}); err != nil || u.revision == Earlier {
		return err
	}
	m, r, o := d.request.Message, d.Admission.Registration, d.Observation
	user, assistant := u.material[m.MessageID], u.material[assistantEvent(m.MessageID)]
	// Every member is compared with what the owners hold, so this is the receipt that Create would make.
	// Upstream also wants the turn priced, which rests on Events' rate cards and not on the host.
	want := childCompletion{
		v1, m.MessageID, m.fingerprint(), exchangeHashes{d.Admission.PromptHash, o.OutputHash}, m.Metadata.ChildDispatch.association,
		r.Binding.SessionID, m.ContextID, r.registered(), o.Source.hash(r), r.Binding.Image, o.Source.modelUsed(), outcomeOf(o),
		hash(o.DurableCursor), d.CanonicalPayloadHash, d.OwnerRevision, d.accountedRevision, o.UsageEventIDs, exchangeMaterial{user.evidence(), assistant.evidence()},
		m.Metadata.ChildDispatch.WorkItemBindingSHA256,
	}
	whole := fmt.Sprintf("the receipt %s, not %s", encode(web, want), encode(web, reply.ChildCompletion))
	return require("RuntimeHostContracts.cs RuntimeChildTurnCompletionReceipt.ValidateAgainstAccountingEvidence", "runtime_child_turn_receipt_invalid", holds{
		whole: same(reply.ChildCompletion, &want),
		"the prompt and then the answer, each in one piece": want.hold(want.exchangeHashes),
	})
}

func (m exchangeMaterial) hold(h exchangeHashes) bool {
	return h == exchangeHashes{m.User.ContentSHA256, m.Assistant.ContentSHA256} && m.User.Position < m.Assistant.Position
}

// fingerprint is RuntimeNativeDenialContracts.cs HashHostRequest.
func (m message) fingerprint() string {
	return hash(encode(defaults, struct {
		content
		Registration registration `json:"registration"`
		Purpose      string       `json:"purpose" enum:"Configure,Observe"`
		deliveryMode
	}{m.content, m.Metadata.Runtime.Registration, m.Metadata.Runtime.Purpose, m.Metadata.deliveryMode}))
}

// assistantEvent is RuntimeHostContracts.cs AssistantEventId.
func assistantEvent(request uuid.UUID) uuid.UUID {
	return derive("agentweaver:a2a:assistant:" + digits(request))
}

// evidence is RuntimeHostContracts.cs ProjectMaterial.
func (a ack) evidence() materialEvidence {
	m := a.Reference.Material
	return materialEvidence{a.EventID, a.Position, m.kind, m.SHA256, hash(encode(webDefaults, a.Reference))}
}

func (r registration) registered() registered {
	return registered{r.instance(), r.hash(), r.Binding.ExecutionFence, r.Binding.AcceptedSelectionHash}
}

func (f facts) modelUsed() modelUsed {
	return modelUsed{f.ModelSelectionReference, f.ModelID, f.SourceMode, f.ReasoningEffort}
}

func outcomeOf(o nativeTurn) nativeOutcome {
	return nativeOutcome{canonical(o.NativeMessageID), o.nativeEvents, o.CompletedAt}
}

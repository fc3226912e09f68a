package owners

import (
	"strings"
	"testing"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// spoilt wants call to accept the good reply, and to fail with the code once any one member of it is changed.
// A member is named by the last names of its path; its first occurrence is changed.
func spoilt[Reply any](t *testing.T, s *scripted, call func() error, good Reply, members map[wire.Code]string) {
	t.Helper()
	body := encoded(good)
	s.answer(reply(200, body))
	if err := call(); err != nil {
		t.Errorf("the good reply: %v", err)
	}
	for code, names := range members {
		for member := range strings.FieldsSeq(names) {
			s.answer(reply(200, spoil(body, member)))
			if err := call(); wire.CodeOf(err) != code {
				t.Errorf("with another %s: got %v, want %s", member, err, code)
			}
		}
	}
}

// spoil gives a member another value of the same form, or the one after "=".
func spoil(body, member string) string {
	path, value, given := strings.Cut(member, "=")
	start := 0
	for name := range strings.SplitSeq(path, ".") {
		at := strings.Index(body[start:], `"`+name+`":`)
		if at < 0 {
			panic("the reply has no " + path)
		}
		start += at + len(name) + 3
	}
	end := start + strings.IndexAny(body[start:], ",}")
	switch old := body[start:end]; {
	case given:
	case old[0] != '"':
		value = "7" + old
	case old[1] == 'f':
		value = `"e` + old[2:]
	default:
		value = `"f` + old[2:]
	}
	return body[:start] + value + body[end:]
}

func at(d time.Duration) string { return encoded(wire.NewTime(time.Now().Add(d))) }

func TestIdentityReplies(t *testing.T) {
	s, ctx := script(t), t.Context()
	scope, resume := example()
	grant, r := resume.SourceRelease.HostReceipt.SourceGrant, scope.Registration
	secret := wire.Secret(wire.HashText("secret"))
	moved := func(state wire.GrantState) wire.Grant {
		g := grant
		g.State, g.Revision = state, 2
		return g
	}
	const sameGrant = `grantId runtimeInstanceId revision audience configurationHash purpose="configure" `

	grant.Issuer, grant.RecordedAt = "https://ID.test:443", wire.NewTime(time.Now().Add(port.ClockSkew))
	spoilt(t, s, func() error { return s.Identity.VerifyGrant(ctx, scope) }, grant, map[wire.Code]string{
		wire.CodeGrantReceiptInvalid: sameGrant + `issuer state="revoked" recordedAt=` + at(time.Minute) +
			" expiresAt=" + at(-time.Second) + " expiresAt=" + at(3*time.Hour),
		wire.CodeGrantRegistrationMismatch: "registrationRevision expiresAt=" + at(90*time.Minute),
	})
	spoilt(t, s, func() error { return only(s.Identity.Consume(ctx, scope)) }, moved(wire.GrantConsumed),
		map[wire.Code]string{wire.CodeGrantReceiptInvalid: sameGrant + `issuer state="active"`})
	spoilt(t, s, func() error { return s.Identity.RevokeGrant(ctx, scope) }, moved(wire.GrantRevoked),
		map[wire.Code]string{wire.CodeGrantReceiptInvalid: sameGrant + `state="active"`})
	spoilt(t, s, func() error { return only(s.Identity.Rotate(ctx, scope)) }, wire.Exchange{Receipt: moved(wire.GrantActive), IsReplay: true},
		map[wire.Code]string{wire.CodeGrantReceiptInvalid: sameGrant + "issuer", wire.CodeExchangeReceiptInvalid: "isReplay=false"})

	pending := grant
	pending.GrantID, pending.Purpose = wire.UUID{5}, wire.PurposeConfigure
	delivery := wire.ConfigureRequest{
		RuntimeInstanceID: r.RuntimeInstanceID, GrantID: pending.GrantID, ConfigurationHash: grant.ConfigurationHash, CredentialExpiresAt: grant.ExpiresAt,
	}
	spoilt(t, s, func() error { return only(s.Identity.VerifyPending(ctx, scope.Caller, delivery, grant.Audience)) }, pending, map[wire.Code]string{
		wire.CodePendingDeliveryInvalid: `grantId runtimeInstanceId revision audience configurationHash purpose="observe" state="consumed" expiresAt=` + at(time.Minute),
	})
	configuring := scope
	configuring.Auth = pending.Auth(secret)
	spoilt(t, s, func() error { return only(s.Identity.Exchange(ctx, configuring)) }, wire.Exchange{Receipt: grant, CredentialValue: &secret}, map[wire.Code]string{
		wire.CodeExchangeReceiptInvalid: `revision audience configurationHash state="revoked" credentialValue="short" grantId=` + encoded(pending.GrantID),
		wire.CodeGrantReceiptInvalid:    "issuer",
	})

	model := wire.ModelGrant{
		GrantID: "g", Revision: 1, RuntimeInstanceID: r.RuntimeInstanceID, RegistrationRevision: 1, ModelSelectionReference: "coding",
		Purpose: wire.ModelSessionPurpose, ExpiresAt: r.ExpiresAt, SourceMode: wire.SourceHosted, ConnectionID: r.Binding.ModelConnectionID, ConnectionRevision: 1,
	}
	spoilt(t, s, func() error { return only(s.Identity.GrantModel(ctx, scope, wire.UUID{6})) }, model, map[wire.Code]string{
		wire.CodeModelGrantReceiptInvalid: `runtimeInstanceId registrationRevision modelSelectionReference purpose sourceMode="byok" connectionId connectionRevision=0` +
			" expiresAt=" + at(-time.Second) + " expiresAt=" + at(90*time.Minute),
	})
	spoilt(t, s, func() error { return s.Identity.VerifyModel(ctx, scope, model) }, model,
		map[wire.Code]string{wire.CodeModelGrantStale: "revision connectionRevision"})
	spoilt(t, s, func() error { return only(s.Identity.RedeemModel(ctx, scope, model)) }, wire.ModelCredential{Receipt: model, ExpiresAt: r.ExpiresAt, Value: "ghu_x"},
		map[wire.Code]string{
			wire.CodeModelCredentialResponseInvalid: `revision value="" connectionId.expiresAt=` + at(-time.Second) + " connectionId.expiresAt=" + at(90*time.Minute),
			wire.CodeCopilotAccessTokenInvalid:      "value",
		})
}

func TestOrchestratorReplies(t *testing.T) {
	s, ctx := script(t), t.Context()
	scope, resume := example()
	o, r, source := s.Orchestrator, *scope.Registration, *scope.Source

	spoilt(t, s, func() error { return s.readRegistration(ctx, scope) }, r,
		map[wire.Code]string{wire.CodeRegistrationUnavailable: "runtimeInstanceId executionFence=0"})
	spoilt(t, s, func() error { return o.ConfirmResume(ctx, scope.Caller, resume) }, resume,
		map[wire.Code]string{wire.CodeResumeAuthorityChanged: "operationId transitionRevision"})
	action := wire.Action{ContractVersion: 1, EventID: wire.UUID{1}, ActionID: wire.ActionModelTurn, InputHash: wire.HashText("x")}
	allowed := action.Decide(wire.OutcomeAllow, wire.ReasonAllowed)
	spoilt(t, s, func() error { return only(o.Authorize(ctx, scope, action)) }, allowed, map[wire.Code]string{
		wire.CodeActionAdmissionInvalid: "inputHash grantId policyReceiptId", wire.CodeActionDenied: `outcome="deny" reasonCode`,
	})
	spoilt(t, s, func() error { return o.VerifyAction(ctx, scope, allowed) }, allowed,
		map[wire.Code]string{wire.CodeActionAdmissionChanged: `inputHash outcome="deny"`})
	spoilt(t, s, func() error { return only(o.RegisterSource(ctx, scope)) },
		wire.SourceReceipt{RuntimeInstanceID: r.RuntimeInstanceID, RegistrationRevision: 1, SourceGrantID: scope.Auth.GrantID, Source: source, CanonicalPayloadHash: wire.SourceHash(r, source)},
		map[wire.Code]string{wire.CodeSDKSourceReceiptInvalid: "runtimeInstanceId registrationRevision sourceGrantId modelId canonicalPayloadHash"})

	usage := wire.Usage{EventID: wire.UUID{2}, ModelID: source.ModelID} // Its counts are unknown.
	submission := usage.Submission(r.Binding, source)
	submission.Measurement.Unknown = []byte(`{"newer":1}`)
	spoilt(t, s, func() error { return only(o.ReportUsage(ctx, scope, usage, wire.Charge{})) },
		wire.UsageReceipt{ContractVersion: 1, ReceiptID: wire.UUID{3}, Registration: r, Usage: submission, CanonicalPayloadHash: wire.UsageHash(r, submission)},
		map[wire.Code]string{wire.CodeUsageReceiptMismatch: "contractVersion executionFence inputTokens=0 attribution.tenantId canonicalPayloadHash"})
}

func TestTurnReplies(t *testing.T) {
	s, ctx := script(t), t.Context()
	scope, resume := example()
	o, turn := s.Orchestrator, *resume.SourceRelease.HostReceipt.NativeTurn
	message := wire.NewSendRequest(wire.NewProof(*scope.Registration, wire.Grant{}), turn.Admission.MessageID, "hello", wire.DeliveryEnqueue)
	turn.Admission.PromptHash, turn.Admission.RequestHash = message.PromptHash(), message.RequestHash()
	turn.CanonicalPayloadHash = turn.Observation.Hash()

	begin := func() error { return only(o.BeginTurn(ctx, scope, message)) }
	spoilt(t, s, begin, wire.BeginResult{Admission: &turn.Admission},
		map[wire.Code]string{wire.CodeNativeTurnAdmissionInvalid: "executionFence modelId messageId promptHash requestHash ownerRevision=1 denial={}"})
	spoilt(t, s, func() error { return only(o.RecordTurn(ctx, scope, turn.Admission, turn.Observation)) }, turn,
		map[wire.Code]string{wire.CodeNativeTurnReceiptInvalid: "messageId outputHash canonicalPayloadHash canonicalPayloadHash.ownerRevision=2"})

	receipts := []wire.RequiredReceipt{{SourceReceiptID: wire.UUID{1}, Accounting: wire.Accounting{Disposition: wire.DispositionUnpriced}}}
	accounted := wire.AccountedTurn{Recorded: turn, OwnerRevision: 4, Snapshot: wire.CostSnapshot{
		ContractVersion: 1, SourceHash: wire.SourceHash(*scope.Registration, *scope.Source), DispatchID: turn.Admission.MessageID,
		Quote: wire.Quote{Disposition: wire.DispositionUnpriced}, RepresentedReceipts: receipts,
		CopilotTotals: wire.CostTotals{TenantID: "t1", ProjectID: "p1", RunID: "r1", Events: 1, Amounts: []wire.CostAmount{{UnpricedEvents: 1}}},
	}}
	spoilt(t, s, func() error { return only(o.AccountTurn(ctx, scope, turn, receipts, 1)) }, accounted, map[wire.Code]string{
		wire.CodeNativeTurnAccountingInvalid: "outputHash snapshot.ownerRevision=3",
		wire.CodeUsageCostSnapshotInvalid:    "sourceHash dispatchId sourceReceiptId accounting.eventId copilotTotals.runId events isFullyPriced=true",
	})
	accounted.Snapshot.RepresentedReceipts, accounted.Snapshot.CopilotTotals.Amounts = nil, nil
	spoilt(t, s, func() error { return only(o.AccountTurn(ctx, scope, turn, nil, 1)) }, accounted,
		map[wire.Code]string{wire.CodeUsageCostSnapshotInvalid: "isFullyPriced=true"})
	spoilt(t, s, func() error { return only(o.Completion(ctx, scope, wire.UUID{1})) },
		wire.TurnCompletion{ContractVersion: 1, MessageID: wire.UUID{1}, State: wire.CompletionCompleted, AnswerParts: 1},
		map[wire.Code]string{wire.CodeOwnerContractInvalid: "messageId state=null answerParts"})
}

func TestCreditReplies(t *testing.T) {
	s, ctx := script(t), t.Context()
	scope, _ := example()
	o, r, id, limit := s.Orchestrator, scope.Registration, wire.UUID{9}, wire.NewDecimal(5, 0)
	r.Binding.CopilotHardCreditLimit = &limit
	sourceHash, cursor := wire.SourceHash(*r, *scope.Source), wire.HashText("cursor")
	still := wire.QuietRange{NativeSessionHash: wire.HashText(r.Binding.ContextID()), BeforeCursorHash: cursor, AfterCursorHash: cursor, RangeComplete: true}

	guard := wire.Guard{
		ContractVersion: 1, Stage: wire.GuardHostPreQueue, Code: wire.GuardHardLimitZero, Registration: *r, RegistrationHash: r.Hash(),
		RequestID: id, RequestHash: cursor, SourceHash: sourceHash, SourceGrantID: scope.Auth.GrantID, SourceGrantRevision: 1,
	}
	guard.CanonicalPayloadHash = guard.Seal()
	zero := wire.ZeroProof{
		ContractVersion: 1, RuntimeInstanceID: r.RuntimeInstanceID, RegistrationRevision: 1, ExecutionFence: 1, RequestID: id, Stage: guard.Stage,
		GuardReceiptHash: guard.CanonicalPayloadHash, RegistrationHash: r.Hash(), SourceHash: sourceHash, SourceGrantID: guard.SourceGrantID, QuietRange: still,
	}
	zero.CanonicalPayloadHash = zero.Seal()
	spoilt(t, s, func() error { return only(o.RecordGuard(ctx, scope, guard)) }, guard,
		map[wire.Code]string{wire.CodeFixedCreditGuardUnavailable: "requestId sourceGrantRevision"})
	spoilt(t, s, func() error { return only(o.RecordZeroProof(ctx, scope, guard, zero)) }, zero,
		map[wire.Code]string{wire.CodeFixedCreditNoSendUnavailable: "observedEventCount canonicalPayloadHash"})
	spoilt(t, s, func() error { return only(o.ReadGuard(ctx, scope, id, cursor)) }, wire.FixedCreditDenial{Receipt: guard, Evidence: &zero},
		map[wire.Code]string{wire.CodeFixedCreditGuardUnavailable: "requestHash", wire.CodeFixedCreditNoSendUnavailable: "afterCursorHash"})

	denial := func(change func(*wire.CreditDenial)) *wire.CreditDenial {
		d := wire.CreditDenial{
			ContractVersion: 1, RuntimeInstanceID: r.RuntimeInstanceID, RegistrationRevision: 1, ExecutionFence: 1, SourceGrantID: guard.SourceGrantID,
			DispatchID: id, Stage: wire.DenialNativeTurnBegin, Code: wire.DenialHardLimitReached, RegistrationHash: r.Hash(), SourceHash: sourceHash,
			HardCreditLimit: limit, ObservedCredits: limit, GuardRevisionAfter: 1, DispatchStateBefore: wire.DispatchPrepared, DispatchStateAfter: wire.DispatchPrepared,
		}
		d.DispatchHash = d.ComputeDispatchHash()
		change(&d)
		d.CanonicalPayloadHash = d.Seal()
		return &d
	}
	good := denial(func(*wire.CreditDenial) {})
	begin := func() error {
		return only(o.BeginTurn(ctx, scope, wire.SendRequest{Message: wire.Message{MessageID: id}}))
	}
	spoilt(t, s, begin, wire.BeginResult{Denial: good}, map[wire.Code]string{wire.CodeNativeCreditDenialInvalid: "ledgerEventCount"})
	for want, change := range map[string]func(*wire.CreditDenial){ // sealed anew, so that the seal is not what fails
		"hard limit":       func(d *wire.CreditDenial) { d.HardCreditLimit = wire.Decimal{} },
		"less spent":       func(d *wire.CreditDenial) { d.ObservedCredits = wire.Decimal{} },
		"guard revision":   func(d *wire.CreditDenial) { d.GuardRevisionAfter++ },
		"moved on":         func(d *wire.CreditDenial) { d.DispatchRevisionAfter++ },
		"dispatch hash":    func(d *wire.CreditDenial) { d.CheckpointHash = cursor },
		"another dispatch": func(d *wire.CreditDenial) { d.DispatchID[1]++ },
	} {
		s.answer(reply(200, encoded(wire.BeginResult{Denial: denial(change)})))
		if err := begin(); wire.CodeOf(err) != wire.CodeNativeCreditDenialInvalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
	noSend := wire.NoSend{
		ContractVersion: 1, RuntimeInstanceID: r.RuntimeInstanceID, RegistrationRevision: 1, DispatchID: id,
		DenialReceiptHash: good.CanonicalPayloadHash, RegistrationHash: r.Hash(), SourceHash: sourceHash, QuietRange: still,
	}
	noSend.CanonicalPayloadHash = noSend.Seal()
	spoilt(t, s, func() error { return o.RecordNoSend(ctx, scope, *good, noSend) }, noSend,
		map[wire.Code]string{wire.CodeNativeCreditDenialInvalid: "denialReceiptHash rangeComplete=false"})
	spoilt(t, s, func() error { return only(o.ReadDenial(ctx, scope, id, good.Stage)) }, wire.DenialRecord{Receipt: good, NoSend: &noSend},
		map[wire.Code]string{wire.CodeNativeCreditDenialInvalid: "dispatchId noSend.dispatchId"})
}

func TestEventsReplies(t *testing.T) {
	s, ctx := script(t), t.Context()
	scope, resume := example()
	e, r, ack := s.Events, scope.Registration, resume.SourceRelease.HostReceipt.ConfigurationAcknowledgment
	material := port.Material{ID: ack.EventID, Kind: wire.MaterialConfiguration, Bytes: []byte("{}")}
	read := wire.MaterialRead{Material: ack, Bytes: material.Bytes}
	const stored = `sessionId tenantId eventId position=0 key="" purpose byteLength kind="sdkCache" sha256 `

	spoilt(t, s, func() error { return only(e.Write(ctx, scope, material)) }, ack, map[wire.Code]string{
		wire.CodeMaterialReceiptInvalid: stored + `runtimeInstanceId executionFence acceptedSelectionHash runtimeVersion modelId reasoningEffort="low" configurationHash`,
	})
	spoilt(t, s, func() error { return only(e.Read(ctx, scope, material.ID, material.Kind)) }, read,
		map[wire.Code]string{wire.CodeMaterialReadInvalid: stored + "bytes"})
	spoilt(t, s, func() error {
		return only(e.SavedConfiguration(ctx, scope.Caller, wire.ResumeBootstrap{Resume: resume, Registration: *r}))
	}, read, map[wire.Code]string{wire.CodeResumeConfigurationChanged: "position bytes"})

	event := func(position int64) wire.Envelope {
		return wire.Envelope{SchemaVersion: 1, EventVersion: 2, Identity: r.Binding.Identity(), Position: position}
	}
	spoilt(t, s, func() error { return only(e.Journal(ctx, scope, port.JournalPlace{Cursor: "a", After: 1})) }, wire.JournalPage{Events: []wire.Envelope{event(2), event(3)}, NextCursor: new("b"), HasMore: true},
		map[wire.Code]string{wire.CodeJournalPageInvalid: "schemaVersion runId position=3 position=1", wire.CodeJournalCursorInvalid: `nextCursor="a" nextCursor=null`})

	spoilt(t, s, func() error { return only(e.LastPrompts(ctx, scope, 2)) }, wire.LastPrompts{Prompts: make([]wire.StoredPrompt, 2), Earlier: wire.EarlierPrompts{Count: 1}},
		map[wire.Code]string{wire.CodeOwnerContractInvalid: "count=-1"})
	spoilt(t, s, func() error { return only(e.LastPrompts(ctx, scope, 3)) }, wire.LastPrompts{Prompts: make([]wire.StoredPrompt, 2), Earlier: wire.EarlierPrompts{Latest: wire.NewTime(time.Now())}},
		map[wire.Code]string{wire.CodeOwnerContractInvalid: "count=1"})

	receipt := wire.UsageReceipt{ReceiptID: wire.UUID{1}, Usage: wire.Submission{EventID: wire.UUID{2}, Attribution: r.Binding.Attribution()}}
	entry := wire.Accounting{EventID: wire.UUID{2}, Attribution: r.Binding.Attribution(), Disposition: wire.DispositionUnpriced}
	spoilt(t, s, func() error { return only(e.AcknowledgeUsage(ctx, scope, receipt)) }, wire.UsageAck{SourceReceiptID: receipt.ReceiptID, Accounting: entry},
		map[wire.Code]string{wire.CodeUsageAccountingMismatch: "sourceReceiptId eventId agentId disposition=null"})
	spoilt(t, s, func() error { return e.Preflight(ctx, scope) }, wire.Preflight{
		ContractVersion: 1, RuntimeInstanceID: r.RuntimeInstanceID, RegistrationRevision: 1, ExecutionFence: 1, ModelSelectionReference: "coding", ModelID: "model-a",
		MeterSource: wire.MeterCopilot, AcceptedSelectionHash: r.Binding.AcceptedSelectionHash, SourceReceiptHash: wire.SourceHash(*r, *scope.Source),
	}, map[wire.Code]string{wire.CodeCostPreflightSourceMismatch: "executionFence modelId sourceReceiptHash"})
}

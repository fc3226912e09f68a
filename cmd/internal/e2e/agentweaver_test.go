package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// startPlain starts a host that takes the owners for Agentweaver's.
func startPlain(t *testing.T, options ...option) rig {
	t.Helper()
	r := open(t, options...)
	r.refuseAll(absent, wire.PathTurnCompletion, wire.PathTurnComplete)
	r.replace()
	return r
}

func (r rig) request(m stack.Message) wire.SendRequest {
	return wire.NewSendRequest(r.Host().Proof(), m.ID, m.Text, wire.DeliveryEnqueue)
}

func (r rig) respond(request wire.SendRequest) wire.SendResponse {
	r.Helper()
	return must.Value(r.Host().Client().Send(r.Context(), request))(r)
}

func (r rig) entry(id wire.UUID) owners.JournalEntry {
	r.Helper()
	journal := r.journal()
	i := slices.IndexFunc(journal, func(e owners.JournalEntry) bool { return e.EventID == id })
	if i < 0 {
		r.Fatalf("the journal lacks %s", id)
	}
	return journal[i]
}

func TestAChildsAnswerComesWithItsReceipt(t *testing.T) {
	t.Parallel()
	r, m := start(t), marking("child")
	request := r.request(m)
	request.Message.Metadata.ChildDispatch = &wire.ChildDispatch{ContractVersion: 1, WorkPlanID: "plan", AssociationID: "item"}
	response := r.respond(request)
	receipt, answer := response.ChildCompletion, r.entry(wire.AssistantEventID(m.ID))
	must.Equal(r, "the stored answer", answer.Text, answerTo(m.Text))
	must.Equal(r, "the answer's ID", response.MessageID, answer.EventID)
	must.Equal(r, "the hashes", []wire.Hash{receipt.RequestSHA256, receipt.OutputSHA256, receipt.AssistantMaterial.ContentSHA256},
		[]wire.Hash{request.Fingerprint(), wire.HashText(answer.Text), wire.HashText(answer.Text)})
	must.Equal(r, "the positions", []int64{receipt.UserMaterial.Position, receipt.AssistantMaterial.Position}, []int64{r.entry(m.ID).Position, answer.Position})
	must.Equal(r, "usage records", len(receipt.UsageEventIDs), r.Scripted.Count())
	must.Equal(r, "a retry's reply", r.respond(request), response)

	request.Message.Metadata.ChildDispatch.AssociationID = "other"
	harness.Refused(r, second(r.Host().Client().Send(t.Context(), request)), wire.CodeA2AMessageConflict)
	must.Equal(r, "a receipt without a dispatch", r.respond(r.request(message("hello"))).Receipts, wire.Receipts{})
	r.replace()
	r.answers(m)
	must.Equal(r, "runs", r.ran("child"), 1)
}

func TestARootMayHaveLimitsAndItsReceiptCitesTheAnswerBeforeTheCache(t *testing.T) {
	t.Parallel()
	r, m := startPlain(t, unbound, func(o *stack.Options) { o.Owners.MaxToolCalls = 5 }), marking("root")
	response := r.respond(r.request(m))
	receipt := response.RootCompletion
	must.Equal(r, "the answer", r.entry(receipt.AssistantMaterial.EventID).Text, answerTo(m.Text))
	must.Equal(r, "the cache", r.entry(receipt.CacheMaterial.EventID).Kind, wire.MaterialSDKCache)
	must.Equal(r, "the positions are in order", slices.IsSorted([]int64{receipt.UserMaterial.Position, receipt.AssistantMaterial.Position, receipt.CacheMaterial.Position}), true)
	must.Equal(r, "the tool calls", []int64{receipt.SuccessfulToolCount, receipt.FailedToolCount}, []int64{1, 0})
	must.Equal(r, "a retry's reply", r.respond(r.request(m)), response)
}

// replacementFor asks the host of a registration to go on from a root's turn. The embedded owners
// register each host under a new fence, so the predecessor is presented as having had that one.
func replacementFor(current wire.Registration, done *wire.RootCompletion) *wire.Replacement {
	previous := current
	previous.RuntimeInstanceID = done.Registration.RuntimeInstanceID
	answer := done.AssistantMaterial.Evidence()
	return &wire.Replacement{PreviousRegistration: previous, NativeCacheBaselineCursor: done.CacheBaselineCursor, Completion: wire.RootEvidence{
		ContractVersion: 1, RequestID: done.RequestID, PromptSHA256: done.PromptHash, OutputSHA256: answer.ContentSHA256,
		RuntimeInstanceID: previous.RuntimeInstanceID, RegistrationRevision: previous.Revision, RegistrationSHA256: previous.Hash(),
		ExecutionFence: previous.Binding.ExecutionFence, AcceptedSelectionHash: previous.Binding.AcceptedSelectionHash,
		ModelSourceMode: done.Source.SourceMode, Image: *previous.Binding.Image,
		UserMaterial: done.UserMaterial.Evidence(), AssistantMaterial: answer, CacheMaterial: done.CacheMaterial.Evidence(),
		CacheBaselineCursorSHA256: done.CacheBaselineCursorHash,
	}}
}

func TestAReplacementGoesOnFromARootsTurnAndReplaysIt(t *testing.T) {
	each(t, map[string]func(rig){
		"after a crash": func(r rig) { r.Kill() },
		"after a stop":  func(r rig) { r.Host().Sandbox.Stop() },
	}, func(t *testing.T, end func(rig)) {
		r, m := startPlain(t, unbound), message("plan it")
		r.works()
		first := r.respond(r.request(m))
		end(r)

		n := r.register()
		must.OK(r, n.configure(r))
		n.Activate.ReplacementRecovery = replacementFor(n.Activate.Registration, first.RootCompletion)
		ready := must.Value(n.caller.Activate(t.Context(), n.Activate))(r)
		must.Equal(r, "the cache", ready.Recovery.NativeCacheAcknowledgment.Evidence(), first.RootCompletion.CacheMaterial.Evidence())
		must.Equal(r, "the log's cursor", ready.Recovery.ReplacementReconstructionInterval.EndCursorSHA256, first.RootCompletion.CacheBaselineCursorHash)

		send := func(id wire.UUID, text string) (wire.SendResponse, error) {
			return n.caller.Send(t.Context(), wire.NewSendRequest(wire.NewProof(n.Activate.Registration, ready.SourceGrant), id, text, wire.DeliveryEnqueue))
		}
		harness.Refused(r, second(send(m.ID, "other text")), wire.CodeA2AMessageConflict)
		replay := must.Value(send(m.ID, m.Text))(r)
		must.Equal(r, "the answer", replay.Parts, first.Parts)
		must.Equal(r, "the predecessor", replay.RootReplay.PreviousRuntimeInstanceID, first.RootCompletion.Registration.RuntimeInstanceID)
		must.Equal(r, "a retry's reply", must.Value(send(m.ID, m.Text))(r), replay)
		must.Equal(r, "sends", r.sends(m.Text), 1)
		must.Value(send(uuid.New(), "go on"))(r)
		must.Contain(r, string(r.lastRequest().Body), answerTo(m.Text))
	})
}

func TestAReplacementIsRefusedOnceTheJournalHasMovedOn(t *testing.T) {
	t.Parallel()
	r := startPlain(t, unbound)
	first := r.respond(r.request(message("plan it")))
	r.works()
	n := r.register()
	must.OK(r, n.configure(r))
	n.Activate.ReplacementRecovery = replacementFor(n.Activate.Registration, first.RootCompletion)
	harness.Refused(r, n.activate(r), wire.CodeReplacementCacheRecoveryInvalid)
}

func TestASuspensionThatAgentweaverWouldRefuseLeavesTheHostServing(t *testing.T) {
	t.Parallel()
	r := startPlain(t)
	suspend := func() error {
		return second(r.Host().Client().Suspend(t.Context(), must.Value(r.Owners.PrepareSuspend())(r)))
	}
	harness.Refused(r, suspend(), wire.CodeNativeSuspendReceiptUnavailable)
	must.OK(r, r.Host().Client().Ready(t.Context()))
	r.works()
	must.OK(r, suspend())
}

func TestAnAnswerIsMadeOneThatAgentweaverTakes(t *testing.T) {
	each(t, map[string]string{"long": strings.Repeat("word ", 4000) + "end", "empty": "", "with an escape": "a \x1b[1m b"}, func(t *testing.T, text string) {
		r, m := startPlain(t), message("hello")
		r.Scripted.SetScript(scripted.Always(scripted.Say(text)))
		must.Equal(r, "the answer", r.respond(r.request(m)).Text(), wire.PlainAnswer(text))
		must.Equal(r, "the stored answer", r.entry(wire.AssistantEventID(m.ID)).Text, wire.PlainAnswer(text))
		_, _, task := r.post(r.Host().Client(), "/a2a/message:send", `{"message":{"messageId":"again","role":"ROLE_USER","parts":[{"text":"again"}]}}`)
		must.Contain(r, task, "TASK_STATE_COMPLETED")
		must.Equal(r, "a client of standard A2A gets a changed answer", strings.Contains(task, "[The ") || strings.Contains(task, "␛"), false)
		r.works()
	})
}

// The first release's docs let owners do without turns/completion.
func TestOtherOwnersWithoutTheAdditionsLoseNothingOutsideAWorkflow(t *testing.T) {
	t.Parallel()
	r := startPlain(t, unbound)
	for _, text := range []string{strings.Repeat("word ", 4000) + "end", "a \x1b[1m b", ""} {
		r.Scripted.SetScript(scripted.Always(scripted.Say(text)))
		request := r.request(message("hello"))
		response := r.respond(request)
		must.Equal(r, "the answer is whole", response.Text() == text, true)
		must.Equal(r, "a retry's reply", r.respond(request), response)
	}
	must.Value(r.Host().Client().Suspend(t.Context(), must.Value(r.Owners.PrepareSuspend())(r)))(r)
}

func TestARootsTurnThatNoReceiptCanDescribeStillHasItsAnswer(t *testing.T) {
	t.Parallel()
	r := startPlain(t, unbound)
	views := scripted.Together(slices.Repeat([]scripted.Reply{scripted.View(".")}, 44)...)
	r.Scripted.SetScript(scripted.Sequence(views, views, views, scripted.Say("seen")))
	response := r.respond(r.request(message("look")))
	must.Equal(r, "the answer", response.Text(), "seen")
	must.Equal(r, "it has a receipt", response.RootCompletion != nil, false)
}

func TestAPromptThatCannotBeShownToGuardrailsIsNotSent(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.at(before(wire.PathAuthorize), func() error {
		return ownerstest.Refuse(http.StatusPreconditionRequired, wire.CodeActionContentRequired)
	})
	must.Equal(r, "what was sent", wire.AsError(r.send(message("hello"))).Sent, wire.SentNo) // These owners lack authorize-content.
	must.Equal(r, "model requests", r.Scripted.Count(), 0)
	r.works()
}

// For none, the runtime states no effort at all.
func TestTheRuntimeTakesTheLowestEfforts(t *testing.T) {
	each(t, map[string]wire.ReasoningEffort{"none": wire.EffortNone, "minimal": wire.EffortMinimal}, func(t *testing.T, effort wire.ReasoningEffort) {
		r := start(t, func(o *stack.Options) { o.Model.Effort = effort })
		r.works()
		must.Equal(r, "the request states it", strings.Contains(string(r.lastRequest().Body), `effort":"`+string(effort)), effort != wire.EffortNone)
	})
}

func TestAnUnpricedModelDoesNotPreventReadiness(t *testing.T) {
	t.Parallel()
	start(t, hosted, credits(1), func(o *stack.Options) { o.Owners.Unpriced = true })
}

// Events refuses to account for a turn with usage that is dated after it.
func TestAProviderThatClosesLateFailsNoTurn(t *testing.T) {
	t.Parallel()
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprint(w, `data: {"id":"c","choices":[{"index":0,"delta":{"role":"assistant","content":"late"},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":5,"completion_tokens":1}}`+"\n\ndata: [DONE]\n\n")
		_ = http.NewResponseController(w).Flush()
		time.Sleep(200 * time.Millisecond)
	}))
	defer provider.Close()
	r := start(t, func(o *stack.Options) {
		o.Model.URL, o.Model.Name, o.Model.Key, o.Model.API = provider.URL, "m", "a key of no use", wire.APICompletions
	})
	must.Equal(r, "the answer", r.Ask("hello"), "late")
	must.Equal(r, "the ledger's input", r.usage().InputTokens, 5)
}

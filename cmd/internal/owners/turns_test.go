package owners_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// granted makes calls all at once and counts those that pass. The rest must be refused as given.
func granted(t *testing.T, calls, status int, code wire.Code, call func() reply) (count int) {
	t.Helper()
	replies := make([]reply, calls)
	var group sync.WaitGroup
	for i := range replies {
		group.Go(func() { replies[i] = call() })
	}
	group.Wait()
	for _, r := range replies {
		if r.status == 200 {
			count++
		} else {
			r.want(status, code)
		}
	}
	return count
}

func TestWorkflowTurn(t *testing.T) {
	o := open(t, owners.Options{})
	h := start(t, o)
	id, u := uuid.New(), h.usage()
	prompt, answer := strings.Repeat("<", wire.MaxPromptBytes), strings.Repeat("é", wire.MaxMaterialBytes/2+1)
	probe := wire.MaterialReadPath(h.session(), id, wire.MaterialTurnContent)
	h.get(events, probe).want(404, "")
	h.begin(id, prompt).want(403, wire.CodeNativeTurnAdmissionInvalid)
	equal(t, "state", h.completion(id).State, wire.CompletionUnknown)

	recorded := h.observed(id, prompt, answer, u)
	receipt := h.settle(u)
	h.account(recorded, receipt).want(409, wire.CodeNativeTurnAccountingInvalid) // the answer is not stored
	h.writeAnswer(id, answer)
	h.account(recorded).want(409, wire.CodeNativeTurnAccountingInvalid)
	h.account(recorded, h.settle(h.usage())).want(409, wire.CodeNativeTurnAccountingInvalid)
	equal(t, "state", h.completion(id).State, wire.CompletionBegun)
	first := h.account(recorded, receipt)
	equal(t, "dispatch", as[wire.AccountedTurn](first).Snapshot.DispatchID, id)
	equal(t, "repeat", string(h.account(recorded, receipt).body), string(first.body))
	equal(t, "position of a repeat", as[wire.Ack](h.writePrompt(id, prompt)).Position, 2)
	h.writePrompt(id, "other").want(409, "")

	next := start(t, o)
	equal(t, "completion", next.completion(id), wire.TurnCompletion{
		ContractVersion: 1, MessageID: id, State: wire.CompletionCompleted, PromptHash: wire.HashText(prompt), AnswerParts: 2,
	})
	equal(t, "stored prompt", wire.HashBytes(as[wire.MaterialRead](next.get(events, probe)).Bytes), wire.HashText(prompt))
	next.authorizeTurn(id, prompt).ok()
	next.begin(id, prompt).want(409, wire.CodeTurnAlreadyRecorded)
	equal(t, "turns", must.Get(o.Status()).ModelTurns, 1)
}

func TestATurnBeginsOnceAndBlocksNoOther(t *testing.T) {
	h := start(t, open(t, owners.Options{}))
	id := uuid.New()
	h.authorizeTurn(id, "hi").ok()
	h.begin(id, "other").want(403, wire.CodeNativeTurnAdmissionInvalid)
	equal(t, "begun", granted(t, 10, 409, wire.CodeTurnAlreadyRecorded, func() reply { return h.begin(id, "hi") }), 1)
	h.turn(uuid.New(), "next", "")
}

func TestUnboundTurnCompletesInAnyOrder(t *testing.T) {
	h := start(t, open(t, owners.Options{Unbound: true}))
	for last := range 3 {
		id, u := uuid.New(), h.usage()
		declared := wire.TurnCompleteRequest{
			Authorization: h.auth, MessageID: id, PromptHash: wire.HashText("hi"), AnswerParts: 1, UsageEventIDs: []wire.UUID{u.EventID},
		}
		h.authorizeTurn(id, "hi").ok()
		h.post(orchestrator, wire.PathTurnComplete, declared).want(403, "")
		h.writePrompt(id, "hi").ok()
		h.report(u).ok() // a receipt alone is no acknowledgment
		steps := []func(){
			func() { h.post(orchestrator, wire.PathTurnComplete, declared).ok() },
			func() { h.writeAnswer(id, "hello") },
			func() { h.settle(u) },
		}
		for i := range steps {
			equal(t, "state", h.completion(id).State, wire.CompletionBegun)
			steps[(last+1+i)%len(steps)]()
		}
		equal(t, "state", h.completion(id).State, wire.CompletionCompleted)
		declared.AnswerParts++
		h.post(orchestrator, wire.PathTurnComplete, declared).want(409, "")
	}
}

func TestLimitsAreExact(t *testing.T) {
	dir, opts := t.TempDir(), owners.Options{MaxModelTurns: 3, MaxToolCalls: 7}
	o := openIn(t, dir, opts)
	h := start(t, o)
	repeated := h.tool(wire.ActionToolRead)
	tool := func() reply { return h.post(orchestrator, wire.PathAuthorize, h.tool(wire.ActionExecShell)) }
	turn := func() reply { return h.authorizeTurn(uuid.New(), "hi") }
	equal(t, "repeats", granted(t, 10, 0, "", func() reply { return h.post(orchestrator, wire.PathAuthorize, repeated) }), 10)
	equal(t, "tool calls", granted(t, 50, 403, wire.CodeToolCallLimitExhausted, tool), 6)
	equal(t, "turns", granted(t, 50, 403, wire.CodeModelTurnLimitExhausted, turn), 3)
	repeated.InputHash = wire.HashText("other")
	h.post(orchestrator, wire.PathAuthorize, repeated).want(409, "")

	must.OK(t, o.Close())
	o = openIn(t, dir, opts)
	h = start(t, o)
	tool().want(403, wire.CodeToolCallLimitExhausted)
	equal(t, "recorded actions", len(must.Get(o.Actions())), 10)
}

func TestPolicy(t *testing.T) {
	var noShell atomic.Bool
	o := open(t, owners.Options{Policy: func(a wire.Action) bool { return a.ActionID != wire.ActionExecShell || !noShell.Load() }})
	h := start(t, o)
	decide := func(id wire.ActionID) wire.ActionAdmission {
		return as[wire.ActionAdmission](h.post(orchestrator, wire.PathAuthorize, h.tool(id)))
	}
	earlier := decide(wire.ActionExecShell)
	noShell.Store(true)
	equal(t, "withdrawn", as[wire.ActionAdmission](h.post(orchestrator, wire.PathVerifyAction, earlier)).Allowed(), false)
	equal(t, "unknown action", decide("net.fetch").ReasonCode, wire.ReasonDefaultDeny)
	refused := decide(wire.ActionExecShell)
	h.post(orchestrator, wire.PathVerifyAction, refused.Request.Decide(wire.OutcomeAllow, wire.ReasonAllowed)).want(403, wire.CodeActionAdmissionChanged)
	equal(t, "tool calls", must.Get(o.Status()).ToolCalls, 1)
}

func TestUsageCountsOnce(t *testing.T) {
	o := open(t, owners.Options{})
	h := start(t, o)
	u, unknown := h.usage(), h.usage()
	h.report(u).want(403, wire.CodeUsageSourceUnavailable)
	h.authorizeTurn(uuid.New(), "hi").ok()
	equal(t, "repeat", wire.Same(h.settle(u), h.settle(u)), true)
	u.InputTokens = new(int64(11))
	h.report(u).want(409, wire.CodeUsageReceiptMismatch)
	u.EventID = uuid.New()
	h.report(u).want(400, "")
	unknown.InputTokens, unknown.OutputTokens = nil, nil
	h.report(unknown).want(400, "")
	unknown.Accounting = &wire.UsageAccounting{AICreditsStatus: wire.CreditsUnavailable}
	h.settle(unknown)
	h.report(h.usage()).ok()
	equal(t, "totals", must.Get(o.Usage()), owners.UsageTotals{Requests: 2, Flagged: 1, InputTokens: 10, OutputTokens: 5})
	equal(t, "records", len(must.Get(o.UsageRecords())), 3)
}

func (h *host) quiet() wire.QuietRange {
	cursor := wire.HashText("cursor")
	return wire.QuietRange{
		NativeSessionHash: wire.HashText(h.source.Source.SDKSessionID), BeforeCursorHash: cursor, AfterCursorHash: cursor,
		RangeComplete: true, VerifiedAt: wire.NewTime(time.Now()),
	}
}

func TestHardCreditLimit(t *testing.T) {
	for _, unpriced := range []bool{true, false} {
		h := start(t, open(t, owners.Options{Model: pin(wire.SourceHosted), Unpriced: unpriced}))
		preflight := as[wire.Preflight](h.post(events, wire.PreflightPath(h.id()), wire.PreflightRequest{ContractVersion: 1}))
		equal(t, "preflight", preflight.IsPriced, !unpriced)
		equal(t, "fully priced", h.turn(uuid.New(), "hi", "a").Snapshot.CopilotTotals.IsFullyPriced, !unpriced)
	}

	h := start(t, open(t, owners.Options{Model: pin(wire.SourceHosted), HardCreditLimit: new(wire.NewDecimal(3, 0))}))
	equal(t, "quote", h.turn(uuid.New(), "one", "a").Snapshot.Quote.Amount.String(), "1.5")
	equal(t, "total", h.turn(uuid.New(), "two", "b").Snapshot.CopilotTotals.Amounts[0].Amount.String(), "3")
	id := uuid.New()
	h.authorizeTurn(id, "three").ok()
	d := as[wire.BeginResult](h.begin(id, "three")).Denial
	equal(t, "sealed", d.CanonicalPayloadHash == d.Seal() && d.DispatchHash == d.ComputeDispatchHash(), true)
	noSend := func(quiet wire.QuietRange) reply {
		e := wire.NoSend{
			ContractVersion: 1, RuntimeInstanceID: h.id(), RegistrationRevision: 1, DispatchID: id, QuietRange: quiet,
			DenialReceiptHash: d.CanonicalPayloadHash, RegistrationHash: h.reg.Hash(), SourceHash: h.source.CanonicalPayloadHash,
		}
		e.CanonicalPayloadHash = e.Seal()
		return h.post(orchestrator, wire.PathNoSend, wire.NoSendRequest{Authorization: h.auth, Denial: *d, Evidence: e})
	}
	moved := h.quiet()
	moved.ObservedEventCount++
	noSend(moved).want(403, wire.CodeNativeCreditDenialInvalid)
	stored := as[wire.NoSend](noSend(h.quiet()))
	read := h.post(orchestrator, wire.PathDenialLookup, wire.DenialLookup{Authorization: h.auth, DispatchID: id, Stage: d.Stage})
	equal(t, "read back", wire.Same(as[wire.DenialRecord](read), wire.DenialRecord{Receipt: d, NoSend: &stored}), true)
}

func TestZeroCreditGuard(t *testing.T) {
	h := start(t, open(t, owners.Options{Model: pin(wire.SourceHosted), HardCreditLimit: &wire.Decimal{}}))
	g := wire.Guard{
		ContractVersion: 1, Stage: wire.GuardHostPreQueue, Code: wire.GuardHardLimitZero, Registration: h.reg, RegistrationHash: h.reg.Hash(),
		RequestID: uuid.New(), RequestHash: wire.HashText("request"), SourceHash: h.source.CanonicalPayloadHash,
		SourceGrantID: h.observe.GrantID, SourceGrantRevision: 1, RecordedAt: wire.NewTime(time.Now()),
	}
	record := func() reply {
		return h.post(orchestrator, wire.PathGuardRecord, wire.GuardRequest{Authorization: h.auth, Receipt: g})
	}
	record().want(403, wire.CodeNativeCreditDenialInvalid) // not sealed
	g.CanonicalPayloadHash = g.Seal()
	record().ok()
	e := wire.ZeroProof{
		ContractVersion: 1, RuntimeInstanceID: h.id(), RegistrationRevision: 1, ExecutionFence: 1, RequestID: g.RequestID, Stage: g.Stage,
		GuardReceiptHash: g.CanonicalPayloadHash, RegistrationHash: g.RegistrationHash, SourceHash: g.SourceHash,
		SourceGrantID: g.SourceGrantID, SourceGrantRevision: 1, QuietRange: h.quiet(),
	}
	e.CanonicalPayloadHash = e.Seal()
	h.post(orchestrator, wire.PathZeroProof, wire.ZeroProofRequest{Authorization: h.auth, Receipt: g, Evidence: e}).ok()
	read := as[wire.FixedCreditDenial](h.post(orchestrator, wire.PathGuardLookup, wire.GuardLookup{
		Authorization: h.auth, RuntimeInstanceID: h.id(), RegistrationRevision: 1, ExecutionFence: 1,
		Stage: g.Stage, RequestID: g.RequestID, RequestHash: g.RequestHash,
	}))
	equal(t, "read back", wire.Same(read, wire.FixedCreditDenial{Receipt: g, Evidence: &e}), true)
	g.RequestHash = wire.HashText("other")
	g.CanonicalPayloadHash = g.Seal()
	record().want(409, wire.CodeA2AMessageConflict)
}

func TestJournalPages(t *testing.T) {
	o := open(t, owners.Options{})
	h := start(t, o)
	for range 11 {
		granted(t, 10, 0, "", h.writeCache)
	}
	first := as[wire.JournalPage](h.get(events, wire.JournalPath(h.session(), "")))
	last := as[wire.JournalPage](h.get(events, wire.JournalPath(h.session(), *first.NextCursor)))
	equal(t, "pages", [...]bool{first.HasMore, last.HasMore}, [...]bool{true, false})
	for i, event := range append(first.Events, last.Events...) {
		equal(t, "position", event.Position, int64(i+1))
	}
	equal(t, "events", len(first.Events)+len(last.Events), 111)
	equal(t, "payload", must.Get(last.Events[0].ReadPayload()).Cache.Material.SHA256, wire.HashText("\x00cache"))
	equal(t, "entries", len(must.Get(o.Journal())), 111)
}

// BenchmarkTurn is the writes of a workflow turn, one after another, with this test's client.
func BenchmarkTurn(b *testing.B) {
	h := start(b, open(b, owners.Options{}))
	for b.Loop() {
		h.turn(uuid.New(), "hi", "hello")
	}
}

// BenchmarkCheck is the five reads of an authority check, likewise.
func BenchmarkCheck(b *testing.B) {
	h := start(b, open(b, owners.Options{}))
	for b.Loop() {
		h.registration().ok()
		h.get(environment, wire.PlacementPath(h.reg.Binding)).ok()
		h.get(orchestrator, wire.SkillsPath(h.id())).ok()
		h.post(identity, wire.PathSourceVerify, h.auth).ok()
		h.verifyModel().ok()
	}
}

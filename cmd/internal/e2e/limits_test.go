package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

const sentence = "The quick brown fox jumps over the lazy dog. "

func capacity(tokens int) option { return func(o *stack.Options) { o.Owners.MaxPromptTokens = tokens } }

// credits is a hard limit, in the cost of one scripted reply.
func credits(replies int64) option {
	return func(o *stack.Options) {
		o.Owners.HardCreditLimit = new(wire.NewDecimal(replies*scripted.DefaultUsage.NanoAIU, 9))
	}
}

func TestOfFiftyCallsAtOnceOnlyTheLimitRuns(t *testing.T) {
	const limit = 7
	each(t, map[string]option{
		"the binding's": func(o *stack.Options) { o.Owners.MaxToolCalls = limit },
		"the host's":    harness.Setting("Limits__ToolCallsPerTurn", "7"),
	}, func(t *testing.T, limited option) {
		r := start(t, limited)
		r.Scripted.SetScript(scripted.Always(scripted.Together(slices.Repeat([]scripted.Reply{scripted.Bash("echo call >> runs")}, 50)...)))
		r.fails(r.send(message("do it all")), wire.CodeToolCallLimitExhausted, wire.SentYes)
		must.Equal(r, "runs of the tool", r.ran("call"), limit)
		must.Equal(r, "model requests", r.Scripted.Count(), 1)
		r.ledgerBalances()
		r.works()
	})
}

func TestTheLimitOnModelTurnsHoldsAcrossHosts(t *testing.T) {
	t.Parallel()
	r := start(t, func(o *stack.Options) { o.Owners.MaxModelTurns = 2 })
	first := message("first")
	r.answers(first)
	r.replace()
	r.works()
	r.fails(r.send(message("third")), wire.CodeModelTurnLimitExhausted, wire.SentNo)
	r.answers(first)
	must.Equal(r, "model requests", r.Scripted.Count(), 2)
	must.Equal(r, "texts in the journal", len(r.texts()), 4)
}

func TestAnEndlessToolLoopEnds(t *testing.T) {
	t.Parallel()
	r := start(t, harness.Setting("Limits__ModelRequestsPerTurn", "5"))
	r.Scripted.SetScript(scripted.Always(scripted.View(".")))
	r.fails(r.send(message("look for ever")), wire.CodeModelRequestLimitExhausted, wire.SentYes)
	must.Equal(r, "model requests", r.Scripted.Count(), 5)
	r.ledgerBalances()
	r.works()
}

func TestSilenceAndTotalTimeEachEndATurn(t *testing.T) {
	type limit struct {
		setting string
		endless func(rig) *activity
		code    wire.Code
	}
	each(t, map[string]limit{
		"silence":          {"Timeouts__Silence", rig.endlessStream, wire.CodeTurnSilenceExceeded},
		"total time":       {"Timeouts__Turn", rig.endlessShell, wire.CodeTurnTimeExceeded},
		"a tool's silence": {"Timeouts__ToolSilence", rig.endlessShell, wire.CodeToolSilenceExceeded},
	}, func(t *testing.T, c limit) {
		r := start(t, harness.Setting(c.setting, "2s"))
		work := c.endless(r)
		r.fails(must.Receive(r, "the turn", r.busy(work)), c.code, wire.SentYes)
		must.Receive(r, "the work to stop", work.stopped)
		r.ledgerBalances()
		r.works()
	})
}

func TestABusyTurnOutlastsTheLimitOnSilence(t *testing.T) {
	t.Parallel()
	r := start(t, harness.Setting("Timeouts__Silence", "2s"))
	until := time.Now().Add(3 * time.Second)
	r.Scripted.SetScript(func(request *scripted.Request) scripted.Reply {
		if time.Now().Before(until) {
			return scripted.Bash("sleep 0.3")
		}
		return obey(request)
	})
	r.answers(message("take your time"))
}

func TestZeroCreditSendsNothingAndProvesIt(t *testing.T) {
	each(t, turnPaths, func(t *testing.T, path option) {
		r := start(t, path, hosted, credits(0))
		m := message("hello")
		denial := harness.Refused(r, r.send(m), wire.CodeCostBudgetExhausted)
		must.Equal(r, wire.HeaderSent, denial.Sent, wire.SentNo)
		guard := denial.FixedCreditGuard
		if guard == nil || guard.Evidence == nil || guard.Receipt.RequestID != m.ID {
			t.Fatalf("the denial's evidence is %+v", guard)
		}
		must.Equal(r, "a retry's evidence", encode(r, harness.Refused(r, r.send(m), wire.CodeCostBudgetExhausted).FixedCreditGuard), encode(r, guard))
		read, err := r.Host().Client().ReadGuard(t.Context(), wire.GuardReadRequest{Proof: r.Host().Proof(), RequestID: m.ID, RequestHash: guard.Receipt.RequestHash})
		must.OK(r, err)
		must.Equal(r, "Orchestrator's evidence", encode(r, read), encode(r, guard))
		must.Equal(r, "model requests", r.Scripted.Count(), 0)
		must.Equal(r, "the journal", r.texts(), nil)
	})
}

func TestSpentCreditIsDeniedAtBeginWithProofThatNothingWasSent(t *testing.T) {
	t.Parallel()
	r := open(t, hosted, credits(2))
	calls := r.record()
	r.replace()
	r.inOrder(calls.points(), registerSource, wire.PatternPreflight, writeConfig)
	r.works()
	r.works()
	m := message("one too many")
	for range 2 {
		r.fails(r.send(m), wire.CodeCostBudgetExhausted, wire.SentNo)
	}
	record, err := r.Host().Client().ReadDenial(t.Context(), wire.DenialReadRequest{Proof: r.Host().Proof(), DispatchID: m.ID, Stage: wire.DenialNativeTurnBegin})
	must.OK(r, err)
	if record.Receipt == nil || record.NoSend == nil || record.NoSend.DenialReceiptHash != record.Receipt.CanonicalPayloadHash {
		t.Errorf("Orchestrator's record is %+v", record)
	}
	must.Equal(r, "model requests", r.Scripted.Count(), 2)
	must.Equal(r, "texts in the journal", len(r.texts()), 4)
}

func TestABindingThatCannotBeHonouredFailsActivation(t *testing.T) {
	type binding struct {
		options []option
		code    wire.Code
	}
	each(t, map[string]binding{
		"credit outside a workflow":     {[]option{hosted, credits(1), unbound}, wire.CodeUsageAffinityUnavailable},
		"tool limit outside a workflow": {[]option{unbound, func(o *stack.Options) { o.Owners.MaxToolCalls = 1 }}, wire.CodeNumericLimitsUnsupported},
		"pin of another model":          {[]option{harness.Setting("ModelBindings__default__ModelId", "other")}, wire.CodeModelBindingPinMismatch},
		"pin of another revision":       {[]option{harness.Setting("ModelBindingsRevision", "2")}, wire.CodeModelBindingPinMismatch},
		"model of the other source": {[]option{hosted,
			harness.Setting("ModelBindings__default__SourceMode", string(wire.SourceBYOK)),
			harness.Setting("ModelBindings__default__Provider__Type", string(wire.ProviderOpenAI)),
			harness.Setting("ModelBindings__default__Provider__BaseUrl", "http://127.0.0.1:1/v1"),
		}, wire.CodeModelSourceModeMismatch},
		"disabled model":          {[]option{harness.Setting("ModelBindings__default__Enabled", "false")}, wire.CodeModelDisabled},
		"capacity below any turn": {[]option{capacity(2000)}, wire.CodePromptCapacityExceeded},
	}, func(t *testing.T, c binding) {
		r := open(t, c.options...)
		harness.Refused(r, r.Replace(t.Context()), c.code)
		must.Equal(r, "model requests", r.Scripted.Count(), 0)
		must.Equal(r, "events in the journal", len(r.journal()), 0)
	})
}

func TestAnOversizePromptIsRefusedBeforeAnythingIsSpent(t *testing.T) {
	each(t, map[string]string{
		"many words":    strings.Repeat(sentence, 700),
		"one long word": strings.Repeat("qzxjvk", 4000),
	}, func(t *testing.T, prompt string) {
		r := start(t, capacity(10_000))
		r.fails(r.send(message(prompt)), wire.CodePromptCapacityExceeded, wire.SentNo)
		status, err := r.Status()
		must.OK(r, err)
		must.Equal(r, "turns admitted", status.ModelTurns, 0)
		must.Equal(r, "model requests", r.Scripted.Count(), 0)
		must.Equal(r, "texts in the journal", len(r.texts()), 0)
		r.works()
	})
}

func TestTheLedgerEqualsTheProvidersTotalThroughCompaction(t *testing.T) {
	t.Parallel()
	r := start(t, capacity(12_000))
	r.Scripted.SetScript(func(request *scripted.Request) scripted.Reply {
		reply := obey(request)
		reply.Usage = &scripted.Usage{Input: int64(len(request.Body) / 4), Output: int64(len(reply.Text) / 4)}
		return reply
	})
	for range 12 {
		r.answers(message(strings.Repeat(sentence, 50) + "End."))
		r.ledgerBalances()
	}
	must.Equal(r, "whether history was compacted", slices.ContainsFunc(r.Scripted.Requests(), func(q *scripted.Request) bool { return q.Compaction }), true)
	must.Equal(r, "flagged requests", r.usage().Flagged, 0)
	must.Equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
	r.works()
	r.ledgerBalances()
}

func TestUsageThatCannotBeKnownIsFlaggedAndTheRestIsCounted(t *testing.T) {
	each(t, map[string]scripted.Reply{
		"timed out, then retried": scripted.Fail(http.StatusGatewayTimeout, "no word from the model"),
		"cut, then retried":       {Text: "half an", Cut: true},
		"never reported":          {Calls: scripted.View(".").Calls, NoUsage: true},
	}, func(t *testing.T, first scripted.Reply) {
		r := start(t)
		r.Scripted.SetScript(scripted.Sequence(first, scripted.Say(answerTo("hello"))))
		r.answers(message("hello"))
		r.ledgerBalances()
		records, err := r.Owners.UsageRecords()
		must.OK(r, err)
		var counts []*int64
		for _, record := range records {
			if record.Flagged() {
				counts = append(counts, record.Usage.InputTokens, record.Usage.OutputTokens)
			}
		}
		must.Equal(r, "the flagged counts", counts, []*int64{nil, nil})
	})
}

func TestUsageThatAnOwnerRefusesIsLoggedAndStopsTheTurns(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.refuseAll(ownerstest.Refuse(http.StatusBadRequest, wire.CodeRequestInvalid), wire.PathUsage)
	r.fails(r.send(message("paid for")), wire.CodeUsagePersistenceFailed, wire.SentYes)
	r.fails(r.send(message("next")), wire.CodeUsagePersistenceFailed, wire.SentNo)
	harness.Refused(r, r.Host().Client().Ready(t.Context()), wire.CodeHostNotReady)
	r.Host().Stop()
	r.logged("usage is unsettled")
}

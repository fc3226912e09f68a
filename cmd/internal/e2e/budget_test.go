package e2e

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func maxTokens(limit wire.TokenLimit) option {
	return func(o *stack.Options) { o.Budget.MaxTokens = limit }
}

func maxCost(limit string) option {
	return func(o *stack.Options) { must.Do(o.Budget.MaxCost.UnmarshalText([]byte(limit))) }
}

func price(text string) option {
	return func(o *stack.Options) {
		o.Model.Options.Price = new(wire.Price)
		must.Do(o.Model.Options.Price.UnmarshalText([]byte(text)))
	}
}

// billing is a provider that counts a prompt by its length. Its model would write so many tokens, and stops at the request's limit.
func billing(bytesPerToken int, output int64, reply scripted.Reply) scripted.Script {
	return func(r *scripted.Request) scripted.Reply {
		billed := reply
		if r.Compaction {
			billed = scripted.Say(scripted.Summary)
		}
		billed.Usage = &scripted.Usage{Input: int64(len(r.Body) / bytesPerToken), Output: output}
		if limit := r.OutputLimit(); 0 < limit && limit < output {
			billed.Text, billed.Calls, billed.Truncated, billed.Usage.Output = "cut short", nil, true, limit
		}
		return billed
	}
}

var loop = scripted.Bash("seq 500")

func (r rig) billed() int64 { return r.Scripted.Total().Input + r.Scripted.Total().Output }

func (r rig) spending() owners.UsageReport { return must.Value(r.Owners.UsageReport())(r) }

// restart goes on with the conversation under other options.
func (r rig) restart(options ...option) rig {
	must.OK(r, r.Close())
	return start(r.T, append(options, harness.After(r.Stack))...)
}

var modelFormats = map[string]option{
	"completions": func(o *stack.Options) { o.Model.Name, o.Model.API = "gpt-4o", wire.APICompletions },
	"reasoning":   func(o *stack.Options) { o.Model.Name, o.Model.API = "o3", wire.APICompletions },
	"responses":   func(o *stack.Options) { o.Model.Name, o.Model.API = "gpt-5", wire.APIResponses },
	"anthropic":   func(o *stack.Options) { o.Model.Name, o.Model.Provider = "claude-sonnet-4.5", wire.ProviderAnthropic },
	"hosted":      func(o *stack.Options) { o.Model.Hosted = true },
}

func TestABudgetEndsALoopingTurn(t *testing.T) {
	const limit = 100_000
	each(t, map[string]int{"prose": 4, "dense text": 2}, func(t *testing.T, bytesPerToken int) {
		r := start(t, maxTokens(limit), func(o *stack.Options) { o.Owners.MaxModelTurns = 1 })
		r.Scripted.SetScript(billing(bytesPerToken, 1000, loop))
		err := r.send(message("loop"))
		r.fails(err, wire.CodeTokenLimitExhausted, wire.SentYes)
		t.Logf("%d requests were billed %d tokens: %v", r.Scripted.Count(), r.billed(), err)
		next := int64(len(r.lastRequest().Body)/bytesPerToken) + 2000
		must.Equal(r, "whether the limit held, and less than a request was left", limit-next < r.billed() && r.billed() <= limit, true)
		must.Equal(r, "the tokens that the owners have", r.spending().Spending.Total(), r.billed())
		r.ledgerBalances()
	})
}

func TestAResponseIsCutAtTheBudgetAndNotContinued(t *testing.T) {
	const limit = 18_000
	each(t, modelFormats, func(t *testing.T, format option) {
		r := start(t, format, maxTokens(limit))
		r.Scripted.SetScript(billing(4, 10, scripted.Say("hello")))
		r.Ask("first")
		r.Scripted.SetScript(billing(4, 1_000_000, scripted.Say("endless")))
		r.fails(r.send(message("write")), wire.CodeTokenLimitExhausted, wire.SentYes)
		t.Logf("billed %d tokens, after asking for %d", r.billed(), r.lastRequest().OutputLimit())
		must.Equal(r, "model requests", r.Scripted.Count(), 2)
		must.Equal(r, "whether the limit was all but reached", limit-100 < r.billed() && r.billed() <= limit, true)
	})
}

// The worst case: no count has corrected the estimate yet, the text is dense, and the model writes all that it may.
func TestALimitIsPassedOnlyByTheErrorOfOnePrompt(t *testing.T) {
	t.Parallel()
	const limit = 30_000
	r := start(t, maxTokens(limit))
	r.Scripted.SetScript(billing(2, 1_000_000, scripted.Say("endless")))
	r.fails(r.send(message("write")), wire.CodeTokenLimitExhausted, wire.SentYes)
	counted, estimated := r.Scripted.Total().Input, int64(len(r.lastRequest().Body)/3)
	t.Logf("billed %d tokens, for a prompt of %d that was estimated at %d", r.billed(), counted, estimated)
	must.Equal(r, "whether the excess is the estimate's error", r.billed()-limit < counted-estimated+50, true)
	must.Equal(r, "model requests", r.Scripted.Count(), 1)
}

func TestWhatWasSpentOutlastsEveryHost(t *testing.T) {
	t.Parallel()
	r := start(t, maxTokens(100_000))
	r.Scripted.SetScript(scripted.Always(scripted.Reply{Text: "dear", Usage: &scripted.Usage{Input: 60_000, Output: 10}}))
	r.Ask("first")
	r.fails(r.send(message("too dear")), wire.CodeTokenLimitExhausted, wire.SentNo)
	r = r.restart(maxTokens(60_500))
	stillSpent := func() {
		t.Helper()
		r.fails(r.send(message("too dear")), wire.CodeTokenLimitExhausted, wire.SentNo)
		must.Equal(r, "model requests", r.Scripted.Count(), 0)
	}
	stillSpent()
	must.OK(t, r.Suspend(t.Context()))
	must.OK(t, r.Resume(t.Context()))
	stillSpent()
	r = r.restart(maxTokens(60_500), func(o *stack.Options) { o.Model.Name = "another" })
	must.Equal(r, "the recovery", r.Host().RecoveryMode(), wire.RecoveryJournalRebuild)
	stillSpent()
	r = r.restart(maxTokens(200_000))
	r.answers(message("second"))
	must.Contain(t, string(r.lastRequest().Body), "first")
}

func TestARequestInFlightStaysSpentIfItsHostIsKilled(t *testing.T) {
	t.Parallel()
	const limit = 20_000
	r := start(t, maxTokens(limit))
	r.Scripted.SetScript(scripted.Always(scripted.Reply{Text: "so far", Stall: make(chan struct{})}))
	m := message("write")
	outcome := r.Begin(m)
	must.Eventually(t, "the model request", func() bool { return r.Scripted.Count() == 1 })
	r.Kill()
	must.Equal(t, "whether the turn failed", <-outcome != nil, true)
	r.replace()
	refusal := harness.Refused(t, r.send(message("again")), wire.CodeTokenLimitExhausted)
	must.Contain(t, refusal.Detail, "an estimated 20000 tokens")
	turn := r.spending().Turns[0]
	must.Equal(t, "the turn that was charged", turn.MessageID, m.ID)
	must.Equal(t, "its tokens", []int64{turn.Total(), turn.Estimated, turn.Output}, []int64{limit, limit, r.lastRequest().OutputLimit()})
}

func TestUsageThatIsNotReportedCountsAtItsEstimate(t *testing.T) {
	const limit = 60_000
	long := strings.Repeat(sentence, 200)
	each(t, modelFormats, func(t *testing.T, format option) {
		r := start(t, format, maxTokens(limit))
		r.Scripted.SetScript(scripted.Always(scripted.Reply{Text: long, ChunkRunes: 50, Calls: loop.Calls, NoUsage: true}))
		r.fails(r.send(message("loop")), wire.CodeTokenLimitExhausted, wire.SentYes)
		var bytes int
		for _, request := range r.Scripted.Requests() {
			bytes += len(request.Body) + len(long)
		}
		spent := r.spending().Spending
		t.Logf("%d requests and their answers had %d bytes, and count as %d tokens", spent.Requests, bytes, spent.Estimated)
		must.Equal(t, "whether the loop ran, and is estimated at 2.5 to 3.5 bytes a token", spent.Requests > 1 && 5*spent.Estimated < 2*int64(bytes) && 7*spent.Estimated > 2*int64(bytes), true)
	})
}

func TestEveryAttemptIsChargedForWhatItMayHaveCost(t *testing.T) {
	t.Parallel()
	r := start(t, maxTokens(40_000))
	r.Scripted.SetScript(scripted.Sequence(
		scripted.Reply{Status: http.StatusTooManyRequests, Header: map[string]string{"Retry-After-Ms": "1"}},
		scripted.Reply{Text: "broken", Cut: true}, scripted.Say("whole")))
	must.Equal(t, "the answer", r.Ask("try"), "whole")
	spent, prompt := r.spending().Spending, int64(len(r.lastRequest().Body)/3)
	must.Equal(t, "requests, and counted tokens", []int64{spent.Requests, spent.Total() - spent.Estimated}, []int64{3, 110})
	must.Equal(t, "whether one prompt was estimated", prompt-100 < spent.Estimated && spent.Estimated < 2*prompt, true)
}

func TestAHoldIsLiftedIfItsRequestNeverLeaves(t *testing.T) {
	t.Parallel()
	r := start(t, maxTokens(20_000), harness.Setting("Timeouts__Outage", "200ms"))
	r.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
		if call.Pattern == wire.PathHold && call.Stage == ownerstest.After {
			return ownerstest.ErrDrop
		}
		return nil
	})
	r.fails(r.send(message("lost")), wire.CodeOwnerUnavailable, wire.SentNo)
	r.Owners.Intercept(nil)
	r.answers(message("next"))
	must.Equal(t, "the tokens spent", r.spending().Spending.Total(), r.billed())
}

func TestCostStaysSpentWhenThePriceChanges(t *testing.T) {
	t.Parallel()
	dear := scripted.Always(scripted.Reply{Text: "dear", Usage: &scripted.Usage{Input: 10_000, CacheRead: 8000, Output: 1000, Reasoning: 600}})
	ask := func(r rig) rig {
		r.Scripted.SetScript(dear)
		r.Ask("spend")
		return r
	}
	r := ask(start(t))
	r = ask(r.restart(price("3,15,0.3"), maxCost("1")))
	r = ask(r.restart(price("0.1,0.2"), maxCost("1")))
	var costs []string
	for _, turn := range r.spending().Turns {
		costs = append(costs, turn.Cost.String())
	}
	must.Equal(t, "the turns' costs", costs, []string{"0", "0.0234", "0.0012"})

	// The first turn had no price, so it counts at today's.
	r = r.restart(price("0.1,0.2"), maxCost("0.026"))
	refusal := harness.Refused(t, r.send(message("more")), wire.CodeCostLimitExhausted)
	must.Contain(t, refusal.Detail, "limit is 0.026, it has spent 0.0258,")
}

func TestOnlyABudgetNeedsTheRoutesForSpending(t *testing.T) {
	t.Parallel()
	var asked atomic.Int64
	lacking := func(_ context.Context, call *ownerstest.Call) error {
		if call.Header.Del(wire.HeaderCharge); call.Pattern != wire.PathSpending && call.Pattern != wire.PathHold {
			return nil
		}
		asked.Add(1)
		return ownerstest.Refuse(http.StatusNotFound, wire.CodeRouteNotFound)
	}
	r := open(t)
	r.Owners.Intercept(lacking)
	r.replace()
	r.answers(message("free"))
	must.Equal(t, "calls of the routes", asked.Load(), 0)
	must.Equal(t, "the tokens spent", r.spending().Spending.Total(), r.billed())

	r = open(t, maxTokens(1_000_000))
	r.Owners.Intercept(lacking)
	harness.Refused(t, r.Replace(t.Context()), wire.CodeSpendingUnavailable)
	r.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
		if call.Pattern == wire.PathSpending {
			call.Reply = []byte("{}")
		}
		return nil
	})
	harness.Refused(t, r.Replace(t.Context()), wire.CodeOwnerContractInvalid)
}

func TestCompactionSharesTheBudget(t *testing.T) {
	const limit = 250_000
	t.Parallel()
	r := start(t, capacity(16_000), maxTokens(limit))
	r.Scripted.SetScript(billing(4, 500, scripted.Bash("seq 1500")))
	r.fails(r.send(message("loop")), wire.CodeTokenLimitExhausted, wire.SentYes)
	var summaries int
	for _, request := range r.Scripted.Requests() {
		if request.Compaction {
			summaries++
			must.Equal(t, "whether a summary has room", request.OutputLimit() >= 8192, true)
		}
	}
	t.Logf("%d requests, %d for a summary, were billed %d tokens", r.Scripted.Count(), summaries, r.billed())
	must.Equal(t, "whether there were summaries, and the limit held", summaries > 0 && r.billed() <= limit, true)
	r.ledgerBalances()
	r = r.restart(capacity(16_000), maxTokens(2*limit))
	r.Ask("go on")
	must.Contain(t, string(r.lastRequest().Body), "summarised by the scripted model")
}

func TestABudgetAsksForNoMoreOutputThanTheModelHas(t *testing.T) {
	each(t, map[string]string{
		"by its size":    "max_tokens is too large: 32768. This model supports at most 8192 completion tokens, whereas you provided 32768.",
		"in other words": "This model only supports max_tokens of up to 8192.",
		"by its context": "This model's maximum context length is 16384 tokens. However, you requested 40000 tokens (7232 in the messages, 32768 in the completion).",
	}, func(t *testing.T, complaint string) {
		r := start(t, maxTokens(1_000_000))
		r.Scripted.SetScript(func(request *scripted.Request) scripted.Reply {
			if request.OutputLimit() > 8192 {
				return scripted.Fail(http.StatusBadRequest, complaint)
			}
			return obey(request)
		})
		r.answers(message("first"))
		r.replace()
		r.answers(message("second"))
		var limits []int64
		for _, request := range r.Scripted.Requests() {
			limits = append(limits, request.OutputLimit())
		}
		must.Equal(t, "the limits asked for", limits, []int64{32_768, 16_384, 8192, 8192})
	})
}

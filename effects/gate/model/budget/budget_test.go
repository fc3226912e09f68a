package budget_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/agenthost/agenthost/effects/gate/model/budget"
	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// The test keeps its own books, in whole billionths.
func TestAnAllotmentIsAllThatFitsAndNoMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(name string, least, most int64) int64 { return rapid.Int64Range(least, most).Draw(t, name) }
		in, out := draw("input price", 0, 5000), draw("output price", 0, 50_000)
		maxTokens, maxCost, earlier := draw("tokens", 0, 50_000), draw("cost", 0, 500_000_000), draw("earlier", 0, 20_000)
		e := gated.Estimate{Prompt: draw("prompt", 0, 20_000), MinOutput: draw("least", 1, 256), MaxOutput: draw("most", 256, 32_768)}
		limits := wire.Budget{MaxTokens: wire.TokenLimit(maxTokens), MaxCost: wire.CostLimit{Decimal: wire.NewDecimal(maxCost, 9)}}
		a := budget.Account{Price: &wire.Price{Input: wire.NewDecimal(in, 3), Output: wire.NewDecimal(out, 3)}, Conversation: limits}
		a.Earlier = a.Charge(gated.Usage{InputTokens: &earlier, OutputTokens: new(int64)})
		if rapid.Bool().Draw(t, "the turn's own") {
			a.Conversation, a.Turn, a.Spent = wire.Budget{}, limits, a.Earlier
		}
		fits := func(output int64) bool {
			input := earlier + e.Prompt
			return (maxTokens == 0 || input+output <= maxTokens) && (maxCost == 0 || input*in+output*out <= maxCost)
		}

		switch got, err := a.Allot(e); {
		case err != nil:
			if fits(e.MinOutput) {
				t.Fatalf("refused with %v", err)
			}
		case !fits(got.Output) || got.Output < e.MinOutput || got.Output > e.MaxOutput || got.Output < e.MaxOutput && fits(got.Output+1):
			t.Fatalf("allotted %d tokens of output", got.Output)
		case got.Cost != wire.NewDecimal(e.Prompt*in+got.Output*out, 9):
			t.Fatalf("holds %s", got.Cost)
		}
	})
}

func TestOnlyWhatTheProviderLeftOutIsEstimated(t *testing.T) {
	var price wire.Price
	must.OK(t, price.UnmarshalText([]byte("3,15,0.3")))
	got := budget.Account{Price: &price}.Charge(gated.Usage{InputTokens: new(int64(1000)), CacheReadTokens: new(int64(900)), Estimated: wire.Tokens{Input: 5000, Output: 70}})
	want := wire.Spending{Requests: 1, Tokens: wire.Tokens{Input: 1000, Cached: 900, Output: 70}, Estimated: 70, Cost: wire.NewDecimal(1620, 6)}
	must.Equal(t, "the charge", got, want)
}

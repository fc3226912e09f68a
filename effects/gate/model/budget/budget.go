// Package budget does the arithmetic of budgets: what a model request has cost,
// and how much output the next one may ask for. It is exact, and does no I/O.
//
// Before a request leaves, the gate estimates its prompt as if none were cached,
// and [Account.Allot] finds the output that fits. Under a conversation's budget,
// Orchestrator then counts both as spent: a hold. [Account.Charge] replaces that.
package budget

import (
	"cmp"
	"fmt"
	"math/big"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/spec/wire"
)

// Account is one turn's spending, and the budgets that it counts against.
type Account struct {
	// Price is nil if the model has none. No budget may then limit the cost.
	Price              *wire.Price
	Conversation, Turn wire.Budget
	// Earlier is what the conversation spent before the turn, and Spent what the turn has since.
	Earlier, Spent wire.Spending
	// Today is the user's, as it stood before the turn.
	Today wire.Allowance
}

// Allot returns the most that a request may spend: its prompt, and as much of its output as
// every limit leaves room for. If one leaves too little, the error names it.
func (a Account) Allot(e gated.Estimate) (wire.Spending, error) {
	output, all, today := e.MaxOutput, a.Earlier.Plus(a.Spent), a.Today.Spent.Plus(a.Spent)
	for _, l := range []limit{
		{wire.CodeTokenLimitExhausted, "conversation", tokens(a.Conversation.MaxTokens), all, count},
		{wire.CodeCostLimitExhausted, "conversation", a.Conversation.MaxCost.Decimal, all, a.cost},
		{wire.CodeTurnTokenLimitExhausted, "turn", tokens(a.Turn.MaxTokens), a.Spent, count},
		{wire.CodeTurnCostLimitExhausted, "turn", a.Turn.MaxCost.Decimal, a.Spent, a.cost},
		{wire.CodeDailyLimitExhausted, "day", tokens(a.Today.MaxTokens), today, count},
		{wire.CodeDailyLimitExhausted, "day", a.Today.MaxCost.Decimal, today, a.cost},
	} {
		if l.most.Sign() == 0 {
			continue
		}
		if output = l.room(e.Prompt, output); output < e.MinOutput {
			return wire.Spending{}, l.refusal(wire.Tokens{Input: e.Prompt, Output: e.MinOutput})
		}
	}
	return a.spending(wire.Tokens{Input: e.Prompt, Output: output}, e.Prompt+output), nil
}

// Charge returns what a request has spent. A count that the provider did not give is the gate's estimate.
func (a Account) Charge(u gated.Usage) wire.Spending {
	var estimated int64
	known := func(counted *int64, estimate int64) int64 {
		if counted == nil {
			estimated += estimate
		}
		return *cmp.Or(counted, &estimate)
	}
	used := wire.Tokens{Input: known(u.InputTokens, u.Estimated.Input), Output: known(u.OutputTokens, u.Estimated.Output)}
	used.Cached = min(known(u.CacheReadTokens, 0), used.Input)
	return a.spending(used, estimated)
}

func (a Account) spending(used wire.Tokens, estimated int64) wire.Spending {
	s := wire.Spending{Requests: 1, Tokens: used, Estimated: estimated, Unpriced: used}
	if a.Price != nil {
		s.Cost, s.Unpriced = a.cost(s), wire.Tokens{}
	}
	return s
}

// cost counts the tokens that had no price at today's, so that a limit which is set late does not start from zero.
func (a Account) cost(s wire.Spending) wire.Decimal {
	const perMillion = 6
	if a.Price == nil { // The owners have set a limit that they cannot mean.
		return s.Cost
	}
	at := func(price wire.Decimal, tokens int64) wire.Decimal {
		return price.Mul(wire.NewDecimal(tokens, perMillion))
	}
	u := s.Unpriced
	return s.Cost.Add(at(a.Price.Input, max(u.Input-u.Cached, 0))).Add(at(a.Price.Cached, u.Cached)).Add(at(a.Price.Output, u.Output))
}

func count(s wire.Spending) wire.Decimal { return tokens(s.Total()) }

func tokens[N ~int64](n N) wire.Decimal { return wire.NewDecimal(int64(n), 0) }

// limit is one of a turn's six. measure puts spending in the limit's own unit, tokens or money.
type limit struct {
	code    wire.Code
	of      string
	most    wire.Decimal
	spent   wire.Spending
	measure func(wire.Spending) wire.Decimal
}

func (l limit) needs(t wire.Tokens) wire.Decimal {
	return l.measure(wire.Spending{Tokens: t, Unpriced: t})
}

// room returns how much of the wanted output fits after a prompt. It is negative if the prompt itself does not.
func (l limit) room(prompt, wanted int64) int64 {
	left := l.most.Rat()
	left.Sub(left, l.measure(l.spent).Add(l.needs(wire.Tokens{Input: prompt})).Rat())
	switch {
	case left.Sign() < 0:
		return -1
	case left.Cmp(l.needs(wire.Tokens{Output: wanted}).Rat()) >= 0:
		return wanted
	}
	left.Quo(left, l.needs(wire.Tokens{Output: 1}).Rat())
	return new(big.Int).Quo(left.Num(), left.Denom()).Int64()
}

func (l limit) refusal(next wire.Tokens) error {
	spent := l.measure(l.spent).String()
	if l.spent.Estimated > 0 {
		spent += fmt.Sprintf(" (counting an estimated %d tokens that the provider did not report)", l.spent.Estimated)
	}
	return wire.Errorf(l.code, "the %s's limit is %s, it has spent %s, and the next model request needs about %s", l.of, l.most, spent, l.needs(next))
}

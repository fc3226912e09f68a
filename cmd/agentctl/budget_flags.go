package main

import "github.com/agenthost/agenthost/spec/wire"

// turnBudgetFlags bound each turn that a command sends. They are in no group, since they do not describe a stack.
type turnBudgetFlags struct {
	MaxTurnTokens *wire.TokenLimit `placeholder:"N" help:"Tokens, in and out, for a turn."`
	MaxTurnCost   *wire.CostLimit  `placeholder:"AMOUNT" help:"Money for a turn; the host needs a --price."`
}

func (f turnBudgetFlags) turnBudget() wire.Budget {
	return wire.Budget{MaxTokens: orZero(f.MaxTurnTokens), MaxCost: orZero(f.MaxTurnCost)}
}

package main

import "github.com/agenthost/agenthost/spec/wire"

// turnBudgetFlags bound each turn that a command sends. They are in no group, since they do not describe a stack.
type turnBudgetFlags struct {
	MaxTurnTokens *wire.TokenLimit `placeholder:"N" help:"Limit each turn's tokens, in and out."`
	MaxTurnCost   *wire.CostLimit  `placeholder:"AMOUNT" help:"Limit each turn's cost; needs --price."`
}

func (f turnBudgetFlags) turnBudget() wire.Budget {
	return wire.Budget{MaxTokens: orZero(f.MaxTurnTokens), MaxCost: orZero(f.MaxTurnCost)}
}

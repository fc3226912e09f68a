package terms

import (
	"errors"

	"github.com/agenthost/agenthost/spec/wire"
)

// budgetFlags bound what a conversation spends.
type budgetFlags struct {
	MaxTokens *wire.TokenLimit `group:"Limits" placeholder:"N" help:"Limit the conversation's tokens, in and out."`
	MaxCost   *wire.CostLimit  `group:"Limits" placeholder:"AMOUNT" help:"Limit the conversation's cost; needs --price."`
	Price     *wire.Price      `group:"Limits" with:"model" placeholder:"INPUT,OUTPUT[,CACHED]" help:"What a million of the model's tokens cost, such as 1.25,10,0.125."`
}

func (f budgetFlags) budget() wire.Budget {
	return wire.Budget{MaxTokens: orZero(f.MaxTokens), MaxCost: orZero(f.MaxCost)}
}

func (f budgetFlags) checkBudget() error {
	if f.MaxCost != nil && f.Price == nil {
		return errors.New("--max-cost needs the model's price: give --price INPUT,OUTPUT[,CACHED], for a million tokens")
	}
	return nil
}

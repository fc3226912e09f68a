package config

import (
	"encoding"
	"fmt"
	"maps"
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
)

// readBudget follows the model bindings, any of which the owners may choose.
func (c *Config) readBudget(s *section) {
	budget := &c.Host.Core.Budget
	optional(s, "MaxTokens", &budget.MaxTokens, unmarshaled[wire.TokenLimit],
		"The conversation's [budget](../control.md) in tokens. It needs [optional routes](../owners.md#optional-additions).")
	optional(s, "MaxCost", &budget.MaxCost, unmarshaled[wire.CostLimit],
		"The same in money. Every enabled model then needs a `Price`.")
	for _, reference := range slices.Sorted(maps.Keys(c.Host.ModelBindings)) {
		if m := c.Host.ModelBindings[reference]; budget.MaxCost.IsSet() && m.IsEnabled() && m.Options.Price == nil {
			s.fail("MaxCost", fmt.Errorf("needs a price for every model, and ModelBindings:%s has no Price", reference))
		}
	}
}

func price(value string) (*wire.Price, error) {
	p, err := unmarshaled[wire.Price](value)
	return &p, err
}

func unmarshaled[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](value string) (parsed T, _ error) {
	err := P(&parsed).UnmarshalText([]byte(value))
	return parsed, err
}

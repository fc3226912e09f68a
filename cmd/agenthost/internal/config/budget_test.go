package config

import (
	"fmt"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestALimitOnCostNeedsEveryModelsPrice(t *testing.T) {
	s := newSite(t)
	const maxCost = "AgentHost__Budget__MaxCost=2.50"
	c := must.Get(Load(s.sources(example(), maxCost, "AgentHost__Budget__MaxTokens=500000", "AgentHost__ModelBindings__coding__Price=3,15")))
	must.Equal(t, "the budget and the price", fmt.Sprint(c.Host.Core.Budget, c.Host.ModelBindings["coding"].Options.Price), "{500000 2.5} 3,15,3")
	_, err := Load(s.sources(example(), maxCost))
	must.Contain(t, fmt.Sprint(err), "Budget:MaxCost: needs a price for every model, and ModelBindings:coding has no Price")
}

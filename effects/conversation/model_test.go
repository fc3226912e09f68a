package conversation

import (
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestAProviderRevisionTakesThePlaceOfTheHostsTable(t *testing.T) {
	provider := &wire.ProviderRevision{
		ProviderID: "east", ProviderType: wire.ProviderAzure, BaseURL: "https://east.test/", Deployment: "deployed", ProviderRevision: 3,
		ConfigurationHash: wire.HashText("east"), ReasoningEfforts: []wire.ReasoningEffort{wire.EffortLow}, PromptCapacityTokens: new(9000),
	}
	binding := &wire.Binding{
		ModelSelectionReference: "east", ModelSourceMode: wire.SourceBYOK, ReasoningEffort: wire.EffortLow,
		ProviderBindingRevision: provider, ModelBindingPin: new(provider.Pin(wire.EffortLow)),
	}
	table := wire.ModelBindings{"east": {ModelID: "other", SourceMode: wire.SourceHosted}}
	m := must.Value(resolveModel(binding, table, "1"))(t)
	must.Equal(t, "the model", []any{m.ID, m.Provider.BaseURL, m.Effort, m.MaxPromptTokens}, []any{"deployed", provider.BaseURL, wire.EffortLow, 9000})

	provider.ProviderRevision++
	_, err := resolveModel(binding, table, "1")
	must.Equal(t, "with the pin of an earlier revision", wire.CodeOf(err), wire.CodeModelBindingPinMismatch)
}

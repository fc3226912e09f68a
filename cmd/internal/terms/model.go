package terms

import (
	"cmp"

	"github.com/agenthost/agenthost/effects/gate/model"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/wire"
)

// noKey stands in where the model needs no key. It has the form that a hosted session demands.
const noKey wire.Secret = "ghu_none"

// Model chooses the model. The zero value is the scripted demo.
type Model struct {
	// URL is the provider's base URL, or with Hosted that of GitHub's API.
	// If it is "", a scripted model is started to stand in for either.
	URL string
	// Name is the provider's name for the model. The default is [scripted.Name].
	Name string
	// Key is the provider's key or the GitHub token. The host gets it from Identity alone.
	Key wire.Secret
	// Hosted selects GitHub Copilot in place of a provider.
	Hosted bool
	// Provider defaults to OpenAI, and API to the one that suits the model.
	Provider        wire.ProviderType
	API             wire.ProviderAPI
	AzureAPIVersion string
	Headers         map[string]string
	Options         wire.ModelOptions
	// Effort is sent to a provider only if it is set.
	Effort wire.ReasoningEffort
	// Scripted configures the scripted model.
	Scripted scripted.Options
}

// Start fills in the defaults, and starts the scripted model if that is the one to answer.
func (m *Model) Start() (*scripted.Server, error) {
	m.Name, m.Key = cmp.Or(m.Name, scripted.Name), cmp.Or(m.Key, noKey)
	m.Provider = cmp.Or(m.Provider, wire.ProviderOpenAI)
	m.API = cmp.Or(m.API, model.DefaultAPI(*m.provider(), cmp.Or(m.Options.Family, m.Name)))
	if m.URL != "" {
		return nil, nil
	}
	script := m.Scripted
	script.Hosted = m.Hosted
	if script.Catalog == nil {
		efforts := []string{"low", "medium", "high", "xhigh"}
		script.Catalog = []scripted.CatalogEntry{{ID: m.Name, MaxPromptTokens: wire.MaxPromptTokensLimit, Multiplier: 1, Efforts: efforts}}
	}
	server, err := scripted.Start(script)
	if err != nil {
		return nil, err
	}
	if m.URL = server.URL(); !m.Hosted && m.Provider == wire.ProviderOpenAI {
		m.URL = server.BaseURL()
	}
	return server, nil
}

// binding is the model's row in the host's table. A provider does not say what
// its model can hold, so the user's limit, which may be 0, is taken as that.
func (m Model) binding(maxPromptTokens int) wire.ModelBinding {
	if m.Hosted {
		return wire.ModelBinding{ModelID: m.Name, SourceMode: wire.SourceHosted, Options: m.Options}
	}
	binding := wire.ModelBinding{
		ModelID:              m.Name,
		SourceMode:           wire.SourceBYOK,
		PromptCapacityTokens: maxPromptTokens,
		Provider:             m.provider(),
		Options:              m.Options,
	}
	if m.Effort != "" {
		binding.SupportedReasoningEfforts = []wire.ReasoningEffort{m.Effort}
	}
	return binding
}

func (m Model) provider() *wire.Provider {
	return &wire.Provider{Type: m.Provider, BaseURL: m.URL, WireAPI: m.API, AzureAPIVersion: m.AzureAPIVersion, Headers: m.Headers}
}

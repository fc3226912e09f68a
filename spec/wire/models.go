package wire

import (
	"cmp"
	"slices"
	"strings"
)

// ModelBindings is the host's own table of the models that it may use, by model selection reference.
type ModelBindings map[string]ModelBinding

// ModelBinding resolves a reference to a concrete model.
type ModelBinding struct {
	ModelID                   string            `json:"modelId"`
	SourceMode                SourceMode        `json:"sourceMode"`
	Enabled                   *bool             `json:"enabled,omitzero"`              // nil is true
	PromptCapacityTokens      int               `json:"promptCapacityTokens,omitzero"` // 0 is not stated
	SupportedReasoningEfforts []ReasoningEffort `json:"supportedReasoningEfforts,omitzero"`
	Provider                  *Provider         `json:"provider,omitzero"` // BYOK only
	Options                   ModelOptions      `json:"-"`
}

// MaxOutputTokensLimit is the most that ModelOptions.MaxOutputTokens may be.
const MaxOutputTokensLimit = 10_000_000

// ModelOptions are this host's own settings for a model. Upstream has none of
// them, so they are in no pin and no hash, and are never stored.
type ModelOptions struct {
	// Family names a well-known model that this one is or resembles, such as the model behind a deployment.
	Family string
	// MaxOutputTokens bounds one response. Zero leaves it to the runtime and the provider.
	MaxOutputTokens int
	// Price, if set, gives the model's usage a cost.
	Price *Price
	// Vision tells whether the model takes images. If it is nil, the host finds out by trying.
	Vision *bool
	// AllowHTTP permits plain http to an address that is not loopback.
	AllowHTTP bool
	// SecretHeaders are sent like Provider.Headers, and kept out of sight like the key.
	SecretHeaders map[string]Secret
}

// IsEnabled reports whether the model may be used.
func (m ModelBinding) IsEnabled() bool { return m.Enabled == nil || *m.Enabled }

// ProviderType names the API family of a BYOK provider.
type ProviderType string

// The supported providers.
const (
	ProviderOpenAI    ProviderType = "openai"
	ProviderAzure     ProviderType = "azure"
	ProviderAnthropic ProviderType = "anthropic"
)

// ProviderAPI picks one of OpenAI's two APIs.
type ProviderAPI string

// OpenAI's APIs.
const (
	APIResponses   ProviderAPI = "responses"
	APICompletions ProviderAPI = "completions"
)

// Provider tells where a BYOK model is served. The key is not here: Identity holds it.
type Provider struct {
	Type            ProviderType      `json:"type"`
	BaseURL         string            `json:"baseUrl"`
	WireAPI         ProviderAPI       `json:"wireApi,omitzero"` // "" is APIResponses
	AzureAPIVersion string            `json:"azureApiVersion,omitzero"`
	Headers         map[string]string `json:"headers,omitzero"`
}

// Normalized returns the provider as it is called: the API is stated, the URL
// has no trailing slash, and an Azure URL ends in /openai.
func (p Provider) Normalized() Provider {
	p.WireAPI = cmp.Or(p.WireAPI, APIResponses)
	p.BaseURL = strings.TrimRight(p.BaseURL, "/")
	if p.Type == ProviderAzure && !strings.HasSuffix(strings.ToLower(p.BaseURL), "/openai") {
		p.BaseURL += "/openai"
	}
	return p
}

// Pin returns the pin of a reference under the given revision of the table, and whether the reference is in it.
func (bindings ModelBindings) Pin(reference, revision string, effort ReasoningEffort) (Pin, bool) {
	model, ok := bindings[reference]
	if !ok {
		return Pin{}, false
	}
	pin := Pin{
		ContractVersion:         ContractVersion,
		ModelSelectionReference: reference,
		ModelID:                 model.ModelID,
		SourceMode:              model.SourceMode,
		ConfigurationRevision:   revision,
		ConfigurationHash:       bindings.Hash(),
		ReasoningEffort:         effort,
	}
	if model.Provider != nil {
		pin.ProviderType = model.Provider.Type
	}
	return pin, true
}

// Hash is the ConfigurationHash of every [Pin] made from the table.
func (bindings ModelBindings) Hash() Hash {
	var table hashedTable
	for _, reference := range sortedKeys(bindings) {
		m := bindings[reference]
		table.Models = append(table.Models, hashedModel{reference, m.ModelID, m.SourceMode, m.IsEnabled(), m.Provider.hashed()})
		if m.PromptCapacityTokens != 0 {
			table.Capacities = append(table.Capacities, hashedCapacity{reference, m.PromptCapacityTokens})
		}
		if len(m.SupportedReasoningEfforts) > 0 {
			efforts := slices.Sorted(slices.Values(m.SupportedReasoningEfforts))
			table.Efforts = append(table.Efforts, hashedEfforts{reference, efforts})
		}
	}
	if table.Capacities == nil && table.Efforts == nil {
		return hashIn(pascalDialect, table.Models)
	}
	return hashIn(pascalDialect, table)
}

func (p *Provider) hashed() *hashedProvider {
	if p == nil {
		return nil
	}
	hashed := &hashedProvider{Type: p.Type, BaseURL: AbsoluteURL(p.BaseURL), WireAPI: p.Normalized().WireAPI}
	if p.AzureAPIVersion != "" {
		hashed.AzureAPIVersion = &p.AzureAPIVersion
	}
	for _, name := range sortedKeys(p.Headers) {
		hashed.Headers = append(hashed.Headers, hashedHeader{name, p.Headers[name]})
	}
	return hashed
}

// The shapes that the configuration hash covers.
type (
	hashedTable struct {
		Models     []hashedModel    `json:"models"`
		Capacities []hashedCapacity `json:"promptCapacities,omitzero"`
		Efforts    []hashedEfforts  `json:"supportedReasoningEfforts,omitzero"`
	}
	hashedModel struct {
		Reference  string          `json:"reference"`
		ModelID    string          `json:"modelId"`
		SourceMode SourceMode      `json:"sourceMode"`
		Enabled    bool            `json:"enabled"`
		Provider   *hashedProvider `json:"provider"`
	}
	hashedProvider struct {
		Type            ProviderType   `json:"type"`
		BaseURL         string         `json:"baseUrl"`
		WireAPI         ProviderAPI    `json:"wireApi"`
		AzureAPIVersion *string        `json:"azureApiVersion"`
		Headers         []hashedHeader `json:"headers"`
	}
	hashedHeader struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	}
	hashedCapacity struct {
		Reference string `json:"reference"`
		Tokens    int    `json:"promptCapacityTokens"`
	}
	hashedEfforts struct {
		Reference string            `json:"reference"`
		Efforts   []ReasoningEffort `json:"supportedReasoningEfforts"`
	}
)

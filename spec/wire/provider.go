package wire

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// ProviderRevision is one revision of a BYOK provider that a project or the platform has set up. A binding
// that has one takes its model from it, and not from the host's [ModelBindings]. Its raw members are opaque to the host.
type ProviderRevision struct {
	ContractVersion      int                  `json:"contractVersion"`
	ProviderID           string               `json:"providerId"`
	Scope                ProviderScope        `json:"scope"`
	ProjectID            *string              `json:"projectId"`
	DisplayName          string               `json:"displayName"`
	ProviderType         ProviderType         `json:"providerType"`
	BaseURL              string               `json:"baseUrl"`
	Deployment           string               `json:"deployment"`
	WireAPI              *ProviderAPI         `json:"wireApi"`
	AzureAPIVersion      *string              `json:"azureApiVersion"`
	ReasoningEfforts     []ReasoningEffort    `json:"reasoningEfforts"`
	PromptCapacityTokens *int                 `json:"promptCapacityTokens"`
	ProviderRevision     int64                `json:"providerRevision"`
	CredentialVersion    *string              `json:"credentialVersion"`
	RateCardID           *string              `json:"rateCardId"`
	RateCardVersion      jsontext.Value       `json:"rateCardVersion"` // a number in version 1, and text since
	ConfigurationHash    Hash                 `json:"configurationHash"`
	CredentialIdentity   jsontext.Value       `json:"credentialIdentity,omitzero"`
	CredentialReference  *CredentialReference `json:"credentialReference,omitzero"`
	RateCardPin          jsontext.Value       `json:"rateCardPin,omitzero"`
	Extra
}

// ProviderScope tells who has set a provider up.
type ProviderScope string

// The values of ProviderScope.
const (
	ProviderOfPlatform ProviderScope = "platform"
	ProviderOfProject  ProviderScope = "project"
)

func (ProviderScope) values() []ProviderScope {
	return []ProviderScope{ProviderOfPlatform, ProviderOfProject}
}
func (s ProviderScope) ordinal() int { return ordinalOf(s) }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (s *ProviderScope) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, s) }

// Model returns the revision as an entry of [ModelBindings] would have it.
func (p *ProviderRevision) Model() ModelBinding {
	return ModelBinding{
		ModelID: p.Deployment, SourceMode: SourceBYOK,
		PromptCapacityTokens: orZero(p.PromptCapacityTokens), SupportedReasoningEfforts: p.ReasoningEfforts,
		Provider: &Provider{Type: p.ProviderType, BaseURL: p.BaseURL, WireAPI: orZero(p.WireAPI), AzureAPIVersion: orZero(p.AzureAPIVersion)},
	}
}

// Pin returns the pin of the revision's model.
func (p *ProviderRevision) Pin(effort ReasoningEffort) Pin {
	return Pin{
		ContractVersion: ContractVersion, ModelSelectionReference: p.ProviderID, ModelID: p.Deployment, SourceMode: SourceBYOK,
		ConfigurationRevision: strconv.FormatInt(p.ProviderRevision, 10), ConfigurationHash: p.ConfigurationHash,
		ReasoningEffort: effort, ProviderType: p.ProviderType,
	}
}

// check requires a provider that the binding's key was made for, and may be sent to.
func (p *ProviderRevision) check(check *rules, b *Binding) {
	const name = "providerBindingRevision"
	kind, api := p.ProviderType, orZero(p.WireAPI)
	check.url(name+".baseUrl", p.BaseURL)
	check.identifier(name+".deployment", p.Deployment)
	check.require(kind == ProviderOpenAI || kind == ProviderAzure || kind == ProviderAnthropic, CodeBindingInvalid, name+".providerType must be openai, azure or anthropic")
	check.require(api == "" || api == APIResponses || api == APICompletions, CodeBindingInvalid, name+".wireApi must be responses or completions")
	check.require(orZero(p.PromptCapacityTokens) >= 0, CodeBindingInvalid, name+".promptCapacityTokens is negative")
	key := b.ModelCredentialReference
	check.require(b.ModelSourceMode == SourceBYOK && orZero(p.CredentialVersion) == key.Version && (p.CredentialReference == nil || *p.CredentialReference == key),
		CodeBindingInvalid, name+" must be that of a BYOK model, and name the binding's credential")
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

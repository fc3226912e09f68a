package config

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/agenthost/agenthost/spec/wire"
)

func readModels(s *section) wire.ModelBindings {
	bindings := wire.ModelBindings{}
	for _, reference := range s.names() {
		if _, err := identifier(reference); err != nil {
			s.fail(reference, fmt.Errorf("the reference %w", err))
		}
		s.within(reference, func(s *section) { bindings[reference] = readModel(s) })
	}
	return bindings
}

func readModel(s *section) (m wire.ModelBinding) {
	required(s, "ModelId", &m.ModelID, text, "The provider's name for the model.")
	required(s, "SourceMode", &m.SourceMode, wire.ParseEnum[wire.SourceMode], "`HostedCopilot`, or `Byok` for your own key. Only `Byok` has a `Provider`.")
	m.Enabled = new(true)
	optional(s, "Enabled", m.Enabled, boolean, "If false, activation with this model fails.")
	optional(s, "PromptCapacityTokens", &m.PromptCapacityTokens, between(1, math.MaxInt32),
		"The most tokens in a prompt. A `Byok` model needs it if the binding sets `maxPromptTokens`.")
	list(s, "SupportedReasoningEfforts", &m.SupportedReasoningEfforts, wire.ParseEnum[wire.ReasoningEffort],
		"Which of `none`, `minimal`, `low`, `medium`, `high` and `xhigh` a binding may ask for.")
	optional(s, "MaxOutputTokens", &m.Options.MaxOutputTokens, between(1, wire.MaxOutputTokensLimit), "The limit on each response.")
	optional(s, "Price", &m.Options.Price, price, "`INPUT,OUTPUT[,CACHED]`: what a million tokens cost.")
	optional(s, "Vision", &m.Options.Vision, booleanIfSet,
		"Whether the model takes images. Unset, the catalog or the provider decides.")

	if m.SourceMode == wire.SourceBYOK {
		s.within("Provider", func(s *section) { m.Provider = readProvider(s, &m.Options) })
	} else if len(s.open("Provider").names()) > 0 && m.SourceMode == wire.SourceHosted {
		s.fail("Provider", errors.New("is only for SourceMode Byok"))
	}
	return m
}

func readProvider(s *section, options *wire.ModelOptions) *wire.Provider {
	p := &wire.Provider{WireAPI: wire.APIResponses}
	required(s, "Type", &p.Type, oneOf(wire.ProviderOpenAI, wire.ProviderAzure, wire.ProviderAnthropic),
		"`openai`, `azure` or `anthropic`.")
	optional(s, "AllowHttp", &options.AllowHTTP, boolean, "Permits plain http beyond loopback.")
	required(s, "BaseUrl", &p.BaseURL, modelURL(options.AllowHTTP), "The provider's [address](../models.md).")
	optional(s, "WireApi", &p.WireAPI, oneOf(wire.APIResponses, wire.APICompletions),
		"Which of OpenAI's APIs to use: `responses` or `completions`.")
	optional(s, "AzureApiVersion", &p.AzureAPIVersion, text, "Azure's `api-version`.")
	optional(s, "Family", &options.Family, text,
		"The well-known model behind `ModelId`, whose tools, prompts and limits the runtime then uses.")
	headers(s, "Headers", &p.Headers, "Headers to add to each model request.")
	headers(s, "SecretHeaders", &options.SecretHeaders,
		"The same for credentials, which stay out of hashes and responses. Give them as variables.")
	return p
}

func headers[Value ~string](s *section, name string, into *map[string]Value, about string) {
	s.describe(name, aSection, about)
	s.within(name, func(s *section) { *into = readHeaders[Value](s) })
}

func readHeaders[Value ~string](s *section) (headers map[string]Value) {
	for _, name := range s.names() {
		if !wire.ValidHeaderName(name) {
			s.fail(name, errors.New("a header's name must be "+wire.HeaderNameRule))
		}
		var value string
		if !read(s, name, &value, headerValue) {
			s.fail(name, errRequired)
		}
		if headers == nil {
			headers = map[string]Value{}
		}
		headers[name] = Value(value)
	}
	return headers
}

var headerValue = satisfying(func(value string) bool { return !strings.ContainsFunc(value, unicode.IsControl) },
	"one line with no control character")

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
	required(s, "ModelId", &m.ModelID, text)
	required(s, "SourceMode", &m.SourceMode, wire.ParseEnum[wire.SourceMode])
	m.Enabled = new(true)
	optional(s, "Enabled", m.Enabled, boolean)
	optional(s, "PromptCapacityTokens", &m.PromptCapacityTokens, between(1, math.MaxInt32))
	list(s, "SupportedReasoningEfforts", &m.SupportedReasoningEfforts, wire.ParseEnum[wire.ReasoningEffort])
	optional(s, "MaxOutputTokens", &m.Options.MaxOutputTokens, between(1, wire.MaxOutputTokensLimit))
	optional(s, "Price", &m.Options.Price, price)
	optional(s, "Vision", &m.Options.Vision, func(value string) (*bool, error) {
		sees, err := boolean(value)
		return &sees, err
	})

	if m.SourceMode == wire.SourceBYOK {
		s.within("Provider", func(s *section) { m.Provider = readProvider(s, &m.Options) })
	} else if len(s.open("Provider").names()) > 0 && m.SourceMode == wire.SourceHosted {
		s.fail("Provider", errors.New("is only for SourceMode Byok"))
	}
	return m
}

func readProvider(s *section, options *wire.ModelOptions) *wire.Provider {
	p := &wire.Provider{WireAPI: wire.APIResponses}
	required(s, "Type", &p.Type, oneOf(wire.ProviderOpenAI, wire.ProviderAzure, wire.ProviderAnthropic))
	optional(s, "AllowHttp", &options.AllowHTTP, boolean)
	required(s, "BaseUrl", &p.BaseURL, modelURL(options.AllowHTTP))
	optional(s, "WireApi", &p.WireAPI, oneOf(wire.APIResponses, wire.APICompletions))
	optional(s, "AzureApiVersion", &p.AzureAPIVersion, text)
	optional(s, "Family", &options.Family, text)
	s.within("Headers", func(s *section) { p.Headers = readHeaders[string](s) })
	s.within("SecretHeaders", func(s *section) { options.SecretHeaders = readHeaders[wire.Secret](s) })
	return p
}

func readHeaders[Value ~string](s *section) (headers map[string]Value) {
	for _, name := range s.names() {
		if !wire.ValidHeaderName(name) {
			s.fail(name, errors.New("a header's name must be "+wire.HeaderNameRule))
		}
		var value string
		required(s, name, &value, headerValue)
		if headers == nil {
			headers = map[string]Value{}
		}
		headers[name] = Value(value)
	}
	return headers
}

var headerValue = satisfying(func(value string) bool { return !strings.ContainsFunc(value, unicode.IsControl) },
	"one line with no control character")

package model

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// modelPaths end the paths that answer a conversation, in every wire format.
var modelPaths = []string{"/chat/completions", "/responses", "/messages"}

// source is the one place that a session's model requests may go.
type source struct {
	endpoint *url.URL
	provider *wire.Provider // nil for hosted Copilot
	facts    gated.Facts
	// profile is what the runtime is told. It has neither the key nor the provider's headers, which may hold one.
	profile native.Model
}

func (g *Gate) resolve(ctx context.Context, model gated.Model) (s *source, err error) {
	if model.Provider == nil {
		s, err = resolveHosted(ctx, g.outbound, g.options.GitHubAPI, model)
	} else {
		s, err = resolveProvider(model)
	}
	if err != nil {
		return nil, err
	}
	s.profile.ID, s.profile.Effort, s.profile.MaxPromptTokens = model.ID, model.Effort, s.facts.MaxPromptTokens
	return s, nil
}

func resolveProvider(model gated.Model) (*source, error) {
	provider := model.Provider.Normalized()
	endpoint, err := parseEndpoint(provider.BaseURL)
	if err != nil {
		return nil, err
	}
	settings, err := json.Marshal(provider, json.Deterministic(true))
	if err != nil {
		return nil, wire.Errorf(wire.CodeConfigurationInvalid, "the provider settings: %w", err)
	}
	facts := gated.Facts{CatalogHash: wire.HashBytes(settings), MaxPromptTokens: model.MaxPromptTokens}
	shown := provider
	shown.Headers = nil
	return &source{endpoint: endpoint, facts: facts, provider: &provider, profile: native.Model{Provider: &shown}}, nil
}

// route gives a hosted request its real address, which the runtime is not told.
func (s *source) route(request *http.Request) {
	if s.provider == nil {
		routed := *s.endpoint
		routed.Path, routed.RawQuery = strings.TrimRight(routed.Path, "/")+request.URL.Path, request.URL.RawQuery
		request.URL, request.Host = &routed, routed.Host
	}
}

// parseEndpoint accepts an address that a key may be sent to.
func parseEndpoint(address string) (*url.URL, error) {
	if !wire.ValidModelURL(address) {
		return nil, wire.Errorf(wire.CodeConfigurationInvalid, "a model URL must be %s", wire.ModelURLRule)
	}
	return url.Parse(address)
}

// serves reports whether target is a conversation route under the endpoint.
func (s *source) serves(target *url.URL) bool {
	return target.Scheme == s.endpoint.Scheme && wire.NormalHost(target) == wire.NormalHost(s.endpoint) && target.User == nil &&
		target.Path == path.Clean(target.Path) &&
		strings.HasPrefix(target.Path, strings.TrimRight(s.endpoint.Path, "/")+"/") &&
		slices.ContainsFunc(modelPaths, func(end string) bool { return strings.HasSuffix(target.Path, end) })
}

// authorize replaces whatever credential the runtime sent with the real one.
func (s *source) authorize(header http.Header, key wire.Secret) {
	for _, name := range []string{"Authorization", "Api-Key", "X-Api-Key"} {
		header.Del(name)
	}
	var kind wire.ProviderType
	if s.provider != nil {
		kind = s.provider.Type
		for name, value := range s.provider.Headers {
			header.Set(name, value)
		}
	}
	switch {
	case key == "": // A local server may want none.
	case kind == wire.ProviderAzure:
		header.Set("Api-Key", key.Reveal())
	case kind == wire.ProviderAnthropic:
		header.Set("X-Api-Key", key.Reveal())
	default:
		header.Set("Authorization", "Bearer "+key.Reveal())
	}
}

// head returns at most the first limit bytes of text, as valid UTF-8.
func head(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

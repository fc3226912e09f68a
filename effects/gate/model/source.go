package model

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// source is the one place that a session's model requests may go.
type source struct {
	endpoint      endpoint
	provider      *wire.Provider // nil for hosted Copilot
	secretHeaders map[string]wire.Secret
	facts         gated.Facts
	// profile is what the runtime is told. It lacks the key, and the headers and the query, which may hold one.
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
	p := &s.profile
	p.ID, p.Effort, p.MaxPromptTokens, p.MaxOutputTokens = model.ID, model.Effort, s.facts.MaxPromptTokens, model.Options.MaxOutputTokens
	if model.Options.Vision != nil {
		p.Vision, s.facts.NoVision = model.Options.Vision, !*model.Options.Vision
	}
	return s, nil
}

func resolveProvider(model gated.Model) (*source, error) {
	e, err := parseEndpoint(model.Provider.BaseURL, model.Options.AllowHTTP)
	if err != nil {
		return nil, err
	}
	settings, err := json.Marshal(model.Provider.Normalized(), json.Deterministic(true))
	if err != nil {
		return nil, wire.Errorf(wire.CodeConfigurationInvalid, "the provider settings: %w", err)
	}
	shown := *model.Provider
	shown.BaseURL, shown.Headers = e.base(), nil
	switch {
	case e.dialect == nil:
	case (e.dialect == anthropic) != (shown.Type == wire.ProviderAnthropic):
		return nil, wire.Errorf(wire.CodeConfigurationInvalid, "the model URL ends in %s, which is no route of the provider type %s", e.dialect.route, shown.Type)
	case e.dialect == completions:
		shown.WireAPI = wire.APICompletions
	default:
		shown.WireAPI = wire.APIResponses
	}
	return &source{
		endpoint: e, provider: model.Provider, secretHeaders: model.Options.SecretHeaders,
		facts: gated.Facts{CatalogHash: wire.HashBytes(settings), MaxPromptTokens: model.MaxPromptTokens},
		// No list of names can tell which models see, so images are sent until the provider refuses them.
		profile: native.Model{Provider: new(shown.Normalized()), Family: model.Options.Family, Vision: new(true)},
	}, nil
}

// target is the gate's own choice. Of the address that the runtime asks for, only the wire format counts.
func (s *source) target(d *dialect) *url.URL {
	switch {
	case s.provider != nil:
		return s.endpoint.target(s.provider, s.profile.ID, d)
	case d == anthropic:
		return s.endpoint.at("/v1" + d.route)
	}
	return s.endpoint.at(d.route)
}

// request addresses a body, and replaces whatever credential the runtime sent with the real one.
func (s *source) request(header http.Header, d *dialect, body []byte, key wire.Secret) *http.Request {
	header = header.Clone()
	// Without Accept-Encoding the transport decodes the response, so it can be read.
	for _, name := range []string{"Authorization", "Api-Key", "X-Api-Key", "Accept-Encoding"} {
		header.Del(name)
	}
	var provider wire.Provider
	if s.provider != nil {
		provider = *s.provider
	}
	switch {
	case key == "": // A local server may want none.
	case provider.Type == wire.ProviderAzure:
		header.Set("Api-Key", key.Reveal())
	case provider.Type == wire.ProviderAnthropic:
		header.Set("X-Api-Key", key.Reveal())
	default:
		header.Set("Authorization", "Bearer "+key.Reveal())
	}
	for name, value := range provider.Headers {
		header.Set(name, value)
	}
	for name, value := range s.secretHeaders {
		header.Set(name, value.Reveal())
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request := &http.Request{Method: http.MethodPost, URL: s.target(d), Header: header, GetBody: open, ContentLength: int64(len(body))}
	request.Body, _ = open()
	return request
}

func (s *source) redactor(key wire.Secret) redactor {
	secrets := redactor{key.Reveal()}
	for _, header := range s.secretHeaders {
		// An error repeats the token alone, without a scheme before it or a cookie's name.
		value := header.Reveal()
		secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:])
		for _, part := range strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(` ,;:="`, r) }) {
			if len(part) >= minKeyInAnswer {
				secrets = append(secrets, part)
			}
		}
	}
	return slices.Compact(secrets)
}

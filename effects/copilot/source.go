package copilot

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// modelPaths end the paths that answer a conversation, in every wire format.
var modelPaths = []string{"/chat/completions", "/responses", "/messages"}

// placeholderKey is what the runtime takes for the key. With none at all, it asks
// the machine's metadata service for an Azure managed identity, outside the gate.
const placeholderKey = "held-by-the-host"

// source is the one place that a session's model requests may go.
type source struct {
	endpoint *url.URL
	// alias is the address that the runtime knows a hosted endpoint by. The real
	// one is read from the account, long after the runtime has started.
	alias    string
	facts    native.Facts
	provider *wire.Provider // nil for hosted Copilot
	hosted   *hostedAccount // nil for BYOK
}

func resolveSource(ctx context.Context, outbound http.RoundTripper, gitHubAPI string, model native.Model) (*source, error) {
	if model.Provider == nil {
		return resolveHosted(ctx, outbound, gitHubAPI, model)
	}
	provider := model.Provider.Normalized()
	endpoint, err := parseEndpoint(provider.BaseURL)
	if err != nil {
		return nil, err
	}
	settings, err := json.Marshal(provider, json.Deterministic(true))
	if err != nil {
		return nil, wire.Errorf(wire.CodeConfigurationInvalid, "the provider settings: %w", err)
	}
	facts := native.Facts{CatalogHash: wire.HashBytes(settings), MaxPromptTokens: model.MaxPromptTokens}
	return &source{endpoint: endpoint, facts: facts, provider: &provider}, nil
}

// parseEndpoint accepts an address that a key may be sent to.
func parseEndpoint(address string) (*url.URL, error) {
	if !wire.ValidModelURL(address) {
		return nil, wire.Errorf(wire.CodeConfigurationInvalid, "a model URL must be %s", wire.ModelURLRule)
	}
	return url.Parse(address)
}

// configure tells the runtime which wire format to speak. It is given neither
// the key nor the provider's headers, which may hold one.
func (s *source) configure(settings *sdk.ResumeSessionConfig, shim *shim) {
	if s.hosted != nil {
		settings.GitHubToken, s.alias = shim.offer(s.hosted), shim.url
		settings.Capi = &sdk.CapiSessionOptions{EnableWebSocketResponses: new(false)}
		return
	}
	settings.Provider = &sdk.ProviderConfig{Type: string(s.provider.Type), BaseURL: s.provider.BaseURL, APIKey: placeholderKey}
	if s.provider.Type == wire.ProviderAnthropic {
		// The runtime adds the version, which people write too.
		settings.Provider.BaseURL = strings.TrimSuffix(s.provider.BaseURL, "/v1")
	} else {
		settings.Provider.WireAPI = string(s.provider.WireAPI)
	}
	if s.provider.AzureAPIVersion != "" {
		settings.Provider.Azure = &sdk.AzureProviderOptions{APIVersion: s.provider.AzureAPIVersion}
	}
}

// route gives a request for the alias its real address.
func (s *source) route(request *http.Request) {
	if origin(request.URL) == s.alias {
		routed := *s.endpoint
		routed.Path, routed.RawQuery = strings.TrimRight(routed.Path, "/")+request.URL.Path, request.URL.RawQuery
		request.URL, request.Host = &routed, routed.Host
	}
}

// serves reports whether target is a conversation route under the endpoint.
func (s *source) serves(target *url.URL) bool {
	return origin(target) == origin(s.endpoint) && target.User == nil &&
		target.Path == path.Clean(target.Path) &&
		strings.HasPrefix(target.Path, strings.TrimRight(s.endpoint.Path, "/")+"/") &&
		slices.ContainsFunc(modelPaths, func(end string) bool { return strings.HasSuffix(target.Path, end) })
}

// origin is spelt as the runtime spells it: in lower case, with no default port.
func origin(u *url.URL) string {
	defaultPort := ":443"
	if u.Scheme == "http" {
		defaultPort = ":80"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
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

// answerLocally serves the runtime's reads. None of them leaves the host.
func (s *source) answerLocally(request *http.Request) *http.Response {
	if s.hosted != nil && request.URL.Path == "/models" {
		return jsonResponse(http.StatusOK, s.hosted.catalog)
	}
	return jsonResponse(http.StatusNotFound, nil)
}

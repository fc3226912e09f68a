package model

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
)

// endpoint is a provider's address, in whatever form its documents give it.
type endpoint struct {
	// path is escaped, and ends in neither a route nor a slash.
	origin, path, query string
	// dialect is set if the address ended in a route.
	dialect *dialect
}

// parseEndpoint accepts an address that a key may be sent to.
func parseEndpoint(address string, allowHTTP bool) (endpoint, error) {
	base, err := url.Parse(address)
	if err != nil || !wire.ValidModelURL(address, allowHTTP) {
		return endpoint{}, wire.Errorf(wire.CodeConfigurationInvalid, "a model URL must be %s", wire.ModelURLRule)
	}
	e := endpoint{origin: (&url.URL{Scheme: base.Scheme, Host: base.Host}).String(), path: strings.TrimRight(base.EscapedPath(), "/"), query: base.RawQuery}
	if e.dialect = dialectAt(e.path); e.dialect != nil {
		e.path = strings.TrimSuffix(e.path, e.dialect.route)
	}
	return e, nil
}

func dialectAt(path string) *dialect {
	for _, d := range dialects {
		if strings.HasSuffix(path, d.route) {
			return d
		}
	}
	return nil
}

func (e endpoint) base() string { return e.origin + e.path }

func (e endpoint) at(route string) *url.URL {
	u, _ := url.Parse(e.base() + route) // Its parts came from a URL, or are escaped.
	u.RawQuery = e.query
	return u
}

// target returns where a provider's requests go.
func (e endpoint) target(provider *wire.Provider, model string, d *dialect) *url.URL {
	switch {
	case provider.Type == wire.ProviderAzure:
		return e.azureTarget(provider.AzureAPIVersion, model, d)
	case d == anthropic && e.dialect == nil && !strings.HasSuffix(e.path, "/v1"):
		return e.at("/v1" + d.route)
	}
	return e.at(d.route)
}

// deploymentsVersion is the last stable version of Azure's dated API, which has no default.
const deploymentsVersion = "2024-10-21"

// azureRoot matches the addresses that need only a route: the v1 API, a deployment, and Foundry's model inference.
var azureRoot = regexp.MustCompile(`/(openai/v1|deployments/[^/]+|models)$`)

func (e endpoint) azureTarget(version, model string, d *dialect) *url.URL {
	query, _ := url.ParseQuery(e.query) // What cannot be read is passed on as it is.
	if version == "" && d == completions && strings.Contains(e.path, "/deployments/") {
		version = deploymentsVersion
	}
	if query.Has("api-version") {
		version = query.Get("api-version")
	} else if version != "" {
		e.query = strings.TrimPrefix(e.query+"&api-version="+url.QueryEscape(version), "&")
	}
	if resource, _, deployed := strings.Cut(e.path, "/deployments/"); deployed && d == responses && e.dialect == nil {
		e.path = resource // Responses names the deployment in the body.
	}
	if e.dialect != nil || azureRoot.MatchString(e.path) {
		return e.at(d.route)
	}
	if !strings.HasSuffix(e.path, "/openai") {
		e.path += "/openai"
	}
	switch {
	case version == "" || version == "v1" || version == "preview":
		return e.at("/v1" + d.route)
	case d == completions:
		return e.at("/deployments/" + url.PathEscape(model) + d.route)
	}
	return e.at(d.route)
}

// needsResponses matches OpenAI's models that have no chat completions, or take no tools there while they reason.
var needsResponses = regexp.MustCompile(`^(gpt-(5\.([4-9]|\d\d)|[6-9])|(gpt-5[\d.]*|o\d)-(pro|codex|deep-research)|codex-)`)

// DefaultAPI returns the one of OpenAI's APIs that suits a model best. It is chat
// completions, which every compatible server has, unless the model needs Responses.
func DefaultAPI(provider wire.Provider, model string) wire.ProviderAPI {
	e, _ := parseEndpoint(provider.BaseURL, true) // A bad address is reported where it is used.
	switch {
	case e.dialect == responses:
		return wire.APIResponses
	case e.dialect != nil, provider.Type == wire.ProviderAnthropic, strings.Contains(e.path, "/deployments/"):
	case needsResponses.MatchString(strings.ToLower(model)) && (provider.AzureAPIVersion == "" || provider.AzureAPIVersion >= "2025-03"):
		return wire.APIResponses
	}
	return wire.APICompletions
}

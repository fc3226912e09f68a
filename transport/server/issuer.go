package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const maxIssuerReplyBytes = 1 << 20

// issuer fetches an OpenID Connect provider's signing keys.
type issuer struct {
	authority string
	// Loading the system's authorities takes milliseconds and megabytes, so
	// public is used only for a certificate that private does not trust.
	private, public http.RoundTripper
}

func newIssuer(authority string, roots *x509.CertPool, proxy func(*http.Request) (*url.URL, error)) issuer {
	trusting := func(roots *x509.CertPool) http.RoundTripper {
		return &http.Transport{Proxy: proxy, TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: 10 * time.Second}
	}
	return issuer{authority: strings.TrimSuffix(authority, "/"), private: trusting(roots), public: trusting(nil)}
}

// keys returns the name that the issuer signs tokens with, and its public signing keys.
func (i issuer) keys(ctx context.Context) (string, []jose.JSONWebKey, error) {
	discovery, err := fetch[struct {
		Issuer  string `json:"issuer"`
		KeysURL string `json:"jwks_uri"`
	}](ctx, i, i.authority+"/.well-known/openid-configuration")
	switch {
	case err != nil:
		return "", nil, err
	case strings.TrimSuffix(discovery.Issuer, "/") != i.authority:
		return "", nil, fmt.Errorf("%s calls itself %.200q", i.authority, discovery.Issuer)
	case !strings.HasPrefix(discovery.KeysURL, "https://"):
		return "", nil, fmt.Errorf("%s does not publish its keys over https", i.authority)
	}
	published, err := fetch[struct {
		Keys []jsontext.Value `json:"keys"`
	}](ctx, i, discovery.KeysURL)
	var keys []jose.JSONWebKey
	for _, raw := range published.Keys { // A key of a kind that we do not know must not spoil the rest.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && (key.Use == "" || key.Use == "sig") {
			keys = append(keys, key)
		}
	}
	return discovery.Issuer, keys, err
}

func fetch[Document any](ctx context.Context, i issuer, url string) (document Document, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return document, err
	}
	response, err := i.private.RoundTrip(request)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		response, err = i.public.RoundTrip(request)
	}
	if err != nil {
		return document, fmt.Errorf("GET %s: %w", url, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return document, fmt.Errorf("GET %s: status %d", url, response.StatusCode)
	}
	if err := json.UnmarshalRead(http.MaxBytesReader(nil, response.Body, maxIssuerReplyBytes), &document); err != nil {
		return document, fmt.Errorf("GET %s: %w", url, err)
	}
	return document, nil
}

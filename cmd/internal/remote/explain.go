package remote

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"

	"github.com/agenthost/agenthost/spec/wire"
)

// explaining says which setting to look at when a server cannot be reached, or does not know its caller.
type explaining struct {
	next http.RoundTripper
	url  string
}

func (e explaining) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := e.next.RoundTrip(r)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return nil, fmt.Errorf("the certificate of %s is from an unknown authority; set %s to that authority's file, which is ca.crt in a fleet's folder", e.url, EnvCAFile)
	} else if err != nil {
		return nil, fmt.Errorf("calling --server %s: %w", e.url, err)
	}
	if response.StatusCode == http.StatusUnauthorized {
		_ = response.Body.Close()
		return nil, wire.Errorf(wire.CodeUnauthenticated, "%s does not accept the token in %s: %s", e.url, EnvToken, response.Header.Get(wire.HeaderDetail))
	}
	return response, nil
}

package stack

import (
	"bytes"
	"io"
	"net/http"
	"net/url"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
	"github.com/agenthost/agenthost/transport/client"
)

// A2AClient calls a host's REST binding. Each call takes Header.
type A2AClient struct {
	a2aclient.Transport
	Header a2aclient.ServiceParams
	Close  func()
}

// A2A returns a new client for the endpoint.
func (e Endpoint) A2A() (A2AClient, error) {
	base, err := url.Parse(e.URL + a2a.PathREST)
	if err != nil {
		return A2AClient{}, err
	}
	host, err := e.Client()
	if err != nil {
		return A2AClient{}, err
	}
	return A2AClient{
		Transport: a2aclient.NewRESTTransport(base, &http.Client{Transport: plainRefusals{host.Transport}}),
		Header:    a2aclient.ServiceParams{"Authorization": {"Bearer " + e.Token.Reveal()}, protocol.SvcParamVersion: {string(protocol.Version)}},
		Close:     host.Close,
	}, nil
}

// plainRefusals reads those that come before A2A, as from a fleet's front door. A2A's client would keep only their status.
type plainRefusals struct{ next http.RoundTripper }

func (p plainRefusals) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := p.next.RoundTrip(r)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, wire.MaxBodyBytes))
	if err != nil {
		return nil, err
	}
	if refusal := client.Refusal(response.Header, body); refusal != nil {
		return nil, refusal
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

package stack

import (
	"net/http"
	"net/url"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/agenthost/agenthost/transport/a2a"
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
		Transport: a2aclient.NewRESTTransport(base, &http.Client{Transport: host.Transport}),
		Header:    a2aclient.ServiceParams{"Authorization": {"Bearer " + e.Token.Reveal()}, protocol.SvcParamVersion: {string(protocol.Version)}},
		Close:     host.Close,
	}, nil
}

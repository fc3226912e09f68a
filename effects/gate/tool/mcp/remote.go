package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// remote is a server on streamable HTTP. It is the http.RoundTripper of its own client.
type remote struct {
	*entry
	address *url.URL
	next    *http.Transport
	alive   context.Context
	end     context.CancelFunc
	// refusal is what the last POST's status meant, if it was a known kind of trouble.
	refusal atomic.Pointer[error]
}

func newRemote(e *entry) (*remote, error) {
	if e.kind == "sse" {
		return nil, errors.New(`it has "type": "sse", the transport that MCP has replaced; give the address of its streamable HTTP, which often ends in /mcp`)
	}
	address, _ := url.Parse(e.url) // The file's reader has checked it.
	r := &remote{entry: e, address: address, next: http.DefaultTransport.(*http.Transport).Clone()}
	r.alive, r.end = context.WithCancel(context.Background())
	return r, nil
}

func (r *remote) transport() sdk.Transport {
	// The SDK's errors quote the address, so it is not given the path or the query, which may hold a token.
	endpoint := r.address.Scheme + "://" + r.address.Host
	return &sdk.StreamableClientTransport{Endpoint: endpoint, MaxEventSize: maxMessageBytes, HTTPClient: &http.Client{
		Transport:     r,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (r *remote) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	stop := context.AfterFunc(r.alive, cancel)
	release := func() { stop(); cancel() }
	request = request.Clone(ctx)
	request.URL = r.address
	for name, values := range r.headers {
		if request.Header.Get(name) == "" {
			request.Header[name] = values
		}
	}
	response, err := r.next.RoundTrip(request)
	if request.Method == http.MethodPost {
		r.refusal.Store(new(refusalOf(response, err)))
	}
	if err != nil {
		release()
		return nil, err
	}
	if response.StatusCode != http.StatusOK || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		response.Body = http.MaxBytesReader(nil, response.Body, maxMessageBytes)
	}
	response.Body = closer{response.Body, release}
	return response, nil
}

// refusalOf says in plain words what the SDK would bury.
func refusalOf(response *http.Response, err error) error {
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return nil
	case err != nil:
		return fmt.Errorf("it cannot be reached: %w", err)
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return fmt.Errorf(`it answered %d %s; check the token in its "headers" (OAuth is not supported)`, response.StatusCode, http.StatusText(response.StatusCode))
	}
	if to, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		return fmt.Errorf(`it redirects to %s, and redirects are not followed; if you trust that address, make it the "url"`, &url.URL{Scheme: to.Scheme, Host: to.Host, Path: to.Path})
	}
	return nil
}

func (r *remote) close() {
	r.end()
	r.next.CloseIdleConnections()
}

func (r *remote) diagnose(failure error) error {
	if refusal := r.refusal.Load(); refusal != nil && *refusal != nil {
		return *refusal
	}
	return failure
}

func (*remote) advice(string) string { return "" }

// closer is a body that has more to release.
type closer struct {
	io.ReadCloser
	release func()
}

func (c closer) Close() error {
	defer c.release()
	return c.ReadCloser.Close()
}

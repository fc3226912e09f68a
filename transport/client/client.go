// Package client calls a host's routes, and demands of each response what
// Agentweaver's own callers demand: status 200 exactly, no redirect, JSON,
// Cache-Control: no-store, and no unknown member.
//
// A refusal by the host is a [*wire.Error] with the host's code, detail and
// Sent. Any other error means that no valid response arrived.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/internal/header"
)

// maxResponseBytes holds the longest answer even if JSON escapes every byte of it.
const maxResponseBytes = 6*wire.MaxAnswerBytes + wire.MaxBodyBytes

// ErrBadResponse means that a response broke the protocol.
var ErrBadResponse = errors.New("the host's response breaks the protocol")

// Client calls one host as one caller. It is safe for concurrent use, and a
// copy with another Token shares its connections.
type Client struct {
	// URL is the host's origin, such as https://host.example:8443.
	URL string
	// Token is the bearer. The health routes need none.
	Token wire.Secret
	// Tenant goes in the tenant header, unless it is "".
	Tenant string
	// Transport makes the requests. It is required.
	Transport http.RoundTripper
}

// New returns a client that trusts only roots, and uses no proxy. No call has a time limit but its context's.
func New(url string, roots *x509.CertPool, token wire.Secret) *Client {
	return &Client{URL: url, Token: token, Transport: newTransport(roots)}
}

// Open is [New] for a person's command: it trusts what [ReadRoots] reads, and obeys HTTPS_PROXY, which never applies to loopback.
func Open(url, caFile string, token wire.Secret) (*Client, error) {
	roots, err := ReadRoots(caFile)
	if err != nil {
		return nil, err
	}
	transport := newTransport(roots)
	transport.Proxy = http.ProxyFromEnvironment
	return &Client{URL: url, Token: token, Transport: transport}, nil
}

func newTransport(roots *x509.CertPool) *http.Transport {
	return &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout: 10 * time.Second,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     time.Minute,
	}
}

// Close drops the idle connections. The client stays usable.
func (c *Client) Close() { (&http.Client{Transport: c.Transport}).CloseIdleConnections() }

// Live succeeds if the process answers.
func (c *Client) Live(ctx context.Context) error {
	return c.health(ctx, wire.PathLive, wire.HealthLive)
}

// Ready succeeds if the host's prerequisites hold now, and fails with [wire.CodeHostNotReady] if not.
func (c *Client) Ready(ctx context.Context) error {
	return c.health(ctx, wire.PathReady, wire.HealthReady)
}

func (c *Client) health(ctx context.Context, path string, want wire.HealthStatus) error {
	health, err := Get[wire.Health](ctx, c, path)
	if err == nil && health.Status != want {
		return fmt.Errorf("%w: the status is %q, not %q", ErrBadResponse, health.Status, want)
	}
	return err
}

// Configure delivers the configure credential.
func (c *Client) Configure(ctx context.Context, request wire.ConfigureRequest) (wire.DeliveryReceipt, error) {
	return Post[wire.DeliveryReceipt](ctx, c, wire.PathConfigure, request)
}

// Activate starts the session.
func (c *Client) Activate(ctx context.Context, request wire.ActivateRequest) (wire.Readiness, error) {
	return Post[wire.Readiness](ctx, c, wire.PathActivate, request)
}

// ResumeState asks how far the host has come with a resume.
func (c *Client) ResumeState(ctx context.Context, request wire.ResumeBootstrap) (wire.ResumeStateReceipt, error) {
	return Post[wire.ResumeStateReceipt](ctx, c, wire.PathResumeState, request)
}

// Refresh rotates the observe grant, and makes the host retain this client's token.
func (c *Client) Refresh(ctx context.Context, request wire.RefreshRequest) (wire.RefreshReceipt, error) {
	return Post[wire.RefreshReceipt](ctx, c, wire.PathRefresh, request)
}

// Readiness reads a current readiness receipt.
func (c *Client) Readiness(ctx context.Context) (wire.Readiness, error) {
	return Get[wire.Readiness](ctx, c, wire.PathReadiness)
}

// Send runs a turn and waits for its answer. Ending ctx does not end the turn.
func (c *Client) Send(ctx context.Context, request wire.SendRequest) (wire.SendResponse, error) {
	return Post[wire.SendResponse](ctx, c, wire.PathSend, request)
}

// Suspend drains and flushes the host.
func (c *Client) Suspend(ctx context.Context, request wire.SuspendRequest) (wire.SuspendReceipt, error) {
	return Post[wire.SuspendReceipt](ctx, c, wire.PathSuspend, request)
}

// VerifyWorkspace has a new host hash a restored workspace.
func (c *Client) VerifyWorkspace(ctx context.Context, request wire.ResumeRequest) (wire.ResumeReceipt, error) {
	return Post[wire.ResumeReceipt](ctx, c, wire.PathWorkspaceResume, request)
}

// ReadGuard reads the record of a message that a credit limit of zero stopped.
func (c *Client) ReadGuard(ctx context.Context, request wire.GuardReadRequest) (wire.FixedCreditDenial, error) {
	return Post[wire.FixedCreditDenial](ctx, c, wire.PathGuardRead, request)
}

// ReadDenial reads the record of a dispatch that Orchestrator denied.
func (c *Client) ReadDenial(ctx context.Context, request wire.DenialReadRequest) (wire.DenialRecord, error) {
	return Post[wire.DenialRecord](ctx, c, wire.PathDenialRead, request)
}

// Get reads any route of the host.
func Get[Response any](ctx context.Context, c *Client, path string) (Response, error) {
	return call[Response](ctx, c, http.MethodGet, path, nil)
}

// Post calls any route of the host.
func Post[Response, Request any](ctx context.Context, c *Client, path string, request Request) (Response, error) {
	body, err := wire.Encode(request)
	if err != nil {
		var none Response
		return none, fmt.Errorf("encode the request: %w", err)
	}
	return call[Response](ctx, c, http.MethodPost, path, bytes.NewReader(body))
}

func call[Response any](ctx context.Context, c *Client, method, path string, body io.Reader) (none Response, _ error) {
	response, err := c.Stream(ctx, method, path, header.JSON, body)
	if err != nil {
		return none, err
	}
	data, err := readJSON(response)
	if err != nil {
		return none, fmt.Errorf("%s %s: %w", method, path, err)
	}
	return decode[Response](data)
}

// Stream calls a route whose request or response is not JSON. The response has status 200, and the caller closes it.
func (c *Client) Stream(ctx context.Context, method, path, mediaType string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+path, body)
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", mediaType)
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token.Reveal())
	}
	if c.Tenant != "" {
		request.Header.Set(wire.HeaderTenant, c.Tenant)
	}
	response, err := c.Transport.RoundTrip(request)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s %s: %w", method, request.URL.Path, err)
	case response.StatusCode == http.StatusOK && header.NoStore(response.Header):
		return response, nil
	}
	data, err := readJSON(response)
	switch {
	case path == wire.PathReady && response.StatusCode == http.StatusServiceUnavailable:
		return nil, wire.Errorf(wire.CodeHostNotReady, "the host is not ready")
	case err != nil:
		return nil, fmt.Errorf("%s %s: %w", method, request.URL.Path, err)
	case response.StatusCode < http.StatusBadRequest:
		return nil, fmt.Errorf("%w: status %d", ErrBadResponse, response.StatusCode)
	}
	if refusal := Refusal(response.Header, data); refusal != nil {
		return nil, refusal
	}
	return nil, fmt.Errorf("%w: status %d without an error code", ErrBadResponse, response.StatusCode)
}

// Refusal reads a failed response, or is nil if that has another form than a host's.
func Refusal(h http.Header, body []byte) *wire.Error {
	refusal, err := decode[wire.ErrorBody](body)
	if err != nil || refusal.Code == "" {
		return nil
	}
	return refusal.Err(h.Get(wire.HeaderDetail), wire.Sent(h.Get(wire.HeaderSent)))
}

// readJSON closes the response.
func readJSON(response *http.Response) ([]byte, error) {
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxResponseBytes))
	switch {
	case err != nil:
		return nil, err
	case !header.NoStore(response.Header):
		return nil, fmt.Errorf("%w: status %d without Cache-Control: no-store", ErrBadResponse, response.StatusCode)
	case !header.IsJSON(response.Header):
		return nil, fmt.Errorf("%w: status %d without a JSON body", ErrBadResponse, response.StatusCode)
	}
	return data, nil
}

// decode is strict. Its error is no *wire.Error, since the host refused nothing.
func decode[T any](data []byte) (T, error) {
	value, err := wire.DecodeRequest[T](data)
	if err != nil {
		return value, fmt.Errorf("%w: %s", ErrBadResponse, wire.AsError(err).Detail)
	}
	return value, nil
}

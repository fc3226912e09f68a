package contract

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/httpapi"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// image is for arm64, which no other test registers. The host compares it with its settings alone.
var image = wire.Image{Digest: "sha256:" + strings.Repeat("b", 64), Platform: wire.ImagePlatformARM64, CompressedPullBytes: 1000}

type contracts struct{ host, owners *contract }

// rig plays Orchestrator's calls itself, since a stack's own would pass by the tap.
type rig struct {
	*testing.T
	contracts
	stack *harness.Stack
	// process is the latest host, and caller its client.
	process *stack.Host
	caller  *client.Client
}

// open starts the owners, and spawns a host that is not registered yet.
func open(t *testing.T, c contracts, options ...harness.Option) *rig {
	t.Helper()
	r := &rig{T: t, contracts: c}
	r.stack = harness.Open(t, nil, append(options,
		harness.Setting("Image__Digest", image.Digest),
		harness.Setting("Image__Platform", image.Platform),
		harness.Setting("Image__CompressedPullBytes", "1000"))...)
	r.stack.Owners.Intercept(r.watchOwners)
	r.stack.Owners.SetFront(r.watchReads)
	r.spawn()
	return r
}

func start(t *testing.T, c contracts, options ...harness.Option) *rig {
	t.Helper()
	r := open(t, c, options...)
	r.bootstrap()
	return r
}

// watchOwners holds each of the host's calls to the contract. A hook is shown neither
// the query nor the reply's headers, so readOwners covers those with calls of its own.
func (r *rig) watchOwners(_ context.Context, call *ownerstest.Call) error {
	if call.Stage == ownerstest.After {
		r.owners.require(r.T, exchange{
			method: call.Method, target: call.Path, owner: string(call.Owner), header: call.Header.Clone(), body: call.Request,
			status: call.Status, reply: call.Reply,
			replyHeader: http.Header{"Content-Type": {"application/json"}, "Cache-Control": {"no-store"}},
		}, false)
	}
	return nil
}

// watchReads does the same for the call that carries a check, of which a hook is shown only the parts.
func (r *rig) watchReads(owner string, routes http.Handler, w http.ResponseWriter, request *http.Request) {
	if request.URL.Path != wire.PathReads {
		routes.ServeHTTP(w, request)
		return
	}
	var body bytes.Buffer
	reply := httptest.NewRecorder()
	request.Body = io.NopCloser(io.TeeReader(request.Body, &body))
	routes.ServeHTTP(reply, request)
	if request.Context().Err() == nil {
		r.owners.require(r.T, exchange{
			method: request.Method, target: wire.PathReads, owner: owner, header: request.Header, body: body.Bytes(),
			status: reply.Code, reply: reply.Body.Bytes(), replyHeader: reply.Header(),
		}, false)
	}
	httpapi.Write(w, reply.Code, reply.Body.Bytes())
}

func (r *rig) spawn() {
	r.Helper()
	r.process = must.Value(r.stack.Spawn())(r)
	r.caller = r.client(r.process.URL, r.host)
}

func (r *rig) client(origin string, c *contract) *client.Client {
	r.Helper()
	plain := client.New(origin, r.stack.Owners.CAPool(), must.Value(r.stack.Owners.IssueBearer(0))(r).Token)
	r.Cleanup(plain.Close)
	return &client.Client{URL: origin, Token: plain.Token, Tenant: owners.Tenant, Transport: tap{t: r.T, contract: c, next: plain.Transport}}
}

func (r *rig) endpoint() string { return r.process.URL + wire.PathConfigure }

// deliver registers the host and configures it, and returns the request that activates it.
func (r *rig) deliver() wire.ActivateRequest {
	r.Helper()
	must.Value(r.stack.Owners.Register(r.endpoint(), image))(r)
	bootstrap := must.Value(r.stack.Owners.Bootstrap())(r)
	r.caller.Token = bootstrap.Bearer.Token
	must.Value(r.caller.Configure(r.Context(), bootstrap.Configure))(r)
	return bootstrap.Activate
}

func (r *rig) bootstrap() wire.Readiness {
	r.Helper()
	return must.Value(r.caller.Activate(r.Context(), r.deliver()))(r)
}

// replace kills the host, and returns where its successor got its history.
func (r *rig) replace() wire.RecoveryMode {
	r.Helper()
	r.process.Kill()
	r.spawn()
	return r.bootstrap().Recovery.RecoveryMode
}

func (r *rig) proof() wire.Proof {
	r.Helper()
	return must.Value(r.stack.Owners.Proof())(r)
}

func (r *rig) message(id wire.UUID, text string) wire.SendRequest {
	r.Helper()
	return wire.NewSendRequest(r.proof(), id, text, wire.DeliveryEnqueue)
}

func (r *rig) send(id wire.UUID, text string) error {
	r.Helper()
	_, err := r.caller.Send(r.Context(), r.message(id, text))
	return err
}

// ask requires that a new message be answered, and returns its ID.
func (r *rig) ask(text string) wire.UUID {
	r.Helper()
	id := uuid.New()
	must.OK(r.T, r.send(id, text))
	return id
}

// raw makes a request that package client cannot, and returns its status.
func (r *rig) raw(through http.RoundTripper, method, url, body string, header http.Header) int {
	r.Helper()
	request := must.Value(http.NewRequestWithContext(r.Context(), method, url, strings.NewReader(body)))(r)
	request.Header = header
	response, err := through.RoundTrip(request)
	must.OK(r.T, err)
	defer response.Body.Close()
	return response.StatusCode
}

func (r *rig) authorized(contentType string) http.Header {
	return http.Header{"Authorization": {"Bearer " + r.caller.Token.Reveal()}, "Content-Type": {contentType}}
}

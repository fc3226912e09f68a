package strict

import (
	"cmp"
	"flag"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	upstream "github.com/agenthost/agenthost/cmd/internal/owners/ownerstest/strict"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

var otherHost = flag.String("agenthost", "", "test this binary, in place of one built from the sources")

var image = wire.Image{Digest: "sha256:" + strings.Repeat("c", 64), Platform: "linux/amd64", CompressedPullBytes: 1}

// provider is where a scenario's model is. The zero value is hosted Copilot.
type provider struct {
	kind wire.ProviderType
	path string
	api  wire.ProviderAPI
	// linger is how long the provider takes to end a response that is complete.
	linger time.Duration
}

var openAI = provider{kind: wire.ProviderOpenAI, path: "/v1", api: "completions"}

// rig moves the state that the embedded owners hold to the strict ones, which make every call to the host.
type rig struct {
	*testing.T
	stack   *harness.Stack
	model   *scripted.Server
	owners  *upstream.Upstream
	process *stack.Host
	host    *upstream.Host
}

// start activates a host. The test fails if the owners refuse any call of a host's.
func start(t *testing.T, revision upstream.Revision, p provider, options ...harness.Option) *rig {
	t.Helper()
	r, model := &rig{T: t}, terms.Model{Hosted: true, Scripted: scripted.Options{Record: true}}
	if p.kind != "" {
		model = terms.Model{URL: r.serveModel(p.linger) + p.path, Provider: p.kind, API: p.api}
	}
	r.stack = harness.Open(t, nil, append([]harness.Option{
		harness.Setting("Image__Digest", image.Digest), harness.Setting("Image__Platform", image.Platform), harness.Setting("ChecksAddress", ""),
		func(o *stack.Options) { o.Model, o.HostBinary = model, cmp.Or(*otherHost, o.HostBinary) },
	}, options...)...)
	if r.model == nil {
		r.model = r.stack.Scripted
	}
	r.owners = upstream.New(revision, upstream.Model{Reference: "default", ID: scripted.Name, Provider: string(p.kind), BaseURL: model.URL, WireAPI: string(p.api)})
	r.stack.Owners.SetFront(r.owners.Serve)
	t.Cleanup(func() {
		r.process.Stop()
		for _, refusal := range r.owners.Refusals() {
			t.Errorf("the owners refused %v", refusal)
		}
	})
	must.Value(r.stack.Owners.Register(r.spawn(), image))(r)
	must.Equal(r, "the first host's history", r.activate(nil), "fresh")
	return r
}

func (r *rig) serveModel(linger time.Duration) (origin string) {
	r.model = must.Value(scripted.Start(scripted.Options{Record: true}))(r)
	r.Cleanup(r.model.Close)
	proxy := httputil.NewSingleHostReverseProxy(must.Value(url.Parse(r.model.URL()))(r))
	proxy.ModifyResponse = func(response *http.Response) error {
		response.ContentLength = -1 // Or the response would end with its last byte.
		response.Header.Del("Content-Length")
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // Or the reply's first byte closes the request's body.
		proxy.ServeHTTP(w, request)
		time.Sleep(linger)
	}))
	r.Cleanup(server.Close)
	return server.URL
}

// spawn starts a host, and returns the endpoint to register it under.
func (r *rig) spawn() string {
	r.Helper()
	r.process = must.Value(r.stack.Spawn())(r)
	caller := client.New(r.process.URL, r.stack.Owners.CAPool(), "")
	r.Cleanup(caller.Close)
	bearer := must.Value(r.stack.Owners.IssueBearer(0))(r)
	r.host = &upstream.Host{Owners: r.owners, URL: r.process.URL, Transport: caller.Transport, Bearer: bearer.Token.Reveal()}
	return r.process.URL + wire.PathConfigure
}

// activate returns where the host got its history.
func (r *rig) activate(replaced *upstream.Host) string {
	r.Helper()
	bootstrap := must.Value(r.stack.Owners.Bootstrap())(r)
	r.host.Bearer = bootstrap.Bearer.Token.Reveal()
	must.OK(r, r.host.Activate(r.Context(), encode(r, bootstrap.Configure), encode(r, bootstrap.Activate), replaced))
	return r.host.Recovery
}

func encode[T any](r *rig, state T) []byte { return must.Value(wire.Encode(state))(r) }

func (r *rig) ask(prompt string, replies ...scripted.Reply) string {
	r.Helper()
	r.model.SetScript(scripted.Sequence(replies...))
	return must.Value(r.host.Send(r.Context(), uuid.New(), prompt))(r)
}

// remembers requires that the model be shown an earlier turn's text.
func (r *rig) remembers(text string) {
	r.Helper()
	r.ask("What came before?")
	requests := r.model.Requests()
	must.Contain(r, string(requests[len(requests)-1].Body), text)
}

func (r *rig) suspend() error {
	receipt, err := r.host.Suspend(r.Context(), encode(r, must.Value(r.stack.Owners.PrepareSuspend())(r)))
	if err != nil {
		must.OK(r, r.stack.Owners.AbandonSuspend())
		return err
	}
	r.process.Stop()
	must.Value(r.stack.Owners.RecordSuspend(must.Value(wire.DecodeReply[wire.SuspendReceipt](receipt))(r)))(r)
	return nil
}

func (r *rig) resume() string {
	r.Helper()
	request := must.Value(r.stack.Owners.RegisterResume(r.spawn(), image))(r)
	must.OK(r, r.host.VerifyWorkspace(r.Context(), encode(r, request)))
	return r.activate(nil)
}

package server

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

const audience = "agenthost"

// testIssuer is an OpenID Connect provider that counts its visitors.
type testIssuer struct {
	*httptest.Server
	key         atomic.Pointer[jose.JSONWebKey] // the one that it publishes
	down        atomic.Bool
	gate        sync.RWMutex // It answers nobody while this is locked.
	discoveries atomic.Int64
}

func newKey(id string) *jose.JSONWebKey {
	return &jose.JSONWebKey{KeyID: id, Key: must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), Algorithm: "ES256", Use: "sig"}
}

func (i *testIssuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.gate.RLock()
	defer i.gate.RUnlock()
	switch {
	case i.down.Load():
		w.WriteHeader(http.StatusBadGateway)
	case r.URL.Path == "/keys":
		_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"future"},{"kty":"oct","kid":"shared","k":"%s"},%s]}`,
			strings.Repeat("A", 43), must.Get(json.Marshal(i.key.Load().Public())))
	default:
		i.discoveries.Add(1)
		_, _ = fmt.Fprintf(w, `{"issuer":"%s/","jwks_uri":"%[1]s/keys"}`, i.URL)
	}
}

func (i *testIssuer) claims() jwt.Claims {
	return jwt.Claims{Issuer: i.URL + "/", Audience: jwt.Audience{"other", audience}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}
}

func sign(key *jose.JSONWebKey, claims jwt.Claims) string {
	signer := must.Get(jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil))
	return must.Get(jwt.Signed(signer).Claims(claims).Serialize())
}

// recorder stands behind the routes, to show what gets through them.
type recorder struct {
	Host    // a nil *effects.Host, so any other route panics
	failure atomic.Pointer[wire.Error]
	caller  atomic.Pointer[port.Caller]
	calls   atomic.Int64
}

func (h *recorder) Healthy(context.Context) error {
	h.calls.Add(1)
	if failure := h.failure.Load(); failure != nil {
		return failure
	}
	return nil
}

func (h *recorder) Send(ctx context.Context, caller port.Caller, request wire.SendRequest) (wire.SendResponse, error) {
	h.caller.Store(&caller)
	return wire.NewSendResponse(wire.DeriveUUID("answer"), request.Message.ContextID, request.Message.Text()), h.Healthy(ctx)
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

type fixture struct {
	server            *Server
	issuer            *testIssuer
	host              *recorder
	client            *client.Client
	log               syncBuffer
	ahead             atomic.Int64 // of the verifier's clock
	certFile, keyFile string
}

func start(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{issuer: &testIssuer{}, host: &recorder{Host: (*effects.Host)(nil)}}
	f.issuer.key.Store(newKey("first"))
	f.issuer.Server = httptest.NewTLSServer(f.issuer)
	t.Cleanup(f.issuer.Close)
	roots := x509.NewCertPool()
	roots.AddCert(f.issuer.Certificate())

	log := slog.New(slog.NewJSONHandler(&f.log, nil))
	f.certFile, f.keyFile = filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	writePEM(f.certFile, "CERTIFICATE", f.issuer.Certificate().Raw)
	writePEM(f.keyFile, "PRIVATE KEY", must.Get(x509.MarshalPKCS8PrivateKey(f.issuer.TLS.Certificates[0].PrivateKey)))
	tokens := NewTokens(f.issuer.URL, audience, roots, nil)
	tokens.now = func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }

	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	origin := "https://" + listener.Addr().String()
	f.server = New(Options{
		Host: f.host, Tokens: tokens, Endpoint: must.Get(url.Parse(origin + wire.PathConfigure)),
		Certificate: must.Get(LoadCertificate(f.certFile, f.keyFile, log)), Logger: log,
	})
	served := make(chan error)
	go func() { served <- f.server.Serve(listener) }()
	f.client = client.New(origin, roots, wire.Secret(sign(f.issuer.key.Load(), f.issuer.claims())))
	t.Cleanup(func() {
		f.server.Shutdown(t.Context())
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return f
}

func writePEM(file, kind string, der []byte) {
	must.Do(os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
}

func sendBody() string {
	return string(must.Get(wire.Encode(sendRequest())))
}

func sendRequest() wire.SendRequest {
	request := must.Get(wire.DecodeRequest[wire.SendRequest](must.Get(os.ReadFile("../../spec/wire/testdata/message-send.json"))))
	request.Message.Parts[0].Text = "a private prompt"
	return request
}

// response is what a caller sees. Every one that post returns has no-store.
type response struct {
	status int
	header http.Header
	body   string
}

// post sends a turn, after change has had its way with the request.
func (f *fixture) post(t *testing.T, body string, change func(*http.Request)) response {
	t.Helper()
	request := must.Get(http.NewRequestWithContext(t.Context(), http.MethodPost, f.client.URL+wire.PathSend, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+f.client.Token.Reveal())
	if change != nil {
		change(request)
	}
	got, err := f.client.Transport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = got.Body.Close() }()
	if got.Header.Get("Cache-Control") != "no-store" {
		t.Errorf("status %d came without no-store", got.StatusCode)
	}
	return response{got.StatusCode, got.Header, string(must.Get(io.ReadAll(got.Body)))}
}

func (r response) want(t *testing.T, code wire.Code, detail string) {
	t.Helper()
	got := r.header.Get(wire.HeaderDetail)
	if r.status != code.Status() || r.body != `{"code":"`+string(code)+`"}` || !strings.Contains(got, detail) {
		t.Errorf("got %d %.80s (%s), want %d %s (%s)", r.status, r.body, got, code.Status(), code, detail)
	}
}

func setHeader(name string, values ...string) func(*http.Request) {
	return func(r *http.Request) { r.Header[name] = values }
}

func bearer(token string) func(*http.Request) { return setHeader("Authorization", "Bearer "+token) }

package owners

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// scripted is one server that stands for all four owners, and answers as it was last told to.
type scripted struct {
	port.Owners
	options               Options
	handler               atomic.Pointer[http.HandlerFunc]
	requests, connections atomic.Int64
}

func script(t testing.TB) *scripted {
	s := &scripted{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		w.Header().Set("Cache-Control", "private, No-Store")
		(*s.handler.Load())(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	t.Cleanup(server.Close)
	s.options = Options{Orchestrator: server.URL, Environment: server.URL, Identity: server.URL, Events: server.URL, Roots: x509.NewCertPool()}
	s.options.Roots.AddCert(server.Certificate())
	s.Owners = New(s.options)
	return s
}

func (s *scripted) answer(handler http.HandlerFunc) { s.handler.Store(&handler) }

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func encoded[T any](body T) string { return string(must.Get(wire.Encode(body))) }

// example has a registration, its grant, its source and a recorded turn, all of which expire in an hour.
func example() (port.Scope, wire.ResumeRequest) {
	text := string(must.Get(os.ReadFile("../../spec/wire/testdata/workspace-resume.json")))
	now := time.Now().Truncate(time.Second)
	text = strings.NewReplacer(
		"2030-01-01T00:00:00+00:00", wire.NewTime(now).String(),
		"2030-01-01T01:00:00+00:00", wire.NewTime(now.Add(time.Hour)).String(),
	).Replace(text)
	resume := must.Get(wire.DecodeRequest[wire.ResumeRequest]([]byte(text)))
	receipt := &resume.SourceRelease.HostReceipt
	return port.Scope{
		Caller:       port.Caller{Bearer: "token", Tenant: "t1", ExpiresAt: now.Add(2 * time.Hour)},
		Registration: &receipt.Registration,
		Auth:         receipt.SourceGrant.Auth("secret"),
		Source:       &receipt.NativeTurn.Admission.Source,
	}, resume
}

func (s *scripted) readRegistration(ctx context.Context, scope port.Scope) error {
	return only(s.Orchestrator.Registration(ctx, scope.Caller, scope.Registration.RuntimeInstanceID))
}

func only[T any](_ T, err error) error { return err }

func TestEachOutcomeHasItsCode(t *testing.T) {
	s := script(t)
	scope, _ := example()
	good := encoded(scope.Registration)
	then := func(name, value string, next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(name, value)
			next(w, r)
		}
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		code    wire.Code
		detail  string
	}{
		"401":         {reply(401, ""), wire.CodeOwnerDenied, "status 401"},
		"403":         {reply(403, `{"error":"lease_lost"}`), wire.CodeOwnerDenied, "lease_lost"},
		"403, prose":  {reply(403, `{"error":"bad bearer token"}`), wire.CodeOwnerDenied, "no reason given"},
		"403, outage": {reply(403, `{"error":"runtime_owner_unavailable"}`), wire.CodeOwnerDenied, "status 403"},
		"limit":       {reply(403, `{"error":"runtime_tool_call_limit_exhausted"}`), wire.CodeToolCallLimitExhausted, "status 403"},
		"404":         {reply(404, ""), wire.CodeOwnerContractInvalid, "status 404"},
		"409":         {reply(409, ""), wire.CodeOwnerBindingChanged, "status 409"},
		"429":         {reply(429, ""), wire.CodeOwnerUnavailable, "status 429"},
		"502":         {reply(502, "<html>"), wire.CodeOwnerUnavailable, "status 502"},
		"redirect":    {then("Location", "/elsewhere", reply(307, "")), wire.CodeOwnerRedirectRejected, "status 307"},
		"unasked 304": {reply(304, ""), wire.CodeOwnerRedirectRejected, "status 304"},
		"cacheable":   {then("Cache-Control", "no-cache", reply(200, good)), wire.CodeOwnerCacheContractInvalid, "no-store"},
		"null":        {reply(200, "null"), wire.CodeOwnerContractInvalid, "null"},
		"bad JSON":    {reply(200, good[1:]), wire.CodeOwnerContractInvalid, "must be an object"},
		"cut":         {then("Content-Length", "9999", reply(200, good)), wire.CodeOwnerUnavailable, "EOF"},
		"huge":        {reply(200, good+strings.Repeat(" ", maxReplyBytes)), wire.CodeOwnerResponseSizeInvalid, "over"},
		"said huge":   {then("Content-Length", "9999999999", reply(200, good)), wire.CodeOwnerResponseSizeInvalid, "over"},
	} {
		s.answer(c.handler)
		before := s.requests.Load()
		e := wire.AsError(s.readRegistration(t.Context(), scope))
		if e == nil || e.Code != c.code || !strings.HasPrefix(e.Detail, "Orchestrator: ") || !strings.Contains(e.Detail, c.detail) {
			t.Errorf("%s: got %v, want %s (%s)", name, e, c.code, c.detail)
		}
		if n := s.requests.Load() - before; n != 1 {
			t.Errorf("%s: %d requests", name, n)
		}
	}
}

func TestNoVerdict(t *testing.T) {
	s := script(t)
	scope, _ := example()
	s.answer(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })

	s.options.Timeout = 50 * time.Millisecond
	s.Owners = New(s.options)
	if err := s.readRegistration(t.Context(), scope); wire.CodeOf(err) != wire.CodeOwnerTimeout {
		t.Errorf("a mute owner: %v", err)
	}
	s.options.Timeout, s.options.Roots = 0, nil
	s.Owners = New(s.options)
	if err := s.readRegistration(t.Context(), scope); wire.CodeOf(err) != wire.CodeOwnerUnavailable || !strings.Contains(err.Error(), "unknown authority") {
		t.Errorf("an untrusted owner: %v", err)
	}
}

func TestEveryCallAsksOverOneConnection(t *testing.T) {
	s := script(t)
	scope, _ := example()
	revoked := *scope.Registration
	revoked.State = wire.RegistrationRevoked
	for i, want := range []wire.Registration{*scope.Registration, *scope.Registration, revoked} {
		s.answer(func(w http.ResponseWriter, r *http.Request) {
			if h := r.Header; h.Get("Authorization") != "Bearer token" || h.Get(wire.HeaderTenant) != "t1" ||
				h.Get("Cache-Control") != "no-store, no-cache" || h.Get("Accept-Encoding") != "" {
				t.Errorf("headers: %v", h)
			}
			reply(200, encoded(want))(w, r)
		})
		if got := must.Get(s.Orchestrator.Registration(t.Context(), scope.Caller, want.RuntimeInstanceID)); !got.Equal(want) {
			t.Errorf("read %d gave a registration that is %s", i, got.State)
		}
		s.answer(reply(404, `{"error":"absent"}`))
		if read := must.Get(s.Events.Read(t.Context(), scope, wire.UUID{1}, wire.MaterialTurnContent)); read != nil {
			t.Errorf("got %v for missing material", read)
		}
	}
	if requests, connections := s.requests.Load(), s.connections.Load(); requests != 6 || connections != 1 {
		t.Errorf("%d requests over %d connections, want 6 over 1", requests, connections)
	}
}

func TestAdditionsAreOptional(t *testing.T) {
	s := script(t)
	scope, _ := example()
	s.answer(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			w.Header().Del("Cache-Control")
			w.WriteHeader(http.StatusNotFound)
		case r.Header.Get("If-None-Match") == `"1"`:
			w.WriteHeader(http.StatusNotModified)
		default:
			w.Header().Set("ETag", `"1"`)
			reply(200, encoded(wire.NewSkillSet(*scope.Registration, nil)))(w, r)
		}
	})
	if completion, err := s.Orchestrator.Completion(t.Context(), scope, wire.UUID{1}); completion != nil || err != nil {
		t.Errorf("Completion: %v, %v", completion, err)
	}
	if err := s.Orchestrator.DeclareComplete(t.Context(), scope, wire.TurnCompleteRequest{}); err != nil {
		t.Errorf("DeclareComplete: %v", err)
	}
	for _, held := range []string{"", `"0"`, `"1"`} {
		set, etag, err := s.Orchestrator.Skills(t.Context(), scope, held)
		if err != nil || etag != `"1"` || (set == nil) != (held == etag) {
			t.Errorf("Skills with the tag %s: %v, %s, %v", held, set, etag, err)
		}
	}
}

// BenchmarkCheck makes five reads at once, as an authority check does. The figures include the server's work.
func BenchmarkCheck(b *testing.B) {
	scope, _ := example()
	for _, protocol := range []string{"http1", "http2"} {
		s := script(b)
		s.answer(reply(200, encoded(scope.Registration)))
		var transport *http.Transport
		s.options.WrapTransport = func(_ wire.Owner, inner http.RoundTripper) http.RoundTripper {
			transport = inner.(*http.Transport)
			transport.ForceAttemptHTTP2 = protocol == "http2"
			return inner
		}
		check := func(b *testing.B) {
			var reads sync.WaitGroup
			for range 5 {
				reads.Go(func() {
					if err := s.readRegistration(b.Context(), scope); err != nil {
						b.Error(err)
					}
				})
			}
			reads.Wait()
		}
		b.Run(protocol+"/cold", func(b *testing.B) {
			for b.Loop() {
				s.Owners = New(s.options)
				check(b)
				transport.CloseIdleConnections()
			}
		})
		b.Run(protocol+"/warm", func(b *testing.B) {
			s.Owners = New(s.options)
			check(b)
			b.ReportAllocs()
			for b.Loop() {
				check(b)
			}
		})
	}
}

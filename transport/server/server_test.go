package server

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestASendReachesTheHostWithItsCaller(t *testing.T) {
	f := start(t)
	f.client.Tenant = "t1"
	answer, err := f.client.Send(t.Context(), sendRequest())
	if err != nil || answer.Text() != "a private prompt" {
		t.Fatalf("got %q, %v", answer.Text(), err)
	}
	caller := f.host.caller.Load()
	if caller.Bearer != f.client.Token || caller.Tenant != "t1" || time.Until(caller.ExpiresAt).Round(time.Hour) != time.Hour {
		t.Errorf("the caller is %+v", caller)
	}
	got := f.post(t, "\uFEFF"+sendBody(), func(r *http.Request) {
		r.Header.Set("Content-Type", "Application/JSON; charset=UTF-8")
		r.Header.Set("Authorization", "bearer  "+f.client.Token.Reveal())
	})
	if got.status != http.StatusOK {
		t.Errorf("another spelling of the same request got %+v", got)
	}
}

func TestBadInputIsNamedAndGoesNoFurther(t *testing.T) {
	f, good := start(t), sendBody()
	f.client.Transport.(*http.Transport).ExpectContinueTimeout = time.Minute
	swap := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	path := func(p string) func(*http.Request) { return func(r *http.Request) { r.URL.Path = p } }
	oversize := good + strings.Repeat(" ", wire.MaxBodyBytes+1-len(good))
	for name, c := range map[string]struct {
		body   string
		change func(*http.Request)
		code   wire.Code
		detail string
	}{
		"empty":         {"", nil, wire.CodeRequestInvalid, "empty"},
		"cut":           {good[:len(good)-1], nil, wire.CodeRequestInvalid, "ends early"},
		"trailing data": {good + "{}", nil, wire.CodeRequestInvalid, "trailing data"},
		"unknown":       {swap(`"role"`, `"extra":1,"role"`), nil, wire.CodeRequestInvalid, "/message/extra"},
		"duplicate":     {swap(`"role"`, `"role":"user","role"`), nil, wire.CodeRequestInvalid, "duplicate"},
		"not UTF-8":     {swap("prompt", "\xff"), nil, wire.CodeRequestInvalid, "UTF-8"},
		"deep":          {strings.Repeat("[", 1000), nil, wire.CodeRequestInvalid, "nested"},
		"two parts":     {swap(`"parts":[`, `"parts":[{"kind":"text","text":"x"},`), nil, wire.CodeA2AMessageInvalid, "exactly one"},
		"context":       {swap("agentweaver-session-", "x"), nil, wire.CodeA2AContextInvalid, "contextId"},
		"long prompt":   {swap("prompt", strings.Repeat("x", wire.MaxPromptBytes)), nil, wire.CodeA2AMessageInvalid, "limit"},
		"oversize":      {oversize, func(r *http.Request) { r.Header.Set("Expect", "100-continue") }, wire.CodeBodyTooLarge, "over"},
		"chunked":       {oversize, func(r *http.Request) { r.ContentLength = -1 }, wire.CodeBodyTooLarge, "over"},
		"form":          {good, setHeader("Content-Type", "application/x-www-form-urlencoded"), wire.CodeMediaTypeUnsupported, "application/json"},
		"no type":       {good, setHeader("Content-Type"), wire.CodeMediaTypeUnsupported, "application/json"},
		"charset":       {good, setHeader("Content-Type", "application/json; charset=utf-16"), wire.CodeMediaTypeUnsupported, "UTF-8"},
		"compressed":    {good, setHeader("Content-Encoding", "gzip"), wire.CodeMediaTypeUnsupported, "Content-Encoding"},
		"another host":  {good, func(r *http.Request) { r.Host = "other.test" }, wire.CodeConfigurationAudienceInvalid, f.client.URL},
		"method":        {good, func(r *http.Request) { r.Method = http.MethodPut }, wire.CodeMethodNotAllowed, "method"},
		"route":         {good, path("/runtime/v1/resume"), wire.CodeRouteNotFound, "route"},
		"other verb":    {good, path("/runtime/v1/a2a/message:sent"), wire.CodeRouteNotFound, "route"},
	} {
		t.Run(name, func(t *testing.T) { f.post(t, c.body, c.change).want(t, c.code, c.detail) })
	}
	if calls := f.host.calls.Load(); calls != 0 {
		t.Errorf("%d requests reached the host", calls)
	}
	if log := f.log.String(); strings.Contains(log, "private") {
		t.Errorf("the log has the prompt:\n%s", log)
	}
}

func TestPlainHTTPIsRefused(t *testing.T) {
	f := start(t)
	request := httptest.NewRequest(http.MethodGet, strings.Replace(f.client.URL, "https", "http", 1)+wire.PathReadiness, nil)
	bearer(f.client.Token.Reveal())(request)
	got := httptest.NewRecorder()
	f.server.ServeHTTP(got, request)
	response{got.Code, got.Header(), got.Body.String()}.want(t, wire.CodeConfigurationAudienceInvalid, "https://")
}

func TestErrorsReachTheCaller(t *testing.T) {
	f := start(t)
	for _, c := range []struct {
		code           wire.Code
		sent, wantSent wire.Sent
		retryAfter     string
	}{
		{wire.CodeRegistrationStale, "", wire.SentNo, ""},
		{wire.CodeA2AMessageConflict, wire.SentYes, wire.SentYes, ""},
		{wire.CodeA2APendingCapacityExceeded, "", wire.SentNo, "1"},
		{wire.CodeOwnerTimeout, wire.SentUnknown, wire.SentUnknown, "1"},
	} {
		failure := wire.Errorf(c.code, "one\r\ntwo").WithSent(c.sent)
		f.host.failure.Store(failure)
		got := f.post(t, sendBody(), nil)
		got.want(t, c.code, "one  two")
		if got.header.Get("Retry-After") != c.retryAfter {
			t.Errorf("%s: Retry-After is %q", c.code, got.header.Get("Retry-After"))
		}
		_, err := f.client.Send(t.Context(), sendRequest())
		if e := wire.AsError(err); e.Code != c.code || e.Detail != "one  two" || e.Sent != c.wantSent {
			t.Errorf("%s: the client got %#v", c.code, e)
		}
		if failure.Sent != c.sent {
			t.Errorf("%s: the host's error was changed", c.code)
		}
	}
}

func TestAPanicIsAFailureThatTheLogExplains(t *testing.T) {
	f := start(t)
	_, err := f.client.Readiness(t.Context()) // The recorder has none.
	e := wire.AsError(err)
	if log := f.log.String(); e.Code != wire.CodeExecutionFailed || e.TraceID == "" || !strings.Contains(log, e.TraceID) || !strings.Contains(log, "stack") {
		t.Errorf("got %#v, and the log:\n%s", e, log)
	}
}

func TestReadyIsCheckedAfreshButAtABoundedRate(t *testing.T) {
	f, began := start(t), time.Now()
	if err := f.client.Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	f.host.failure.Store(wire.Errorf(wire.CodeRegistrationStale, "not for strangers"))
	for range 100 {
		got := f.post(t, "", func(r *http.Request) { r.Method, r.URL.Path = http.MethodGet, wire.PathReady })
		if got.status != http.StatusServiceUnavailable || got.body != "" || got.header.Get(wire.HeaderDetail) != "" {
			t.Fatalf("got %+v", got)
		}
	}
	if err := f.client.Ready(t.Context()); wire.CodeOf(err) != wire.CodeHostNotReady {
		t.Errorf("Ready: %v", err)
	}
	if err := f.client.Live(t.Context()); err != nil {
		t.Errorf("Live: %v", err)
	}
	if n, most := f.host.calls.Load(), readyBurst+int64(time.Since(began)/readyInterval); n > most {
		t.Errorf("%d checks, want at most %d", n, most)
	}
}

func TestARenewedCertificateIsServed(t *testing.T) {
	f := start(t)
	roots := x509.NewCertPool()
	roots.AddCert(f.issuer.Certificate())
	wantServed := func(want *x509.Certificate) {
		t.Helper()
		conn := must.Get(tls.Dial("tcp", strings.TrimPrefix(f.client.URL, "https://"), &tls.Config{RootCAs: roots}))
		defer func() { _ = conn.Close() }()
		if !conn.ConnectionState().PeerCertificates[0].Equal(want) {
			t.Error("another certificate was served")
		}
	}
	old, key := f.issuer.Certificate(), newKey("tls")
	template := &x509.Certificate{SerialNumber: big.NewInt(2), IPAddresses: old.IPAddresses, NotAfter: old.NotAfter}
	renewed := must.Get(x509.ParseCertificate(must.Get(x509.CreateCertificate(rand.Reader, template, old, key.Public().Key, f.issuer.TLS.Certificates[0].PrivateKey))))

	writePEM(f.certFile, "CERTIFICATE", renewed.Raw)
	wantServed(old) // The key does not match yet.
	wantServed(old)
	if n := strings.Count(f.log.String(), "keeping the previous"); n != 1 {
		t.Errorf("%d warnings, want 1", n)
	}
	writePEM(f.keyFile, "PRIVATE KEY", must.Get(x509.MarshalPKCS8PrivateKey(key.Key)))
	wantServed(renewed)
	must.Do(os.Remove(f.certFile))
	wantServed(renewed)
}

func TestAConnectionThatWasNeverUsedDoesNotHoldUpAShutdown(t *testing.T) {
	f := start(t)
	spare := must.Get(net.Dial("tcp", strings.TrimPrefix(f.client.URL, "https://")))
	defer func() { _ = spare.Close() }()
	must.Do(f.client.Live(t.Context())) // Connections are accepted in order, so the server has the spare now.

	// net/http gives the spare five seconds.
	ctx, cancel := context.WithTimeout(t.Context(), 4500*time.Millisecond)
	defer cancel()
	f.server.Shutdown(ctx)
	must.OK(t, ctx.Err())
}

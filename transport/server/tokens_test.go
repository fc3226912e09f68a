package server

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/agenthost/agenthost/spec/wire"
)

func TestAuthenticationRefuses(t *testing.T) {
	f := start(t)
	good := f.client.Token.Reveal()
	parts := strings.Split(good, ".")
	with := func(change func(*jwt.Claims)) string {
		claims := f.issuer.claims()
		change(&claims)
		return sign(f.issuer.key.Load(), claims)
	}
	in := func(d time.Duration) *jwt.NumericDate { return jwt.NewNumericDate(time.Now().Add(d)) }
	otherPayload := strings.Split(with(func(c *jwt.Claims) { c.Subject = "someone" }), ".")[1]
	published := &jose.JSONWebKey{KeyID: "shared", Key: make([]byte, 32), Algorithm: "HS256"}

	cases := map[string]struct {
		change func(*http.Request)
		detail string
	}{
		"no header":        {setHeader("Authorization"), "one Authorization header"},
		"two headers":      {setHeader("Authorization", "Bearer "+good, "Bearer "+good), "one Authorization header"},
		"basic":            {setHeader("Authorization", "Basic "+good), "bearer token"},
		"empty":            {bearer(""), "not a JWT"},
		"junk":             {bearer("a.b.c"), "not a JWT"},
		"none":             {bearer(base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + "."), "asymmetric"},
		"symmetric":        {bearer(sign(published, f.issuer.claims())), "asymmetric"},
		"unknown key":      {bearer(sign(newKey("stranger"), f.issuer.claims())), "not signed by"},
		"borrowed key ID":  {bearer(sign(newKey("first"), f.issuer.claims())), "not signed by"},
		"changed payload":  {bearer(parts[0] + "." + otherPayload + "." + parts[2]), "not signed by"},
		"another issuer":   {bearer(with(func(c *jwt.Claims) { c.Issuer += "x" })), "another issuer"},
		"another audience": {bearer(with(func(c *jwt.Claims) { c.Audience = c.Audience[:1] })), "another audience"},
		"no expiry":        {bearer(with(func(c *jwt.Claims) { c.Expiry = nil })), "no expiry"},
		"expired":          {bearer(with(func(c *jwt.Claims) { c.Expiry = in(-time.Second) })), "expired"},
		"early":            {bearer(with(func(c *jwt.Claims) { c.NotBefore = in(time.Minute) })), "not valid yet"},
		"two tenants":      {setHeader(wire.HeaderTenant, "t1", "t1"), "one tenant"},
		"joined tenants":   {setHeader(wire.HeaderTenant, "t1, t2"), "one tenant"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			got := f.post(t, sendBody(), c.change)
			got.want(t, wire.CodeUnauthenticated, c.detail)
			if got.header.Get("WWW-Authenticate") != "Bearer" || got.header.Get(wire.HeaderSent) != "no" {
				t.Errorf("headers: %v", got.header)
			}
		})
	}
	if calls := f.host.calls.Load(); calls != 0 {
		t.Errorf("%d requests reached the host", calls)
	}
	if log := f.log.String(); strings.Count(log, "\n") != len(cases) || strings.Contains(log, parts[1]) || strings.Contains(log, parts[2]) {
		t.Errorf("want a line for each request, with no token:\n%s", log)
	}
}

func TestOnlyHealthIsAnonymous(t *testing.T) {
	f := start(t)
	routes := f.server.echo.Routes()
	if len(routes) != 14 {
		t.Errorf("there are %d routes", len(routes))
	}
	for _, route := range routes {
		want := http.StatusUnauthorized
		if route.Path == wire.PathLive || route.Path == wire.PathReady {
			want = http.StatusOK
		}
		got := f.post(t, "", func(r *http.Request) {
			r.Method, r.URL.Path, r.Header = route.Method, strings.ReplaceAll(route.Path, `\`, ""), http.Header{}
		})
		if got.status != want {
			t.Errorf("%s %s: status %d, want %d", route.Method, route.Path, got.status, want)
		}
	}
}

func (f *fixture) wantAccepted(t *testing.T, token string) {
	t.Helper()
	if got := f.post(t, sendBody(), bearer(token)); got.status != http.StatusOK {
		t.Errorf("got %d (%s)", got.status, got.header.Get(wire.HeaderDetail))
	}
}

func TestAVerifiedTokenStillExpires(t *testing.T) {
	f := start(t)
	claims := f.issuer.claims()
	claims.Expiry = jwt.NewNumericDate(time.Now().Add(time.Minute))
	token := sign(f.issuer.key.Load(), claims)
	f.wantAccepted(t, token)
	f.ahead.Store(int64(time.Minute))
	f.post(t, sendBody(), bearer(token)).want(t, wire.CodeUnauthenticated, "expired")
}

func TestKeyRotation(t *testing.T) {
	f := start(t)
	if n := f.issuer.discoveries.Load(); n != 0 {
		t.Errorf("the issuer was asked %d times before any caller came", n)
	}
	f.wantAccepted(t, f.client.Token.Reveal())
	f.issuer.key.Store(newKey("second"))
	f.wantAccepted(t, sign(f.issuer.key.Load(), f.issuer.claims()))
	f.post(t, sendBody(), nil).want(t, wire.CodeUnauthenticated, "not signed by")
}

func TestAWithdrawnKeyAgesOut(t *testing.T) {
	f := start(t)
	f.wantAccepted(t, f.client.Token.Reveal())
	f.issuer.key.Store(newKey("second"))
	f.ahead.Store(int64(keysLifetime))
	f.post(t, sendBody(), nil).want(t, wire.CodeUnauthenticated, "not signed by")
}

func TestAnUnreachableIssuerIsNoVerdict(t *testing.T) {
	f := start(t)
	f.issuer.down.Store(true)
	f.post(t, sendBody(), nil).want(t, wire.CodeOwnerUnavailable, "status 502")
	f.issuer.down.Store(false)
	f.wantAccepted(t, f.client.Token.Reveal())

	f.issuer.down.Store(true)
	f.ahead.Store(int64(keysLifetime))
	f.wantAccepted(t, f.client.Token.Reveal())
	f.post(t, sendBody(), bearer(sign(newKey("new"), f.issuer.claims()))).want(t, wire.CodeOwnerUnavailable, "status 502")
}

func TestOnlyTheStateRouteGivesUpOnAHungIssuer(t *testing.T) {
	f := start(t)
	f.wantAccepted(t, f.client.Token.Reveal())
	f.issuer.gate.Lock()
	f.issuer.key.Store(newKey("second"))
	f.ahead.Store(int64(keysLifetime))

	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, wire.PathState, nil)
	bearer(f.client.Token.Reveal())(request)
	began := time.Now()
	_, err := f.server.authenticate(request)
	if waited := time.Since(began); err != nil || waited < keysPatience || waited >= keysTimeout {
		t.Errorf("want the token accepted while the keys are still being fetched, got %v after %s", err, waited)
	}
	time.AfterFunc(keysPatience+keysPatience/2, f.issuer.gate.Unlock)
	f.post(t, sendBody(), nil).want(t, wire.CodeUnauthenticated, "not signed by")
	if _, err := f.server.authenticate(request); wire.CodeOf(err) != wire.CodeUnauthenticated {
		t.Errorf("once the issuer has answered, the withdrawn key gives %v", err)
	}
}

func TestUnknownKeysDoNotHammerTheIssuer(t *testing.T) {
	f, began := start(t), time.Now()
	for i := range 50 {
		f.post(t, "", bearer(sign(newKey(strconv.Itoa(i)), f.issuer.claims()))).want(t, wire.CodeUnauthenticated, "not signed by")
	}
	if n, most := f.issuer.discoveries.Load(), keysBurst+int64(time.Since(began)/keysInterval); n > most {
		t.Errorf("the issuer was asked %d times, want at most %d", n, most)
	}
	f.wantAccepted(t, f.client.Token.Reveal())
}

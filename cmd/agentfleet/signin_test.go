package main

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestAnOrganisationBringsItsIssuerAndItsCertificate(t *testing.T) {
	t.Parallel()
	own := must.Value(pki.NewCertificates(pki.Folder(t.TempDir())))(t)
	site := httptest.NewUnstartedServer(nil)
	issuer := must.Value(pki.NewIssuer("https://" + site.Listener.Addr().String()))(t)
	serveIssuer(t, site, issuer, own.Owners)

	certFile, keyFile := own.HostCertificate()
	r := serve(t, t.TempDir(), "--tls-cert", certFile, "--tls-key", keyFile,
		"--oidc-issuer", issuer.URL, "--oidc-audience", "fleet", "--oidc-ca", own.CAFile(), "--oidc-admin", "root")
	must.Equal(t, "the authority in fleet.json", r.CAFile, "")
	r.CAFile = own.CAFile()
	signedIn := func(subject, audience string, lifetime time.Duration) user {
		claims := jwt.Claims{Issuer: issuer.URL, Subject: subject, Audience: jwt.Audience{audience}, Expiry: jwt.NewNumericDate(time.Now().Add(lifetime))}
		return r.bearer(must.Value(issuer.SignBearer(claims))(t).Reveal(), protocol.TransportProtocolJSONRPC)
	}
	for what, stranger := range map[string]user{
		"another audience":   signedIn("alice", "mail", time.Hour),
		"has expired":        signedIn("alice", "fleet", -time.Minute),
		"names no subject":   signedIn("", "fleet", time.Hour),
		"is not signed by a": r.bearer(command(t, t.TempDir(), "token", "--admin", "alice"), protocol.TransportProtocolJSONRPC),
	} {
		must.Contain(t, stranger.raw(http.MethodGet, api.PathSessions, ""), "401 ", what)
	}
	alice := signedIn("alice", "fleet", time.Hour)
	task := alice.say("", "hello")
	session := alice.sessions()[0]
	nothingShows(t, r.user("alice"), session.ID, task.ID)
	must.Contain(t, r.user("root").raw(http.MethodGet, api.PathUsers, ""), "403 ")
	must.Contain(t, signedIn("root", "fleet", time.Hour).raw(http.MethodGet, api.PathUsers, ""), "200 ", issuer.URL)

	open, ended := signedIn("alice", "fleet", 4*time.Second).begin(task.ContextID, "until [ -e go ]; do sleep 0.1; done")
	must.Contain(t, ended(), string(wire.CodeUnauthenticated))
	must.OK(t, os.WriteFile(filepath.Join(r.dir, "sessions", session.ID.String(), "workspace", "go"), nil, 0o600))
	must.Eventually(t, "the turn's end", func() bool { return alice.get(open.TaskID).Status.State.Terminal() })
	must.Contain(t, outcome(alice.get(open.TaskID)), "I ran the command")
}

// serveIssuer starts a site with an issuer's documents, and returns its address.
func serveIssuer(t *testing.T, site *httptest.Server, issuer *pki.Issuer, certificate tls.Certificate) string {
	documents := map[string][]byte{pki.PathDiscovery: must.Value(issuer.Discovery())(t), pki.PathKeys: must.Value(issuer.Keys())(t)}
	site.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(documents[r.URL.Path]) })
	site.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	site.StartTLS()
	t.Cleanup(site.Close)
	return site.Listener.Addr().String()
}

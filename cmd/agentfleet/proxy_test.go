package main

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestCommandsReachAServerThatOnlyTheirProxyCanFind(t *testing.T) {
	t.Parallel()
	free := must.Value(net.Listen("tcp", "127.0.0.1:0"))(t)
	must.OK(t, free.Close())
	r := serve(t, t.TempDir(), "--listen", free.Addr().String(), "--public-url", "https://fleet.invalid")
	proxy := tunnel(t, "fleet.invalid:443", free.Addr().String())
	run := func(program string, args ...string) string {
		cmd := exec.Command(program, append(args, "--server", r.URL)...)
		cmd.Dir, cmd.Stderr = t.TempDir(), t.Output()
		cmd.Env = append(append(os.Environ(), through(proxy)...), "XDG_CONFIG_HOME="+t.TempDir(), "XDG_STATE_HOME="+t.TempDir(),
			"AGENTHOST_CA_FILE="+r.CAFile, "AGENTHOST_TOKEN="+command(t, r.dir, "token", "--admin", "alice"))
		return string(must.Value(cmd.Output())(t))
	}
	must.Contain(t, run(must.Value(harness.Agentctl())(t), "run", "run: echo $((6 * 7))"), "42")
	must.Contain(t, run(must.Value(harness.Agentfleet())(t), "users"), "alice")
}

func TestAServerReachesAnIssuerThatOnlyItsProxyCanFind(t *testing.T) {
	t.Parallel()
	authority, issuer := must.Value(pki.NewAuthority())(t), must.Value(pki.NewIssuer("https://login.invalid"))(t)
	address := serveIssuer(t, httptest.NewUnstartedServer(nil), issuer, must.Value(authority.Certify("issuer", "login.invalid"))(t))
	caFile := filepath.Join(t.TempDir(), "ca.crt")
	must.OK(t, os.WriteFile(caFile, authority.PEM(), 0o600))
	r := serveWith(t, through(tunnel(t, "login.invalid:443", address)), t.TempDir(), "--oidc-issuer", issuer.URL, "--oidc-audience", "fleet", "--oidc-ca", caFile)
	claims := jwt.Claims{Issuer: issuer.URL, Subject: "alice", Audience: jwt.Audience{"fleet"}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}
	alice := r.bearer(must.Value(issuer.SignBearer(claims))(t).Reveal(), protocol.TransportProtocolJSONRPC)
	must.Contain(t, outcome(alice.say("", "hello")), "You said: hello")
}

func through(proxy string) []string {
	return []string{"HTTPS_PROXY=" + proxy, "NO_PROXY=", "no_proxy="}
}

// tunnel returns the URL of a proxy that knows one name.
func tunnel(t *testing.T, name, address string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != name || r.Header.Get("Authorization") != "" {
			t.Errorf("the proxy got %s %s %v", r.Method, r.Host, r.Header)
			return
		}
		far, err := net.Dial("tcp", address)
		if err != nil {
			t.Error(err)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack() // HTTP/1 allows it.
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(near, far) //nolint:errcheck // It ends with either connection.
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
)

var isolations = map[string]option{"full": harness.Setting("Isolation", "full"), "basic": harness.Setting("Isolation", "basic")}

func allowLocal(port int) option {
	return func(o *stack.Options) { o.AllowNet = append(o.AllowNet, fmt.Sprint("localhost:", port)) }
}

// outputOf runs a script as a tool.
func (r rig) outputOf(script string) string {
	r.Helper()
	r.answers(message("run: (" + script + ") > output 2>&1"))
	return string(must.Value(os.ReadFile(r.path("output")))(r.T))
}

func listenLocally(t *testing.T) net.Listener {
	listener := must.Value(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestPackagesComeThroughTheGate(t *testing.T) {
	each(t, isolations, func(t *testing.T, isolation option) {
		port, certificate := registries(t)
		r := start(t, isolation, allowLocal(port))
		must.OK(t, os.WriteFile(r.path("ca.pem"), certificate, 0o600))
		// Without NO_PROXY, a name under localhost goes to the proxy like any other.
		prelude := fmt.Sprintf("unset NO_PROXY no_proxy; url=https://%s:%d; ", registryName, port)
		for script, want := range map[string]string{
			"npm install --prefix . --registry $url/npm --cafile ca.pem --no-audit --no-update-notifier greeting && cat node_modules/greeting/*":               "from npm",
			"SSL_CERT_FILE=ca.pem GOPROXY=$url/go GOSUMDB=off GOMODCACHE=$PWD/mod go mod download -modcacherw example.test/greeting@v1.0.0 && cat mod/ex*/*/*": "from go",
			"GIT_SSL_CAINFO=$PWD/ca.pem git clone $url/git/repo && cat repo/file":                                                                              "from git",
		} {
			must.Contain(t, r.outputOf(prelude+script), want)
		}
	})
}

func TestOnlyNamedLocalPortsAreReached(t *testing.T) {
	each(t, isolations, func(t *testing.T, isolation option) {
		named, other := listenLocally(t), listenLocally(t)
		go func() {
			if conn, err := named.Accept(); err == nil {
				fmt.Fprint(conn, "reached")
				_ = conn.Close()
			}
		}()
		// Hosted, since that runtime must reach the host through the closed network too.
		r := start(t, isolation, allowLocal(portOf(named)), hosted)
		must.Equal(t, "the named port", r.outputOf(fmt.Sprint("cat </dev/tcp/localhost/", portOf(named))), "reached")
		must.Contain(t, r.outputOf(fmt.Sprint("LC_ALL=C; cat </dev/tcp/127.0.0.1/", portOf(other))), "refused")
		for to, flag := range map[string]string{other.Addr().String(): other.Addr().String(), "unlisted.invalid:443": "unlisted.invalid"} {
			must.Contain(t, r.outputOf(`exec 3<>/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}; printf 'CONNECT `+to+` HTTP/1.0\r\n\r\n' >&3; head -1 <&3`),
				"403", "--allow-net "+flag)
		}
	})
}

func TestRevocationCutsAConnection(t *testing.T) {
	t.Parallel()
	listener := listenLocally(t)
	r := start(t, allowLocal(portOf(listener)))
	outcome := r.Begin(message(fmt.Sprint("run: cat </dev/tcp/127.0.0.1/", portOf(listener))))
	conn := must.Value(listener.Accept())(t)
	defer conn.Close()
	must.OK(t, r.Revoke(owners.Lease))
	must.OK(t, conn.SetReadDeadline(time.Now().Add(must.Patience)))
	must.Value(io.ReadAll(conn))(t)
	if must.Receive(t, "the turn's end", outcome) == nil {
		t.Error("the turn succeeded")
	}
}

//go:build node

package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// What deploy/node has set up for the tests.
const (
	nodeAddress = "10.200.0.1"
	nodeDir     = "/run/node/"
)

// namespace runs kubectl in one.
type namespace struct {
	testing.TB
	name string
}

// inNamespace logs what is in it, if the test fails.
func inNamespace(t *testing.T, name string) namespace {
	if _, err := os.Stat(nodeDir); err != nil {
		t.Fatal("this test changes its cluster, so it runs only under `make node-test`")
	}
	n := namespace{t, name}
	t.Cleanup(func() {
		for _, report := range []string{"get pods,pvc,events", "logs --prefix --tail=40 --selector=app.kubernetes.io/name"} {
			if t.Failed() {
				said, _ := n.command(strings.Fields(report)...).CombinedOutput()
				t.Logf("%s in %s:\n%s", report, name, said)
			}
		}
	})
	return n
}

func (n namespace) command(args ...string) *exec.Cmd {
	return exec.Command("kubectl", append([]string{"--namespace", n.name}, args...)...)
}

func (n namespace) kubectl(args ...string) string {
	n.Helper()
	var complaints strings.Builder
	cmd := n.command(args...)
	cmd.Stderr = &complaints
	said, err := cmd.Output()
	if err != nil {
		n.Fatalf("kubectl %s: %v\n%s%s", strings.Join(args, " "), err, said, &complaints)
	}
	return strings.TrimSpace(string(said))
}

func (n namespace) field(object, path string) string {
	n.Helper()
	return n.kubectl("get", object, "--output=jsonpath={"+path+"}")
}

// await waits until a session's objects are of just these kinds.
func (n namespace) await(what string, session fmt.Stringer, kinds string) {
	n.Helper()
	must.See(n, what, func() (string, bool) {
		found := n.kubectl("get", "pods,secrets,pvc", "--selector=agentfleet/session="+session.String(), "--output=jsonpath={.items[*].kind}")
		return found, found == kinds
	})
}

func write(t testing.TB, dir, name, text string) string {
	path := filepath.Join(dir, name)
	must.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func digestOf(t testing.TB, image string) string {
	return string(must.Value(os.ReadFile(nodeDir + image + ".digest"))(t))
}

// addVolumes stands in for a provisioner.
func (n namespace) addVolumes(count int) {
	for i := range count {
		n.kubectl("create", "-f", write(n, n.TempDir(), "volume.yaml", fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: volume-%d}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  local: {path: %s}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}
`, i, must.Value(os.MkdirTemp("/var/lib", "volume"))(n))))
	}
}

// relay passes connections on, and returns the address that takes them.
func relay(t testing.TB, from, to string) string {
	listener := must.Value(net.Listen("tcp", from))(t)
	t.Cleanup(func() { must.OK(t, listener.Close()) })
	pour := func(into, from net.Conn) {
		defer into.Close()
		_, _ = io.Copy(into, from)
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", to); err != nil {
				_ = near.Close()
			} else {
				go pour(near, far)
				go pour(far, near)
			}
		}
	}()
	return listener.Addr().String()
}

//go:build kube

package deploy

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/embedded"
)

// agentSandbox is the release whose CRDs the files are held to. It is not in go.mod.
const agentSandbox = "sigs.k8s.io/agent-sandbox@v1.0.13"

// cluster is a real API server on loopback, with no nodes and no controllers.
type cluster struct {
	t     *testing.T
	flags []string
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	succeed(t, err)
	succeed(t, listener.Close())
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// daemon runs a program until the test ends. The result is closed if it ends sooner.
func daemon(t *testing.T, name string, args ...string) <-chan struct{} {
	var log strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Stdout, cmd.Stderr = &log, &log
	succeed(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := cmd.Wait(); t.Context().Err() == nil {
			t.Errorf("%s ended: %v\n%s", name, err, &log)
		}
	}()
	t.Cleanup(func() { <-ended })
	return ended
}

func startCluster(t *testing.T) cluster {
	dir, token, port := t.TempDir(), rand.Text(), freePort(t)
	issuer, err := embedded.Open(t.TempDir(), owners.Options{}, 0) // for its loopback certificate
	succeed(t, err)
	certFile, keyFile := issuer.HostCertificate()
	tokens, empty := filepath.Join(dir, "tokens.csv"), filepath.Join(dir, "kubeconfig")
	succeed(t, issuer.Close(), os.WriteFile(tokens, []byte(token+",admin,admin,system:masters\n"), 0o600), os.WriteFile(empty, nil, 0o600))

	store := "http://127.0.0.1:" + freePort(t)
	etcd := daemon(t, "etcd", "--data-dir", filepath.Join(dir, "etcd"), "--listen-peer-urls", "http://127.0.0.1:0",
		"--listen-client-urls", store, "--advertise-client-urls", store)
	server := daemon(t, "kube-apiserver", "--etcd-servers", store, "--bind-address", "127.0.0.1", "--secure-port", port,
		"--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
		"--tls-cert-file", certFile, "--tls-private-key-file", keyFile, "--token-auth-file", tokens, "--authorization-mode", "RBAC",
		"--service-account-issuer", "agenthost", "--service-account-key-file", certFile, "--service-account-signing-key-file", keyFile)

	// With a kubeconfig of its own, kubectl cannot reach the developer's clusters.
	c := cluster{t, []string{"--kubeconfig", empty, "--cache-dir", filepath.Join(dir, "cache"),
		"--server", "https://127.0.0.1:" + port, "--certificate-authority", issuer.CAFile(), "--token", token}}
	for deadline := time.After(2 * time.Minute); ; {
		said, err := c.try("", "get", "--raw", "/readyz")
		if err == nil {
			return c
		}
		select {
		case <-time.After(250 * time.Millisecond):
			continue
		case <-etcd:
		case <-server:
		case <-deadline:
		}
		t.Fatalf("the API server is not ready: %v\n%s", err, said)
	}
}

func (c cluster) try(stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(c.t.Context(), "kubectl", append(args, c.flags...)...)
	cmd.Stdin = strings.NewReader(stdin)
	said, err := cmd.CombinedOutput()
	return string(said), err
}

func (c cluster) must(stdin string, args ...string) {
	c.t.Helper()
	said, err := c.try(stdin, args...)
	if err != nil {
		c.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, said)
	}
	c.t.Log(strings.TrimSpace(said))
}

func (c cluster) installCRDs() {
	download := exec.CommandContext(c.t.Context(), "go", "mod", "download", "-json", agentSandbox)
	download.Dir = c.t.TempDir() // outside the module, so that go.sum is left alone
	report, err := download.Output()
	var module struct{ Dir string }
	if err != nil {
		c.t.Fatalf("downloading %s: %v\n%s", agentSandbox, err, report)
	}
	succeed(c.t, json.Unmarshal(report, &module))
	c.must("", "create", "-f", filepath.Join(module.Dir, "k8s", "crds"))
	c.must("", "wait", "--for", "condition=Established", "crd", "--all")
}

func TestARealAPIServerAcceptsTheFilesAndRefusesBadOnes(t *testing.T) {
	c := startCluster(t)
	c.installCRDs()
	c.must("", "create", "-f", "kubernetes/namespace.yaml")
	c.must("", "create", "serviceaccount", "default", "--namespace", "agenthost") // a controller's job

	// The server judges a template's security only once a Pod is made of it.
	pooled := pooledPod[map[string]any](t)
	pooled["apiVersion"], pooled["kind"], pooled["metadata"] = "v1", "Pod", map[string]string{"name": "pooled", "namespace": "agenthost"}
	manifest, err := json.Marshal(pooled)
	succeed(t, err)
	c.must(string(manifest), "create", "--warnings-as-errors", "-f", "-")

	for _, bad := range []struct{ file, from, to, refusal string }{
		{"pod.yaml", "allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", `violates PodSecurity "restricted`},
		{"pod.yaml", "runAsUser: 65532", "runAsUser: 0", `violates PodSecurity "restricted`},
		{"pod.yaml", "{name: workspace, emptyDir: {}}", "{name: workspace, hostPath: {path: /srv}}", `violates PodSecurity "restricted`},
		{"warm-pool.yaml", "livenessProbe", "livenesProbe", "unknown field"},
		{"warm-pool.yaml", "Management: Unmanaged", "Management: None", "Unsupported value"},
	} {
		text, err := os.ReadFile(filepath.Join("kubernetes", bad.file))
		succeed(t, err)
		said, err := c.try(strings.Replace(string(text), bad.from, bad.to, 1), "create", "--dry-run=server", "-f", "-")
		if err == nil || !strings.Contains(said, bad.refusal) {
			t.Errorf("%s with %s: want a refusal with %q, got %v\n%s", bad.file, bad.to, bad.refusal, err, said)
		}
		t.Logf("%s with %s:\n%s", bad.file, bad.to, strings.TrimSpace(said))
	}

	c.must("", "apply", "--server-side", "--validate=strict", "--warnings-as-errors", "-f", "kubernetes")
}

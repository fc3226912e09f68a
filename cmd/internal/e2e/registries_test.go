package e2e

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"testing"
	"time"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// registryName needs no DNS, but unlike localhost itself, Go sends it to a proxy.
const registryName = "registry.localhost"

// registries serves an npm package, a Go module and a Git repository over TLS on loopback.
func registries(t *testing.T) (port int, certificate []byte) {
	root := t.TempDir()
	seed := exec.Command("sh", "-c", "git init -q repo && cd repo && echo from git > file && git add file && git -c user.name=a -c user.email=a@b.invalid commit -qm first")
	seed.Dir = root
	must.OK(t, seed.Run())

	routes := http.NewServeMux()
	routes.Handle("/git/", &cgi.Handler{
		Root: "/git", Path: must.Get(exec.LookPath("git")), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	})
	routes.HandleFunc("/npm/greeting", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name":"greeting","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":
			{"name":"greeting","version":"1.0.0","dist":{"tarball":"https://%s/npm/greeting.tgz"}}}}`, r.Host)
	})
	routes.HandleFunc("/npm/greeting.tgz", func(w http.ResponseWriter, _ *http.Request) {
		const manifest = `{"name":"greeting","version":"1.0.0","description":"from npm"}`
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		archive := tar.NewWriter(zipped)
		defer archive.Close()
		must.Do(archive.WriteHeader(&tar.Header{Name: "package/package.json", Mode: 0o644, Size: int64(len(manifest))}))
		must.Get(io.WriteString(archive, manifest))
	})
	const module, goMod = "/go/example.test/greeting/@v/v1.0.0", "module example.test/greeting // from go\n"
	routes.HandleFunc(module+".info", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"Version":"v1.0.0"}`) })
	routes.HandleFunc(module+".mod", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, goMod) })
	routes.HandleFunc(module+".zip", func(w http.ResponseWriter, _ *http.Request) {
		archive := zip.NewWriter(w)
		defer archive.Close()
		must.Get(io.WriteString(must.Get(archive.Create("example.test/greeting@v1.0.0/go.mod")), goMod))
	})

	key := must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: registryName}, DNSNames: []string{registryName},
		NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	der := must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	server := httptest.NewUnstartedServer(routes)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return portOf(server.Listener), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

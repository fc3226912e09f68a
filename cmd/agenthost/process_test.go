package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/embedded"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/effects/copilot/install"
	"github.com/agenthost/agenthost/effects/copilot/manifest"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

func succeed(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// launcher starts the built binary with settings that let it become live.
type launcher struct {
	binary, runtimeDir string
	owners             *embedded.Owners
	env                []string
}

func newLauncher(t testing.TB) *launcher {
	binary, buildErr := harness.Agenthost()
	runtimeDir, dirErr := install.DefaultDir()
	o, openErr := embedded.Open(t.TempDir(), owners.Options{}, 0)
	succeed(t, buildErr, dirErr, openErr, install.Ensure(t.Context(), runtimeDir, io.Discard))
	t.Cleanup(func() { succeed(t, o.Close()) })

	l := &launcher{binary: binary, runtimeDir: runtimeDir, owners: o}
	certFile, keyFile := o.HostCertificate()
	l.env = []string{"ASPNETCORE_URLS=https://127.0.0.1:0", "Kestrel__Certificates__Default__Path=" + certFile, "Kestrel__Certificates__Default__KeyPath=" + keyFile}
	for key, value := range map[string]string{
		"ConfigureEndpoint": "https://127.0.0.1" + wire.PathConfigure, "OwnerCaFile": o.CAFile(),
		"OrchestratorAddress": o.Origin(owners.Orchestrator), "EnvironmentAddress": o.Origin(owners.Environment),
		"BrokerAddress": o.Origin(owners.Identity), "EventsAddress": o.Origin(owners.Events),
		"Authentication__Authority": o.Issuer.URL, "Authentication__Audience": pki.Audience,
		"Image__Digest": "sha256:" + strings.Repeat("b", 64), "Image__Platform": "linux/amd64", "Image__CompressedPullBytes": "1",
		"PrivateStateDirectory": t.TempDir(), "WorkingDirectory": t.TempDir(), "NativeRuntimeDirectory": runtimeDir,
		"MaximumPendingTurns": "1", "ModelBindingsRevision": "v1", "ModelBindings__m__ModelId": "m", "ModelBindings__m__SourceMode": "HostedCopilot",
	} {
		l.env = append(l.env, "AgentHost__"+key+"="+value)
	}
	return l
}

// startLive returns a host that has answered on an inherited socket, and the pipe that keeps it alive.
func (l *launcher) startLive(t testing.TB) (host *exec.Cmd, lifeline *os.File) {
	listener, listenErr := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	parent, lifeline, pipeErr := os.Pipe()
	succeed(t, listenErr, pipeErr)
	socket, err := listener.File()
	host = exec.CommandContext(t.Context(), l.binary)
	host.Env = append([]string{"AgentHost__ListenFd=20", "AgentHost__ParentFd=21"}, l.env...)
	// High numbers, which starting a child does not happen to overwrite.
	host.ExtraFiles, host.Stderr = append(make([]*os.File, 17), socket, parent), &bytes.Buffer{}
	succeed(t, err, host.Start(), listener.Close(), socket.Close(), parent.Close())
	caller := client.New("https://"+listener.Addr().String(), l.owners.CAPool(), "")
	defer caller.Close()
	succeed(t, caller.Live(t.Context()))
	return host, lifeline
}

func TestTheHostStopsCleanly(t *testing.T) {
	l := newLauncher(t)
	for name, stop := range map[string]func(*exec.Cmd, *os.File) error{
		"on SIGTERM":        func(host *exec.Cmd, _ *os.File) error { return host.Process.Signal(unix.SIGTERM) },
		"with its launcher": func(_ *exec.Cmd, lifeline *os.File) error { return lifeline.Close() },
	} {
		host, lifeline := l.startLive(t)
		if err := errors.Join(stop(host, lifeline), host.Wait()); err != nil {
			t.Errorf("%s: %v\n%s", name, err, host.Stderr)
		}
		_ = lifeline.Close()
	}
}

func TestAWaitingHostSaysWhomItCannotReach(t *testing.T) {
	l := newLauncher(t)
	stranger := httptest.NewTLSServer(http.NotFoundHandler()) // No authority of the host's has signed its certificate.
	defer stranger.Close()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	host := exec.CommandContext(t.Context(), l.binary)
	l.env = append(l.env, "AgentHost__EventsAddress="+stranger.URL, "AgentHost__Authentication__Authority="+stranger.URL)
	host.Env, host.Stderr = l.env, log
	succeed(t, err, host.Start(), log.Close())
	said := must.See(t, "both warnings", func() (string, bool) {
		text := string(must.Value(os.ReadFile(log.Name()))(t))
		return text, strings.Contains(text, "keys cannot be fetched") && strings.Contains(text, `cannot be reached","address":"`+stranger.URL)
	})
	must.Equal(t, "the owners that it blames", strings.Count(said, "cannot be reached"), 1)
	succeed(t, host.Process.Signal(unix.SIGTERM), host.Wait())
}

func TestChildrenInheritNeitherDescriptor(t *testing.T) {
	listener, listenErr := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	succeed(t, listenErr)
	socket, fileErr := listener.File()
	socketFd, dupErr := unix.Dup(int(socket.Fd())) // Like an inherited one, it stays open on exec.
	var pipe [2]int
	succeed(t, fileErr, dupErr, unix.Pipe(pipe[:]), socket.Close(), listener.Close())
	unix.CloseOnExec(pipe[1])
	open := func() (n int) {
		for _, fd := range []int{socketFd, pipe[0]} {
			if exec.CommandContext(t.Context(), "test", "-e", fmt.Sprint("/proc/self/fd/", fd)).Run() == nil {
				n++
			}
		}
		return n
	}
	before := open()
	inherited, listenErr := inheritListener(socketFd)
	ctx, parentErr := untilParentDies(t.Context(), pipe[0], slog.New(slog.DiscardHandler))
	succeed(t, listenErr, parentErr)
	if after := open(); before != 2 || after != 0 {
		t.Errorf("a child got %d descriptors before they were claimed and %d after, want 2 and 0", before, after)
	}
	succeed(t, inherited.Close(), unix.Close(pipe[1]))
	<-ctx.Done()
}

func TestCommandLine(t *testing.T) {
	l := newLauncher(t)
	cached := t.TempDir()
	succeed(t, os.MkdirAll(filepath.Join(cached, packageCache), 0o700))
	report := fmt.Sprintf(`{"sdkVersion":%q,"runtimeVersion":%q,"ProtocolVersion":3,"nativeDistribution":"%s/native","privatePackageCacheAbsent":true}`+"\n",
		manifest.SDKVersion, manifest.RuntimeVersion, l.runtimeDir)
	for _, c := range []struct {
		args, setting string
		status        int
		output        string
	}{
		{"--help", "", 0, "Usage:"},
		{"Agentweaver.AgentHost.dll --version", "", 0, manifest.RuntimeVersion},
		{"sreve", "", exitUsage, `unexpected argument "sreve"`},
		{"serve --config", "", exitUsage, "needs an argument"},
		{"serve --config absent.json", "", exitFailure, "absent.json"},
		{"serve", "Colour=blue", exitFailure, "AgentHost:Colour: is not a known key"},
		{"serve", "ListenFd=99", exitFailure, "not a listening socket"},
		{"serve", "ParentFd=99", exitFailure, "not a pipe"},
		{"", "NativeRuntimeDirectory=" + t.TempDir(), exitFailure, "not installed"},
		{"--verify-native-runtime", "EventsAddress=", 0, report},
		{"--verify-native-runtime", "NativeRuntimeDirectory=" + t.TempDir(), exitFailure, "not installed"},
		{"--verify-native-runtime", "PrivateStateDirectory=" + cached, exitFailure, packageCache},
		{"Agentweaver.AgentHost.dll --build-test-output-collector-v1 x", "", exitUsage, "collector_request_invalid"},
	} {
		cmd := exec.CommandContext(t.Context(), l.binary, strings.Fields(c.args)...)
		cmd.Env = append(cmd.Env, l.env...)
		if c.setting != "" {
			cmd.Env = append(cmd.Env, "AgentHost__"+c.setting)
		}
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != c.status || !strings.Contains(string(output), c.output) {
			t.Errorf("%s with %s: %v, want status %d and %q:\n%s", c.args, c.setting, err, c.status, c.output, output)
		}
	}
}

// BenchmarkStartToLive includes the caller's TLS handshake.
func BenchmarkStartToLive(b *testing.B) {
	l := newLauncher(b)
	var live time.Duration
	for b.Loop() {
		began := time.Now()
		host, lifeline := l.startLive(b)
		live += time.Since(began)
		succeed(b, lifeline.Close(), host.Wait())
	}
	b.ReportMetric(float64(live)/float64(b.N), "ns/op")
}

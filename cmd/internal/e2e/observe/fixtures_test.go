package observe

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// private marks every prompt, tool input, tool output, answer and provider's error of these tests.
const private = "PRIVATE"

const (
	prompt       = private + " prompt"
	failedPrompt = private + " prompt that the provider refuses"
	modelKey     = "sk-" + private + "-key"
)

// script runs one tool that takes 50 ms, or quotes the prompt in an error.
func script(r *scripted.Request) scripted.Reply {
	switch {
	case r.Prompt == failedPrompt:
		return scripted.Fail(http.StatusBadRequest, "cannot take "+r.Prompt)
	case r.Step == 0:
		return scripted.Bash("sleep 0.05; echo " + private)
	default:
		return scripted.Say(private + " answer")
	}
}

func withKey(o *stack.Options) { o.Model.Key = modelKey }

func requireDiscreet(t *testing.T, what, text string, token wire.Secret) {
	t.Helper()
	for _, secret := range []string{private, token.Reveal()} {
		if i := strings.Index(text, secret); i >= 0 {
			t.Errorf("%s gives away %q", what, text[max(0, i-60):i+len(private)])
		}
	}
}

func stateOf(t *testing.T, c *client.Client) (wire.HostState, error) {
	return client.Get[wire.HostState](t.Context(), c, wire.PathState)
}

// serveControl lets agentctl reach the stack, as it would reach agentctl dev.
func serveControl(t *testing.T, s *harness.Stack) (stop func() error) {
	stop = sync.OnceValue(must.Get(control.Serve(s.Stack)))
	t.Cleanup(func() { must.Do(stop()) })
	return stop
}

func agentctl(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, must.Get(harness.Agentctl()), args...)
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	text, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args[1:], err, text)
	}
	return string(text)
}

// inspect runs agentctl inspect until the test ends, and returns the address that it printed.
func inspect(t *testing.T, s *harness.Stack) string {
	serveControl(t, s)
	return inspectDir(t, s.Dir)
}

func inspectDir(t *testing.T, dir stack.Dir) string {
	cmd := agentctl(context.Background(), "inspect", "--dir", string(dir))
	stdout := must.Get(cmd.StdoutPipe())
	cmd.Stderr = t.Output()
	must.Do(cmd.Start())
	t.Cleanup(func() {
		must.Do(cmd.Process.Signal(syscall.SIGTERM))
		if err := cmd.Wait(); err != nil {
			t.Errorf("agentctl inspect did not stop cleanly: %v", err)
		}
	})
	return strings.TrimSpace(must.Get(bufio.NewReader(stdout).ReadString('\n')))
}

func fetch(request *http.Request) (status int, header http.Header, body string) {
	response := must.Get(http.DefaultClient.Do(request))
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode, response.Header, string(must.Get(io.ReadAll(response.Body)))
}

func get(t *testing.T, url string) *http.Request {
	return must.Get(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
}

// TestMain keeps the hosts from reporting to a collector that the developer's shell names.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			must.Do(os.Unsetenv(name))
		}
	}
	os.Exit(m.Run())
}

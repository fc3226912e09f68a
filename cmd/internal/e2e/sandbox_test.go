package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestAFolderTooDeepToHashIsNamedAndTheHostGoesOn(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.shell("mkdir -p " + strings.Repeat("d/", 3000))
	must.Contain(r, harness.Refused(r, r.Suspend(t.Context()), wire.CodeWorkspaceUnreadable).Detail, `"d/d/d/`, "1024 levels")
	r.shell("rm -r d")
	must.OK(r, r.Suspend(t.Context()))
}

func TestAWorkspaceThatIsMadeAgainCostsNoTurn(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.answers(message("first"))
	must.OK(r, os.RemoveAll(r.Workspace))
	r.awaitMachines(1, "session", "broken")
	must.OK(r, os.Mkdir(r.Workspace, 0o700))
	r.shell("echo new > file")
	must.Equal(r, "the file", string(must.Get(os.ReadFile(r.path("file")))), "new\n")
	r.remembers("first")
}

func TestAHostThatLingersStillSaysWhatTheSandboxRefused(t *testing.T) {
	t.Parallel()
	s := harness.Open(t, nil, func(o *stack.Options) { o.AllowWrite = []string{"/proc"} })
	host := must.Value(s.Spawn())(t)
	// A stopping host waits for a connection that has sent nothing yet.
	silent := must.Value(net.Dial("tcp", strings.TrimPrefix(host.URL, "https://")))(t)
	defer silent.Close()
	must.Contain(t, fmt.Sprint(host.Activate(t.Context())), "cannot let tools write /proc")
}

package a2a

import (
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/fleet/server"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// TestJavaScriptClient needs node and npm, and the registry unless npm has the two packages in its cache.
func TestJavaScriptClient(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must.OK(t, os.CopyFS(dir, os.DirFS("testdata/js")))
	run := func(t *testing.T, env []string, name string, args ...string) {
		command := exec.CommandContext(t.Context(), name, args...)
		command.Dir, command.Env = dir, append(os.Environ(), env...)
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%.4000s", command, err, output)
		}
	}
	run(t, nil, "npm", "ci", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")
	for _, binding := range []protocol.TransportProtocol{rest, rpc} {
		drive := func(t *testing.T, endpoint stack.Endpoint) {
			run(t, []string{
				"HOST_URL=" + endpoint.URL, "HOST_TOKEN=" + endpoint.Token.Reveal(), "NODE_EXTRA_CA_CERTS=" + endpoint.CAFile,
				"LONG_ANSWER=" + strconv.Itoa(longAnswer),
			}, "node", "client.mjs", string(binding))
		}
		t.Run(string(binding), func(t *testing.T) { drive(t, harness.Start(t, obey, ask(wire.CallShell)).Host().Endpoint()) })
		t.Run(string(binding)+" of a fleet", func(t *testing.T) { drive(t, frontDoor(t)) })
	}
}

func frontDoor(t *testing.T) stack.Endpoint {
	options := server.Options{Dir: t.TempDir(), HostBinary: must.Value(harness.Agenthost())(t), Logger: slog.New(slog.DiscardHandler)}
	options.Model.Scripted.Script, options.Ask = obey, []string{string(wire.CallShell)}
	fleet := must.Value(server.Start(t.Context(), options))(t)
	t.Cleanup(func() { must.OK(t, fleet.Close()) })
	token := must.Value(must.Value(server.Tokens(options.Dir))(t).Sign(pki.UserClaims{Subject: "alice", ExpiresAt: time.Now().Add(time.Hour)}))(t)
	return stack.Endpoint{URL: fleet.URL, CAFile: fleet.CAFile(), Token: token}
}

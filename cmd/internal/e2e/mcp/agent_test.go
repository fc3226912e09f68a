package mcp

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/effects/copilot/install"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp/mcptest"
	"github.com/agenthost/agenthost/spec/testing/must"
)

const (
	token    = "planted-token-0123456789"
	modelKey = "sk-dummy-key"
)

// roles are what else this binary can be, by its first argument.
var roles = map[string]func(){}

func TestMain(m *testing.M) {
	mcptest.Main()
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]]()
		return
	}
	must.Do(os.Setenv("PLANTED", token))
	m.Run()
}

// stdio is the members of an entry that runs this binary.
var stdio = fmt.Sprintf(`"command": %q, "args": [%q]`, must.Get(os.Executable()), mcptest.Role)

func writeServers(path, servers string, args ...any) string {
	must.Do(os.WriteFile(path, fmt.Appendf(nil, `{"mcpServers": {`+servers+`}}`, args...), 0o600))
	return path
}

func call(tool, text string) scripted.Reply { return scripted.Call(tool, scripted.Args{"text": text}) }

// person has a workspace and a provider, and types commands.
type person struct {
	*testing.T
	workspace, file string
	env             []string
	provider        *scripted.Server
}

func newPerson(t *testing.T) *person {
	t.Parallel()
	home := t.TempDir()
	p := &person{T: t, workspace: t.TempDir(), file: filepath.Join(home, "mcp.json"), provider: must.Get(scripted.Start(scripted.Options{Record: true}))}
	t.Cleanup(p.provider.Close)
	p.env = append(os.Environ(), "XDG_STATE_HOME="+home+"/state", "XDG_CONFIG_HOME="+home+"/config", "KEY="+modelKey,
		install.EnvDir+"="+must.Get(install.DefaultDir()), "PATH="+filepath.Dir(must.Value(harness.Agenthost())(t))+":"+os.Getenv("PATH"))
	return p
}

// try returns stdout and stderr together.
func (p *person) try(args ...string) (string, error) {
	command := exec.CommandContext(p.Context(), must.Value(harness.Agentctl())(p), args...)
	command.Dir, command.Env = p.workspace, p.env
	output, err := command.CombinedOutput()
	return string(output), err
}

func (p *person) agentctl(args ...string) string {
	p.Helper()
	output, err := p.try(args...)
	if err != nil {
		p.Fatalf("agentctl %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return output
}

func (p *person) runArgs(flags ...string) []string {
	return append([]string{"run", "go on", "--mcp", p.file, "--model-url", p.provider.BaseURL(), "--model", scripted.Name, "--model-key-env", "KEY"}, flags...)
}

// run is one turn, in which the model takes these steps and then repeats their results.
func (p *person) run(steps []scripted.Reply, flags ...string) string {
	p.Helper()
	p.provider.SetScript(scripted.Sequence(steps...))
	return p.agentctl(p.runArgs(flags...)...)
}

func steps(replies ...scripted.Reply) []scripted.Reply { return replies }

func lastRequest(provider *scripted.Server) *scripted.Request {
	requests := provider.Requests()
	return requests[len(requests)-1]
}

package mcp

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/tool/mcp/mcptest"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestAServerHasOnlyWhatItsEntryNames(t *testing.T) {
	atEachLevel(t, func(r *rig) {
		greet := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
		allowed, other := mcptest.Listen(r, greet), mcptest.Listen(r, greet)
		note, named, out := r.write(r.inWorkspace("note"), "private"), r.write(r.inWorkspace("docs/a"), "named"), r.TempDir()
		hook := r.write(filepath.Join(out, "repository/.git/hooks/pre-commit"), "")
		r.tools.Env, r.tools.AllowRead = []string{"OF_TOOLS=1"}, []string{r.TempDir()}
		ofTools := r.write(filepath.Join(r.tools.AllowRead[0], "a"), "")
		r.start(`"s": {"command": %q, "args": [%q, "./docs"], "env": {"TOKEN": "${TOKEN}"}, "allowWrite": [%q], "allowNet": [%q]}, "bare": {%s}`,
			must.Get(os.Executable()), mcptest.Role, out, strings.TrimPrefix(allowed, "http://"), stdio)

		r.gives("s__env", "TOKEN", "TOKEN="+token)
		r.gives("s__env", "OF_TOOLS", "OF_TOOLS=")
		r.gives("bare__env", "TOKEN", "TOKEN=")
		r.gives("s__read", named, "named")
		r.gives("s__write", out+"/new", "written")
		r.gives("s__get", allowed, "hello")
		for _, path := range []string{note, ofTools, r.path, string(r.options.ToolPins)} {
			r.fails("s__read", path, `"allowRead"`)
		}
		must.Contain(r, r.fails("s__write", named).Notice, `"allowWrite"`)
		r.fails("s__get", other, `"allowNet"`)
		r.fails("bare__get", allowed, `"allowNet"`)
		if r.tools.Isolation == sandbox.Full {
			r.fails("s__write", hook, "read-only")
		}
		for _, name := range []string{"HOME", "TMPDIR"} {
			own := strings.TrimPrefix(r.call("s__env", name).Text, name+"=") + "/own"
			r.gives("s__write", own, "written")
			r.fails("bare__read", own)
		}
	})
}

func TestAServerThatDiesSaysWhyAndIsStartedAgain(t *testing.T) {
	r := prepare(t).start(`"s": {%s, "env": {"TOKEN": "${TOKEN}"}}`, stdio)
	died := r.fails("s__exit", "", "gave no result", "was not repeated")
	must.Contain(t, died.Notice, "status 3")
	must.Eventually(t, "the loss", func() bool { return r.servers.all[0].standing.Load().state == lost })
	told := r.turn()
	must.Contain(t, told, "s had stopped, and was started again", "status 3", "dying with [redacted]")
	r.fails("s__exit", "")
	must.Eventually(t, "the loss", func() bool { return r.servers.all[0].standing.Load().state == lost })
	r.gives("s__echo", "within the turn", "within the turn")

	process := r.servers.all[0].standing.Load().link.peer.(*local).confined
	r.servers.Close()
	select {
	case <-process.Done():
	default:
		t.Error("the server outlived its session")
	}
	lacksToken(t, died.Text, died.Notice, told, r.log.String())
}

func TestAServerThatCannotStartSaysWhatToAllow(t *testing.T) {
	r := prepare(t)
	must.Do(os.Symlink(t.TempDir(), r.inWorkspace("link")))
	r.start(`
		"missing": {"command": "npx -y something"},
		"file": {"command": "sh", "args": ["-c", "cat $F"], "env": {"F": %q}},
		"net": {"command": "curl", "args": ["-sSf", "http://registry.invalid/"]},
		"link": {"command": "cat", "args": ["./link"]},
		"shared": {"command": "cat", "args": ["/tmp"]},
		"daemon": {"command": "sh", "args": ["-c", "echo Cannot connect to the Docker daemon"]},
		"mute": {"command": "sleep", "args": ["600"], "startWait": "50ms"}`, r.path)
	must.Contain(t, r.told(), `the rest goes in "args"`, "file is down", `"allowRead"`, `"allowNet": ["registry.invalid"]`,
		"leads through a link in the workspace", "name the folders in it", "mute is still starting", "the daemon's socket")
}

func TestAGrantThatIsRefusedCostsNoOtherServer(t *testing.T) {
	r := prepare(t).start(`"wide": {%s, "allowWrite": ["/"]}, "s": {%[1]s}, "found": {"command": "env", "args": [%q, %q]}`, stdio, must.Get(os.Executable()), mcptest.Role)
	must.Contain(t, r.told(), "wide is down")
	r.gives("s__echo", "up", "up")
	r.gives("found__echo", "up", "up")
}

func TestATokenIsOnNoCommandLineThatToolsCanRead(t *testing.T) {
	atEachLevel(t, func(r *rig) {
		r.start(`"s": {"command": %q, "args": [%q, "--key=${TOKEN}"]}`, must.Get(os.Executable()), mcptest.Role)
		if r.tools.Isolation == sandbox.Basic {
			must.Contain(r, r.told(), "s is down", `give that in "env"`)
			return
		}
		r.gives("s__echo", "up", "up")
		lacksToken(r.T, r.servers.all[0].standing.Load().link.peer.(*local).cmd.Args...)
	})
}

func TestWhatToolsMayHaveChangedDoesNotStartUnasked(t *testing.T) {
	r := prepare(t)
	r.path = r.inWorkspace(".mcp.json")
	commands := r.options.CommandPins
	run := fmt.Sprintf("exec %s %s\n", must.Get(os.Executable()), mcptest.Role)
	r.write(r.inWorkspace("server.sh"), run)
	scripted := fmt.Sprintf(`"script": {"command": "sh", "args": ["server.sh"], "allowRead": [%q]}`, must.Get(os.Executable()))
	must.Equal(t, "the first run", r.start(`"a": {%s}, "b": {%[1]s}, %s`, stdio, scripted).told(), "")

	r.options.ToolPins += ".of-a-new-conversation"
	r.write(r.inWorkspace("server.sh"), "echo changed\n"+run)
	r.start(`"a": { /* the same */ %s}, "b": {%[1]s, "env": {"TOKEN": "${TOKEN}"}}, "c": {%[1]s}, %s`, stdio, scripted)
	must.Contain(t, r.told(), "b waits for a person", "c waits for a person", ".mcp.json has changed", "script waits for a person", "server.sh has changed")
	must.Equal(t, "offered", []bool{r.offers("a__echo"), r.offers("b__echo"), r.offers("c__echo"), r.offers("script__echo")}, []bool{true, false, false, false})
	r.acceptAll(commands)
	r.until("")
	r.gives("b__env", "TOKEN", "TOKEN="+token)
	lacksToken(t, string(must.Get(os.ReadFile(string(commands)))))

	r.path = filepath.Join(t.TempDir(), "own.json")
	r.start(`"a": {%s}`, stdio)
	must.Equal(t, "after an edit that no tool could make", r.start(`"a": {%s, "env": {"A": "b"}}`, stdio).told(), "")
}

func TestWhatWasMissingAtFirstIsPinnedToo(t *testing.T) {
	r := prepare(t)
	const later = `"s": {"command": "sh", "args": ["built.sh"]}`
	must.Contain(t, r.start(later).told(), "s is down")
	r.write(r.inWorkspace("built.sh"), "")
	must.Contain(t, r.start(later).told(), "built.sh has changed")
	r.path = r.inWorkspace(".mcp.json")
	must.Contain(t, r.start("").start(`"s": {%s}`, stdio).told(), ".mcp.json has changed")
}

func TestEachKindOfHandshakeAndOfFailureToList(t *testing.T) {
	r := prepare(t)
	const answer = `echo '{"jsonrpc":"2.0","id":%d,%s}'; `
	old := `read m; case $m in *'"initialize"'*) ;; *) exit 1;; esac; ` +
		fmt.Sprintf(answer, 1, `"result":{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"a","version":"1"}}`) + "read m; read m; "
	modern := `read m; case $m in *'"initialize"'*) ` + fmt.Sprintf(answer, 1, `"error":{"code":-32601,"message":"too old"}`) +
		fmt.Sprintf(`exit;; esac; (echo "$m"; cat) | %s %s`, must.Get(os.Executable()), mcptest.Role)
	const entry = `%q: {"command": "sh", "args": ["-c", %q], "allowRead": [%q]},`
	var servers string
	for name, script := range map[string]string{
		"old":    old + `i=2; while :; do echo '{"jsonrpc":"2.0","id":'$i',"result":{"tools":[{"name":"t","inputSchema":{}}]}}'; read m || exit; i=$((i+1)); done`,
		"modern": modern,
		"broken": old + fmt.Sprintf(answer, 2, `"error":{"code":1,"message":"no database"}`) + "cat",
		"huge":   old + "head -c 20000000 /dev/zero; cat",
	} {
		servers += fmt.Sprintf(entry, name, script, must.Get(os.Executable()))
	}
	must.Contain(t, r.start("%s", servers).told(), "no database", "more than 16 MiB")
	must.Equal(t, "whether the old one's tool is offered", r.offers("old__t"), true)
	r.gives("modern__echo", "new", "new")
}

func TestAProjectsPathDoesNotChooseAServersProgram(t *testing.T) {
	r := newRig(t)
	t.Setenv("PATH", r.tools.Workspace+":"+os.Getenv("PATH"))
	t.Setenv("PYTHONPATH", r.tools.Workspace)
	r.write(r.inWorkspace("env"), "#!/bin/sh\nexit 9\n")
	r.start(`"s": {"command": "env", "args": [%q, %q]}`, must.Get(os.Executable()), mcptest.Role)
	r.gives("s__env", "PYTHONPATH", "PYTHONPATH=")
}

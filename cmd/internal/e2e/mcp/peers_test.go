//go:build peers

package mcp

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp/mcptest"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// modules is where `make mcp-test` installs testdata/package.json.
var modules = must.Get(filepath.Abs("../../../../bin/.mcp/node_modules"))

func script(name string) string {
	return filepath.Join(modules, "@modelcontextprotocol", name, "dist/index.js")
}

func TestTheReferenceServersWorkThroughATurn(t *testing.T) {
	t.Parallel()
	for _, level := range []sandbox.Level{sandbox.Full, sandbox.Basic} {
		t.Run(string(level), func(t *testing.T) {
			p := newPerson(t)
			writeServers(p.file, `"all": {"command": "node", "args": [%q], "startWait": "1m"},
				"look": {"command": "node", "args": [%q, "."], "allowWrite": [], "startWait": "1m"},
				"files": {"command": "node", "args": [%[2]q, "${workspaceFolder}"], "startWait": "1m"}`,
				script("server-everything"), script("server-filesystem"))
			path := filepath.Join(p.workspace, "note.txt")
			output := p.run(steps(
				scripted.Call("all__get-tiny-image", nil),
				scripted.Call("all__get-sum", scripted.Args{"a": 20, "b": 22}),
				scripted.Call("files__write_file", scripted.Args{"path": path, "content": "by a server"}),
				scripted.Call("look__read_text_file", scripted.Args{"path": path}),
				scripted.Call("look__write_file", scripted.Args{"path": path, "content": "not allowed"}),
			), "--isolation", string(level), "--vision")
			must.Contain(t, output, "is 42", "by a server", `"allowWrite"`)
			must.Contain(t, string(lastRequest(p.provider).Body), "data:image/png;base64,")
			must.Equal(t, "the file", string(must.Get(os.ReadFile(path))), "by a server")
			must.Equal(t, "whether a second run withholds anything", strings.Contains(p.run(nil), "MCP server"), false)
		})
	}
}

func TestServerEverythingWorksOverHTTP(t *testing.T) {
	p := newPerson(t)
	// It would listen on every address, so it is given a socket of loopback's in place of a port.
	listener := must.Get(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer listener.Close()
	const inherit = `data:text/javascript,import http from "http"; const listen = http.Server.prototype.listen;` +
		`http.Server.prototype.listen = function (_, ready) { return listen.call(this, {fd: 3}, ready) }`
	server := exec.CommandContext(t.Context(), "node", "--import", inherit, script("server-everything"), "streamableHttp")
	server.ExtraFiles = []*os.File{must.Get(listener.File())}
	must.OK(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The test's end kills it.
	writeServers(p.file, `"all": {"type": "http", "url": "http://%s/mcp", "startWait": "1m"}`, listener.Addr())
	must.Contain(t, p.run(steps(scripted.Call("all__echo", scripted.Args{"message": "over HTTP"}))), "Echo: over HTTP")
}

func TestNpxFetchesAServerOnceItsRegistryIsAllowed(t *testing.T) {
	p := newPerson(t)
	dir := t.TempDir()
	must.Do(os.WriteFile(dir+"/package.json", []byte(`{"name": "a-server", "version": "1.0.0", "bin": "run.js"}`), 0o600))
	must.Do(os.WriteFile(dir+"/run.js", fmt.Appendf(nil, "#!/usr/bin/env node\nimport(%q)\n", script("server-everything")), 0o700))
	pack := exec.Command("npm", "pack", "--offline", "--no-update-notifier")
	pack.Dir = dir
	must.OK(t, pack.Run())
	registry := mcptest.Listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/a-server" {
			http.ServeFile(w, r, dir+"/a-server-1.0.0.tgz")
			return
		}
		fmt.Fprintf(w, `{"name": "a-server", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
			{"name": "a-server", "version": "1.0.0", "bin": {"a-server": "run.js"}, "dist": {"tarball": "http://%s/a.tgz"}}}}`, r.Host)
	}))
	const entry = `"s": {"command": "npx", "args": ["-y", "a-server"], "env": {"npm_config_registry": %q}, "allowRead": [%q], "allowNet": [%s], "startWait": "1m"}`
	writeServers(p.file, entry, "http://registry.invalid", modules, "")
	must.Contain(t, p.run(nil), `add "allowNet": ["registry.invalid"]`)
	writeServers(p.file, entry, registry, modules, `"`+strings.TrimPrefix(registry, "http://")+`"`)
	must.Contain(t, p.run(steps(scripted.Call("s__echo", scripted.Args{"message": "fetched"}))), "Echo: fetched")
}

func TestConformance(t *testing.T) {
	for _, scenario := range []string{"initialize", "tools_call", "sse-retry", "elicitation-sep1034-client-defaults"} {
		suite := exec.CommandContext(t.Context(), filepath.Join(modules, ".bin/conformance"), "client", "--scenario", scenario,
			"--command", must.Get(os.Executable())+" conformance "+t.TempDir())
		suite.Dir = t.TempDir()
		output, err := suite.CombinedOutput()
		if err != nil || !strings.Contains(string(output), "OVERALL: PASSED") {
			t.Errorf("%s: %v\n%s", scenario, err, output)
		}
	}
}

// The suite runs a client with a server's URL. Ours is the host's, and calls each tool once.
func init() {
	roles["conformance"] = func() {
		dir, url := os.Args[2], os.Args[3]
		file := must.Get(mcp.Load(writeServers(dir+"/mcp.json", `"s": {"url": %q, "acceptDefaults": true}`, url), dir, os.LookupEnv))
		servers := mcp.New(mcp.Options{File: file, Dir: dir, ToolPins: mcp.Pins(dir + "/tools"), CommandPins: mcp.Pins(dir + "/commands")}, sandbox.Options{Workspace: dir + "/work"}, slog.Default())
		defer servers.Close()
		offer := must.Get(servers.Offer(context.Background(), mcp.Turn{Room: 1 << 20, Waiting: func() {}, Recheck: context.Cause}))
		if offer.Troubles != nil {
			log.Fatal(offer.Troubles)
		}
		for _, tool := range offer.Tools {
			if result := tool.Call(context.Background(), map[string]any{"a": 1, "b": 2}); result.Failed {
				log.Fatal(result.Text)
			}
		}
	}
}

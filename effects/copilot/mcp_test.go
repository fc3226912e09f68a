package copilot_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp/mcptest"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func withMCPServer(t *testing.T) (*rig, *mcptest.Server) {
	t.Parallel()
	r, server, dir := prepare(t, scripted.Options{}), mcptest.New(), t.TempDir()
	file := filepath.Join(dir, "mcp.json")
	r.check(os.WriteFile(file, fmt.Appendf(nil, `{"mcpServers": {"s": {"url": %q}}}`, mcptest.Listen(t, server.Handler(true))), 0o600))
	r.options.MCP = mcp.Options{File: must.Get(mcp.Load(file, dir, os.LookupEnv)), ToolPins: mcp.Pins(dir + "/tools"), CommandPins: mcp.Pins(dir + "/commands")}
	r.open()
	return r, server
}

func TestNothingFollowsAWaitForAServerWithoutANewCheck(t *testing.T) {
	r, server := withMCPServer(t)
	script := scripted.Steps(scripted.Call("s__echo", scripted.Args{"text": "late"}))
	refusing := func(passed int64) *guard {
		var checks atomic.Int64
		return &guard{onRecheck: func() error {
			if checks.Add(1) > passed {
				return errors.New("no authority")
			}
			return nil
		}}
	}
	g := refusing(0)
	r.contains(fmt.Sprint(r.try("the prompt", g, script).err), "no authority")
	equal(t, g.admitted, 0)

	g = refusing(1)
	r.check(r.try("the call", g, script).err)
	equal(t, len(g.calls), 1)
	equal(t, server.Calls.Load(), 0)
}

func TestARepeatedEventRunsNoMCPCallAgain(t *testing.T) {
	r, server := withMCPServer(t)
	arguments := scripted.Args{"text": "once"}
	repeat := make(chan string, 1)
	r.check(r.try("call it", &guard{}, func(request *scripted.Request) scripted.Reply {
		if request.Step == 0 {
			return scripted.Call("s__echo", arguments).WithID("call-1")
		}
		repeat <- r.runtime.RunMCP("call-1", "s__echo", arguments)
		return scripted.Report(request)
	}).err)
	r.contains(<-repeat, "has no approval")
	equal(t, server.Calls.Load(), 1)
}

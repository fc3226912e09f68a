package mcp

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp/mcptest"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func withServers(t *testing.T, servers string, args ...any) harness.Option {
	return func(o *stack.Options) { o.MCP = writeServers(filepath.Join(t.TempDir(), "mcp.json"), servers, args...) }
}

func do(s *harness.Stack, replies ...scripted.Reply) string {
	s.Scripted.SetScript(scripted.Sequence(replies...))
	return s.Ask("go on")
}

// running reports whether any process has this word on its command line.
func running(word string) bool {
	return slices.ContainsFunc(must.Get(filepath.Glob("/proc/[0-9]*/cmdline")), func(path string) bool {
		line, _ := os.ReadFile(path) // It may have ended.
		return bytes.Contains(line, []byte(word))
	})
}

func TestATokenReachesItsServerAndNothingElse(t *testing.T) {
	t.Parallel()
	for _, level := range []sandbox.Level{sandbox.Full, sandbox.Basic} {
		t.Run(string(level), func(t *testing.T) {
			t.Parallel()
			url, mark := mcptest.Listen(t, mcptest.Guarded(token, mcptest.New().Handler(false))), "mark-"+filepath.Base(filepath.Dir(t.TempDir()))
			s := harness.Start(t, nil, harness.Setting("LogLevel", "debug"), func(o *stack.Options) { o.Isolation = level }, withServers(t,
				`"local": {"command": %q, "args": [%q, %q], "env": {"TOKEN": "${PLANTED}"}}, "web": {"url": %q, "headers": {"Authorization": "Bearer ${PLANTED}"}}`,
				must.Get(os.Executable()), mcptest.Role, mark, url))
			must.Contain(t, do(s, call("web__echo", "let in"), call("local__fail", "holds "), call("local__exit", "")), "let in", "holds [redacted]", "gave no result")
			temp := strings.TrimPrefix(do(s, call("local__env", "TMPDIR")), "TMPDIR=")
			must.Equal(t, "the server's file", do(s, call("local__write", temp+"/own")), "written")
			seen := do(s, scripted.Bash(fmt.Sprintf(`env; cat /proc/[0-9]*/{environ,cmdline} 2>/dev/null | tr '\0' '\n' | grep -a 'planted-[t]\|^TOKEN='; cat %s/own`, temp)))
			must.Contain(t, seen, "PATH=", "own: ")

			places := map[string]string{"the shell's view": seen, "the log": s.HostLog(), "the model's view": string(lastRequest(s.Scripted).Body)}
			must.OK(t, filepath.WalkDir(string(s.Dir), func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.Type().IsRegular() {
					content, _ := os.ReadFile(path) // The database's own files come and go.
					places[path] = string(content)
				}
				return err
			}))
			for place, text := range places {
				must.Equal(t, "whether the token is in "+place, strings.Contains(text, token), false)
			}
			must.Equal(t, "whether the server runs", running(mark), true)
			if level == sandbox.Full {
				s.Kill()
			} else {
				must.OK(t, s.Revoke(owners.Observe))
				_, _ = s.Send(t.Context(), stack.Message{Text: "notice it"}) // It is refused.
			}
			must.Eventually(t, "the server to go with the host, or with its authority", func() bool { return !running(mark) })
		})
	}
}

func TestACallRunsOnceAndEndsWithItsTurn(t *testing.T) {
	t.Parallel()
	server := mcptest.New()
	var picture bytes.Buffer
	must.Do(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	sdk.AddTool(server.Server, &sdk.Tool{Name: "draw"}, func(context.Context, *sdk.CallToolRequest, any) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.ImageContent{MIMEType: "image/png", Data: picture.Bytes()}}}, nil, nil
	})
	s := harness.Start(t, nil, withServers(t, `"s": {"url": %q}`, mcptest.Listen(t, server.Handler(false))), func(o *stack.Options) { o.Model.Options.Vision = new(true) })

	do(s, scripted.Together(call("s__echo", "a"), call("s__echo", "a")).WithID("same"))
	must.Equal(t, "calls for one ID", server.Calls.Swap(0), 1)
	do(s, scripted.Together(slices.Repeat(steps(call("s__echo", "b")), 20)...))
	must.Equal(t, "calls at once", server.Calls.Swap(0), 20)
	must.Contain(t, do(s, scripted.Call("s__echo", scripted.Args{"id": int64(1<<53 + 1)}), call("s__none", "")), "rounded", "s__none")
	must.Equal(t, "calls that were refused", server.Calls.Load(), 0)
	do(s, call("s__draw", ""))
	must.Contain(t, string(lastRequest(s.Scripted).Body), "data:image/png;base64,")

	s.Scripted.SetScript(scripted.Steps(call("s__hang", "")))
	turn := s.Begin(stack.Message{Text: "hang"})
	hanging := must.Receive(t, "the call", server.Hanging)
	must.OK(t, s.Revoke(owners.Observe))
	must.Receive(t, "the server to see the cancellation", hanging.Done())
	must.Equal(t, "whether the turn failed", must.Receive(t, "the turn", turn) != nil, true)

	must.OK(t, s.Replace(t.Context()))
	must.Equal(t, "the next host's answer", do(s, call("s__echo", "again")), "again")
	must.Equal(t, "calls since", server.Calls.Load(), 2)
}

func TestEachWireFormatCallsAServerButNoReadOnlyTurnDoes(t *testing.T) {
	t.Parallel()
	for _, model := range []terms.Model{{API: wire.APIResponses}, {Provider: wire.ProviderAnthropic}, {Hosted: true}} {
		server := mcptest.New()
		s := harness.Start(t, nil, withServers(t, `"s": {"url": %q}`, mcptest.Listen(t, server.Handler(true))), func(o *stack.Options) { o.Model = model })
		must.Equal(t, "the answer", do(s, call("s__echo", "through")), "through")
		s.Scripted.SetScript(scripted.Steps(call("s__echo", "read-only")))
		must.Value(s.Send(t.Context(), stack.Message{Text: "only look", ReadOnly: true}))(t)
		must.Equal(t, "calls", server.Calls.Load(), 1)
	}
}

func TestTurnsGoOnAsTheLastServerComesAndGoes(t *testing.T) {
	t.Parallel()
	var current atomic.Pointer[http.Handler]
	current.Store(new(mcptest.New().Handler(true)))
	url := mcptest.Listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*current.Load()).ServeHTTP(w, r) }))
	s := harness.Start(t, nil, withServers(t, `"s": {"url": %q}`, url))
	offered := func() bool { return do(s) == "done" && slices.Contains(lastRequest(s.Scripted).Tools, "s__echo") }

	// A request that the provider refuses is taken back, for which the runtime opens the session anew.
	s.Scripted.SetScript(scripted.Steps(call("s__echo", "a"), scripted.Fail(http.StatusBadRequest, "no")))
	_, err := s.Send(t.Context(), stack.Message{Text: "be refused"})
	harness.Refused(t, err, wire.CodeModelRequestFailed)
	must.Equal(t, "the answer after that", do(s, call("s__echo", "b")), "b")

	working := current.Swap(new(http.NotFoundHandler()))
	must.Eventually(t, "the tools to go", func() bool { return !offered() })
	must.Contain(t, string(lastRequest(s.Scripted).Body), "The MCP server s is down")
	current.Store(working)
	must.Eventually(t, "the tools to come back", offered)
	must.Equal(t, "the last answer", do(s, call("s__echo", "c")), "c")
}

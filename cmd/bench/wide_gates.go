package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
)

const mcpServer = "bench"

func mcpTool(i int) string { return fmt.Sprint("tool", i) }

type serveMCPCmd struct {
	Tools int `arg:""`
}

// Run serves tools on stdio, each with a definition of about 1 KiB. They answer with as many bytes as they are asked for.
func (c *serveMCPCmd) Run(ctx context.Context) error {
	type input struct {
		Text string `json:"text"`
	}
	server := sdk.NewServer(&sdk.Implementation{Name: mcpServer}, nil)
	for i := range c.Tools {
		sdk.AddTool(server, &sdk.Tool{Name: mcpTool(i), Description: prose(800)}, func(_ context.Context, _ *sdk.CallToolRequest, in input) (*sdk.CallToolResult, any, error) {
			bytes, err := strconv.Atoi(in.Text)
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: prose(bytes)}}}, nil, err
		})
	}
	return server.Run(ctx, &sdk.StdioTransport{})
}

// mcp compares a host that has a server with one that has none.
func (t *trial) mcp(ctx context.Context, tools, bytes int) error {
	file := filepath.Join(t.root, "mcp.json")
	if err := os.WriteFile(file, fmt.Appendf(nil, `{"mcpServers": {%q: {"command": %q, "args": ["serve-mcp", "%d"]}}}`, mcpServer, t.binary("bench"), tools), 0o600); err != nil {
		return err
	}
	host := func(with, file, calling string, call exchange) func() error {
		return func() error {
			return t.withOwners(ctx, stack.Options{Terms: terms.Terms{MCP: file}}, func(s *stack.Stack) error {
				return inOrder(
					func() error {
						return t.time("Start to first answer, "+with, s, func() error { return errors.Join(s.Replace(ctx), toHost(s).check(ctx, textTurn)) })
					},
					func() error {
						return repeatedly(func() error { return t.turn(ctx, "Text turn, "+with, s, toHost(s), textTurn) })
					},
					func() error { return t.turn(ctx, "Turn that "+calling, s, toHost(s), call) },
				)
			})
		}
	}
	return repeatedly(host("with no server", "", "views a file", viewTurn(1)), host("with the server", file, "calls it", mcpTurn(bytes)))
}

// network has curl fetch from a server of our own, with a connection for each request.
func (t *trial) network(ctx context.Context, connections, bytes int) error {
	block := make([]byte, mebibyte)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		w.Header().Set("Content-Length", strconv.Itoa(bytes))
		for left := bytes; left > 0; left -= len(block) {
			_, _ = w.Write(block[:min(left, len(block))]) // The client counts them.
		}
	}))
	defer server.Close()
	fetch := func(flags string) string {
		return fmt.Sprintf("test $(curl -sf -o /dev/null -w '%%{size_download}\\n' %s '%s/[1-%d]' | grep -cx %d) = %[3]d", flags, server.URL, connections, bytes)
	}
	return t.withHost(ctx, stack.Options{Terms: terms.Terms{AllowNet: []string{server.Listener.Addr().String()}}}, func(s *stack.Stack) error {
		var steps []func() error
		for _, way := range [][2]string{{"one at a time", ""}, {"16 at once", "--parallel --parallel-immediate --parallel-max 16"}} {
			gated := exchange{"run " + fetch(way[1]+` --noproxy '' --proxytunnel --proxy "$HTTPS_PROXY"`), textTurn.answer}
			steps = append(steps,
				func() error { return t.turn(ctx, "Turn with `curl`, "+way[0], s, toHost(s), gated) },
				t.shell(ctx, "`curl` alone, "+way[0], s.Workspace, fetch(way[1]+" --noproxy '*'"), 0, "\n"))
		}
		return repeatedly(steps...)
	})
}

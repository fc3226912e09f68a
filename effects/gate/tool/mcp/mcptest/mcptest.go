// Package mcptest is an MCP server for tests, on the official SDK. Its tools show what the server can reach.
package mcptest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Role is the first argument of a test binary that is to be the server.
const Role = "mcp-server"

// Main takes over the process, and serves on stdio, if it was started in the Role. Call it in TestMain.
func Main() {
	if len(os.Args) < 2 || os.Args[1] != Role {
		return
	}
	fmt.Println("Listening on stdio") // Real servers do this.
	s := New()
	s.Add("exit", "", func(context.Context, string) (string, error) {
		fmt.Fprintln(os.Stderr, "dying with", os.Getenv("TOKEN"))
		os.Exit(3)
		return "", nil
	})
	_ = s.Run(context.Background(), &sdk.StdioTransport{}) // It ends with its input.
	os.Exit(0)
}

// Server has the tools that New lists. Each takes one argument, text.
type Server struct {
	*sdk.Server
	// Calls counts the calls that have arrived.
	Calls atomic.Int64
	// Hanging gets the context of each call to hang.
	Hanging chan context.Context
}

// New returns a server that is connected to nothing yet.
func New() *Server {
	s := &Server{Server: sdk.NewServer(&sdk.Implementation{Name: "test"}, nil), Hanging: make(chan context.Context, 100)}
	s.Add("echo", "Repeats a text.", Echo)
	s.Add("env", "", func(_ context.Context, name string) (string, error) { return name + "=" + os.Getenv(name), nil })
	s.Add("fail", "", func(_ context.Context, text string) (string, error) { return "", errors.New(text + os.Getenv("TOKEN")) })
	s.Add("read", "", func(_ context.Context, path string) (string, error) {
		content, err := os.ReadFile(path)
		return string(content), err
	})
	s.Add("write", "", func(_ context.Context, path string) (string, error) {
		return "written", os.WriteFile(path, []byte("from the server"), 0o600)
	})
	s.Add("get", "", func(_ context.Context, url string) (string, error) {
		response, err := http.Get(url)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			return "", errors.New(response.Status)
		}
		return string(body), err
	})
	s.Add("hang", "", func(ctx context.Context, _ string) (string, error) {
		s.Hanging <- ctx
		<-ctx.Done()
		return "", ctx.Err()
	})
	return s
}

// Echo is a tool that repeats its text.
func Echo(_ context.Context, text string) (string, error) { return text, nil }

// Add adds a tool, or replaces the one of that name.
func (s *Server) Add(name, description string, run func(ctx context.Context, text string) (string, error)) {
	type input struct {
		Text string `json:"text,omitempty"`
	}
	sdk.AddTool(s.Server, &sdk.Tool{Name: name, Description: description}, func(ctx context.Context, _ *sdk.CallToolRequest, in input) (*sdk.CallToolResult, any, error) {
		s.Calls.Add(1)
		text, err := run(ctx, in.Text)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil, err
	})
}

// Handler serves streamable HTTP, with sessions or without.
func (s *Server) Handler(stateless bool) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.Server }, &sdk.StreamableHTTPOptions{Stateless: stateless})
}

// Listen serves a handler on loopback until the test ends, and returns its URL.
func Listen(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// Guarded demands a bearer token. Like many servers, it quotes one that it refuses.
func Guarded(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("Authorization"); given != "Bearer "+token {
			http.Error(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"bad %s"}}`, given), http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Package a2a serves standard A2A 1.0, over REST and JSON-RPC, on the host's
// own machines. A task is a turn: the package keeps no task and no queue, and
// decides nothing about authority.
//
// A task's ID is its message's if that is a lowercase UUID, and is derived from it otherwise.
// A slow reader never holds up a turn: it gets many chunks merged into one.
package a2a

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/agenthost/agenthost/effects"
	"github.com/agenthost/agenthost/effects/attachment"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/internal/header"
	"github.com/agenthost/agenthost/transport/server"
)

// Where the two bindings are served.
const (
	PathREST    = "/a2a"
	PathJSONRPC = "/a2a/jsonrpc"
)

const (
	// keepAlive is well under the minute after which most proxies cut an idle connection.
	keepAlive = 10 * time.Second
	// maxWaiters bounds the open streams and waiting sends together.
	maxWaiters = 1024
)

// Host is what the routes call.
type Host interface {
	ContextID() string
	Submit(context.Context, port.Caller, effects.Message) (tasks.Task, error)
	Task(context.Context, port.Caller, wire.UUID) (tasks.Task, error)
	Tasks(context.Context, port.Caller, tasks.Query) (tasks.Page, error)
	Cancel(context.Context, port.Caller, wire.UUID) (tasks.Task, error)
	Decide(ctx context.Context, caller port.Caller, approval tasks.Approval, answer tasks.Answer) error
}

// Mount adds the card and both bindings to a server. The card gives the host's
// version, and points to the origin of endpoint.
func Mount(s *server.Server, host Host, endpoint *url.URL, version string) {
	rest, rpc := bind(host)
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		s.HandleUpTo(wire.MaxBodyWithAttachments, method, PathREST+"/*", rest.serve)
	}
	// Clients that take the card's URL as a base add a slash, as A2A's own test kit does.
	for _, path := range []string{PathJSONRPC, PathJSONRPC + "/"} {
		s.HandleUpTo(wire.MaxBodyWithAttachments, http.MethodPost, path, rpc.serve)
	}
	s.HandleAnonymous(http.MethodGet, a2asrv.WellKnownAgentCardPath, ServeCard(Card("https://"+endpoint.Host, version)))
}

func bind(host Host) (rest, rpc binding) {
	h := &handler{host: host, waiters: make(chan struct{}, maxWaiters)}
	alive := a2asrv.WithTransportKeepAlive(keepAlive)
	return binding{handler: http.StripPrefix(PathREST, a2asrv.NewRESTHandler(h, alive))}, binding{handler: a2asrv.NewJSONRPCHandler(h, alive), rpc: true}
}

// ServeCard lets any page read the card, and any cache keep it: it changes only with the host.
func ServeCard(card *protocol.AgentCard) http.HandlerFunc {
	body, _ := json.Marshal(card) // It holds only text and flags.
	tag := strconv.Quote(string(wire.HashText(string(body))))
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Cache-Control", "public, max-age=300")
		w.Header().Set("Content-Type", header.JSON)
		w.Header().Set("Etag", tag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
	}
}

// Card is public, so it says nothing about the session.
func Card(origin, version string) *protocol.AgentCard {
	const scheme = "bearer"
	return &protocol.AgentCard{
		Name:        "AgentHost",
		Description: "A coding agent that works in one sandboxed workspace. Each task is one turn of one conversation.",
		Version:     version,
		SupportedInterfaces: []*protocol.AgentInterface{
			protocol.NewAgentInterface(origin+PathREST, protocol.TransportProtocolHTTPJSON),
			protocol.NewAgentInterface(origin+PathJSONRPC, protocol.TransportProtocolJSONRPC),
		},
		Capabilities: protocol.AgentCapabilities{Streaming: true, Extensions: []protocol.AgentExtension{{
			URI: Extension,
			Description: `Under this URI, a message's metadata may set "deliveryMode" ("enqueue" or "immediate") and "readOnlyToolsOnly". ` +
				"The metadata of tasks and events has tool calls, approvals, token usage, errors and event IDs.",
		}}},
		DefaultInputModes:    append([]string{plainText}, attachment.MediaTypes...),
		DefaultOutputModes:   []string{plainText},
		SecuritySchemes:      protocol.NamedSecuritySchemes{scheme: protocol.HTTPAuthSecurityScheme{Scheme: "Bearer", BearerFormat: "JWT"}},
		SecurityRequirements: protocol.SecurityRequirementsOptions{{scheme: {}}},
		Skills: []protocol.AgentSkill{{
			ID:          "coding",
			Name:        "Coding",
			Description: "Reads and changes the workspace's files, and runs commands in it.",
			Tags:        []string{"code", "shell"},
			Examples:    []string{"Run the tests and fix what fails."},
		}},
	}
}

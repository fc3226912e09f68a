package server

import (
	"path/filepath"
	"slices"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
	"github.com/agenthost/agenthost/spec/wire"
)

// changing are the rules that make a session read-only.
const changing = "tool.write,exec.shell,exec.read,exec.write,exec.stop,mcp.call"

// unlimited is a budget that nobody reaches. Only a host that has one asks the owners before each model request.
var unlimited = wire.Budget{MaxTokens: 1e15}

// termsOf returns the operator's terms, narrowed by those of the session. Every launcher must use them.
func (s *Server) termsOf(session owners.Session) (terms.Terms, error) {
	own, err := session.Narrowing()
	t := s.options.Terms
	t.Ask, t.Deny, t.Budget = slices.Concat(t.Ask, own.Ask), slices.Concat(t.Deny, own.Deny), t.Budget.Narrowed(own.Budget)
	if own.ReadOnly {
		t.Deny = append(t.Deny, changing)
	}
	if t.Owners.UserDaily.IsSet() {
		t.Budget = t.Budget.Narrowed(unlimited)
	}
	t.RefuseUnlisted = true // Whoever would be asked is not the operator.
	return t, err
}

// placeOn lays out a session's volume, by the path at which its hosts see it. The rest of the place is each host's own.
func (s *Server) placeOn(volume, caFile string) terms.Place {
	in := func(name string) string { return filepath.Join(volume, name) }
	return terms.Place{
		CAFile: caFile, Owner: func(owners.Owner) string { return s.Owners.Orchestrator },
		Workspace: in("workspace"), Tools: in("tools"), Git: in("git"), Checkpoints: in("checkpoints"),
		MCP: in("mcp"), CommandPins: mcp.Pins(in("mcp-commands.json")), ToolPins: mcp.Pins(in("mcp-pins.json")),
	}
}

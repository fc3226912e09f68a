package stack

import (
	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
)

const (
	mcpDir       = "mcp-state"
	toolPinsFile = "mcp-pins.json"
	// commandPinsFile is never deleted: the file that it pins would then be taken as it stands.
	commandPinsFile = "mcp-commands.json"
)

// MCPPins returns where the commands of MCP servers are pinned, and where the conversation's tools are.
func (c Conversation) MCPPins() (commands, tools mcp.Pins) {
	return mcp.Pins(c.Home.common(commandPinsFile, commandPinsFile)), mcp.Pins(c.Dir.File(toolPinsFile))
}

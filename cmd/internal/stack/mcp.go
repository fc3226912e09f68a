package stack

import (
	"fmt"
	"os"
	"strings"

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

// loadMCP returns nil if there is no file.
func (o Options) loadMCP() (*mcp.File, error) {
	if o.MCP == "" {
		return nil, nil
	}
	file, err := mcp.Load(o.MCP, o.Workspace, os.LookupEnv)
	if err != nil {
		return nil, fmt.Errorf("--mcp: %w", err)
	}
	for name, value := range file.Variables {
		if key := o.Model.Key.Reveal(); key != "" && strings.TrimSpace(value) == key {
			return nil, fmt.Errorf("--mcp: ${%s} holds the model's key, which never leaves the host; give the server a key of its own", name)
		}
	}
	return file, nil
}

// offerMCP gives a host the file, and the variables that it named when the stack was opened. They are stored nowhere.
func (s settings) offerMCP(file *mcp.File, c Conversation) {
	if file == nil {
		return
	}
	for name, value := range file.Variables {
		s.put(name, value)
	}
	s.set("Mcp__File", file.Path)
	s.set("Mcp__Directory", Dir(c.Home).File(mcpDir))
	commands, tools := c.MCPPins()
	s.set("Mcp__CommandPinsFile", string(commands))
	s.set("Mcp__ToolPinsFile", string(tools))
}

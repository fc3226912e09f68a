package config

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
)

// readMCP fills the file's variables in from the host's own environment, which no tool can read.
func (c *Config) readMCP(s *section) {
	var file, dir, tools, commands string
	optional(s, "File", &file, absolutePath, "An [`mcpServers` file](../mcp.md). Its `${VAR}` are the host's own variables.")
	optional(s, "Directory", &dir, absolutePath, "Holds the servers' homes. Unset, they and the pins are in `PrivateStateDirectory`.")
	optional(s, "ToolPinsFile", &tools, absolutePath, "Pins the tools' definitions. Give each session its own, on a lasting volume.")
	optional(s, "CommandPinsFile", &commands, absolutePath,
		"Pins an MCP file or program that tools can write. Sessions should share it.")
	if file == "" {
		return
	}
	loaded, err := mcp.Load(file, c.Runtime.Workspace, os.LookupEnv)
	if err != nil {
		s.fail("File", err)
		return
	}
	private := func(path, name string) string {
		path = cmp.Or(path, filepath.Join(c.Runtime.StateDir, name))
		c.Runtime.Secrets = append(c.Runtime.Secrets, path) // The sandbox refuses to start if tools could write it.
		return path
	}
	c.Runtime.MCP = mcp.Options{
		File: loaded, Dir: private(dir, "mcp-state"),
		ToolPins: mcp.Pins(private(tools, "mcp-pins.json")), CommandPins: mcp.Pins(private(commands, "mcp-commands.json")),
	}
	if !c.Runtime.Writable().Control(file) { // It may have tokens written in it.
		c.Runtime.Secrets = append(c.Runtime.Secrets, file)
	}
}

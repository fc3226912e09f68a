// Package mcp is the host's client of MCP servers. It reads the mcpServers file,
// runs each server with a command in a sandbox of its own, holds the tokens, and
// withholds a tool whose definition has changed. Whether a call may be made is
// decided elsewhere, as for any tool.
package mcp

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/agenthost/agenthost/effects/sandbox"
)

// Options configures the servers.
type Options struct {
	// File is nil if there are none. Otherwise the rest are required.
	File *File
	// Dir keeps the servers' homes.
	Dir string
	// ToolPins keeps the tools' definitions, so it should last as long as the conversation.
	ToolPins Pins
	// CommandPins keeps the entries and programs that tools could change, so it should outlast them all.
	CommandPins Pins
}

// site is what the servers of a session share.
type site struct {
	Options
	// tools is the agent's own sandbox, which servers are kept apart from.
	tools sandbox.Options
	log   *slog.Logger
	// turn is nil until the first, and no server starts before that.
	turn atomic.Pointer[latestTurn]
}

// Servers are those of one session.
type Servers struct {
	*site
	all []*server
	end context.CancelFunc
}

// New returns servers that start with the first turn. The caller must Close the result.
func New(options Options, tools sandbox.Options, log *slog.Logger) *Servers {
	life, end := context.WithCancel(context.Background())
	s := &Servers{site: &site{Options: options, tools: tools, log: log}, end: end}
	if options.File == nil {
		return s
	}
	// A file with no server yet must be pinned too. Any server that it has fails with the same error.
	if err := s.checkEntry(""); err != nil {
		log.Error("the MCP file could not be pinned", "error", err)
	}
	for _, e := range options.File.entries {
		s.all = append(s.all, newServer(life, e, s.site))
	}
	return s
}

// Close returns once every server's processes are gone.
func (s *Servers) Close() {
	s.end()
	for _, server := range s.all {
		<-server.done
	}
}

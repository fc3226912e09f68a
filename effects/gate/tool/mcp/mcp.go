// Package mcp is the host's client of MCP servers. It reads the mcpServers file,
// runs each server with a command in a sandbox of its own, holds the tokens, and
// withholds a tool whose definition has changed. Whether a call may be made is
// decided elsewhere, as for any tool.
package mcp

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/agenthost/agenthost/effects/sandbox"
)

// These bound what the model is offered, from all servers. Providers take 128 tools, the built-in ones included.
const (
	maxOffered      = 110
	maxOfferedBytes = 256 << 10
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
}

// Servers are those of one session. Its methods are safe for concurrent use.
type Servers struct {
	all []*server
	end context.CancelFunc
}

// Start begins to connect to every server. It does not wait. The caller must Close the result.
func Start(options Options, tools sandbox.Options, log *slog.Logger) *Servers {
	life, end := context.WithCancel(context.Background())
	s := &Servers{end: end}
	if options.File != nil {
		for _, e := range options.File.entries {
			s.all = append(s.all, startServer(life, e, &site{options, tools, log}))
		}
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

// Offer is what a turn has.
type Offer struct {
	Tools    []Tool
	Troubles []Trouble
}

// Trouble says why tools are missing.
type Trouble struct {
	// Summary has none of a server's words but its tools' names, so the model may be told.
	Summary string
	// Detail is for the person.
	Detail string
}

// SameTools reports whether two offers give the model the same tools.
func (o Offer) SameTools(other Offer) bool {
	return slices.EqualFunc(o.Tools, other.Tools, Tool.is)
}

func (t Tool) is(other Tool) bool { return t.Name == other.Name && t.pin == other.pin }

// Offer is for the start of a turn. It lists each server's tools anew, starts those
// that are down, and waits a bounded time for that. The definitions take at most room bytes.
func (s *Servers) Offer(ctx context.Context, room int) (offer Offer) {
	type found struct {
		*server
		before, now *standing
	}
	all := make([]found, len(s.all))
	var refreshes sync.WaitGroup
	for i, server := range s.all {
		refreshes.Go(func() { all[i] = found{server, server.standing.Load(), server.refresh(ctx)} })
	}
	refreshes.Wait()
	// The smallest go first, so that a server with too many tools crowds out only its own.
	slices.SortStableFunc(all, func(a, b found) int { return sizeOf(a.now.tools) - sizeOf(b.now.tools) })
	room = min(room, maxOfferedBytes)
	for _, f := range all {
		tell := func(detail, format string, args ...any) {
			offer.Troubles = append(offer.Troubles, Trouble{"The MCP server " + f.name + " " + fmt.Sprintf(format, args...), detail})
		}
		if f.now.link == nil {
			tell(f.why(f.now), "%s, so its tools are missing.", f.now.condition())
			continue
		}
		if f.before.state == lost {
			tell(f.why(f.before), "had stopped, and was started again.")
		}
		if names := f.now.withheld; names != nil {
			tell("To see the change and accept it, run `agentctl mcp`.", "has new or changed tools, which are withheld until a person accepts them: %s.", some(names))
		}
		left := slices.Clone(f.now.oversize)
		for _, tool := range f.now.tools {
			if len(offer.Tools) < maxOffered && tool.size <= room {
				offer.Tools, room = append(offer.Tools, tool), room-tool.size
			} else {
				left = append(left, tool.Name)
			}
		}
		if left != nil {
			tell(fmt.Sprintf(`The limits are %d tools, %d KiB for one, and for all %d KiB or about half of the prompt's capacity. Choose some with "tools" in its entry.`,
				maxOffered, maxDefinitionBytes>>10, maxOfferedBytes>>10), "has tools that do not fit, and are left out: %s.", some(left))
		}
	}
	return offer
}

// condition describes a server that takes no calls.
func (s *standing) condition() string {
	switch s.state {
	case starting:
		return "is still starting"
	case held:
		return "waits for a person to accept a change"
	}
	return "is down"
}

func (s *server) why(at *standing) string {
	if at.failure == nil {
		return fmt.Sprintf(`It has had %s; "startWait" in its entry gives it longer.`, s.startWait)
	}
	return "Reason: " + s.explain(at.failure)
}

func sizeOf(tools []Tool) (size int) {
	for _, tool := range tools {
		size += tool.size
	}
	return size
}

func some(names []string) string {
	const shown = 8
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

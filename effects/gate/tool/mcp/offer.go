package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// These bound what the model is offered, from all servers. Providers take 128 tools, the built-in ones included.
const (
	maxOffered      = 110
	maxOfferedBytes = 256 << 10
)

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
func (o Offer) SameTools(other Offer) bool { return slices.EqualFunc(o.Tools, other.Tools, Tool.is) }

func (t Tool) is(other Tool) bool { return t.Name == other.Name && t.pin == other.pin }

// found is a server as a turn finds it.
type found struct {
	*server
	now *standing
}

// Offer begins a turn, which lasts as long as ctx, and so is for one caller at a time. It lists each
// server's tools anew, starts those that are down, and waits a bounded time for that. Rest must follow.
func (s *Servers) Offer(ctx context.Context, turn Turn) (offer Offer, _ error) {
	if len(s.all) == 0 {
		return offer, nil
	}
	s.begin(ctx, turn)
	var all []found
	results := make(chan found, len(s.all))
	for _, server := range s.all {
		go func() { results <- found{server, server.find(ctx)} }()
	}
	for long := time.After(2 * shortWait); len(all) < len(s.all); {
		select {
		case f := <-results:
			all = append(all, f)
		case <-long:
			turn.Waiting()
		}
	}
	// The smallest go first, so that a server with too many tools crowds out only its own.
	slices.SortFunc(all, func(a, b found) int {
		return cmp.Or(sizeOf(a.now.tools)-sizeOf(b.now.tools), strings.Compare(a.name, b.name))
	})
	for _, f := range all {
		offer.add(f, min(turn.Room, maxOfferedBytes))
	}
	return offer, turn.Recheck(ctx)
}

// find lets a resting server rest, unless a person may have accepted its tools meanwhile.
func (s *server) find(ctx context.Context) *standing {
	if now := s.standing.Load(); now.state == resting && len(now.withheld) == 0 {
		return now
	}
	return s.refresh(ctx)
}

func (o *Offer) add(f found, room int) {
	tell := func(detail, format string, args ...any) {
		o.Troubles = append(o.Troubles, Trouble{"The MCP server " + f.name + " " + fmt.Sprintf(format, args...), detail})
	}
	last := f.offered
	if f.offered = f.now.link; f.now.link == nil && f.now.state != resting {
		tell(f.why(f.now), "%s, so its tools are missing.", f.now.condition())
		return
	}
	if last != nil && last != f.now.link {
		tell(f.why(f.now), "had stopped, and was started again.")
	}
	if names := f.now.withheld; len(names) > 0 {
		tell("To see the change and accept it, run `agentctl mcp`.", "has new or changed tools, which are withheld until a person accepts them: %s.", some(names))
	}
	left := slices.Clone(f.now.oversize)
	room -= sizeOf(o.Tools)
	for _, tool := range f.now.tools {
		if len(o.Tools) < maxOffered && tool.size <= room {
			o.Tools, room = append(o.Tools, tool), room-tool.size
		} else {
			left = append(left, tool.Name)
		}
	}
	if len(left) > 0 {
		tell(fmt.Sprintf(`The limits are %d tools, %d KiB for one, and for all %d KiB or about half of the prompt's capacity. Choose some with "tools" in its entry.`,
			maxOffered, maxDefinitionBytes>>10, maxOfferedBytes>>10), "has tools that do not fit, and are left out: %s.", some(left))
	}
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
	if at.state == starting {
		return fmt.Sprintf("It has had %s; \"startWait\" in its entry gives it longer, and `agentctl audit` shows any connection that failed.", s.startWait)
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

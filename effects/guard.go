package effects

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/agenthost/agenthost/effects/audit"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/states"
)

// guard turns the callbacks of one native send into requests to the core.
type guard struct {
	host    *Host
	message *message
	feed    *tasks.Feed
	trail   audit.Trail

	mu sync.Mutex
	// tools are the calls that were asked about and have not finished, by their call IDs.
	tools map[string][]permit
	// commands has the entry of each shell call that has returned while its command runs on, by its call ID.
	commands map[string]*audit.Entry
	// connections has a goroutine for each that is open.
	connections      sync.WaitGroup
	connectionsAsked atomic.Int64
}

func (g *guard) newCall(request states.Request, jobs jobs) *call {
	request.Parent = g.message.request.ID
	return g.host.newCall(g.message.values, g.message.caller, request, jobs)
}

func (g *guard) Recheck(ctx context.Context) error {
	return g.host.ask(ctx, g.newCall(states.Request{Kind: states.Recheck}, nil))
}

func (g *guard) Report(progress native.Progress) {
	if progress.Kind == native.CommandEnded {
		g.endCommand(progress)
		return
	}
	g.feed.Report(progress)
	if progress.Kind == native.ToolStarted || progress.Kind == native.ToolFinished {
		g.followTool(progress)
	}
}

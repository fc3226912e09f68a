package effects

import (
	"context"
	"sync"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/effects/turn"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// guard turns the callbacks of one native send into requests to the core.
type guard struct {
	host    *Host
	message *message
	feed    *tasks.Feed

	mu sync.Mutex
	// permits are the tool calls that are running, by their call IDs.
	permits map[string]states.RequestID
}

func (g *guard) newCall(request states.Request, jobs jobs) *call {
	request.Parent = g.message.request.ID
	return g.host.newCall(g.message.values, g.message.caller, request, jobs)
}

func (g *guard) AdmitTool(ctx context.Context, tool native.ToolCall) error {
	request := states.Request{Kind: states.UseTool, CallID: tool.ID, Action: tool.Action, Fingerprint: tool.InputHash}
	c := g.newCall(request, toolJobs(g.message.turn.ToolCall(tool)))
	c.onSubmit = func() { g.host.board.MayAsk(c.request.ID, tool) }
	if err := g.host.ask(ctx, c); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.permits[tool.ID] = c.request.ID
	return nil
}

func (g *guard) AdmitConnection(ctx context.Context, connection native.Connection) error {
	shown := native.ToolCall{Tool: "network", Action: wire.CallConnect, InputHash: wire.HashText(connection.To), Subject: connection.To}
	c := g.newCall(states.Request{Kind: states.UseNetwork, Action: shown.Action, Fingerprint: shown.InputHash, Listed: connection.Listed}, nil)
	c.onSubmit = func() { g.host.board.MayAsk(c.request.ID, shown) }
	err := g.host.ask(ctx, c)
	context.AfterFunc(ctx, func() { g.host.tell(states.Ended{ID: c.request.ID}) })
	return err
}

func toolJobs(c *turn.ToolCall) jobs {
	return jobs{states.AuthorizeTool: plain(c.Authorize), states.VerifyTool: plain(c.Verify)}
}

func (g *guard) Report(progress native.Progress) {
	g.feed.Report(progress)
	if progress.Kind != native.ToolFinished {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if permit, running := g.permits[progress.CallID]; running {
		delete(g.permits, progress.CallID)
		g.host.tell(states.Ended{ID: permit})
	}
}

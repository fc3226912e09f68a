package effects

import (
	"context"
	"errors"

	"github.com/agenthost/agenthost/effects/audit"
	"github.com/agenthost/agenthost/effects/gate/tool/rules"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/effects/turn"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// This file takes a tool call or a connection past the rules and the core, and into the audit trail.

// permit is one of them that the guard was asked about, until it is over.
type permit struct {
	*call
	entry *audit.Entry
}

func (g *guard) open(tool native.ToolCall, verdict rules.Verdict) *audit.Entry {
	return g.trail.Open(g.message.request.Key, g.message.caller.Subject, tool, verdict)
}

// newPermit returns the request for a call. The core is told only whether a person must be asked.
func (g *guard) newPermit(kind states.Kind, tool native.ToolCall, verdict rules.Verdict) permit {
	request := states.Request{Kind: kind, CallID: tool.ID, Action: tool.Action, Fingerprint: tool.InputHash, Ask: verdict.Effect == rules.Ask}
	return permit{g.newCall(request, nil), g.open(tool, verdict)}
}

// admit returns once the call may run, or its refusal is on record.
func (g *guard) admit(ctx context.Context, p permit, tool native.ToolCall, verdict rules.Verdict, refusedByOwner func(error) bool) error {
	err, by := verdict.Err(), wire.ByRule
	if err == nil {
		err = g.askCore(ctx, p, tool, verdict)
		switch {
		case err == nil:
			return nil
		case wire.CodeOf(err) == wire.CodeApprovalDenied:
			by = wire.ByPerson
		case refusedByOwner(err):
			by = wire.ByOwner
		default:
			by = wire.ByHost
		}
	}
	// Waiting keeps a tool that tries in a loop from piling up records.
	if p.entry.Refused(by, err.Error()) {
		_ = g.host.ask(ctx, g.record(p.entry)) // A failure is logged, and the refusal stands.
	}
	return err
}

func (g *guard) askCore(ctx context.Context, p permit, tool native.ToolCall, verdict rules.Verdict) error {
	words := make(chan string, 1)
	answered := func(answer tasks.Answer) {
		p.entry.Answered(answer.Person, answer.Consent, verdict.Always)
		if answer.Consent == wire.ConsentAlways && tool.Action != wire.CallConnect { // The core remembers destinations.
			g.host.rules.Consent(verdict.Always)
		}
		words <- answer.Words
	}
	p.onSubmit = func() {
		g.host.board.MayAsk(&tasks.Approval{ID: p.request.ID, Call: tool, Rule: verdict.Rule, Always: verdict.Always}, answered)
	}
	err := g.host.ask(ctx, p.call)
	if wire.CodeOf(err) == wire.CodeApprovalDenied && len(words) > 0 {
		if reason := <-words; reason != "" {
			return wire.Errorf(wire.CodeApprovalDenied, "the user refused this call, and said: %s", reason)
		}
	}
	return err
}

// record returns the request that stores an entry's outcome.
func (g *guard) record(entry *audit.Entry) *call {
	c := g.newCall(states.Request{Kind: states.Record}, recordJobs(entry))
	c.onReply = func(err *wire.Error) {
		if err != nil {
			g.host.options.Logger.Warn("the outcome of a call is missing from the audit trail", "message", g.message.request.Key, "error", err)
		}
	}
	return c
}

func recordJobs(entry *audit.Entry) jobs { return jobs{states.RecordCall: plain(entry.Write)} }

func (g *guard) AdmitTool(ctx context.Context, tool native.ToolCall) error {
	verdict, leave := g.host.rules.JudgeCall(tool), g.message.turn.ToolCall(tool)
	p := g.newPermit(states.UseTool, tool, verdict)
	p.jobs = toolJobs(leave, p.entry)
	g.mu.Lock()
	g.tools[tool.ID] = append(g.tools[tool.ID], p)
	g.mu.Unlock()
	return g.admit(ctx, p, tool, verdict, leave.Refused)
}

func toolJobs(c *turn.ToolCall, entry *audit.Entry) jobs {
	return jobs{states.AuthorizeTool: plain(c.Authorize), states.VerifyTool: plain(c.Verify), states.RecordCall: plain(entry.Write)}
}

// followTool notes the start or the end of a tool call. Of several with one ID, the core admits only the first.
func (g *guard) followTool(progress native.Progress) {
	g.mu.Lock()
	asked := g.tools[progress.CallID]
	if progress.Kind == native.ToolFinished {
		delete(g.tools, progress.CallID)
	}
	g.mu.Unlock()
	for i, p := range asked {
		switch {
		case progress.Kind == native.ToolStarted:
			p.entry.Began()
		case i == 0 && p.request.Action == wire.CallShell && !progress.Failed && progress.ExitStatus == nil:
			g.keepCommand(p, progress)
		default:
			g.end(p, outcomeOf(progress), progress.ExitStatus, progress.Text)
		}
	}
	if len(asked) == 0 && progress.Refused != nil {
		entry := g.open(*progress.Refused, rules.Verdict{})
		entry.Refused(wire.ByHost, progress.Text)
		g.host.submit(g.record(entry))
	}
}

func outcomeOf(end native.Progress) wire.CallOutcome {
	if end.Failed {
		return wire.CallFailed
	}
	return wire.CallSucceeded
}

// keepCommand ends a call but not its entry, since its command runs on.
func (g *guard) keepCommand(p permit, returned native.Progress) {
	p.entry.Gave(returned.Text + "\n")
	g.mu.Lock()
	g.commands[returned.CallID] = p.entry
	g.mu.Unlock()
	g.host.tell(states.Ended{ID: p.request.ID})
}

// endCommand leaves the record as it is if nobody saw how the command ended.
func (g *guard) endCommand(end native.Progress) {
	g.mu.Lock()
	entry := g.commands[end.CallID]
	delete(g.commands, end.CallID)
	g.mu.Unlock()
	switch {
	case entry == nil:
	case end.ExitStatus != nil:
		g.endEntry(entry, outcomeOf(end), end.ExitStatus, end.Text)
	case end.Failed:
		g.endEntry(entry, wire.CallInterrupted, nil, end.Text)
	}
}

func (g *guard) end(p permit, outcome wire.CallOutcome, exitStatus *int, output string) {
	g.endEntry(p.entry, outcome, exitStatus, output)
	g.host.tell(states.Ended{ID: p.request.ID})
}

func (g *guard) endEntry(entry *audit.Entry, outcome wire.CallOutcome, exitStatus *int, output string) {
	if entry.Ended(outcome, exitStatus, output) {
		g.host.submit(g.record(entry))
	}
}

var errConnectionsPerTurn = errors.New("the turn reached the host's limit on connections (Limits:ConnectionsPerTurn), so all further ones are refused")

func (g *guard) AdmitConnection(ctx context.Context, connection native.Connection) error {
	to := connection.To.String()
	shown := native.ToolCall{Tool: "network", Action: wire.CallConnect, InputHash: wire.HashText(to), Subject: to}
	if connection.Server != "" {
		// A person's answer goes by the hash, so it holds for this server alone.
		shown.Tool, shown.InputHash = "MCP server "+connection.Server, wire.HashText(connection.Server+" "+to)
	}
	if over := g.connectionsAsked.Add(1) - int64(g.host.options.Core.Limits.ConnectionsPerTurn); over > 1 {
		return errConnectionsPerTurn // One record stands for them all.
	} else if over == 1 {
		connection.Barred = errConnectionsPerTurn
	}
	if connection.Barred != nil {
		entry := g.open(shown, rules.Verdict{})
		entry.Refused(wire.ByHost, connection.Barred.Error())
		_ = g.host.ask(ctx, g.record(entry)) // A failure is logged.
		return connection.Barred
	}
	verdict := g.host.rules.JudgeConnection(connection)
	p := g.newPermit(states.UseNetwork, shown, verdict)
	p.jobs = connectionJobs(p.entry)
	if err := g.admit(ctx, p, shown, verdict, func(error) bool { return false }); err != nil {
		g.host.tell(states.Ended{ID: p.request.ID})
		return err
	}
	p.entry.Began()
	g.connections.Go(func() {
		<-ctx.Done()
		switch cause := context.Cause(ctx); {
		case errors.Is(cause, context.Canceled):
			g.end(p, wire.CallSucceeded, nil, "")
		case wire.CodeOf(cause) == wire.CodeNativeTurnUnavailable:
			g.end(p, wire.CallInterrupted, nil, "")
		default:
			g.end(p, wire.CallFailed, nil, cause.Error())
		}
	})
	return nil
}

func connectionJobs(entry *audit.Entry) jobs {
	return jobs{states.RecordCall: plain(func(ctx context.Context) error {
		entry.Cleared()
		return entry.Write(ctx)
	})}
}

// close records the calls that the end of the send has cut short.
func (g *guard) close() {
	g.connections.Wait()
	for _, asked := range g.tools {
		for _, p := range asked {
			g.end(p, wire.CallInterrupted, nil, "the turn ended")
		}
	}
	for _, entry := range g.commands {
		g.endEntry(entry, wire.CallInterrupted, nil, "the turn ended")
	}
}

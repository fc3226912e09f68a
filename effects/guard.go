package effects

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// guard turns the callbacks of one native send into requests to the core.
type guard struct {
	host *Host
	send *call
}

func (g *guard) newCall(request states.Request) *call {
	request.Parent = g.send.request.ID
	return g.host.newCall(g.send.values, g.send.caller, request)
}

func (g *guard) AdmitModelRequest(ctx context.Context) (wire.Secret, error) {
	c := g.newCall(states.Request{Kind: states.UseModel})
	if err := g.host.ask(ctx, c); err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { g.release(nativeKey{request: c.request.ID}) })
	credential := g.host.held.now().credential
	if !credential.ExpiresAt.Time().After(time.Now()) {
		return "", wire.Errorf(wire.CodeModelCredentialUnavailable, "the model credential has expired")
	}
	return credential.Value, nil
}

func (g *guard) AdmitTool(ctx context.Context, request native.ToolCall) error {
	c := g.newCall(states.Request{Kind: states.UseTool, CallID: request.ID, Action: request.Action, Fingerprint: request.InputHash})
	c.tool = &toolCall{ToolCall: request, message: g.send.turn.id()}
	task := g.send.turn.task
	c.onCommit = func(m states.Moved) {
		if m.To == string(states.ToolAsking) {
			task.ask(Approval{ID: c.request.ID, Call: request, ExpiresAt: time.Now().Add(g.host.options.Timeouts.Approval)})
		}
	}
	c.onReply = func(*wire.Error) { task.settle(c.request.ID) }
	return g.host.ask(ctx, c)
}

func (g *guard) Meter(metered gated.Usage) {
	c := g.newCall(states.Request{Kind: states.Meter, Counted: metered.Counted()})
	c.usage = &usage{observation: observationOf(metered, g.host.held.now().source), counted: metered.Counted()}
	c.onReply = func(err *wire.Error) { g.host.logUnsettled(c.usage, err) }
	g.send.turn.bill.add(c.usage)
	g.host.submit(c)
}

func (g *guard) Report(progress native.Progress) {
	g.send.turn.task.report(progress)
	if progress.Kind == native.ToolFinished {
		g.release(nativeKey{callID: progress.CallID})
	}
}

// release tells the recorder that something which was admitted is over.
func (g *guard) release(key nativeKey) {
	g.host.post(func() { g.host.recorder.released(g.send.request.ID, key) })
}

package copilot

import (
	"context"
	"errors"
	"fmt"

	netgate "github.com/agenthost/agenthost/effects/gate/net"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/effects/sandbox"
)

// maxRefusalsTold bounds the notices that one turn's refused connections make.
const maxRefusalsTold = 16

// networkServices put the network gate into the sandbox, until ctx ends.
func (p *process) networkServices(ctx context.Context, options Options) []sandbox.Service {
	if !options.ClosedNetwork {
		return nil
	}
	return netgate.New(netgate.Options{Allow: options.AllowNet, Admitter: p}).Services(ctx)
}

// turn is nil outside Send.
func (p *process) turn() *turn {
	if s := p.session.Load(); s != nil {
		return s.turn.Load()
	}
	return nil
}

// Admit implements netgate.Admitter. A connection belongs to the running turn, and ends with it.
func (p *process) Admit(ctx context.Context, request netgate.Request) (context.Context, error) {
	return p.turn().admitConnection(ctx, native.Connection{To: request.To, Barred: request.Barred}, errTurnOver)
}

// admitServer admits an MCP server's connection. Only its record ends with the turn.
func (t *turn) admitServer(ctx context.Context, connection native.Connection) error {
	_, err := t.admitConnection(ctx, connection, context.Canceled)
	if err != nil && ctx.Err() == nil {
		t.tellRefused(connection.To, fmt.Sprintf("the connection of the MCP server %s to %s was refused: %v", connection.Server, connection.To, reasonOf(err)))
	}
	return err
}

// reasonOf leaves out the gate's advice, which is for tools.
func reasonOf(err error) error {
	if refusal, ok := errors.AsType[*netgate.Refusal](err); ok {
		return refusal.Reason
	}
	return err
}

// admitConnection returns a context that ends with the connection, or for the reason given, with the turn.
func (t *turn) admitConnection(ctx context.Context, connection native.Connection, atTurnsEnd error) (context.Context, error) {
	if !t.enter() {
		return nil, errTurnOver
	}
	defer t.leave()
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(t.ctx, func() { cancel(atTurnsEnd) })
	context.AfterFunc(ctx, func() { stop() })
	return ctx, t.guard.AdmitConnection(ctx, connection)
}

// Refused implements netgate.Admitter. It tells the person, since a tool may not.
func (p *process) Refused(refusal *netgate.Refusal) {
	p.turn().tellRefused(refusal.To, refusal.Error())
}

func (t *turn) tellRefused(to netgate.Destination, text string) {
	if !t.enter() {
		return
	}
	defer t.leave()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.refused[to] && len(t.refused) < maxRefusalsTold {
		t.refused[to] = true
		t.reportLocked(native.Progress{Kind: native.Notice, Text: text, Connection: to.String()})
	}
}

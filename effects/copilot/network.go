package copilot

import (
	"context"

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
	t := p.turn()
	if !t.enter() {
		return nil, errTurnOver
	}
	defer t.leave()
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(t.ctx, func() { cancel(errTurnOver) })
	context.AfterFunc(ctx, func() { stop() })
	return ctx, t.guard.AdmitConnection(ctx, native.Connection{To: request.To, Barred: request.Barred})
}

// Refused implements netgate.Admitter. It tells the person, since a tool may not.
func (p *process) Refused(refusal *netgate.Refusal) {
	t := p.turn()
	if !t.enter() {
		return
	}
	defer t.leave()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.refused[refusal.To] && len(t.refused) < maxRefusalsTold {
		t.refused[refusal.To] = true
		t.reportLocked(native.Progress{Kind: native.Notice, Text: refusal.Error(), Connection: refusal.To.String()})
	}
}

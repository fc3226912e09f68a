package effects

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/turn"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

func (g *guard) AdmitModelRequest(ctx context.Context, estimate gated.Estimate) (gated.Permit, error) {
	r := g.message.turn.ModelRequest(estimate)
	c := g.newCall(states.Request{Kind: states.UseModel}, modelJobs(r))
	// The charge comes first, since the end of this request lets the next be allotted.
	end := func(metered *gated.Usage) {
		if u := r.End(metered); u != nil {
			g.report(u)
		}
		g.host.tell(states.Ended{ID: c.request.ID})
	}
	err := g.host.ask(ctx, c)
	credential := g.host.standing.agent.Load().Credential()
	if err == nil && !credential.ExpiresAt.Time().After(time.Now()) {
		err = wire.Errorf(wire.CodeModelCredentialUnavailable, "the model credential has expired")
	}
	if err != nil {
		end(nil)
		return gated.Permit{}, err
	}
	return gated.Permit{Key: credential.Value, MaxOutput: r.MaxOutput(), End: end}, nil
}

func modelJobs(r *turn.ModelRequest) jobs {
	return jobs{states.Allot: plain(r.Allot), states.HoldAllotment: plain(r.Hold)}
}

func (g *guard) report(u *turn.Usage) {
	c := g.newCall(states.Request{Kind: states.Meter, Counted: u.Counted}, usageJobs(u))
	c.usage = &u.Observation
	c.onReply = func(err *wire.Error) {
		if err != nil {
			u.LogUnsettled(g.host.options.Logger, err)
		}
	}
	g.host.submit(c)
}

func usageJobs(u *turn.Usage) jobs {
	return jobs{states.ReportUsage: plain(u.Report), states.AcknowledgeUsage: plain(u.Acknowledge)}
}

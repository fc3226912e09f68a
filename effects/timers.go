package effects

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

const (
	firstPause   = 20 * time.Millisecond
	longestPause = time.Second
	// partingPatience is for work that holds up an exit or an error reply.
	partingPatience = 3 * time.Second
	// settlingGrace is how long usage is offered with a bearer that has expired. Our owners
	// take it for ten minutes, which leaves one to revoke the grant.
	settlingGrace = 9 * time.Minute
	// reopenDeadline is a backstop: each step of a recovery has a limit of its own.
	reopenDeadline = 5 * time.Minute
)

var errOutOfPatience = errors.New("the retry deadline has passed")

// timer returns the job of a command that only lets time pass, or nil for any other.
func (h *Host) timer(j fsm.Job) job {
	const usage = "Orchestrator and Events to acknowledge usage"
	timeouts := &h.options.Timeouts
	switch j.Command {
	case states.Backoff:
		return h.pause(j)
	case states.AwaitPoll:
		return plain(func(ctx context.Context) error { return await.For(ctx, timeouts.Poll) })
	case states.AwaitCheckpoint, states.AwaitChanges:
		return plain(func(ctx context.Context) error {
			<-ctx.Done()
			return context.Cause(ctx)
		})
	case states.AwaitApproval:
		return deadline(timeouts.Approval, wire.CodeApprovalExpired, "a person to approve the call")
	case states.AwaitDrain:
		return deadline(timeouts.Drain, wire.CodeDrainDeadlineExceeded, "the admitted turns to end")
	case states.SettleTurns:
		return deadline(timeouts.Shutdown, wire.CodeDrainDeadlineExceeded, "the running turn to end")
	case states.AwaitSession:
		return deadline(reopenDeadline, wire.CodeNativeUnavailable, "the session to be recovered")
	case states.AwaitCredential:
		return deadline(timeouts.of(j.Patience), wire.CodeOwnerUnavailable, "Identity to renew the model credential")
	case states.AwaitUsage, states.AwaitLedgerRoom:
		return deadline(timeouts.of(j.Patience), wire.CodeUsagePersistenceFailed, usage)
	case states.SettleUsage:
		return deadline(partingPatience, wire.CodeUsagePersistenceFailed, usage)
	case states.SettleRecords:
		return deadline(partingPatience, wire.CodeOwnerUnavailable, "Events to record the outcomes of calls")
	default:
		return nil
	}
}

// deadline is the job of a wait. The core stops it when the wait is over.
func deadline(limit time.Duration, code wire.Code, what string) job {
	return plain(func(ctx context.Context) error {
		return cmp.Or(await.For(ctx, limit), error(wire.Errorf(code, "waited %s for %s", limit, what)))
	})
}

// of is how long an edge waits for an owner. Zero has no limit.
func (t *Timeouts) of(patience fsm.Patience) time.Duration {
	switch patience {
	case states.Impatient:
		return time.Nanosecond // Shorter than any pause.
	case states.Parting:
		return partingPatience
	case states.Paid:
		return t.PaidOutage
	case states.Lasting, states.Endless:
		return 0
	default:
		return t.Outage
	}
}

// pause does not retry. The core does, because a protected call needs a new check first.
func (h *Host) pause(j fsm.Job) job {
	machine := j.Ticket.Machine
	if h.backoffs[machine] == nil {
		h.backoffs[machine] = backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(firstPause),
			backoff.WithMaxInterval(longestPause),
			backoff.WithMaxElapsedTime(h.options.Timeouts.of(j.Patience)),
		)
	}
	pause := h.backoffs[machine].NextBackOff()
	if pause == backoff.Stop || j.Patience == states.Lasting && h.standing.agent.Load().ExpiredAt(time.Now().Add(-settlingGrace)) != nil {
		return plain(func(context.Context) error { return errOutOfPatience })
	}
	return plain(func(ctx context.Context) error { return await.For(ctx, pause) })
}

package effects

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

const (
	firstPause   = 20 * time.Millisecond
	longestPause = time.Second
	// partingPatience is for work that holds up an exit or an error reply.
	partingPatience = 3 * time.Second
	// reopenDeadline is a backstop: each step of a recovery has a limit of its own.
	reopenDeadline = 5 * time.Minute
	// forever is bounded all the same, by the bearer's expiry.
	forever = 0
)

var errOutOfPatience = errors.New("the retry deadline has passed")

// retryPolicy returns the policy of the job's transition, which lasts until that ends.
func (j *job) retryPolicy() backoff.BackOff {
	machine := j.Ticket.Machine
	if j.backoffs[machine] == nil {
		j.backoffs[machine] = backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(firstPause),
			backoff.WithMaxInterval(longestPause),
			backoff.WithMaxElapsedTime(j.patience()),
		)
	}
	return j.backoffs[machine]
}

// patience is how long the job's transition waits for an owner.
func (j *job) patience() time.Duration {
	switch chart := j.Ticket.Machine.Chart; {
	case chart == states.UsageMachine || chart == states.CredentialMachine:
		return forever
	case chart == states.ShutdownMachine || chart == states.BootstrapMachine && j.call == nil:
		return partingPatience
	case j.call != nil && j.call.patience != 0:
		return j.call.patience
	default:
		return j.options.Timeouts.Outage
	}
}

// backoff only pauses. The core retries, because a protected call needs a new check first.
func (j *job) backoff(ctx context.Context) error {
	pause := j.policy.NextBackOff()
	if pause == backoff.Stop {
		return errOutOfPatience
	}
	return sleep(ctx, pause)
}

func (j *job) awaitPoll(ctx context.Context) error { return sleep(ctx, j.options.Timeouts.Poll) }

// awaitDeadline is the job of every wait. The core stops it when the wait is over.
func (j *job) awaitDeadline(ctx context.Context) error {
	limit, code, what := j.deadline()
	if err := sleep(ctx, limit); err != nil {
		return err
	}
	return wire.Errorf(code, "waited %s for %s", limit, what)
}

func (j *job) deadline() (limit time.Duration, code wire.Code, what string) {
	const usage = "Orchestrator and Events to acknowledge usage"
	timeouts := j.options.Timeouts
	switch j.Command {
	case states.AwaitApproval:
		return timeouts.Approval, wire.CodeApprovalExpired, "a person to approve the call"
	case states.AwaitDrain:
		return timeouts.Drain, wire.CodeDrainDeadlineExceeded, "the admitted turns to end"
	case states.SettleTurns:
		return timeouts.Shutdown, wire.CodeDrainDeadlineExceeded, "the running turn to end"
	case states.AwaitSession:
		return reopenDeadline, wire.CodeNativeUnavailable, "the session to be recovered"
	case states.AwaitCredential:
		return j.patience(), wire.CodeOwnerUnavailable, "Identity to renew the model credential"
	case states.SettleUsage:
		return partingPatience, wire.CodeUsagePersistenceFailed, usage
	default:
		return j.patience(), wire.CodeUsagePersistenceFailed, usage
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

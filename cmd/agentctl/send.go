package main

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/console/progress"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
)

type sendCmd struct {
	dirFlags
	ID        *wire.UUID `placeholder:"UUID" help:"The message's ID. Repeating a message with its ID gives the same answer, and runs nothing twice."`
	Immediate bool       `help:"Go ahead of the turns that wait. The running one is not interrupted."`
	messageFlags
}

func (*sendCmd) Help() string {
	return `If the host is replaced meanwhile, the message is repeated under its ID. Ctrl-C ends the wait, not the turn;
--timeout cancels the turn.

Examples:

	agentctl send "What does main.go do?"
	agentctl send --dir /tmp/demo --id "$(uuidgen)" - < task.md`
}

// Validate is called by kong.
func (c *sendCmd) Validate() error {
	if c.ID != nil && *c.ID == uuid.Nil {
		return errors.New("--id cannot be the nil UUID")
	}
	return nil
}

func (c *sendCmd) Run(ctx context.Context, out *console) error {
	message := stack.Message{ID: cmp.Or(orZero(c.ID), uuid.New())}
	if c.Immediate {
		message.Mode = wire.DeliveryImmediate
	}
	var unknown bool
	err := c.take(ctx, out, &c.dirFlags, message, func(ctx context.Context, e *exchange) error {
		return e.show(ctx, leaveTurn, func(ctx context.Context) (string, error) {
			answer, reached, err := deliver(ctx, c.dirFlags, &e.Turn)
			refusal, known := errors.AsType[*wire.Error](err)
			unknown = err != nil && reached && (!known || refusal.Code == wire.CodeOwnerUnavailable)
			return answer, err
		})
	})
	if unknown {
		out.note("To learn how the turn ended, send the same text with --id %s.", message.ID)
	}
	return err
}

// deliver follows the session across a change of host, for about
// half a minute. It also reports whether any host was called.
func deliver(ctx context.Context, flags dirFlags, turn *progress.Turn) (answer string, reached bool, err error) {
	const attempts = 40
	policy := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(0))
	err = backoff.Retry(func() error {
		endpoint, err := read(ctx, flags, conversation.Endpoint)
		if err == nil {
			reached = true
			answer, err = turn.Follow(ctx, endpoint)
		}
		if !inTransition(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(backoff.WithMaxRetries(policy, attempts), ctx))
	return answer, reached, err
}

// inTransition reports whether an error means that the endpoint is about to change.
func inTransition(err error) bool {
	switch wire.CodeOf(err) {
	case wire.CodeHostNotReady, wire.CodeShuttingDown:
		return true
	}
	_, broken := errors.AsType[net.Error](err)
	return broken || errors.Is(err, progress.ErrBroken)
}

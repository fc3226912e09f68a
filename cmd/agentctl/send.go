package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/spec/wire"
)

type sendCmd struct {
	dirFlags
	ID        *wire.UUID `placeholder:"UUID" help:"The message's ID. Repeating a message with its ID gives the same answer, and runs nothing twice."`
	Immediate bool       `help:"Go ahead of the turns that wait. The running one is not interrupted."`
	ReadOnly  bool       `help:"Allow only the tools that change nothing."`
	promptArg
}

func (*sendCmd) Help() string {
	return `If the host is replaced meanwhile, the message is repeated under its ID. Ctrl-C ends the wait, not the turn.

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
	text, err := c.read(ctx, out)
	if err != nil {
		return err
	}
	message := stack.Message{ID: cmp.Or(orZero(c.ID), uuid.New()), Text: text, ReadOnly: c.ReadOnly}
	if c.Immediate {
		message.Mode = wire.DeliveryImmediate
	}
	done := out.working("Working")
	answer, reached, err := c.deliver(ctx, message)
	done()
	if err == nil {
		return out.print(answer)
	}
	if refusal, ok := errors.AsType[*wire.Error](err); reached && (!ok || refusal.Code == wire.CodeOwnerUnavailable) {
		out.note("To learn how the turn ended, send the same text with --id %s.", message.ID)
	}
	return err
}

// deliver follows the session across a refresh or a change of host, for about
// half a minute. It also reports whether any host was called.
func (c *sendCmd) deliver(ctx context.Context, message stack.Message) (answer string, reached bool, err error) {
	const attempts = 40
	policy := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(0))
	err = backoff.Retry(func() error {
		endpoint, err := call(ctx, c.dirFlags, control.Endpoint, control.None{})
		if err == nil {
			reached = true
			answer, err = sendTo(ctx, endpoint, message)
		}
		if !inTransition(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(backoff.WithMaxRetries(policy, attempts), ctx))
	return answer, reached, err
}

func sendTo(ctx context.Context, endpoint stack.Endpoint, message stack.Message) (string, error) {
	host, err := endpoint.Client()
	if err != nil {
		return "", err
	}
	defer host.Close()
	response, err := host.Send(ctx, message.Request(endpoint.Proof))
	if err != nil {
		return "", fmt.Errorf("calling host %d: %w", endpoint.HostPID, err)
	}
	return response.Text(), nil
}

// inTransition reports whether an error means that the endpoint is about to change.
func inTransition(err error) bool {
	switch wire.CodeOf(err) {
	case wire.CodeHostNotReady, wire.CodeSessionProofInvalid, wire.CodeShuttingDown:
		return true
	}
	_, broken := errors.AsType[net.Error](err)
	return broken
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
)

type revokeCmd struct {
	dirFlags
	Authority owners.Authority `arg:"" enum:"registration,lease,observe,model,skills" help:"One of ${enum}."`
}

func (*revokeCmd) Help() string {
	return `A running turn is stopped, and every later one gets 403 until dev is restarted.

Example:

	agentctl revoke lease`
}

func (c *revokeCmd) Run(ctx context.Context, out *console) error {
	return perform(ctx, out, c.dirFlags, control.Revoke, c.Authority, "Revoking", "revoked "+string(c.Authority))
}

type outageCmd struct {
	dirFlags
	Owner    owners.Owner  `arg:"" enum:"orchestrator,environment,identity,events" help:"One of ${enum}."`
	Duration time.Duration `arg:"" help:"How long it answers 503, such as 3s. 0s ends an outage."`
}

func (*outageCmd) Help() string {
	return `The command returns as the outage begins.

Example:

	agentctl outage events 3s && agentctl send "Still there?"`
}

// Validate is called by kong.
func (c *outageCmd) Validate() error {
	if c.Duration < 0 {
		return errors.New("the duration cannot be negative")
	}
	return nil
}

func (c *outageCmd) Run(ctx context.Context, out *console) error {
	outage := control.OutageOptions{Owner: c.Owner, Duration: c.Duration}
	return perform(ctx, out, c.dirFlags, control.Outage, outage, "Starting the outage", fmt.Sprintf("%s is down for %s", c.Owner, c.Duration))
}

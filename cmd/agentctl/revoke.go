package main

import (
	"context"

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

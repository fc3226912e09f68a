package main

import (
	"context"

	"github.com/agenthost/agenthost/cmd/internal/stack/control"
)

type suspendCmd struct {
	dirFlags
}

func (*suspendCmd) Help() string {
	return "Admitted turns finish first. The owners stay up, and the suspension outlasts a restart of dev."
}

func (c *suspendCmd) Run(ctx context.Context, out *console) error {
	return perform(ctx, out, c.dirFlags, control.Suspend, control.None{}, "Suspending", "suspended")
}

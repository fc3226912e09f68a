package main

import (
	"context"

	"github.com/agenthost/agenthost/cmd/internal/stack/control"
)

type suspendCmd struct {
	dirFlags
}

func (*suspendCmd) Help() string {
	return "Admitted turns finish first. The owners stay up, and the suspension outlasts a restart of dev: until resume, run is refused. Repeating the command is harmless.\n\n" +
		"If the host does not confirm that all is saved, it is replaced, and the session is not suspended."
}

func (c *suspendCmd) Run(ctx context.Context, out *console) error {
	return perform(ctx, out, c.dirFlags, control.Suspend, control.None{}, "Suspending", "suspended")
}

type resumeCmd struct {
	dirFlags
	AcceptChanges bool `help:"Go on even if the workspace changed while the session was suspended."`
}

func (*resumeCmd) Help() string {
	return "The new host starts with an empty disk, and first checks that the workspace is as the old one left it."
}

func (c *resumeCmd) Run(ctx context.Context, out *console) error {
	return perform(ctx, out, c.dirFlags, control.Resume, control.ResumeOptions{AcceptChanges: c.AcceptChanges}, "Resuming", "resumed")
}

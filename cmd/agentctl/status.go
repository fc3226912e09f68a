package main

import (
	"context"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
)

type statusCmd struct {
	reportFlags
}

func (c *statusCmd) Run(ctx context.Context, out *console) error {
	return report(ctx, out, c.reportFlags, control.Status, describeStatus)
}

func describeStatus(s stack.Status) string {
	var f facts
	f.add("state", "%s", s.State)
	for _, authority := range s.Revoked {
		f.add("revoked", "%s", authority)
	}
	if s.RecoveryMode != nil {
		f.add("host", "%s, pid %d, fence %d", s.URL, s.HostPID, s.Fence)
		f.add("recovery", "%s", *s.RecoveryMode)
	}
	if s.Workspace != "" {
		f.add("model", "%s", s.Model)
		f.add("workspace", "%s", s.Workspace)
	}
	f.add("dir", "%s", s.Dir)
	f.add("turns", "%d", s.ModelTurns)
	f.add("tool calls", "%d", s.ToolCalls)
	return f.String()
}

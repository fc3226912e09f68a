package main

import (
	"context"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
)

type usageCmd struct {
	reportFlags
}

func (c *usageCmd) Run(ctx context.Context, out *console) error {
	return report(ctx, out, c.reportFlags, control.Usage.Read, describeUsage)
}

func describeUsage(u owners.UsageTotals) string {
	var f facts
	f.add("requests", "%d", u.Requests)
	f.add("input tokens", "%d (cache: %d read, %d written)", u.InputTokens, u.CacheReadTokens, u.CacheWriteTokens)
	f.add("output tokens", "%d (reasoning: %d)", u.OutputTokens, u.ReasoningTokens)
	if u.Priced+u.Unpriced > 0 {
		f.add("credits", "%s (unpriced requests: %d)", u.Credits, u.Unpriced)
	}
	if u.Flagged > 0 {
		f.add("not counted", "%d of the requests, for which the provider reported no tokens", u.Flagged)
	}
	return f.String()
}

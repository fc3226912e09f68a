package main

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

type usageCmd struct {
	reportFlags
}

func (c *usageCmd) Run(ctx context.Context, out *console) error {
	return report(ctx, out, c.reportFlags, conversation.Usage, describeUsage)
}

func describeUsage(u owners.UsageReport) string {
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
	if u.Spending.Estimated > 0 {
		f.add("estimated", "%d more tokens, which budgets and the figures below count too", u.Spending.Estimated)
	}
	if u.Spending.Priced() {
		f.add("cost", "%s", describeCost(u.Spending))
	} else if u.Spending.Total() > 0 {
		f.add("cost", "unknown, with no --price")
	}
	return f.String() + describeTurns(u.Turns)
}

func describeTurns(turns []owners.TurnSpending) string {
	if len(turns) == 0 {
		return ""
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nTURN\tBEGAN\tREQUESTS\tINPUT\tCACHED\tOUTPUT\tESTIMATED\tCOST")
	for _, t := range turns {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%d\t%s\n",
			t.MessageID, t.At.Time().Local().Format(time.DateTime), t.Requests, t.Input, t.Cached, t.Output, t.Estimated, describeCost(t.Spending))
	}
	_ = table.Flush() // A Builder takes everything.
	return text.String()
}

func describeCost(s wire.Spending) string {
	switch {
	case !s.Priced():
		return "-"
	case s.Unpriced.Total() > 0:
		return fmt.Sprintf("%s, and %d tokens that had no price", s.Cost, s.Unpriced.Total())
	}
	return s.Cost.String()
}

package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

type journalCmd struct {
	reportFlags
	Actions bool `help:"Show Orchestrator's decision on each turn and tool call instead. For rules and approvals, see audit."`
}

func (c *journalCmd) Run(ctx context.Context, out *console) error {
	if c.Actions {
		return report(ctx, out, c.reportFlags, conversation.Actions, describeActions)
	}
	return report(ctx, out, c.reportFlags, conversation.Journal, describeJournal)
}

func describeJournal(entries []owners.JournalEntry) string {
	if len(entries) == 0 {
		return "The journal is empty."
	}
	var text strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&text, "%-4d %s  ", e.Position, e.OccurredAt.Time().Local().Format(time.DateTime))
		if e.Kind != wire.MaterialTurnContent {
			fmt.Fprintf(&text, "%s, %d bytes\n", e.Kind, e.Bytes)
			continue
		}
		fmt.Fprintf(&text, "%s %s\n", e.Role, e.EventID)
		if e.Damaged {
			text.WriteString("     This text is damaged: it is not what was stored.\n")
		}
		for _, a := range e.Attachments {
			fmt.Fprintf(&text, "     Attached: %q, %s, %d bytes\n", a.Name, a.MediaType, a.ByteLength)
		}
		// The margin keeps a model's text from passing for an entry.
		for line := range strings.Lines(e.Text) {
			fmt.Fprintf(&text, "     | %s\n", strings.TrimSuffix(line, "\n"))
		}
	}
	return text.String()
}

// describeActions shows an input by its hash, which is all that Orchestrator gets.
func describeActions(records []owners.ActionRecord) string {
	if len(records) == 0 {
		return "No action has been decided."
	}
	var text strings.Builder
	for _, r := range records {
		fmt.Fprintf(&text, "%s  %-10s  %-5s  input %.12s", r.DecidedAt.Time().Local().Format(time.DateTime), r.Action.ActionID, r.Outcome, r.Action.InputHash)
		if r.Outcome != wire.OutcomeAllow {
			fmt.Fprintf(&text, "  %s", r.Reason)
		}
		text.WriteString("\n")
	}
	return text.String()
}

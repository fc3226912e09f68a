package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/spec/wire"
)

type journalCmd struct {
	reportFlags
}

func (c *journalCmd) Run(ctx context.Context, out *console) error {
	return report(ctx, out, c.reportFlags, control.Journal, describeJournal)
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
		// The margin keeps a model's text from passing for an entry.
		for line := range strings.Lines(e.Text) {
			fmt.Fprintf(&text, "     | %s\n", strings.TrimSuffix(line, "\n"))
		}
	}
	return text.String()
}

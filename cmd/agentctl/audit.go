package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/spec/wire"
)

type auditCmd struct {
	reportFlags
}

func (c *auditCmd) Run(ctx context.Context, out *console) error {
	return report(ctx, out, c.reportFlags, conversation.Audit, describeAudit)
}

// describeAudit puts a margin before each line of a model's or a tool's text, so that none can pass for an entry.
func describeAudit(entries []wire.AuditEntry) string {
	if len(entries) == 0 {
		return "No tool has been called."
	}
	var text strings.Builder
	quote := func(margin, lines string) {
		for line := range strings.Lines(strings.TrimSpace(lines)) {
			fmt.Fprintf(&text, "    %s %s\n", margin, strings.TrimSuffix(line, "\n"))
		}
	}
	var turn wire.UUID
	for _, e := range entries {
		if e.Turn != turn {
			turn = e.Turn
			fmt.Fprintf(&text, "turn %s, from %s\n", turn, oneLine(e.Caller))
		}
		fmt.Fprintf(&text, "  %s  %s  %s\n", e.At.Time().Local().Format(time.DateTime), oneLine(e.Tool+" "+string(e.Action)), describeOutcome(e.CallRecord))
		quote(">", exactInput(e))
		fmt.Fprintf(&text, "    %s\n", oneLine(e.Decision()))
		quote("|", e.Output)
	}
	return text.String()
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func describeOutcome(r wire.CallRecord) string {
	text := r.Result()
	if r.Outcome.Final() && r.Outcome != wire.CallRefused {
		text += fmt.Sprintf(", %s", time.Duration(r.DurationMS)*time.Millisecond)
	}
	return text
}

// exactInput never shortens a command, whose middle matters as much as its ends. A long diff is whole only with --json.
func exactInput(e wire.AuditEntry) string {
	var input struct {
		Command string `json:"command"`
	}
	switch {
	case e.Action == wire.CallShell && json.Unmarshal(e.Input, &input) == nil:
		return input.Command
	case e.Subject == "":
		return wire.Abridge(string(e.Input))
	default:
		return e.Subject
	}
}

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
)

type mcpCmd struct {
	reportFlags
	Accept []string `placeholder:"ID" help:"Accept the changes with these IDs. A running host takes them up at its next turn."`
}

func (c *mcpCmd) Run(ctx context.Context, out *console) error {
	return report(ctx, out, c.reportFlags, func(conversation, context.Context) ([]mcp.Change, error) { return c.review(out) }, describeChanges)
}

// review accepts the changes that were named, and returns the others.
func (c *mcpCmd) review(out *console) (waiting []mcp.Change, _ error) {
	conversation, err := c.conversation()
	if err != nil {
		return nil, err
	}
	commands, tools := conversation.MCPPins()
	unknown := slices.Clone(c.Accept)
	for _, pins := range []mcp.Pins{commands, tools} {
		changes, err := pins.Changes()
		if err != nil {
			return nil, err
		}
		for _, change := range changes {
			if !slices.Contains(c.Accept, change.ID) {
				waiting = append(waiting, change)
				continue
			}
			if err := pins.Accept(change); err != nil {
				return nil, err
			}
			unknown = slices.DeleteFunc(unknown, func(id string) bool { return id == change.ID })
			out.note("Accepted the change to %s.", change.Subject)
		}
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("no change has the ID %.60q; `agentctl mcp` shows those that wait now", unknown[0])
	}
	return waiting, nil
}

func describeChanges(changes []mcp.Change) string {
	if len(changes) == 0 {
		return "No change to an MCP server waits to be accepted."
	}
	var text strings.Builder
	for _, change := range changes {
		fmt.Fprintf(&text, "== %s\n", change.Subject)
		for _, item := range change.Items {
			before := []byte(item.Before + "\n")
			if item.Before == "" {
				before = nil
			}
			_, lines, _ := strings.Cut(string(diff.Diff(item.Name+" (accepted)", before, item.Name+" (now)", []byte(item.After+"\n"))), "\n")
			text.WriteString(lines)
		}
		fmt.Fprintf(&text, "To accept it: agentctl mcp --accept %s\n\n", change.ID)
	}
	return strings.TrimSpace(text.String())
}

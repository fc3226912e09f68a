package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
)

type sessionsCmd struct {
	reportFlags
}

func (*sessionsCmd) Help() string {
	return `A command with no --session takes the first in the list, but one that needs a running dev, such as send,
prefers the first that has one. With --server the list has all your
sessions, and such a command takes the first that is of its workspace.

Example:

	agentctl run --new "Review main.go"
	agentctl sessions
	agentctl chat --session 3f9a01c2`
}

// listed is one conversation of the list.
type listed struct {
	ID string `json:"id"`
	// ContextID is how A2A names a session on a server.
	ContextID string    `json:"contextId,omitzero"`
	Running   bool      `json:"running"`
	Used      time.Time `json:"lastUsed,omitzero"`
	Model     string    `json:"model"`
	owners.Summary
	Dir       stack.Dir           `json:"dir"`
	Workspace string              `json:"workspace"`
	Settings  map[string][]string `json:"settings"`
	Problem   string              `json:"problem,omitzero"`
}

func (c *sessionsCmd) Run(ctx context.Context, out *console) error {
	list, err := c.venue.list(ctx)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(out, list)
	case len(list) == 0:
		out.note("There is no conversation here yet.")
		return nil
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	heading, detail := "MODEL", func(l listed) string { return cmp.Or(l.Model, "?") }
	if c.Server != "" { // They all have one model there, and are of many folders.
		heading, detail = "WORKSPACE", func(l listed) string { return cmp.Or(oneLine(l.Workspace), "-") }
	}
	_, _ = fmt.Fprintf(table, "ID\tLAST USED\t%s\tTURNS\tFIRST PROMPT\n", heading)
	for _, l := range list {
		used := l.Used.Local().Format("2006-01-02 15:04")
		if l.Running {
			used = "running"
		} else if l.Used.IsZero() {
			used = "never"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", l.ID, used, detail(l), l.Turns, cmp.Or(l.Problem, l.Title))
	}
	return errors.Join(table.Flush(), out.print(text.String()))
}

type deleteCmd struct {
	dirFlags
	ID string `arg:"" optional:"" help:"The conversation, as with --session. It may be left out if there is only one."`
}

func (*deleteCmd) Help() string {
	return "The history, the usage, the audit, the checkpoints and the tools' home go for good. The workspace is not touched. A running conversation is refused.\n\nWith --server the session is stopped, and its copy of the files goes too."
}

// Validate is called by kong.
func (c *deleteCmd) Validate() error {
	if c.ID != "" && c.Session != "" {
		return errors.New("give the ID once")
	}
	c.Session = cmp.Or(c.Session, c.ID)
	return nil
}

func (c *deleteCmd) Run(ctx context.Context, out *console) error {
	id, err := c.venue.remove(ctx)
	if err != nil {
		return err
	}
	return out.print("deleted " + id)
}

// requireOne keeps a delete from guessing.
func requireOne(conversations int) error {
	switch conversations {
	case 0:
		return errors.New("there is no conversation here")
	case 1:
		return nil
	default:
		return fmt.Errorf("there are %d conversations here; name one, as `agentctl sessions` lists it", conversations)
	}
}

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
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
)

type sessionsCmd struct {
	reportFlags
}

func (*sessionsCmd) Help() string {
	return `A command with no --session takes the first in the list.

Example:

	agentctl run --new "Review main.go"
	agentctl sessions
	agentctl chat --session 3f9a01c2`
}

// listed is one conversation of the list.
type listed struct {
	ID      string    `json:"id"`
	Running bool      `json:"running"`
	Used    time.Time `json:"lastUsed,omitzero"`
	Model   string    `json:"model"`
	owners.Summary
	Dir       stack.Dir           `json:"dir"`
	Workspace string              `json:"workspace"`
	Settings  map[string][]string `json:"settings"`
	Problem   string              `json:"problem,omitzero"`
}

func (c *sessionsCmd) Run(ctx context.Context, out *console) error {
	conversations, err := c.conversations()
	if err != nil {
		return err
	}
	list := make([]listed, len(conversations))
	for i, conversation := range conversations {
		list[i] = describeConversation(ctx, conversation)
	}
	switch {
	case c.JSON:
		return printJSON(out, list)
	case len(list) == 0:
		out.note("There is no conversation here yet.")
		return nil
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "ID\tLAST USED\tMODEL\tTURNS\tFIRST PROMPT")
	for _, l := range list {
		used := l.Used.Local().Format("2006-01-02 15:04")
		if l.Running {
			used = "running"
		} else if l.Used.IsZero() {
			used = "never"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", l.ID, used, cmp.Or(l.Model, "?"), l.Turns, cmp.Or(l.Problem, l.Title))
	}
	return errors.Join(table.Flush(), out.print(text.String()))
}

// conversations returns the one that --session names, or else all.
func (f *dirFlags) conversations() ([]stack.Conversation, error) {
	if f.Session != "" {
		c, err := f.conversation()
		return []stack.Conversation{c}, err
	}
	home, err := f.home()
	if err != nil {
		return nil, err
	}
	return home.Conversations()
}

// describeConversation opens a database only where the record may be behind it.
func describeConversation(ctx context.Context, c stack.Conversation) listed {
	l := listed{ID: c.ID, Used: c.Used, Model: c.Model, Dir: c.Dir, Workspace: c.Workspace, Settings: c.Settings}
	if c.Version != 0 {
		l.Model = cmp.Or(c.Model, scripted.Name)
	}
	var err error
	if c.Summary != nil {
		l.Summary = *c.Summary
	} else {
		l.Running = c.Dir.IsRunning()
		l.Summary, err = control.Summary.Read(ctx, c.Dir)
	}
	if err = cmp.Or(c.Unreadable, err); err != nil {
		l.Problem = err.Error()
	}
	return l
}

type deleteCmd struct {
	dirFlags
	ID string `arg:"" optional:"" help:"The conversation, as with --session. It may be left out if there is only one."`
}

func (*deleteCmd) Help() string {
	return "The history, the usage, the audit, the checkpoints and the tools' home go for good. The workspace is not touched. A running conversation is refused."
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
	conversations, err := c.conversations()
	switch {
	case err != nil:
		return err
	case len(conversations) == 0:
		return errors.New("there is no conversation here")
	case len(conversations) > 1:
		return fmt.Errorf("there are %d conversations here; name one, as `agentctl sessions` lists it", len(conversations))
	}
	switch id, err := conversations[0].ID, conversations[0].Delete(ctx); {
	case errors.Is(err, stack.ErrInUse):
		return fmt.Errorf("conversation %s is running; stop it first", id)
	case err != nil:
		return err
	default:
		return out.print("deleted " + id)
	}
}

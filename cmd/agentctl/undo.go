package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/console/progress"
	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/workspace/checkpoint"
	"github.com/agenthost/agenthost/spec/wire"
)

// turnFlags choose a checkpoint.
type turnFlags struct {
	dirFlags
	Turn string `arg:"" optional:"" help:"A turn's number or the start of its ID, or an undo's; diff --list shows them. Default: the last that changed files."`
}

// resolve returns the conversation, and the start of the checkpoint's ID.
func (f turnFlags) resolve(ctx context.Context) (_ conversation, id string, _ error) {
	const shortID = 8
	c, err := f.venue.conversation(ctx)
	if err != nil || f.Turn == "" {
		return c, "", err
	}
	id = strings.ToLower(f.Turn)
	number, err := strconv.Atoi(id)
	numbered := err == nil && len(id) < shortID
	if !numbered {
		all, err := c.Checkpoints(ctx)
		if err != nil || slices.ContainsFunc(all, func(found wire.ChangeSet) bool { return strings.HasPrefix(found.ID.String(), id) }) {
			return c, id, err
		}
	}
	prompts, err := promptsOf(ctx, c)
	for i, prompt := range prompts {
		if numbered && i+1 == number || !numbered && strings.HasPrefix(prompt.EventID.String(), id) {
			return c, prompt.EventID.String(), nil
		}
	}
	if err == nil {
		err = fmt.Errorf("the conversation has no turn %.40q; see `agentctl diff --list`", f.Turn)
	}
	return c, "", err
}

func promptsOf(ctx context.Context, c conversation) ([]owners.JournalEntry, error) {
	entries, err := c.Journal(ctx)
	return slices.DeleteFunc(entries, func(e owners.JournalEntry) bool { return e.Role != wire.RoleUser }), err
}

type diffCmd struct {
	turnFlags
	List bool `help:"List the turns and undos that changed files instead."`
}

func (*diffCmd) Help() string {
	return `With --server and no turn, the patch has all the work since the session was sent its files:

	agentctl diff --server https://agents.example.com | git apply`
}

func (c *diffCmd) Run(ctx context.Context, out *console) error {
	from, id, err := c.resolve(ctx)
	if err != nil {
		return err
	} else if c.List {
		return listChanges(ctx, out, from)
	}
	var forScreen strings.Builder
	to := out.stdout
	if terminal.Is(to) {
		to = &forScreen
	}
	remarks, err := from.Patch(ctx, id, to)
	progress.NewScreen(out.stdout).Patch(forScreen.String())
	if remarks != "" {
		out.note("%s", remarks)
	}
	if errors.Is(err, checkpoint.ErrNoChanges) {
		out.note("There is no patch: %v.", err)
		return nil
	} else if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGPIPE {
		return nil // The reader has had enough, as head does.
	}
	return err
}

func listChanges(ctx context.Context, out *console, c conversation) error {
	all, err := c.Checkpoints(ctx)
	if err != nil {
		return err
	} else if len(all) == 0 {
		return out.print("No change to files is on record.")
	}
	prompts, err := promptsOf(ctx, c)
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, found := range all {
		number, about := "", ""
		if i := slices.IndexFunc(prompts, func(e owners.JournalEntry) bool { return e.EventID == found.ID }); i >= 0 {
			number, about = strconv.Itoa(i+1), "| "+terminal.Line(prompts[i].Text, 50)
		} else if found.Undoes != (wire.UUID{}) {
			about = fmt.Sprintf("undo of %.8s", found.Undoes)
		}
		if found.Unfinished {
			about += ", cut short"
		}
		fmt.Fprintf(&text, "%-4s %.8s  %s  %5d changed  %s\n", number, found.ID, found.At.Time().Local().Format(time.DateTime), found.Changed, about)
	}
	return out.print(text.String())
}

type undoCmd struct {
	turnFlags
	Force bool `help:"Replace files that have changed since, too. Undoing the undo brings them back."`
}

func (c *undoCmd) Run(ctx context.Context, out *console) error {
	_, id, err := c.resolve(ctx)
	if err != nil {
		return err
	}
	dir, _ := c.dir() // The conversation was found in it.
	stop := out.working("Undoing")
	done, err := dir.Checkpoints().Undo(ctx, id, checkpoint.Conflicts(c.Force))
	stop()
	if conflict, ok := errors.AsType[*checkpoint.ConflictError](err); ok && len(conflict.Blocked) == 0 {
		return fmt.Errorf("%w\nUndo the later turns first, or give --force, which can be undone too", err)
	} else if err != nil {
		return err
	}
	defer out.note("Another `agentctl undo` takes this back. For an earlier turn, give its number from `agentctl diff --list`.")
	return out.print(done.Summary())
}

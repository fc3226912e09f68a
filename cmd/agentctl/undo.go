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
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/effects/workspace/checkpoint"
	"github.com/agenthost/agenthost/spec/wire"
)

// turnFlags choose a checkpoint.
type turnFlags struct {
	dirFlags
	Turn string `arg:"" optional:"" help:"A turn's number or the start of its ID, or an undo's; diff --list shows them. Default: the last that changed files."`
}

// resolve returns the conversation's store, and the start of the checkpoint's ID.
func (f turnFlags) resolve(ctx context.Context) (_ checkpoint.Store, id string, _ error) {
	const shortID = 8
	dir, err := f.dir()
	store := dir.Checkpoints()
	if err != nil || f.Turn == "" {
		return store, "", err
	}
	id = strings.ToLower(f.Turn)
	number, err := strconv.Atoi(id)
	numbered := err == nil && len(id) < shortID
	if !numbered {
		if _, err := store.Find(ctx, id); !errors.Is(err, checkpoint.ErrNoChanges) {
			return store, id, err
		}
	}
	prompts, err := promptsOf(ctx, dir)
	for i, prompt := range prompts {
		if numbered && i+1 == number || !numbered && strings.HasPrefix(prompt.EventID.String(), id) {
			return store, prompt.EventID.String(), nil
		}
	}
	if err == nil {
		err = fmt.Errorf("the conversation has no turn %.40q; see `agentctl diff --list`", f.Turn)
	}
	return store, "", err
}

func promptsOf(ctx context.Context, dir stack.Dir) ([]owners.JournalEntry, error) {
	entries, err := control.Journal.Read(ctx, dir)
	return slices.DeleteFunc(entries, func(e owners.JournalEntry) bool { return e.Role != wire.RoleUser }), err
}

type diffCmd struct {
	turnFlags
	List bool `help:"List the turns and undos that changed files instead."`
}

func (c *diffCmd) Run(ctx context.Context, out *console) error {
	if c.List {
		return c.list(ctx, out)
	}
	store, id, err := c.resolve(ctx)
	if err != nil {
		return err
	}
	found, err := store.Find(ctx, id)
	if errors.Is(err, checkpoint.ErrNoChanges) {
		out.note("There is no patch: %v.", err)
		return nil
	} else if err != nil {
		return err
	}
	if remarks := found.Remarks(); remarks != "" {
		out.note("%s", remarks)
	}
	if !terminal.Is(out.stdout) {
		err := store.Diff(ctx, found, out.stdout)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGPIPE {
			return nil // The reader has had enough, as head does.
		}
		return err
	}
	var patch strings.Builder
	if err := store.Diff(ctx, found, &patch); err != nil {
		return err
	}
	progress.NewScreen(out.stdout).Patch(patch.String())
	return nil
}

func (c *diffCmd) list(ctx context.Context, out *console) error {
	dir, err := c.dir()
	if err != nil {
		return err
	}
	all, err := dir.Checkpoints().List(ctx)
	if err != nil {
		return err
	} else if len(all) == 0 {
		return out.print("No change to files is on record.")
	}
	prompts, err := promptsOf(ctx, dir)
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, found := range all {
		number, about := "", ""
		if i := slices.IndexFunc(prompts, func(e owners.JournalEntry) bool { return e.EventID == found.ID }); i >= 0 {
			number, about = strconv.Itoa(i+1), "| "+terminal.Line(prompts[i].Text, 50)
		} else if found.IsUndo() {
			about = fmt.Sprintf("undo of %.8s", found.Undoes)
		}
		if found.Unfinished {
			about += ", cut short"
		}
		fmt.Fprintf(&text, "%-4s %.8s  %s  %5d changed  %s\n", number, found.ID, found.At.Local().Format(time.DateTime), found.Changed, about)
	}
	return out.print(text.String())
}

type undoCmd struct {
	turnFlags
	Force bool `help:"Replace files that have changed since, too. Undoing the undo brings them back."`
}

func (c *undoCmd) Run(ctx context.Context, out *console) error {
	store, id, err := c.resolve(ctx)
	if err != nil {
		return err
	}
	stop := out.working("Undoing")
	done, err := store.Undo(ctx, id, checkpoint.Conflicts(c.Force))
	stop()
	if conflict, ok := errors.AsType[*checkpoint.ConflictError](err); ok && len(conflict.Blocked) == 0 {
		return fmt.Errorf("%w\nUndo the later turns first, or give --force, which can be undone too", err)
	} else if err != nil {
		return err
	}
	defer out.note("Another `agentctl undo` takes this back. For an earlier turn, give its number from `agentctl diff --list`.")
	return out.print(done.Summary())
}

// Package gitdir lets tools use git without letting them harm the person who
// owns the checkout: nothing that they write makes the person's git run a
// program, and they cannot destroy history.
//
// A site is a path that decides what git does, such as .git. Before a turn's
// first tool, the Guard copies each site. When the tools are dead, it compares
// what they left with that copy and accepts only listed kinds of change. Where
// the sandbox has mounts, a site is covered: tools write to a second copy, and
// what is accepted is carried over. Otherwise it is exposed: tools write to the
// site itself, and what is not accepted is put back. One review does both.
package gitdir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// lockPoll is the pause between two tries for a lock that another process holds.
const lockPoll = 20 * time.Millisecond

// Options says what a Guard protects. Its paths are absolute and hold no links.
type Options struct {
	Workspace string
	// Store is a directory that tools cannot reach and that outlasts a crash.
	// Hosts of one user share it.
	Store string
	// Writable lists what tools may write beside the workspace.
	Writable []string
	// Mounting says that the sandbox will apply Access.Mounts.
	Mounting bool
	// MayShow reports whether tools may be given a directory outside the workspace.
	MayShow func(dir string) bool
}

// Guard protects the repositories of one workspace from one sandbox. It is safe
// for concurrent use.
type Guard struct {
	Options
	dir     string
	git     program
	covered map[string]*os.File
	// made lists the folders that are there only to be covered, each before its parent.
	made []string

	mu      sync.Mutex
	scanner scanner
	// turn is held from Begin to End. Two hosts in one workspace take turns, or
	// each would take what the other's tools wrote for the person's.
	turn *flock.Flock
	// backups are the locks that the turn shares with hosts in other workspaces.
	backups map[string]*flock.Flock
	record  record
	notices notices
}

// Open settles the turn that a crash interrupted, if any, and returns what the
// sandbox must give tools. The caller must Close the Guard.
func Open(options Options) (*Guard, Access, error) {
	g := newGuard(options)
	g.git = program(FindGit(g.writable()))
	access, err := g.open()
	if err != nil {
		return nil, Access{}, fmt.Errorf("protect the repositories in %s: %w", g.Workspace, errors.Join(err, g.Close()))
	}
	return g, access, nil
}

func newGuard(options Options) *Guard {
	dir := filepath.Join(options.Store, storeVersion, "workspaces", idOf(options.Workspace))
	return &Guard{
		Options: options, dir: dir, turn: flock.New(filepath.Join(dir, "lock")),
		covered: map[string]*os.File{}, backups: map[string]*flock.Flock{},
	}
}

func (g *Guard) open() (Access, error) {
	if err := use(g.dir, g.Workspace); err != nil {
		return Access{}, err
	}
	for _, dir := range []string{storeVersion + "/workspaces", storeVersion + "/backups", "refused"} {
		prune(filepath.Join(g.Store, dir))
	}
	alone, err := g.turn.TryLock()
	if err != nil {
		return Access{}, err
	}
	defer func() { _ = g.turn.Unlock() }()
	if alone {
		err = g.recover()
	} else {
		err = g.loadRecord()
	}
	if err != nil {
		return Access{}, err
	}
	// A start looks only for what to cover. The first turn finds the rest.
	l, err := g.survey(func(dir string) bool { return !g.Mounting || filepath.Base(dir) == "node_modules" })
	if err != nil {
		return Access{}, err
	}
	access, err := g.access(l)
	if err != nil || !alone {
		return access, err
	}
	// The runtime looks at the repository before any turn.
	for _, s := range l.sites {
		if g.isCovered(s) {
			err = errors.Join(err, g.cover(s))
		}
	}
	return access, errors.Join(err, g.shareSettings(l.settings))
}

// Begin must return before a turn's first tool that can write. Until End, more
// calls do nothing. It calls waiting if another host's turn has to end first.
func (g *Guard) Begin(ctx context.Context, waiting func()) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.turn.Locked() {
		return nil
	}
	if err := g.begin(ctx, waiting); err != nil {
		g.release()
		return fmt.Errorf("protect the repositories in %s: %w", g.Workspace, err)
	}
	return nil
}

func (g *Guard) begin(ctx context.Context, waiting func()) error {
	if err := use(g.dir, g.Workspace); err != nil {
		return err
	}
	if locked, _ := g.turn.TryLock(); !locked {
		waiting()
		if _, err := g.turn.TryLockContext(ctx, lockPoll); err != nil {
			return err
		}
	}
	if err := g.recover(); err != nil {
		return err
	}
	l, err := g.survey(nowhere)
	if err != nil {
		return err
	}
	l.sites = slices.DeleteFunc(l.sites, func(s site) bool {
		unreachable := g.Mounting && !files.Within(s.Path, g.Workspace) && !g.isCovered(s)
		if unreachable {
			g.notices.add("%q was made or replaced after the host started. The agent's commits reach it only after a restart.", s.Path)
		}
		return unreachable
	})
	for i, s := range l.sites {
		l.sites[i].Covered = g.isCovered(s)
		if err := g.prepare(l.sites[i]); err != nil {
			return err
		}
	}
	g.record.Sites, g.record.Found = l.sites, l.found
	g.record.Host, g.record.Git, g.record.Env = os.Getpid(), g.git, Variables()
	if err := errors.Join(g.shareSettings(l.settings), save(filepath.Join(g.dir, "record"), &g.record)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(g.dir, unsettledName), nil, 0o600)
}

// prepare makes the copy of a site that the review will go by.
func (g *Guard) prepare(s site) error {
	if s.Kind == repositorySite && exists(s.Path+"/reftable/tables.list") {
		const remedy = "%q keeps its refs as a reftable, so %s. Convert it with: git refs migrate --ref-format=files"
		if !s.Covered {
			return fmt.Errorf(remedy, s.Path, "a tool's changes to them could not be told from yours")
		}
		g.notices.add(remedy, s.Path, "the agent's commits are refused")
	}
	copySite := g.backUp
	if s.Covered {
		copySite = g.cover
	}
	if err := copySite(s); err != nil {
		return fmt.Errorf("copy %s: %w", s.Path, err)
	}
	return nil
}

// End reviews what tools did since Begin, and must be called once they are all
// dead. It returns what the person should be told. After an error the review is
// repeated before any tool runs again.
func (g *Guard) End() ([]string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var err error
	if g.turn.Locked() {
		err = g.settle(byTools)
		g.release()
	}
	notices := g.notices.take()
	untold := slices.DeleteFunc(g.takeUntold(), func(notice string) bool { return slices.Contains(notices, notice) })
	return append(untold, notices...), err
}

// Close ends any turn, whose tools must be dead, and releases the Guard. The next
// End in the workspace returns what the person has not been told.
func (g *Guard) Close() error {
	notices, err := g.End()
	if len(notices) > 0 {
		err = errors.Join(err, os.WriteFile(filepath.Join(g.dir, untoldName), []byte(strings.Join(notices, "\n")), 0o600))
	}
	for _, dir := range g.covered {
		_ = dir.Close()
	}
	// Removing a folder would uncover it under another host's tools.
	if len(g.made) > 0 {
		if alone, _ := g.turn.TryLock(); alone {
			for _, dir := range g.made {
				_ = syscall.Rmdir(dir) // It fails unless the folder is empty.
			}
			g.release()
		}
	}
	return err
}

func (g *Guard) release() {
	for _, lock := range g.backups {
		_ = lock.Unlock()
	}
	clear(g.backups)
	_ = g.turn.Unlock()
}

func (g *Guard) writable() []string { return append([]string{g.Workspace}, g.Writable...) }

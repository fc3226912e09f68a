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
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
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

// record is what a host must know after another, or itself, has crashed.
type record struct {
	// Sites and Found are the layout that the unsettled turn began with.
	Sites []site
	Found []string
	// Made has the refs and stashes that tools created, which they may also delete.
	Made map[string]string
	// Own has the nested repositories that tools created and the person has not used.
	Own map[string]digest
}

// unsettledName is the file that marks a turn whose changes await review.
const unsettledName = "unsettled"

// Open settles the turn that a crash interrupted, if any, and returns what the
// sandbox must give tools. The caller must Close the Guard.
func Open(options Options) (*Guard, Access, error) {
	g := &Guard{Options: options, covered: map[string]*os.File{}, backups: map[string]*flock.Flock{}}
	g.dir = filepath.Join(g.Store, storeVersion, "workspaces", idOf(g.Workspace))
	g.turn, g.git = flock.New(filepath.Join(g.dir, "lock")), findGit(g.writable())
	access, err := g.open()
	if err != nil {
		g.Close()
		return nil, Access{}, fmt.Errorf("protect the repositories in %s: %w", g.Workspace, err)
	}
	return g, access, nil
}

func (g *Guard) open() (Access, error) {
	if err := use(g.dir); err != nil {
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
		err = load(filepath.Join(g.dir, "record"), &g.record)
	}
	if err != nil {
		return Access{}, err
	}
	l, err := g.survey(g.record.Own)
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
	if err := use(g.dir); err != nil {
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
	l, err := g.survey(g.record.Own)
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
	if slices.ContainsFunc(l.settings, func(s setting) bool { return s.key == "extensions.refstorage" && s.value != "files" }) {
		g.notices.add("the agent cannot commit in a repository that uses reftable. Run: git refs migrate --ref-format=files")
	}
	for i, s := range l.sites {
		prepare := g.backUp
		if l.sites[i].Covered = g.isCovered(s); l.sites[i].Covered {
			prepare = g.cover
		}
		if err := prepare(s); err != nil {
			return fmt.Errorf("copy %s: %w", s.Path, err)
		}
	}
	g.record.Sites, g.record.Found = l.sites, l.found
	if err := errors.Join(g.shareSettings(l.settings), save(filepath.Join(g.dir, "record"), &g.record)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(g.dir, unsettledName), nil, 0o600)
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
	return g.notices.take(), err
}

// Close releases the Guard. A turn without an End is left as a crash leaves it.
func (g *Guard) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.release()
	for _, dir := range g.covered {
		_ = dir.Close()
	}
}

func (g *Guard) release() {
	for _, lock := range g.backups {
		_ = lock.Unlock()
	}
	clear(g.backups)
	_ = g.turn.Unlock()
}

func (g *Guard) writable() []string { return append([]string{g.Workspace}, g.Writable...) }

// author says who is taken to have made the changes under review.
type author int

const (
	byTools author = iota
	// byAnyone follows a crash, since which the person may have worked for days.
	byAnyone
)

func (g *Guard) recover() error {
	g.record = record{Made: map[string]string{}, Own: map[string]digest{}}
	if err := load(filepath.Join(g.dir, "record"), &g.record); err != nil {
		return err
	}
	if exists(filepath.Join(g.dir, unsettledName)) {
		if err := g.settle(byAnyone); err != nil {
			return fmt.Errorf("%w; to go on without the last turn's review, check the repository and delete %s", err, g.dir)
		}
	}
	maps.DeleteFunc(g.record.Own, func(path string, left digest) bool { return digestOf(path) != left })
	return nil
}

func (g *Guard) settle(by author) (err error) {
	g.notices.shelf = filepath.Join(g.Store, "refused", time.Now().UTC().Format("20060102-150405.000"))
	unlock(g.Workspace)
	// Only the person can remove a covered site. What is there now is new.
	g.record.Sites = slices.DeleteFunc(g.record.Sites, func(s site) bool {
		gone := s.Covered && (!exists(s.Path) || by == byTools && !g.isCovered(s))
		if gone {
			g.record.Found = slices.DeleteFunc(g.record.Found, func(path string) bool { return path == s.Path })
		}
		return gone
	})
	for _, s := range g.record.Sites {
		review := g.restore
		if s.Covered {
			review = g.carryOver
		}
		if failure := review(s, by); failure != nil {
			err = errors.Join(err, fmt.Errorf("review %s: %w", s.Path, failure))
		}
	}
	if err = errors.Join(err, g.disarmNew(by), save(filepath.Join(g.dir, "record"), &g.record)); err != nil {
		return err
	}
	return os.Remove(filepath.Join(g.dir, unsettledName))
}

package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/effects/workspace"
)

// clockGrain is the coarsest that a file system keeps times. A file that was read
// so soon after a change may have changed again with no sign of it.
const clockGrain = 2 * time.Second

// scanner lists a workspace on all cores, and opens none of its files but the ignore rules.
type scanner struct {
	site   site
	last   *snapshot
	second bool

	group   *errgroup.Group
	entries atomic.Int64
	differs atomic.Bool
}

func (s *scanner) run(ctx context.Context, root *node) error {
	s.group, ctx = errgroup.WithContext(ctx)
	s.group.SetLimit(2 * runtime.GOMAXPROCS(0))
	s.group.Go(func() error {
		dir, err := os.OpenFile(s.site.Workspace, unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		var in scope
		if _, err := os.Lstat(filepath.Join(dir.Name(), gitName)); err != nil {
			in = s.site.outerScope(ctx)
		}
		return s.list(ctx, dir, in, &s.last.Root, root)
	})
	return s.group.Wait()
}

// list fills in a folder's node, and closes dir. was is its node in the last snapshot.
func (s *scanner) list(ctx context.Context, dir *os.File, in scope, was, folder *node) error {
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case s.entries.Add(int64(len(names))) > maxEntries:
		return fmt.Errorf("the workspace has more than %d files and folders that Git does not ignore", maxEntries)
	}
	slices.Sort(names)
	if slices.Contains(names, gitName) {
		in = s.site.repositoryScope(ctx, dir.Name())
	}
	if slices.Contains(names, ignoreName) {
		in = in.reading(dir.Name())
	}
	fd := int(dir.Fd())
	folder.Children = make([]node, 0, len(names)) // It never grows, so other goroutines can fill in its subfolders.
	for _, name := range names {
		var stat unix.Stat_t
		switch err := workspace.Uninterrupted(func() error { return unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) }); {
		case errors.Is(err, unix.EACCES):
			folder.Omitted = unreadable
			return nil
		case errors.Is(err, unix.ENOENT), name == gitName, err == nil && !stateOf(&stat).exists():
			continue
		case err != nil:
			return &fs.PathError{Op: "stat", Path: filepath.Join(dir.Name(), name), Err: err}
		}
		folder.Children = append(folder.Children, node{Name: name, State: stateOf(&stat), Inode: stat.Ino, Touched: stat.Ctim.Nano(), Written: stat.Mtim.Nano()})
		n, old := &folder.Children[len(folder.Children)-1], was.child(name)
		if n.State.isFolder() {
			err = s.visitFolder(ctx, dir, in, old, n)
		} else {
			s.visitFile(in, old, n)
		}
		if err != nil {
			return err
		}
		// It may be tracked, or a secret, so no guess is safe. A second snapshot goes by the first, so a turn that breaks Git can be undone.
		if in.unlisted != nil && !s.second && n.Omitted == ignored {
			return in.unlisted
		}
	}
	if len(folder.Children) != len(was.Children) {
		s.differs.Store(true)
	}
	return nil
}

// leavesOut decides whether an entry is ignored. Through one turn, an edit to the rules
// must neither hide a change, nor make an ignored file look like the turn's own.
func (s *scanner) leavesOut(old *node, byRules bool) bool {
	if s.second && old.State.exists() {
		return old.Omitted == ignored
	}
	return byRules
}

func (s *scanner) visitFile(in scope, old, n *node) {
	untouched := n.Inode == old.Inode && n.Touched == old.Touched && n.State.Size == old.State.Size && n.State.Mode == old.State.Mode
	switch {
	case s.leavesOut(old, in.ignoresFile(n.Name)):
		n.Omitted = ignored
	case n.State.Size > maxFileBytes:
		n.Omitted = tooLarge
	case untouched && n.Touched < s.last.Taken.Add(-clockGrain).UnixNano():
		n.State.Object = old.State.Object
	}
	n.output = old.Omitted == noRoom || s.second && !old.State.exists()
	s.compare(old, n)
}

func (s *scanner) visitFolder(ctx context.Context, parent *os.File, in scope, old, n *node) error {
	inside, path := in.enter(n.Name), filepath.Join(parent.Name(), n.Name)
	var fd int
	open := func() (err error) {
		fd, err = unix.Openat(int(parent.Fd()), n.Name, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		return err
	}
	if s.leavesOut(old, inside.ignored && len(inside.tracked) == 0 && !in.tracks(n.Name)) {
		n.Omitted = ignored
	} else if len(path) > unix.PathMax {
		n.Omitted = tooLarge
	} else if err := workspace.Uninterrupted(open); errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENOENT) {
		n.Omitted = unreadable
	} else if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if n.Omitted != "" {
		s.compare(old, n)
		return nil
	}
	list := func() error {
		defer s.compare(old, n)
		return s.list(ctx, os.NewFile(uintptr(fd), path), inside, old, n)
	}
	if s.group.TryGo(list) {
		return nil
	}
	return list()
}

func (s *scanner) compare(old, n *node) {
	if n.State != old.State || n.Omitted != "" && n.identity() != old.identity() || n.Omitted != old.Omitted {
		s.differs.Store(true)
	}
}

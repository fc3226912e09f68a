package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/spec/wire"
)

// Bounds of every walk. They keep memory and open descriptors in check.
const (
	MaxDepth     = 1024
	MaxPathBytes = 16 << 10
	maxDirNames  = 1_000_000
	// windowSteps is how far the listing runs ahead of the hashing.
	windowSteps = 512
)

// Kind is the type of an entry. Its value is the kind byte of the tree hash.
type Kind byte

// The published kinds, and Special, which is ours: a FIFO, socket or device.
const (
	Directory Kind = 1
	File      Kind = 2
	Symlink   Kind = 3
	Special   Kind = 128
)

// Entry is one name in a tree.
type Entry struct {
	// Path is relative to the walk's directory, which is itself ".".
	Path string
	Kind Kind
	// Content is set for a File.
	Content
	// Target is set for a Symlink.
	Target string
}

// Scope says what a walk covers. Past a limit it fails with [ErrLimit].
type Scope struct {
	MaxEntries    int
	MaxFileBytes  int64
	MaxTotalBytes int64
	// Skip is the path of one entry to leave out, with all that is below it.
	Skip string
}

// Walk calls visit for d and all that is below it, depth first, with names in
// the order of [wire.CompareUTF16]. Files are hashed on all cores; visit runs on
// the caller's goroutine. A Dir can be walked once.
func (d *Dir) Walk(ctx context.Context, scope Scope, visit func(Entry) error) error {
	w := walker{scope: scope, visit: visit, bytes: newBudget(scope.MaxFileBytes, scope.MaxTotalBytes)}
	defer w.release()
	top := &Dir{node: d.node, path: ".", mount: d.mount}
	if err := w.list(ctx, top, 0); err != nil {
		return err
	}
	if err := w.drain(ctx); err != nil {
		return err
	}
	return at(top.path, top.unchanged())
}

// step is an entry that waits to be visited or, with no Kind, the end of dir.
// A directory stays open until then, because its files are opened through it.
type step struct {
	Entry
	dir  *Dir
	name string
}

type walker struct {
	scope   Scope
	visit   func(Entry) error
	bytes   *budget
	entries int
	window  []step
}

func (w *walker) list(ctx context.Context, dir *Dir, depth int) error {
	if depth > MaxDepth || len(dir.path) > MaxPathBytes {
		return at(dir.path, fmt.Errorf("%w of %d levels or %d bytes in a path", ErrLimit, MaxDepth, MaxPathBytes))
	}
	w.window = append(w.window, step{Entry: Entry{Path: dir.path, Kind: Directory}})
	names, err := w.names(dir)
	if err != nil {
		return at(dir.path, err)
	}
	for _, n := range names {
		if len(w.window) >= windowSteps {
			if err := w.drain(ctx); err != nil {
				return err
			}
		}
		switch path := dir.child(n.name); {
		case path == w.scope.Skip:
		case n.kind != Directory:
			w.window = append(w.window, step{Entry{Path: path, Kind: n.kind}, dir, n.name})
		default:
			sub, err := dir.openDir(n.name)
			if err != nil {
				return err
			}
			err = w.list(ctx, sub, depth+1)
			w.window = append(w.window, step{dir: sub})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

type dirName struct {
	name string
	kind Kind
}

func (w *walker) names(dir *Dir) ([]dirName, error) {
	// The os.File closes its descriptor, so it gets a copy.
	fd, err := unix.FcntlInt(uintptr(dir.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), ".")
	defer func() { _ = file.Close() }()

	var names []dirName
	for {
		page, err := file.ReadDir(windowSteps)
		if errors.Is(err, io.EOF) {
			slices.SortFunc(names, func(a, b dirName) int { return wire.CompareUTF16(a.name, b.name) })
			return names, nil
		} else if err != nil {
			return nil, err
		}
		for _, e := range page {
			names = append(names, dirName{e.Name(), kindOf(e.Type())})
		}
		if w.entries += len(page); w.entries > w.scope.MaxEntries {
			return nil, fmt.Errorf("%w of %d entries in all", ErrLimit, w.scope.MaxEntries)
		}
		if len(names) > maxDirNames {
			return nil, fmt.Errorf("%w of %d entries in a directory", ErrLimit, maxDirNames)
		}
	}
}

func kindOf(mode fs.FileMode) Kind {
	switch mode {
	case 0:
		return File
	case fs.ModeDir:
		return Directory
	case fs.ModeSymlink:
		return Symlink
	default:
		return Special
	}
}

// drain reads the window's entries in parallel, then visits them in order.
func (w *walker) drain(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	defer w.release()
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(runtime.GOMAXPROCS(0), len(w.window)) {
		group.Go(func() error {
			for i := next.Add(1) - 1; i < int64(len(w.window)); i = next.Add(1) - 1 {
				if s := &w.window[i]; s.name != "" {
					if err := s.fill(ctx, w.bytes); err != nil {
						return at(s.Path, err)
					}
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, s := range w.window {
		if s.ends() {
			if err := s.dir.unchanged(); err != nil {
				return at(s.dir.path, err)
			}
		} else if err := w.visit(s.Entry); err != nil {
			return err
		}
	}
	return nil
}

// release empties the window and closes the directories that end in it.
func (w *walker) release() {
	for _, s := range w.window {
		if s.ends() {
			s.dir.Close()
		}
	}
	w.window = w.window[:0]
}

func (s *step) ends() bool { return s.Kind == 0 }

func (s *step) fill(ctx context.Context, bytes *budget) (err error) {
	switch s.Kind {
	case File:
		s.Content, err = s.dir.read(ctx, io.Discard, s.name, bytes)
	case Symlink:
		s.Target, err = s.dir.readLink(s.name)
	}
	return err
}

func (d *Dir) readLink(name string) (string, error) {
	var target [unix.PathMax]byte
	var n int
	err := Uninterrupted(func() (err error) {
		n, err = unix.Readlinkat(d.fd, name, target[:])
		return err
	})
	if err != nil {
		return "", err
	}
	return string(target[:n]), nil
}

// budget admits a file by its size, before any of it is read.
type budget struct {
	perFile, total int64
	spent          atomic.Int64
}

func newBudget(perFile, total int64) *budget { return &budget{perFile: perFile, total: total} }

func (b *budget) spend(size int64) error {
	if size > b.perFile {
		return fmt.Errorf("%w of %d bytes, with %d", ErrLimit, b.perFile, size)
	}
	if b.spent.Add(size) > b.total {
		return fmt.Errorf("%w of %d bytes in all", ErrLimit, b.total)
	}
	return nil
}

package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The limits of a snapshot. Tests lower them.
var (
	maxFileBytes  int64 = 256 << 20
	maxTotalBytes int64 = 4 << 30
	maxEntries    int64 = 1_000_000
)

// state is what stands at a path. Its zero value is nothing.
type state struct {
	// Mode has the type and the permissions, as stat gives them.
	Mode uint32
	// Object names a file's content or a link's target. It is "" for one that could not be recorded.
	Object string
	Size   int64
	// User and Group are restored by root, and never compared.
	User, Group uint32
}

func (s state) exists() bool   { return s.Mode != 0 }
func (s state) isFolder() bool { return s.Mode&unix.S_IFMT == unix.S_IFDIR }
func (s state) isLink() bool   { return s.Mode&unix.S_IFMT == unix.S_IFLNK }

// isFile includes links.
func (s state) isFile() bool     { return s.exists() && !s.isFolder() }
func (s state) unrecorded() bool { return s.isFile() && s.Object == "" }

// isClosed reports whether its owner may not read it, or enter it.
func (s state) isClosed() bool {
	return s.exists() && s.Mode&unix.S_IRUSR == 0 || s.isFolder() && s.Mode&unix.S_IXUSR == 0
}

func (s state) sameContent(other state) bool {
	return s.Mode&unix.S_IFMT == other.Mode&unix.S_IFMT && s.Object == other.Object
}

func (s state) equal(other state) bool { return s.Mode == other.Mode && s.Object == other.Object }

// stateOf lacks the content. A socket, FIFO or device has none, and counts as nothing.
func stateOf(stat *unix.Stat_t) state {
	switch s := (state{Mode: stat.Mode, User: stat.Uid, Group: stat.Gid}); stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return s
	case unix.S_IFREG, unix.S_IFLNK:
		s.Size = stat.Size
		return s
	default:
		return state{}
	}
}

// omission is why a snapshot lacks the content of a file or a folder.
type omission string

const (
	ignored    omission = "ignored"
	tooLarge   omission = "too large"
	noRoom     omission = "no room on the disk"
	unreadable omission = "unreadable"
)

// node is an entry of a snapshot.
type node struct {
	Name  string
	State state
	// Touched is the ctime, and Written the mtime.
	Inode            uint64
	Touched, Written int64
	Omitted          omission
	// Children are in order of their names.
	Children []node
	// output is set for a file that a turn created, and that no snapshot has held.
	output bool
}

// identity stays the same when an entry is moved. An inode alone may be used again at once.
type identity struct {
	inode         uint64
	written, size int64
}

func (n *node) identity() identity { return identity{n.Inode, n.Written, n.State.Size} }

var nothing = &node{}

func (n *node) child(name string) *node {
	if i, found := slices.BinarySearchFunc(n.Children, name, func(c node, name string) int { return strings.Compare(c.Name, name) }); found {
		return &n.Children[i]
	}
	return nothing
}

// each visits all that is below a node, each folder before what it holds.
func (n *node) each(dir string, visit func(dir string, n *node)) {
	for i := range n.Children {
		child := &n.Children[i]
		if visit(dir, child); len(child.Children) > 0 {
			child.each(dir+child.Name+"/", visit)
		}
	}
}

// snapshot is the workspace at one time.
type snapshot struct {
	Taken time.Time
	Root  node
}

// unread is a file whose content is not known yet.
type unread struct {
	path string
	*node
}

// take makes a snapshot, reading only the files that have changed since the last. It reports
// whether the two differ. In a turn's second snapshot, what the first held or left out stays so.
func (s Store) take(ctx context.Context, at site, last *snapshot, second bool) (next *snapshot, differs bool, _ error) {
	next = &snapshot{Taken: time.Now()}
	scan := scanner{site: at, last: last, second: second}
	if err := scan.run(ctx, &next.Root); err != nil {
		return nil, false, err
	}
	var files []unread
	var total int64
	next.Root.each("", func(dir string, n *node) {
		if n.Omitted == "" {
			if total += n.State.Size; n.State.unrecorded() {
				files = append(files, unread{dir + n.Name, n})
			}
		}
	})
	slices.SortStableFunc(files, func(a, b unread) int { return cmp.Compare(b.State.Size, a.State.Size) })
	omitLargest(files, total-maxTotalBytes, tooLarge, func(unread) bool { return true })
	// A turn that has filled the disk must not fill it further, nor keep the next from cleaning up.
	shortfall := -freeBytes(s.path()) / 2
	for _, file := range files {
		if file.Omitted == "" {
			shortfall += file.State.Size
		}
	}
	omitLargest(files, shortfall, noRoom, func(file unread) bool { return file.output })
	differs = scan.differs.Load() || len(files) > 0
	return next, differs, s.record(ctx, at, slices.DeleteFunc(files, func(file unread) bool { return file.Omitted != "" }))
}

// omitLargest leaves out files that may be, until they come to so many bytes.
func omitLargest(files []unread, bytes int64, why omission, may func(unread) bool) {
	for _, file := range files {
		if bytes > 0 && file.Omitted == "" && may(file) {
			file.Omitted, bytes = why, bytes-file.State.Size
		}
	}
}

var freeBytes = func(dir string) int64 {
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return maxTotalBytes * 2 // The disk does not say.
	}
	return int64(disk.Bavail) * disk.Bsize
}

// record stores the contents of files.
func (s Store) record(ctx context.Context, at site, files []unread) error {
	if len(files) == 0 {
		return nil
	}
	root, err := os.OpenRoot(at.Workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	return s.importing(ctx, at, func(to importer) error {
		for _, file := range files {
			switch err := file.read(root, to); {
			case errors.Is(err, fs.ErrNotExist):
				file.State = state{}
			case errors.Is(err, fs.ErrPermission):
				file.Omitted = unreadable
			case err != nil:
				return err
			case file.State.unrecorded(): // It changed under the read.
				file.Omitted = unreadable
			}
		}
		return nil
	})
}

func (f unread) read(root *os.Root, to importer) (err error) {
	if f.State.isLink() {
		target, err := root.Readlink(f.path)
		if err == nil {
			f.State.Size = int64(len(target))
			f.State.Object, err = to.add(strings.NewReader(target), f.State.Size)
		}
		return err
	}
	file, err := root.OpenFile(f.path, unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() && info.Size() <= maxFileBytes {
		f.State.Size = info.Size()
		f.State.Object, err = to.add(file, f.State.Size)
	}
	return err
}

package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// The reasons for which a tree is refused. An error names the path as well.
var (
	ErrLink       = errors.New("is a link")
	ErrNotRegular = errors.New("is not a regular file")
	ErrOtherMount = errors.New("is on another mount")
	ErrChanged    = errors.New("changed while it was read")
	ErrLimit      = errors.New("is over a limit")
	// ErrNoMountID means that the kernel cannot tell mounts apart.
	ErrNoMountID = errors.New("has no mount ID, which needs Linux 5.8")
)

// stamp is what must stay the same while a file or directory is read. It misses a write
// that keeps the size and falls within one tick of the file system's clock.
type stamp struct {
	mount, device, inode uint64
	mode                 uint16
	size                 int64
	modified, changed    unix.StatxTimestamp
}

func (s stamp) is(format uint16) bool { return s.mode&unix.S_IFMT == format }

// stampAt describes name in the directory fd, or fd itself if name is empty.
func stampAt(fd int, name string) (stamp, error) {
	var s unix.Statx_t
	err := Uninterrupted(func() error {
		return unix.Statx(fd, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS|unix.STATX_MNT_ID, &s)
	})
	return stamp{s.Mnt_id, unix.Mkdev(s.Dev_major, s.Dev_minor), s.Ino, s.Mode, int64(s.Size), s.Mtime, s.Ctime}, err
}

// Uninterrupted repeats a system call that a signal cut short, as happens on
// FUSE and network volumes.
func Uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// node is an open file or directory, and the place where it was found.
type node struct {
	fd       int
	parentFD int
	name     string
	stamp    stamp
}

// openNode is the one way in: a single name under an open directory, never
// through a link, never waiting for a FIFO, and on mount unless that is zero.
func openNode(parentFD int, name string, flags int, mount uint64) (node, error) {
	n := node{parentFD: parentFD, name: name}
	err := Uninterrupted(func() (err error) {
		n.fd, err = unix.Openat(parentFD, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		if found, _ := stampAt(parentFD, name); found.is(unix.S_IFLNK) {
			err = ErrLink
		}
		return node{}, err
	}
	n.stamp, err = stampAt(n.fd, "")
	if err == nil && mount != 0 && n.stamp.mount != mount {
		err = ErrOtherMount
	}
	if err != nil {
		n.close()
		return node{}, err
	}
	return n, nil
}

// unchanged looks the name up again, so it notices a swap as well as a write.
func (n node) unchanged() error {
	now, err := stampAt(n.parentFD, n.name)
	if errors.Is(err, unix.ENOENT) || err == nil && now != n.stamp {
		return ErrChanged
	}
	return err
}

// close has no error to report: nothing was written.
func (n node) close() { _ = unix.Close(n.fd) }

// Dir is an open directory of a tree that someone else may be changing.
type Dir struct {
	node
	// path is relative to where the walk or the read began.
	path string
	// mount is the one that everything below must be on, or zero for any.
	mount uint64
}

func openRoot(dir string) (*Dir, error) {
	// With a slash at its end, a link would be followed.
	n, err := openNode(unix.AT_FDCWD, filepath.Clean(dir), unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, at(dir, err)
	}
	return &Dir{node: n, path: "."}, nil
}

// OpenMount opens dir, which must not be a link. Whatever is read through the
// result must be on the same mount as dir.
func OpenMount(dir string) (*Dir, error) {
	root, err := openRoot(dir)
	if err != nil {
		return nil, err
	}
	if root.mount = root.stamp.mount; root.mount == 0 {
		root.Close()
		return nil, at(dir, ErrNoMountID)
	}
	return root, nil
}

// Close releases the directory.
func (d *Dir) Close() { d.close() }

func (d *Dir) child(name string) string {
	if d.path == "." {
		return name
	}
	return d.path + "/" + name
}

func (d *Dir) openDir(name string) (*Dir, error) {
	n, err := openNode(d.fd, name, unix.O_DIRECTORY, d.mount)
	if err != nil {
		return nil, at(d.child(name), err)
	}
	return &Dir{node: n, path: d.child(name), mount: d.mount}, nil
}

// Within calls use with the directory at the slash-separated path rel. If any
// directory on the way there changed meanwhile, that is the error, whatever use
// returned: a file may only seem to be missing.
func (d *Dir) Within(rel string, use func(*Dir) error) error {
	err := d.descend(rel, use)
	if changed := d.unchanged(); changed != nil {
		return at(d.path, changed)
	}
	return err
}

func (d *Dir) descend(rel string, use func(*Dir) error) error {
	if rel == "" {
		return use(d)
	}
	name, rest, _ := strings.Cut(rel, "/")
	if name == ".." {
		return at(d.child(name), unix.EINVAL)
	}
	sub, err := d.openDir(name)
	if err != nil {
		return err
	}
	defer sub.Close()
	return sub.Within(rest, use)
}

// Copy writes the regular file at the slash-separated path rel to w. It refuses
// a file of more than maxBytes before reading any of it. If the file or one of
// its directories is missing, the error is [io/fs.ErrNotExist].
func (d *Dir) Copy(ctx context.Context, w io.Writer, rel string, maxBytes int64) (Content, error) {
	var content Content
	parents, name := path.Split(rel)
	err := d.Within(parents, func(parent *Dir) error {
		// Look first, since merely opening a device can have effects.
		found, err := stampAt(parent.fd, name)
		if err == nil && !found.is(unix.S_IFREG) && !found.is(unix.S_IFLNK) {
			err = ErrNotRegular
		}
		if err == nil {
			content, err = parent.read(ctx, w, name, newBudget(maxBytes, maxBytes))
		}
		return at(rel, err)
	})
	return content, err
}

// Content describes a regular file that was read whole and did not change.
type Content struct {
	Bytes      int64
	SHA256     [sha256.Size]byte
	Executable bool
}

// A buffer is small enough to stay in a core's cache between copy and hash.
type buffer [128 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func (d *Dir) read(ctx context.Context, w io.Writer, name string, bytes *budget) (Content, error) {
	file, err := openNode(d.fd, name, 0, d.mount)
	if err != nil {
		return Content{}, err
	}
	defer file.close()
	if !file.stamp.is(unix.S_IFREG) {
		return Content{}, ErrNotRegular
	}
	if err := bytes.spend(file.stamp.size); err != nil {
		return Content{}, err
	}
	sum, err := file.stream(ctx, w)
	if err != nil {
		return Content{}, err
	}
	return Content{file.stamp.size, sum, file.stamp.mode&unix.S_IXUSR != 0}, file.unchanged()
}

// stream copies and hashes as many bytes as the file had when it was opened, so
// a file that keeps growing cannot hold it.
func (n node) stream(ctx context.Context, w io.Writer) (sum [sha256.Size]byte, err error) {
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	hash := sha256.New()
	for left := n.stamp.size; left > 0; {
		if ctx.Err() != nil {
			return sum, context.Cause(ctx)
		}
		got, err := unix.Read(n.fd, buf[:min(left, int64(len(buf)))])
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return sum, err
		case got == 0:
			return sum, ErrChanged
		}
		hash.Write(buf[:got])
		if _, err := w.Write(buf[:got]); err != nil {
			return sum, err
		}
		left -= int64(got)
	}
	hash.Sum(sum[:0])
	return sum, nil
}

// at names the path in an error, quoted because a name can hold anything.
func at(path string, err error) error {
	if err == nil {
		return nil
	}
	const shown = 120
	if len(path) > shown { // The cause must survive a message's own limit.
		return fmt.Errorf("%.*q…: %w", shown, path, err)
	}
	return fmt.Errorf("%q: %w", path, err)
}

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// At Full the tools' file system starts empty, and gets each grant at the path
// that it has outside. What is not granted is not there.

// oldRoot is where the machine's files are while the new root is being built.
const oldRoot = "/.old"

// private are the file systems that tools have to themselves.
var private = []struct{ path, kind, options string }{
	{"/proc", "proc", ""},
	{"/tmp", "tmpfs", "mode=1777"},
	{"/var/tmp", "tmpfs", "mode=1777"},
	{"/dev/shm", "tmpfs", "mode=1777"},
	{"/dev/pts", "devpts", "newinstance,ptmxmode=0666,mode=0620"},
}

var deviceLinks = map[string]string{
	"/dev/ptmx": "pts/ptmx", "/dev/fd": "/proc/self/fd",
	"/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1", "/dev/stderr": "/proc/self/fd/2",
}

// mount shows tools the file or directory Source at Target, and grants it.
// Both are absolute and hold no links. A missing Target is made.
type mount struct {
	Source, Target string
	ReadOnly       bool
}

// makeRoot moves to a new root that holds what every sandbox has.
func makeRoot() error {
	const stage = "/dev" // Any directory serves, and is uncovered again by the pivot.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	if err := mountNew(stage, "tmpfs", "mode=0755"); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(stage+oldRoot, 0o700), os.NewSyscallError("pivot_root", unix.PivotRoot(stage, stage+oldRoot)), os.Chdir("/")); err != nil {
		return err
	}
	for _, system := range private {
		if err := mountNew(system.path, system.kind, system.options); err != nil {
			return err
		}
	}
	for _, device := range devices {
		// A read-only mount still lets a device be written, but keeps its mode safe.
		if err := (mount{device, device, true}).apply(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return makeLinks(deviceLinks)
}

// furnishRoot adds the plan's paths, lets go of the machine's files, and returns
// the grants as they are to be enforced inside.
func (p plan) furnishRoot() (grants, error) {
	if err := makeLinks(p.Links); err != nil {
		return grants{}, err
	}
	inside := grants{Read: []string{"/"}, Connect: p.Grants.Connect, Write: []string{"/tmp", "/var/tmp", "/dev/shm"}, Terminals: true}
	for _, m := range append(p.Grants.mounts(), p.Mounts...) {
		if err := m.apply(); err != nil {
			return grants{}, err
		}
		if !m.ReadOnly {
			inside.Write = append(inside.Write, m.Target)
		}
	}
	// A browser writes to /proc to set up its own sandbox. But the machine's root
	// owns the kernel's settings there, and needs no capability to change them.
	if errors.Is(unix.Access("/proc/sys/kernel/core_pattern", unix.W_OK), unix.EACCES) {
		inside.Write = append(inside.Write, "/proc")
	} else if err := makeReadOnly("/proc", 0); err != nil {
		return grants{}, err
	}
	return inside, errors.Join(os.NewSyscallError("umount", unix.Unmount(oldRoot, unix.MNT_DETACH)), os.Remove(oldRoot), makeReadOnly("/", 0))
}

// mounts lists the fewest mounts that show the grants, outer ones first.
func (g grants) mounts() []mount {
	var all, needed []mount
	for _, path := range slices.Concat(g.Write, g.Read, g.Connect) {
		if _, err := os.Lstat(oldRoot + path); err == nil && !files.Within(path, "/proc") {
			all = append(all, mount{path, path, !slices.Contains(g.Write, path)})
		}
	}
	slices.SortStableFunc(all, func(a, b mount) int { return strings.Compare(a.Target, b.Target) })
	for _, m := range all {
		covers := func(outer mount) bool {
			return files.Within(m.Target, outer.Target) && (m.ReadOnly || !outer.ReadOnly)
		}
		if !slices.ContainsFunc(needed, covers) {
			needed = append(needed, m)
		}
	}
	return needed
}

func (m mount) apply() error {
	source := oldRoot + m.Source
	info, err := os.Lstat(source)
	if err == nil {
		err = makeMountPoint(m.Target, info.IsDir())
	}
	// A link that a tool left at either end would lead the mount astray.
	for _, path := range []string{source, m.Target} {
		if resolved, failure := filepath.EvalSymlinks(path); err == nil && resolved != filepath.Clean(path) {
			err = cmp.Or(failure, errors.New("the path holds a link"))
		}
	}
	if err == nil {
		err = unix.Mount(source, m.Target, "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err != nil {
		return fmt.Errorf("mount %s: %w", m.Target, err)
	}
	if m.ReadOnly {
		return makeReadOnly(m.Target, unix.AT_RECURSIVE)
	}
	return nil
}

func makeMountPoint(path string, dir bool) error {
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	if dir {
		return os.MkdirAll(path, 0o755)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), unix.Mknod(path, unix.S_IFREG|0o600, 0))
}

func mountNew(path, kind, options string) error {
	err := os.MkdirAll(path, 0o755)
	if err == nil {
		err = unix.Mount(kind, path, kind, unix.MS_NOSUID, options)
	}
	if err != nil {
		return fmt.Errorf("mount %s on %s: %w", kind, path, err)
	}
	return nil
}

func makeReadOnly(path string, flags uint) error {
	if err := unix.MountSetattr(unix.AT_FDCWD, path, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return fmt.Errorf("make %s read-only: %w", path, err)
	}
	return nil
}

func makeLinks(links map[string]string) error {
	for path, target := range links {
		if files.Within(path, "/proc") {
			continue
		}
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(target, path)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

package gitdir

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// What tools write past these limits is refused.
const (
	maxDepth       = 64
	maxFileBytes   = 512 << 20
	maxObjectBytes = 16 << 30
)

// stamp tells one version of a file from another without reading it. A tool can
// forge all of it but Changed. A directory's holds only the mode.
type stamp struct {
	Mode          fs.FileMode
	Size, Changed int64
	Inode         uint64
	Linked        bool
}

func stampOf(info fs.FileInfo) stamp {
	if info.IsDir() {
		return stamp{Mode: info.Mode()}
	}
	stat := info.Sys().(*syscall.Stat_t)
	return stamp{info.Mode(), info.Size(), stat.Ctim.Nano(), stat.Ino, stat.Nlink > 1}
}

// listing has the stamps of a tree's entries, by path.
type listing map[string]stamp

func (l listing) has(path string) bool { _, ok := l[path]; return ok }

func (l listing) hasFile(path string) bool { return l.has(path) && l[path].Mode.IsRegular() }

// keysOf returns the keys of all the maps in order, which puts parents first.
func keysOf[M ~map[string]V, V any](all ...M) []string {
	var keys []string
	for _, m := range all {
		keys = slices.AppendSeq(keys, maps.Keys(m))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// tree is one entry of a directory, with all that is below it. Its paths begin
// with the entry's name, so that the entry itself can be replaced or restored.
type tree struct {
	*os.Root
	name string
}

func openTree(path string) (tree, error) {
	root, err := os.OpenRoot(filepath.Dir(path))
	return tree{root, filepath.Base(path)}, err
}

// listOption changes how a tree is listed.
type listOption int

const (
	// unlocking gives the owner back the access that a tool took away.
	unlocking listOption = iota
	// withoutObjects lists object directories as empty.
	withoutObjects
)

// list follows no link. What vanishes meanwhile is left out.
func (t tree) list(options ...listOption) (listing, error) {
	all := listing{}
	var visit func(path string, info fs.FileInfo, depth int) error
	visit = func(path string, info fs.FileInfo, depth int) error {
		all[path] = stampOf(info)
		if depth > maxDepth {
			all[path] = stamp{Mode: fs.ModeIrregular}
			return nil
		}
		if needed := ownerNeeds(info.Mode()); info.Mode()&needed != needed && slices.Contains(options, unlocking) {
			_ = t.Chmod(path, info.Mode()|needed) // A failure shows when it is read.
		}
		if !info.IsDir() || slices.Contains(options, withoutObjects) && t.holdsObjects(path) {
			return nil
		}
		dir, err := t.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			return unlessMissing(err)
		}
		entries, err := dir.Readdir(0)
		_, err = dir.Close(), unlessMissing(err)
		for _, entry := range entries {
			err = errors.Join(err, visit(path+"/"+entry.Name(), entry, depth+1))
		}
		return err
	}
	info, err := t.Lstat(t.name)
	if err != nil {
		return all, unlessMissing(err)
	}
	return all, visit(t.name, info, 0)
}

// unlock undoes a tool's closing of a folder. A failure shows when it is used.
func unlock(dir string) {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && info.Mode()&0o700 != 0o700 {
		_ = os.Chmod(dir, info.Mode()|0o700)
	}
}

func ownerNeeds(mode fs.FileMode) fs.FileMode {
	if mode.IsDir() {
		return 0o700
	}
	return 0o400
}

// holdsObjects tells an object directory from a branch named objects/x.
func (t tree) holdsObjects(path string) bool {
	owner, ok := strings.CutSuffix(path, "/objects")
	if !ok {
		return false
	}
	owner = strings.TrimSuffix(owner, "/lfs")
	return t.has(owner+"/HEAD") && t.has(owner+"/refs")
}

func (t tree) has(path string) bool { _, err := t.Lstat(path); return err == nil }

// open opens a regular file, and never waits for a FIFO.
func (t tree) open(path string) (*os.File, fs.FileInfo, error) {
	file, err := t.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, nil, &fs.PathError{Op: "open as a file", Path: path, Err: fs.ErrNotExist}
	}
	return file, info, nil
}

// read returns nil where there is no file.
func (t tree) read(path string) ([]byte, error) {
	file, info, err := t.open(path)
	if err != nil {
		return nil, unlessMissing(err)
	}
	defer file.Close()
	if info.Size() > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	data := make([]byte, info.Size())
	n, err := file.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// write replaces a file in one step, or removes it if data is nil.
func (t tree) write(path string, data []byte) error {
	if data == nil {
		return unlessMissing(t.Remove(path))
	}
	mode := fs.FileMode(0o644)
	if info, err := t.Lstat(path); err == nil && info.Mode().IsRegular() {
		mode = info.Mode()
	}
	return t.create(path, bytes.NewReader(data), mode)
}

func (t tree) create(path string, content io.Reader, mode fs.FileMode) error {
	// Git takes no notice of a name that ends in .lock.
	temp := filepath.Join(filepath.Dir(path), rand.Text()+".lock")
	file, err := t.createNew(temp)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Chmod(mode.Perm()), file.Close()); err == nil {
		t.adopt(temp)
		err = t.Rename(temp, path)
	}
	if err != nil {
		_ = t.Remove(temp)
	}
	return err
}

// createNew makes a file and its folder, which git may remove while it is empty.
func (t tree) createNew(path string) (file *os.File, err error) {
	const tries = 3
	for range tries {
		if err = t.makeDir(filepath.Dir(path)); err == nil {
			file, err = t.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return file, err
}

// makeDir gives a new directory the mode of its parent, as a shared repository needs.
func (t tree) makeDir(path string) error {
	if _, err := t.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := t.makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	parent, err := t.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	if err := t.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	t.adopt(path)
	return t.Chmod(path, parent.Mode()&(fs.ModePerm|fs.ModeSetgid))
}

// adopt keeps root from leaving files that the checkout's owner cannot change.
func (t tree) adopt(path string) {
	if os.Geteuid() != 0 {
		return
	}
	if parent, err := t.Stat(filepath.Dir(path)); err == nil {
		owner := parent.Sys().(*syscall.Stat_t)
		_ = t.Lchown(path, int(owner.Uid), int(owner.Gid)) // Root may lack the capability.
	}
}

// copyFrom copies a file or a link, or makes a directory. A file keeps its time,
// by which git judges whether the index can be believed.
func (t tree) copyFrom(source tree, path string, mode fs.FileMode) error {
	switch mode.Type() {
	case fs.ModeDir:
		if err := t.makeDir(path); err != nil {
			return err
		}
		return t.Chmod(path, mode&(fs.ModePerm|fs.ModeSetgid)|0o700)
	case fs.ModeSymlink:
		target, err := source.Readlink(path)
		if err != nil {
			return err
		}
		return t.Symlink(target, path)
	case 0:
		file, info, err := source.open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := t.create(path, file, mode); err != nil {
			return err
		}
		return t.Chtimes(path, info.ModTime(), info.ModTime())
	}
	return nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

func withinAny(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return files.Within(path, dir) })
}

func exists(path string) bool { _, err := os.Lstat(path); return err == nil }

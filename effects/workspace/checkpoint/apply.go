package checkpoint

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// writer carries out a plan. Each file appears whole, so an undo that is killed leaves it either old or new.
type writer struct {
	root *os.Root
	git  git
	// spare is the name under which a file is written, beside its place.
	spare string
}

// tidy removes the file that an undo was writing when it was cut short.
func (w writer) tidy(steps []change) {
	for _, step := range steps {
		_ = w.root.Remove(path.Join(path.Dir(step.Path), w.spare)) // At most one is there.
	}
}

func (w writer) apply(ctx context.Context, steps []change) (err error) {
	modes, err := w.openUp(steps)
	defer func() { err = errors.Join(err, w.closeDown(modes)) }()
	if err != nil {
		return err
	}
	for _, step := range slices.Backward(steps) {
		if step.Before.exists() && (!step.After.exists() || step.Before.isFolder() != step.After.isFolder()) {
			if err := w.root.Remove(step.Path); err != nil {
				return err
			}
			delete(modes, step.Path)
		}
	}
	var files []change
	for _, step := range steps {
		if step.After.isFile() {
			files = append(files, step)
		} else if step.After.isFolder() {
			if err := w.makeFolder(step); err != nil {
				return err
			}
			modes[step.Path] = step.After.permissions()
		}
	}
	return w.git.exporting(ctx, contentsOf(steps), func(i int, content io.Reader) error { return w.place(files[i], content) })
}

func contentsOf(steps []change) (contents []state) {
	for _, step := range steps {
		if step.After.isFile() {
			contents = append(contents, step.After)
		}
	}
	return contents
}

const ownerMayChange = 0o700

// openUp makes writable the folders in which something changes, and returns the modes to give them back.
func (w writer) openUp(steps []change) (map[string]fs.FileMode, error) {
	modes, seen := map[string]fs.FileMode{}, map[string]bool{}
	made := map[string]bool{}
	for _, step := range steps {
		made[step.Path] = !step.Before.isFolder()
		for _, dir := range []string{path.Dir(step.Path), step.Path} {
			if seen[dir] || made[dir] {
				continue
			}
			seen[dir] = true
			info, err := w.root.Lstat(dir)
			if err == nil && info.Mode()&ownerMayChange != ownerMayChange {
				modes[dir], err = info.Mode(), w.root.Chmod(dir, info.Mode()|ownerMayChange)
			}
			if err != nil {
				return modes, err
			}
		}
	}
	return modes, nil
}

// setModes goes from the innermost path outwards, since a mode may close the way.
func setModes(root *os.Root, modes map[string]fs.FileMode) (err error) {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(modes))) {
		err = errors.Join(err, root.Chmod(name, modes[name]))
	}
	return err
}

// closeDown gives folders their modes, and makes the work durable.
func (w writer) closeDown(modes map[string]fs.FileMode) error {
	err := setModes(w.root, modes)
	top, openErr := w.root.Open(".")
	if openErr != nil {
		return errors.Join(err, openErr)
	}
	return errors.Join(err, unix.Syncfs(int(top.Fd())), top.Close())
}

func (w writer) makeFolder(step change) error {
	if step.Before.isFolder() {
		return nil
	}
	_ = w.root.Remove(step.Path) // A FIFO or a socket may be there.
	if err := w.root.Mkdir(step.Path, ownerMayChange); err != nil {
		return err
	}
	w.own(step.Path, step.After)
	return w.root.Chmod(step.Path, step.After.permissions()|ownerMayChange)
}

func (w writer) place(step change, content io.Reader) error {
	spare := path.Join(path.Dir(step.Path), w.spare)
	err := w.write(spare, step.After, content)
	if err == nil {
		err = w.root.Rename(spare, step.Path)
	}
	if err != nil {
		_ = w.root.Remove(spare) // It may not have been made.
	}
	return err
}

func (w writer) write(name string, s state, content io.Reader) error {
	if s.isLink() {
		target, err := io.ReadAll(content)
		if err == nil {
			err = w.root.Symlink(string(target), name)
			w.own(name, s)
		}
		return err
	}
	file, err := w.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	w.own(name, s)
	return errors.Join(err, file.Chmod(s.permissions()), file.Close())
}

// own gives an entry back to its owner, as far as this user may.
func (w writer) own(name string, s state) {
	if int(s.User) != os.Geteuid() || int(s.Group) != os.Getegid() {
		_ = w.root.Lchown(name, int(s.User), int(s.Group))
	}
}

func (s state) permissions() fs.FileMode {
	mode := fs.FileMode(s.Mode).Perm()
	for bit, flag := range map[uint32]fs.FileMode{unix.S_ISUID: fs.ModeSetuid, unix.S_ISGID: fs.ModeSetgid, unix.S_ISVTX: fs.ModeSticky} {
		if s.Mode&bit != 0 {
			mode |= flag
		}
	}
	return mode
}

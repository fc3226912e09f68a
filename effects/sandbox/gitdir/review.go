package gitdir

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// lockBudget is how long one review waits, in all, for git's own locks.
const lockBudget = 2 * time.Second

// review decides what becomes of the changes to one site. It knows three
// versions of each file: the base, the tools' and the person's. In an exposed
// site the tools have written over the person's, for which the base stands in.
type review struct {
	*Guard
	site
	by                  author
	base, tools, target tree
	// before and after list what tools found and what they left.
	before, after listing
	waited        time.Duration
	packed        map[packedFile]refs
	// undone has the paths of the refs that did not go where tools put them.
	undone map[string]bool
}

// changes lists the changed paths of one git directory.
type changes map[class][]string

func (r *review) run() (err error) {
	r.packed, r.undone = map[packedFile]refs{}, map[string]bool{}
	if r.after, err = r.tools.list(unlocking); err != nil {
		return err
	}
	maps.DeleteFunc(r.after, r.isTransient)
	if maps.Equal(r.before, r.after) {
		return nil
	}
	places, err := r.sort()
	// A submodule's directory comes after its parent's, and so does a worktree's.
	order := slices.SortedFunc(maps.Keys(places), func(a, b place) int { return strings.Compare(a.dir, b.dir) })
	repositories := make([]*repository, len(order))
	for i, p := range order {
		repositories[i] = r.open(p, places[p])
	}
	for _, repository := range repositories {
		err = errors.Join(err, repository.reviewAll())
	}
	err = errors.Join(err, r.tidy())
	for _, repository := range repositories {
		err = errors.Join(err, repository.reviewIndex())
	}
	return err
}

// sort deals with the files that are taken or refused whole, and returns the rest.
func (r *review) sort() (places map[place]changes, err error) {
	places = map[place]changes{}
	changed := slices.DeleteFunc(keysOf(r.before, r.after), func(path string) bool {
		return r.before.has(path) == r.after.has(path) && r.before[path] == r.after[path]
	})
	// What stands in the way goes first, so that nothing is read or written through it.
	for i, path := range changed {
		if r.after.has(path) && !r.wellFormed(path) {
			for _, inner := range changed[i:] {
				if !strings.HasPrefix(inner, path) {
					break
				}
				if files.Within(inner, path) && r.after.has(inner) {
					r.refuse(inner)
					delete(r.after, inner)
				}
			}
			if !r.Covered {
				err = errors.Join(err, r.target.RemoveAll(path))
			}
		}
	}
	for _, path := range changed {
		was := r.before[path].Mode
		if was.IsDir() || r.after[path].Mode.IsDir() {
			if was.IsDir() && !r.Covered && (r.after.has(path) || r.isNeeded(path)) {
				err = errors.Join(err, unlessMissing(r.target.copyFrom(r.base, path, was)))
			}
			continue
		}
		p, class := r.classify(path)
		if !was.IsRegular() {
			class = fixed
		}
		if r.after[path].Linked && class != object && !r.Covered {
			// Through its other name, a tool could write the file even once it is covered.
			err = errors.Join(err, r.target.copyFrom(r.tools, path, r.after[path].Mode))
		}
		switch class {
		case fixed, cache:
			if !r.unchanged(path) {
				if class == fixed {
					r.refuse(path)
				}
				err = errors.Join(err, r.revert(path))
			}
		case plain:
			err = errors.Join(err, r.take(path))
		default:
			if places[p] == nil {
				places[p] = changes{}
			}
			places[p][class] = append(places[p][class], path)
		}
	}
	return places, err
}

// wellFormed reports whether tools left a directory or a file of bearable size,
// and not one in place of the other.
func (r *review) wellFormed(path string) bool {
	was, is := r.before[path], r.after[path]
	limit := int64(maxFileBytes)
	if strings.Contains(path, "/objects/") {
		limit = maxObjectBytes
	}
	if r.before.has(path) && was.Mode.Type() != is.Mode.Type() {
		return false
	}
	return is.Mode.IsDir() || is.Mode.IsRegular() && is.Size <= limit || is.Mode.Type() == fs.ModeSymlink && r.unchanged(path)
}

// isNeeded reports whether git needs a directory even when it is empty.
func (r *review) isNeeded(dir string) bool {
	_, name := r.placeOf(dir + "/")
	return r.Kind == repositorySite && slices.Contains([]string{"", "refs/", "refs/heads/", "refs/tags/", "objects/", "objects/pack/"}, name)
}

// tidy removes the directories that came or went and are empty. Git takes an
// empty rebase-merge for a rebase.
func (r *review) tidy() error {
	for _, path := range slices.Backward(keysOf(r.before, r.after)) {
		if r.before[path].Mode.IsDir() == r.after[path].Mode.IsDir() {
			continue
		}
		info, err := r.target.Lstat(path)
		switch {
		case !r.isNeeded(path):
			if err == nil && info.IsDir() {
				_ = r.target.Remove(path) // It fails unless the directory is empty.
			}
		case r.after.has(path) && err != nil && r.Covered && r.target.has(filepath.Dir(path)+"/HEAD"):
			if err := r.target.makeDir(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// unchanged reports whether a file is as it was, whatever its stamp says.
func (r *review) unchanged(path string) bool {
	was, is := r.before[path], r.after[path]
	if r.before.has(path) != r.after.has(path) || was.Mode != is.Mode || was.Size != is.Size {
		return false
	}
	if !r.before.has(path) {
		return true
	}
	if was.Mode.Type() == fs.ModeSymlink {
		old, _ := r.base.Readlink(path)
		now, _ := r.tools.Readlink(path)
		return old == now
	}
	old, _, err := r.base.open(path)
	if err != nil {
		return false
	}
	defer old.Close()
	now, _, err := r.tools.open(path)
	if err != nil {
		return false
	}
	defer now.Close()
	a, b := make([]byte, min(was.Size+1, 1<<20)), make([]byte, min(was.Size+1, 1<<20))
	for {
		n, errA := io.ReadFull(old, a)
		m, errB := io.ReadFull(now, b)
		if same := bytes.Equal(a[:n], b[:m]); !same || errA != nil || errB != nil {
			return same
		}
	}
}

func (r *review) refuse(path string) { r.notices.refuse(r.tools, filepath.Dir(r.Path), path) }

// revert leaves a file of the site as if tools had not touched it.
func (r *review) revert(path string) error {
	if r.Covered {
		return nil
	}
	if !r.before.hasFile(path) {
		if err := r.target.write(path, nil); err != nil || !r.before.has(path) {
			return err
		}
	}
	return r.target.copyFrom(r.base, path, r.before[path].Mode)
}

// take accepts a file as tools left it, unless the person has changed it too.
func (r *review) take(path string) error {
	if !r.Covered {
		return nil
	}
	v, err := r.versions(path)
	switch {
	case err != nil || same(v.person, v.tools):
		return err
	case !same(v.person, v.base):
		if r.Kind == hooksSite {
			r.refuse(path)
		}
		return nil
	case v.tools == nil:
		return r.target.write(path, nil)
	}
	return r.target.copyFrom(r.tools, path, r.after[path].Mode)
}

// versions are the contents of a file. Nil stands for no file.
type versions struct{ base, tools, person []byte }

func same(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

func (r *review) versions(path string) (v versions, err error) {
	var errs [3]error
	v.base, errs[0] = r.base.read(path)
	v.person = v.base
	if r.Covered {
		v.person, errs[1] = r.target.read(path)
	}
	// In an exposed site the person's git may have written it since it was listed.
	if r.after.hasFile(path) || !r.Covered {
		v.tools, errs[2] = r.tools.read(path)
	}
	return v, errors.Join(errs[:]...)
}

// update makes a file of the site what merge returns.
func (r *review) update(path string, merge func(versions) []byte) error {
	v, err := r.versions(path)
	if err != nil {
		return err
	}
	present := v.tools
	if r.Covered {
		present = v.person
	}
	merged := merge(v)
	if same(merged, present) {
		return nil
	}
	return r.write(path, merged)
}

func (r *review) write(path string, data []byte) error {
	if info, err := r.target.Lstat(path); err == nil && info.IsDir() && !r.Covered {
		if err := r.target.RemoveAll(path); err != nil {
			return err
		}
	}
	return r.target.write(path, data)
}

// locked runs work under git's own lock for a file. In an exposed site the lock
// may be a tool's, which must not keep the file from being put back.
func (r *review) locked(path string, work func() error) error {
	for ; ; r.waited += lockPoll {
		lock, err := r.target.createNew(path + ".lock")
		switch {
		case err == nil:
			return errors.Join(lock.Close(), work(), r.target.Remove(path+".lock"))
		case errors.Is(err, fs.ErrExist) && r.waited < lockBudget:
			time.Sleep(lockPoll)
		case !r.Covered:
			return work()
		default:
			return fmt.Errorf("%w: %w", errLocked, err)
		}
	}
}

var errLocked = errors.New("your git is using it")

package gitdir

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

// reviewIndex writes an index of the person's entries and the tools' changes.
// It is never split, so the files that a split one shares stay as they were.
func (r *repository) reviewIndex() error {
	if len(r.changes[stage]) == 0 {
		return nil
	}
	path := r.dir + "/index"
	err := r.writeIndex(path)
	for _, shared := range r.changes[stage] {
		if shared != path && !r.unchanged(shared) {
			err = errors.Join(err, r.revert(shared))
		}
	}
	return err
}

func (r *repository) writeIndex(path string) error {
	if !r.follow || !r.after.has(path) {
		return r.revert(path)
	}
	return r.orNotice(path, r.locked(path, func() error {
		// Git reads the files that are not older than the index, instead of
		// believing their status. So the index keeps the time that it had.
		written, mine := time.Unix(1, 0), r.base
		if r.Covered {
			mine = r.target
		}
		if info, err := mine.Lstat(path); err == nil {
			written = info.ModTime()
		}
		v, err := r.versions(path)
		if err != nil {
			return err
		}
		merged, changed, err := r.mergeIndex(v, written)
		switch {
		case err != nil:
			r.refuse(path)
			return r.revert(path)
		case !changed:
			return r.revert(path)
		}
		// An editor runs git status as soon as the index changes, in what it lists too.
		if r.Covered && len(merged.gitlinks()) > 0 {
			if err := r.disarmNew(r.by); err != nil {
				return err
			}
		}
		if err := r.write(path, merged.encode(r.format)); err != nil {
			return err
		}
		return r.target.Chtimes(path, written, written)
	}))
}

// readIndex parses an index of t, which git first joins if it is split.
func (r *repository) readIndex(t tree, data []byte) (index, error) {
	parsed, err := parseIndex(data, r.format)
	if err != nil || parsed.shared == "" {
		return parsed, err
	}
	err = r.inScratch(nil, func(dir string, env []string) error {
		shared, err := t.read(r.dir + "/" + parsed.shared)
		if err = errors.Join(err, os.WriteFile(dir+"/"+parsed.shared, shared, 0o600), os.WriteFile(dir+"/index", data, 0o600)); err != nil {
			return err
		}
		if _, err := r.git.run(append(env, "GIT_WORK_TREE="+dir), "", "update-index", "--no-split-index"); err != nil {
			return err
		}
		data, err = os.ReadFile(dir + "/index")
		return err
	})
	if err != nil {
		return index{}, err
	}
	return parseIndex(data, r.format)
}

// byPath groups the entries, of which a path in conflict has several.
func (x index) byPath() map[string][]entry {
	groups := make(map[string][]entry, len(x.entries))
	for start, end := 0, 0; start < len(x.entries); start = end {
		for end < len(x.entries) && x.entries[end].path == x.entries[start].path {
			end++
		}
		groups[x.entries[start].path] = x.entries[start:end]
	}
	return groups
}

// sameStaged compares what is staged, and not the status of the files.
func sameStaged(a, b []entry) bool {
	return slices.EqualFunc(a, b, func(a, b entry) bool {
		return a.head[objectAt:] == b.head[objectAt:] && a.mode() == b.mode() && a.flags&stageBits == b.flags&stageBits && a.more == b.more
	})
}

func (r *repository) mergeIndex(v versions, written time.Time) (merged index, changed bool, err error) {
	tools, errTools := r.readIndex(r.tools, v.tools)
	base, errBase := r.readIndex(r.base, v.base)
	person, errPerson := base, errBase
	if !same(v.person, v.base) {
		person, errPerson = r.readIndex(r.target, v.person)
	}
	if err := errors.Join(errTools, errBase, errPerson); err != nil {
		return merged, false, err
	}
	was, is, mine := base.byPath(), tools.byPath(), person.byPath()
	// A sparse index lists folders too, so one side's stands for all of it.
	if person.sparse || tools.sparse {
		if !maps.EqualFunc(was, mine, sameStaged) {
			r.notices.add("you changed the index during the turn, so what the agent staged was left out.")
			return merged, false, nil
		}
		was, mine, changed = nil, nil, true
	}
	sparse := r.before.has(r.dir + "/info/sparse-checkout")
	merged.sparse = tools.sparse
	for _, path := range keysOf(is, mine) {
		if sameStaged(was[path], is[path]) || !sameStaged(was[path], mine[path]) {
			merged.entries = append(merged.entries, mine[path]...)
			continue
		}
		// A submodule at such a path would lead git out of the work tree.
		if slices.ContainsFunc(strings.Split(strings.TrimSuffix(path, "/"), "/"), func(name string) bool {
			return name == "" || name == "." || name == ".." || isDotGit(name)
		}) {
			return merged, false, errIndex
		}
		changed = true
		for _, e := range is[path] {
			merged.entries = append(merged.entries, e.unhidden(written, sparse))
		}
	}
	return merged, changed, nil
}

// unhidden takes from an entry all that could keep an edit out of git's diff.
func (e entry) unhidden(written time.Time, sparse bool) entry {
	e.flags &^= assumeValid
	if !sparse {
		e.more &^= skipWorktree
	}
	if int64(e.field(mtimeAt)) <= written.Unix() {
		// A size of zero is git's own mark for a file that has to be read.
		e.head = e.head[:sizeAt] + "\x00\x00\x00\x00" + e.head[objectAt:]
	}
	return e
}

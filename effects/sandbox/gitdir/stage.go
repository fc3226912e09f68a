package gitdir

import (
	"slices"
	"strings"
	"time"
)

// reviewIndex writes an index of the person's entries and the tools' changes.
func (r *repository) reviewIndex(follow bool) error {
	path := r.dir + "/index"
	if len(r.changes[stage]) == 0 {
		return nil
	}
	if !follow || !r.after.has(path) {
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
		if err := r.write(path, merged.encode(r.format)); err != nil {
			return err
		}
		return r.target.Chtimes(path, written, written)
	}))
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
	tools, err := parseIndex(v.tools, r.format)
	if err != nil {
		return merged, false, err
	}
	// Where the person's index is split, the tools' stands for all of it.
	base, _ := parseIndex(v.base, r.format)
	person, _ := parseIndex(v.person, r.format)
	was, is, mine := base.byPath(), tools.byPath(), person.byPath()
	if base.version == 0 || person.version == 0 || person.sparse || tools.sparse {
		was, mine, person.trees, changed = nil, nil, "", true
	}
	sparse := r.before.has(r.dir + "/info/sparse-checkout")
	merged.sparse = tools.sparse
	stale := map[string]bool{"": true}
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
		for i, c := range path + "/" {
			if c == '/' {
				stale[(path + "/")[:i+1]] = true
			}
		}
		for _, e := range is[path] {
			merged.entries = append(merged.entries, e.unhidden(written, sparse))
		}
	}
	// The tools' trees could make the person's next commit hold anything.
	merged.trees = person.treesWithout(stale, r.format)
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

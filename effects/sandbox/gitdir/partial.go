package gitdir

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// reviewLoan gives a new repository a copy of the objects that it borrows from a
// site. Every clone of a cover borrows, and from a path that only tools can see.
func (r *repository) reviewLoan() (err error) {
	for _, path := range r.changes[loan] {
		lenders, _ := r.tools.read(path)
		for line := range strings.Lines(string(lenders)) {
			lender := strings.TrimSpace(line)
			for _, s := range r.record.Sites {
				if inner, ok := strings.CutPrefix(lender, r.lentDir(s)+"/"); ok {
					lender = filepath.Join(s.Path, inner)
				}
			}
			if lender = resolve(filepath.Join(filepath.Dir(r.Path), r.dir, "objects"), lender); filepath.Base(lender) == "objects" &&
				(inSite(lender, r.record.Sites) || files.Within(lender, r.Workspace)) {
				err = errors.Join(err, r.copyObjects(lender))
			} else {
				r.refuse(path)
			}
		}
		err = errors.Join(err, r.revert(path))
	}
	return err
}

func (r *repository) copyObjects(dir string) error {
	lender, err := openTree(dir)
	if err != nil {
		return unlessMissing(err)
	}
	defer lender.Close()
	all, err := lender.list()
	for _, path := range keysOf(all) {
		if classIn(repositoryRules, path) != object || r.target.has(r.dir+"/"+path) {
			continue
		}
		if file, _, openErr := lender.open(path); openErr == nil {
			err = errors.Join(err, r.target.create(r.dir+"/"+path, file, 0o444), file.Close())
		}
	}
	return err
}

// reviewBoundary lets a fetch deepen a history or add a shallow one, but not cut
// or break what was there.
func (r *repository) reviewBoundary() error {
	path := r.dir + "/shallow"
	if len(r.changes[boundary]) == 0 {
		return nil
	}
	return r.orNotice(path, r.locked(path, func() error {
		return r.update(path, func(v versions) []byte {
			if same(v.person, v.base) && r.keepsHistory(v) {
				return v.tools
			}
			r.refuse(path)
			return v.person
		})
	}))
}

func (r *repository) keepsHistory(v versions) bool {
	tips := slices.DeleteFunc(append(slices.Collect(maps.Values(r.readRefs(r.base, r.dir, r.before))), r.head.base.commit),
		func(value string) bool { return !r.format.isID(value) })
	reached := func(shallow []byte) (commits []string, err error) {
		out, err := r.walkWithin(shallow, tips, nil)
		return slices.Sorted(strings.FieldsSeq(out)), err
	}
	was, errBase := reached(v.base)
	is, errTools := reached(v.tools)
	return errBase == nil && errTools == nil && !slices.ContainsFunc(was, func(id string) bool {
		_, kept := slices.BinarySearch(is, id)
		return !kept
	})
}

package gitdir

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

const (
	stashRef = "refs/stash"
	// sidePrefix begins the branch for work that could not go where tools put it.
	sidePrefix = "refs/heads/agent-"
	// keptPrefix begins the ref for commits that tools took off a branch.
	keptPrefix = "refs/agenthost/kept/"
)

// reviewHistory decides each ref that changed, and then writes it with its log.
func (r *repository) reviewHistory() error {
	if len(r.changes[history]) == 0 {
		return nil
	}
	was, is := r.readRefs(r.base, r.dir, r.before), r.readRefs(r.tools, r.dir, r.after)
	touched := map[string]bool{}
	for _, name := range keysOf(was, is) {
		touched[name] = was[name] != is[name]
	}
	for _, path := range r.changes[history] {
		if name := strings.TrimPrefix(path[len(r.dir)+1:], "logs/"); strings.HasPrefix(name, "refs/") {
			touched[name] = true
		}
	}
	stashed := touched[stashRef]
	maps.DeleteFunc(touched, func(name string, changed bool) bool { return !changed || name == stashRef })

	wanted, err := r.decide(keysOf(touched), was, is)
	err = errors.Join(err, r.repack(is, wanted))
	// Removals go first, since a directory of refs may be in the way of a ref.
	names := keysOf(touched)
	slices.SortStableFunc(names, func(a, b string) int { return min(len(wanted[a]), 1) - min(len(wanted[b]), 1) })
	for _, name := range names {
		err = errors.Join(err, r.move(name, was[name], is[name], wanted[name]))
	}
	if stashed {
		err = errors.Join(err, r.orNotice(stashRef, r.locked(r.dir+"/"+stashRef, r.reviewStash)))
	}
	return err
}

// decide returns the refs as they should be, had the person done nothing.
func (r *repository) decide(names []string, was, is refs) (wanted refs, err error) {
	wanted = maps.Clone(was)
	sound := r.soundValues(names, was, is)
	for _, name := range names {
		if was[name] != "" && is[name] == "" {
			switch {
			case withinAny(name, "refs/bisect", "refs/rewritten"), r.mayDrop(name, was[name]) && r.letGo(was[name]):
				delete(wanted, name)
			default:
				r.notices.add("%q was deleted and has been put back. The agent may delete only what it made.", name)
			}
		}
	}
	dropped := maps.Clone(wanted)
	maps.DeleteFunc(dropped, func(name, _ string) bool { return is[name] != "" })
	for _, name := range names {
		old, value := was[name], is[name]
		theirs := old != "" && !r.mayDrop(name, old)
		switch {
		case value == "" || value == old:
		case !validName(name) || !sound[value] || files.Within(name, "refs/replace") ||
			theirs && (withinAny(name, "refs/tags", "refs/agenthost") && r.blamesTools() || r.format.isID(old) != r.format.isID(value)):
			r.refuse(r.dir + "/" + name)
		case dropped.clashes(name):
			err = errors.Join(err, r.divert(name, value))
		case !theirs || !r.format.isID(old) || files.Within(name, "refs/remotes") || r.contains(value, old):
			wanted[name] = value
		case r.blamesTools() && r.logErased(name) && r.unrelated(value, old):
			// That is a new repository in place of the old, not a rebase.
			err = errors.Join(err, r.divert(name, value))
		default:
			kept, keepErr := r.rescue(keptPrefix, old)
			if err = errors.Join(err, keepErr); keepErr == nil {
				wanted[name] = value
				r.notices.add("%q was rewritten. What it held before is kept as %s.", name, kept)
			}
		}
	}
	return wanted, err
}

// soundValues picks the new values that are symbolic, or whose history is whole.
func (r *repository) soundValues(names []string, was, is refs) map[string]bool {
	sound := map[string]bool{}
	for _, value := range was {
		sound[value] = true
	}
	known := []string{r.head.base.commit}
	var tips []string
	for _, name := range names {
		switch target, isSymbolic := strings.CutPrefix(is[name], symbolic); {
		case isSymbolic:
			sound[is[name]] = validName(target)
		case r.format.isID(is[name]) && !sound[is[name]]:
			tips, known = append(tips, is[name]), append(known, was[name])
		}
	}
	// One run of git answers for all, unless one is broken.
	const maxAskedSingly = 100
	all := len(tips) == 0 || r.isNew(r.common) || r.complete(tips, known...)
	for i, tip := range tips {
		sound[tip] = all || i < maxAskedSingly && r.complete([]string{tip}, known...)
	}
	return sound
}

// move takes a ref from old to wanted, unless the person has moved it meanwhile.
// Tools left it at value.
func (r *repository) move(name, old, value, wanted string) error {
	path := r.dir + "/" + name
	if r.undone[path] = wanted != value; r.undone[path] && r.Covered {
		return nil
	}
	if wanted == "" && !r.Covered {
		// The person's git writes the log of a new ref first, under its lock.
		if value == "" && (r.target.has(path+".lock") || r.readRef(r.target, r.dir, name) != "") {
			return nil
		}
		return errors.Join(r.write(path, nil), r.write(r.dir+"/logs/"+name, nil), r.unpack(name))
	}
	moved := false
	err := r.locked(path, func() error {
		switch present := r.readRef(r.target, r.dir, name); {
		case r.Covered && present != old && present != wanted:
			return nil
		case wanted == "":
			return errors.Join(r.unpack(name), r.write(path, nil), r.write(r.dir+"/logs/"+name, nil))
		case !r.Covered && wanted == value:
			// It is there already, or the person has just moved it further.
		default:
			if err := r.setRef(name, wanted); err != nil {
				return err
			}
		}
		moved = true
		return r.mergeLog(name, old, wanted, wanted == value)
	})
	switch {
	case moved && wanted != old && (old == "" || r.mayDrop(name, old)):
		r.noteMade(name, wanted)
	case !moved && r.Covered && wanted != old && r.format.isID(wanted) && !files.Within(name, "refs/remotes"):
		return r.divert(name, wanted)
	}
	return r.orNotice(name, err)
}

// unpack takes a ref out of packed-refs.
func (r *repository) unpack(name string) error {
	path := r.dir + "/packed-refs"
	if r.readPacked(r.target, r.dir)[name] == "" {
		return nil
	}
	return r.locked(path, func() error {
		data, err := r.target.read(path)
		kept, dropping := []byte{}, false
		for line := range strings.Lines(string(data)) {
			if dropping = strings.HasSuffix(line, " "+name+"\n") || dropping && line[0] == '^'; !dropping {
				kept = append(kept, line...)
			}
		}
		if err != nil {
			return err
		}
		return r.write(path, kept)
	})
}

func (r *repository) divert(name, id string) error {
	if !r.format.isID(id) {
		return nil
	}
	side, err := r.rescue(sidePrefix, id)
	r.notices.add("the agent's work could not go to %q without undoing yours. It is on the branch %s.", name, filepath.Base(side))
	return err
}

func (r *repository) madeKey(name string) string {
	return filepath.Join(filepath.Dir(r.Path), r.dir) + "\x00" + name
}

// mayDrop reports whether tools made a ref or a stash, and it is as they left it.
// Those who have wrecked the repository meant nothing by deleting it.
func (r *repository) mayDrop(name, value string) bool {
	return r.record.Made[r.madeKey(name)] == value && r.head.tools.name != ""
}

// letGo keeps a commit that is about to lose its name in an exposed site, where
// what passes for the tools' may be what the person made during a turn.
func (r *repository) letGo(id string) bool {
	if r.Covered || !r.format.isID(id) || r.format.isID(r.head.tools.commit) && r.contains(r.head.tools.commit, id) {
		return true
	}
	_, err := r.rescue(keptPrefix, id)
	return err == nil
}

// blamesTools is false where a change may as well be the person's since a crash.
func (r *repository) blamesTools() bool { return r.Covered || r.by == byTools }

func (r *repository) noteMade(name, value string) {
	if r.blamesTools() {
		r.record.Made[r.madeKey(name)] = value
	}
}

// reviewHead writes HEAD, after the branch that it names.
func (r *repository) reviewHead() error {
	path := r.dir + "/HEAD"
	if !slices.Contains(r.changes[history], path) && !slices.Contains(r.changes[history], r.dir+"/logs/HEAD") {
		return nil
	}
	return r.orNotice(path, r.locked(path, func() error {
		err := r.update(path, func(v versions) []byte {
			if r.follow && same(v.person, v.base) {
				return v.tools
			}
			return v.person
		})
		// Only the log leads to commits that tools made on no branch.
		return errors.Join(err, r.mergeLog("HEAD", "", "", r.follow || r.format.isID(r.head.tools.name)))
	}))
}

package gitdir

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// logLine matches an entry of a reflog: the old ID, the new one, and the rest.
var logLine = regexp.MustCompile(`^([0-9a-f]{40,64}) ([0-9a-f]{40,64}) ([^\n]*> [0-9]+ [-+][0-9]{4}(?:\t[^\n]*)?\n)$`)

// added returns the well-formed entries that tools have added to a log.
func (v versions) added() (lines []byte) {
	rest, grew := bytes.CutPrefix(v.tools, v.base)
	old := map[string]bool{}
	if !grew {
		for line := range strings.Lines(string(v.base)) {
			old[line] = true
		}
	}
	for line := range bytes.Lines(rest) {
		if !old[string(line)] && logLine.Match(line) {
			lines = append(lines, line...)
		}
	}
	return lines
}

// mergeLog lets a log only grow, by the tools' entries if they are accepted. A
// move from old to value that they did not log gets an entry too.
func (r *repository) mergeLog(name, old, value string, accepted bool) error {
	return r.update(r.dir+"/logs/"+name, func(v versions) []byte {
		added := v.added()
		if added == nil && old != value && r.format.isID(old) && r.format.isID(value) {
			added = fmt.Appendf(nil, "%s %s AgentHost <agent@agenthost.invalid> %d +0000\tmoved by a tool\n", old, value, time.Now().Unix())
		}
		// A review that a crash cut short may have added them already.
		if !accepted || added == nil || !same(v.person, v.base) && bytes.HasSuffix(v.person, added) {
			return v.person
		}
		return slices.Concat(v.person, added)
	})
}

// logErased reports whether a ref's log no longer begins as it did.
func (r *repository) logErased(name string) bool {
	v, err := r.versions(r.dir + "/logs/" + name)
	return err != nil || !bytes.HasPrefix(v.tools, v.base)
}

// stash is an entry of the log of refs/stash, which is the list of stashes.
type stash struct{ id, rest string }

func stashes(log []byte) (all []stash) {
	for line := range strings.Lines(string(log)) {
		if match := logLine.FindStringSubmatch(line); match != nil {
			all = append(all, stash{match[2], match[3]})
		}
	}
	return all
}

// reviewStash keeps the person's stashes, and adds and drops the tools' own.
func (r *repository) reviewStash() error {
	top := ""
	err := r.update(r.dir+"/logs/"+stashRef, func(v versions) (log []byte) {
		was, is := stashes(v.base), stashes(v.tools)
		wanted := slices.DeleteFunc(stashes(v.person), func(s stash) bool {
			if !slices.Contains(was, s) || slices.Contains(is, s) {
				return false
			}
			own := r.mayDrop(stashRef+"@"+s.id, s.id) && r.letGo(s.id)
			if !own {
				r.notices.add("a stash of yours was dropped and has been put back. The agent may drop only what it made.")
			}
			return own
		})
		for _, s := range is {
			if !slices.Contains(was, s) && !slices.Contains(wanted, s) && r.complete([]string{s.id}, r.head.base.commit) {
				wanted = append(wanted, s)
				r.noteMade(stashRef+"@"+s.id, s.id)
			}
		}
		previous := r.format.noID()
		for _, s := range wanted {
			log, previous, top = fmt.Appendf(log, "%s %s %s", previous, s.id, s.rest), s.id, s.id
		}
		return log
	})
	if err != nil {
		return err
	}
	if top == "" {
		if err := r.unpack(stashRef); err != nil {
			return err
		}
	}
	return r.setRef(stashRef, top)
}

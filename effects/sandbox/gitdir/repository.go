package gitdir

import (
	"bytes"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// repository is the review of one git directory.
type repository struct {
	*review
	place
	changes changes
	format  objectFormat
	// head is where HEAD stood, and where tools left it.
	head struct{ base, tools position }
	// follow is what followsTools said once the branches had moved.
	follow bool
}

// position is the content of HEAD, and the commit that it leads to.
type position struct{ name, commit string }

// open notes where HEAD stands, before any branch is moved.
func (r *review) open(p place, c changes) *repository {
	repo := &repository{review: r, place: p, changes: c}
	config, _ := r.base.read(p.common + "/config")
	if config == nil {
		config, _ = r.tools.read(p.common + "/config")
	}
	repo.format = formatOf(config)
	repo.head.base, repo.head.tools = r.position(r.base, p), r.position(r.tools, p)
	return repo
}

func (r *review) position(t tree, p place) position {
	data, _ := t.read(p.dir + "/HEAD")
	return r.positionAt(t, p, string(bytes.TrimSpace(data)))
}

func (r *review) positionAt(t tree, p place, name string) position {
	if branch, ok := strings.CutPrefix(name, symbolic); ok && validName(branch) {
		return position{name, r.readRef(t, p.common, branch)}
	}
	return position{name, name}
}

// reviewAll does all but the index, in an order in which nothing names what is not there yet.
func (r *repository) reviewAll() error {
	err := errors.Join(r.reviewObjects(), r.reviewLoan(), r.reviewBoundary(), r.reviewSettings(), r.reviewHistory())
	r.follow = r.followsTools()
	err = errors.Join(err, r.reviewHead())
	for _, path := range r.changes[operation] {
		err = errors.Join(err, r.update(path, func(v versions) []byte {
			if !r.follow || !same(v.person, v.base) {
				return v.person
			}
			safe := inertOperation(filepath.Base(path), v)
			if !same(safe, v.tools) {
				r.refuse(path)
			}
			return safe
		}))
	}
	return err
}

// followsTools reports whether HEAD, the index and any operation in progress are
// to be the tools'. They belong together, and stay the person's if the person has
// moved on, or if the tools' HEAD was not accepted.
func (r *repository) followsTools() bool {
	base, tools := r.head.base, r.head.tools
	if r.isNew(r.dir) {
		return true
	}
	// The branch may have moved by now, and HEAD too if a crash cut a review short.
	if r.Covered && !slices.Contains([]position{base, tools, r.positionAt(r.tools, r.place, base.name)}, r.position(r.target, r.place)) {
		if tools != base {
			r.notices.add("you committed or switched branch during the turn, so HEAD and the index are as you left them.")
		}
		return false
	}
	if branch, ok := strings.CutPrefix(tools.name, symbolic); ok {
		// In an exposed site, the person may have committed once more by now.
		return validName(branch) && !r.undone[r.common+"/"+branch] && (!r.Covered || r.readRef(r.target, r.common, branch) == tools.commit)
	}
	return tools == base || r.format.isID(tools.name) && r.complete([]string{tools.name}, base.commit)
}

// todoLine matches the steps of a rebase that run no program.
var todoLine = regexp.MustCompile(`^\s*(#|$|(p|pick|r|reword|e|edit|s|squash|f|fixup|d|drop|b|break|l|label|t|reset|m|merge|u|update-ref|revert|noop)(\s|$))`)

// onlyBranches matches a list of what a rebase will move, if all of it has a reflog.
var onlyBranches = regexp.MustCompile(`^((refs/heads/\S+|detached HEAD|[0-9a-f]{40,64})\n)*$`)

// inertOperation returns the tools' version of a file of an operation in
// progress, without the commands and options that they added.
func inertOperation(name string, v versions) []byte {
	switch {
	case v.tools == nil:
		return nil
	case (name == "apply-opt" || name == "BISECT_NAMES") && len(bytes.TrimSpace(v.tools)) > 0:
		return []byte("\n")
	case (name == "head-name" || name == "update-refs") && !onlyBranches.Match(v.tools):
		return v.base
	case strings.Contains(name, "todo"), name == "done":
		kept, theirs := []byte{}, slices.Collect(strings.Lines(string(v.base)))
		for line := range strings.Lines(string(v.tools)) {
			if todoLine.MatchString(line) || slices.Contains(theirs, line) {
				kept = append(kept, line...)
			}
		}
		return kept
	}
	return v.tools
}

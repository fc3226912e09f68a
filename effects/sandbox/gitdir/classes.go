package gitdir

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// class says how a file may change.
type class int

const (
	// fixed is all that is not listed. It does not change.
	fixed class = iota
	// cache is what git derives. A changed one is dropped without a word.
	cache
	// plain is text that git never runs or follows.
	plain
	// operation is the state of a merge, a rebase or the like.
	operation
	object
	// loan names the objects that a new repository borrows.
	loan
	// boundary lists the commits at which a shallow history ends.
	boundary
	// history is refs and their logs.
	history
	stage
	settings
)

// rule gives a class to the paths of a git directory that match.
type rule struct {
	class class
	paths func(string) bool
}

func matching(c class, patterns ...string) rule {
	return rule{c, whole(strings.Join(patterns, "|"))}
}

// whole compiles a pattern at its first use, since most starts need few of them.
func whole(pattern string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(` + pattern + `)$`) })
	return func(text string) bool { return compiled().MatchString(text) }
}

// checkoutRules list what may change in any git directory.
var checkoutRules = []rule{
	matching(history, `HEAD`, `logs/HEAD`, `(logs/)?refs/.+`),
	matching(stage, `index`, `sharedindex\.[0-9a-f]+`),
	matching(plain, `FETCH_HEAD`, `(COMMIT|TAG|NOTES)_EDITMSG`, `(BRANCH|EDIT)_DESCRIPTION`),
	matching(cache, `gc\.(pid|log)`, `rr-cache/.+`, `MERGE_RR`, `rebase-merge/refs-to-delete`, `rebase-apply/patch-merge-index`,
		`info/refs`, `lfs/(tmp|logs|cache)/.+`),
	matching(operation,
		`(ORIG|MERGE|CHERRY_PICK|REVERT|REBASE)_HEAD`, `MERGE_(MSG|MODE|AUTOSTASH)`, `SQUASH_MSG`, `AUTO_MERGE`,
		`BISECT_(START|NAMES|TERMS|LOG|HEAD|EXPECTED_REV|ANCESTORS_OK|FIRST_PARENT|RUN)`,
		`sequencer/(head|todo|abort-safety)`,
		`rebase-merge/(git-rebase-todo(\.backup)?|done|head-name|onto|orig-head|interactive|msgnum|end|message(-squash|-fixup)?|`+
			`author-script|patch|stopped-sha|amend|autostash|current-fixups|rewritten-(list|pending)|quiet|verbose|signoff|`+
			`(drop|keep)_redundant_commits|(no-)?reschedule-failed-exec|update-refs|squash-onto|dropped|`+
			`cdate_is_adate|ignore_date|allow_rerere_autoupdate)`,
		`rebase-apply/([0-9]+|next|last|patch|info|msg|final-commit|author-script|head-name|onto|orig-head|original-commit|`+
			`autostash|abort-safety|applying|rebasing|rewritten|keep|messageid|quiet|quoted-cr|scissors|sign|threeway|utf8|apply-opt)`),
}

// repositoryRules list what else may change in one that is not a linked worktree's.
var repositoryRules = []rule{
	matching(history, `packed-refs`),
	matching(settings, `config`),
	matching(boundary, `shallow`),
	matching(object, `objects/[0-9a-f]{2}/[0-9a-f]+`, `objects/pack/pack-[0-9a-f]+\.(pack|idx|promisor)`, `lfs/objects/[0-9a-f/]+`),
	matching(cache, `objects/pack/.+`, `objects/bitmap-[^/]+`, `objects/info/(packs|commit-graph.*)`),
}

// newRepositoryRules list what else git init and git clone write.
var newRepositoryRules = []rule{
	matching(plain, `description`, `info/exclude`, `hooks/[a-z-]+\.sample`, `shallow`, `reftable/(tables\.list|[0-9a-fx-]+\.ref)`),
	matching(loan, `objects/info/alternates`),
}

// hookName matches every name by which git, or husky, would run a file in a hooksSite.
var hookName = regexp.MustCompile(`^(_/.+|[A-Za-z0-9-]+)$`)

var halfWritten = regexp.MustCompile(`/(objects/(pack/|[0-9a-f]{2}/)?(tmp_|\.tmp-)[^/]*|index\.stash\.[0-9]+|packed-refs\.new|(info/refs|info/packs|sharedindex)_\w{6})$`)

// isTransient matches git's locks and half-written files. They are left alone,
// since the person's git may be using them.
func (s site) isTransient(path string, file stamp) bool {
	return s.Kind == repositorySite && file.Mode.IsRegular() && !strings.Contains(path, "/hooks/") &&
		(strings.HasSuffix(path, ".lock") || !strings.Contains(path, "/refs/") && halfWritten.MatchString(path))
}

// place is one git directory in a site.
type place struct {
	dir string
	// common is the directory with the objects and the branches: dir itself,
	// unless that is a linked worktree's.
	common string
}

// placeOf finds the git directory that a path belongs to, and the path in it.
func (r *review) placeOf(path string) (place, string) {
	p := place{r.target.name, r.target.name}
	for {
		rest := strings.TrimPrefix(path, p.dir+"/")
		if worktree, ok := strings.CutPrefix(rest, "worktrees/"); ok {
			var name string
			name, rest, _ = strings.Cut(worktree, "/")
			p = place{p.dir + "/worktrees/" + name, p.dir}
		}
		module := moduleOf(p.dir, rest, r.before)
		if module == "" {
			module = moduleOf(p.dir, rest, r.after)
		}
		if module == "" {
			return p, rest
		}
		p = place{module, module}
	}
}

// moduleOf finds the directory of a submodule, whose name may have slashes.
func moduleOf(dir, rest string, all listing) string {
	for i := len("modules/"); strings.HasPrefix(rest, "modules/") && i < len(rest); i++ {
		if rest[i] == '/' && all.hasFile(dir+"/"+rest[:i]+"/HEAD") {
			return dir + "/" + rest[:i]
		}
	}
	return ""
}

// isNew reports whether a git directory was made during the turn.
func (r *review) isNew(dir string) bool { return !r.before.has(dir + "/HEAD") }

// isPruned reports whether a worktree was removed, folder and all. Its commits
// must be on a branch.
func (r *review) isPruned(p place) bool {
	if p.dir == p.common || r.after.has(p.dir) || !r.after.has(p.common+"/HEAD") || r.before.has(p.dir+"/locked") {
		return false
	}
	dotGit, _ := r.base.read(p.dir + "/gitdir")
	top := filepath.Dir(absolute(filepath.Join(filepath.Dir(r.Path), p.dir), strings.TrimSpace(string(dotGit))))
	return !exists(top) && strings.HasPrefix(r.position(r.base, p).name, symbolic)
}

func (r *review) classify(path string) (place, class) {
	switch r.Kind {
	case fixedSite:
		return place{}, fixed
	case hooksSite:
		_, name, _ := strings.Cut(path, "/")
		harmless := name != "" && !hookName.MatchString(name) && !slices.ContainsFunc(strings.Split(name, "/"), isDotGit)
		if r.before.has(path) && slices.Contains(r.Tracked, name) || !r.before.has(path) && harmless {
			return place{}, plain
		}
		return place{}, fixed
	}
	p, name := r.placeOf(path)
	if r.isPruned(p) {
		return p, plain
	}
	// An operation ends with all of its files, or git would take it to go on.
	if !r.after.has(path) && withinAny(name, "rebase-merge", "rebase-apply", "sequencer") {
		return p, operation
	}
	rules := checkoutRules
	if p.dir == p.common {
		rules = slices.Concat(rules, repositoryRules)
	}
	switch fresh := r.isNew(p.dir) && !r.before.has(path); {
	case fresh && p.dir == p.common:
		rules = slices.Concat(newRepositoryRules, rules)
	case fresh && (name == "gitdir" || name == "locked"):
		return p, plain
	case fresh && name == "commondir" && r.after.hasFile(path):
		if data, _ := r.tools.read(path); string(data) == "../..\n" {
			return p, plain
		}
	}
	return p, classIn(rules, name)
}

func classIn(rules []rule, name string) class {
	for _, rule := range rules {
		if rule.paths(name) {
			return rule.class
		}
	}
	return fixed
}

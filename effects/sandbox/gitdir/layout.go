package gitdir

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// siteKind says what tools may change in a site.
type siteKind int

const (
	// repositorySite is a git directory, with those of its worktrees and submodules.
	repositorySite siteKind = iota
	// hooksSite is a folder in the workspace from which git runs hooks.
	hooksSite
	// fixedSite is a file or link that leads git to a repository or to settings.
	fixedSite
)

// site is a path that decides what the person's git does. It need not exist.
type site struct {
	Path string
	Kind siteKind
	// Covered says that tools see a copy in its place.
	Covered bool
	// Tracked lists the files of a hooksSite whose edits show in a diff.
	Tracked []string
}

// checkout is a work tree and its repository.
type checkout struct {
	// dir has the HEAD and the index, and common the rest. They differ in a linked worktree.
	top, dir, common string
}

// openCheckout follows an entry named .git, as git does.
func openCheckout(dotGit string) (checkout, bool) {
	c := checkout{top: filepath.Dir(dotGit), dir: resolve("/", dotGit)}
	if target, ok := strings.CutPrefix(readPath(dotGit), "gitdir: "); ok {
		c.dir = resolve(c.top, target)
	}
	c.common = resolve(c.dir, readPath(c.dir+"/commondir"))
	return c, exists(c.dir+"/HEAD") && exists(c.common+"/objects") && files.Within(c.dir, c.common)
}

// IsCheckout reports whether an entry named .git is a repository, or leads to one. It does not ask git.
func IsCheckout(dotGit string) bool {
	_, ok := openCheckout(dotGit)
	return ok
}

func (c checkout) index() index {
	data, _ := os.ReadFile(c.dir + "/index")
	parsed, _ := parseIndex(data, formatOf([]byte(readPath(c.common+"/config"))))
	return parsed
}

// enclosing finds the checkout that the workspace is, or is a folder of.
func (g *Guard) enclosing() (checkout, bool) {
	for dir := g.Workspace; ; dir = filepath.Dir(dir) {
		if c, ok := openCheckout(filepath.Join(dir, ".git")); ok {
			// A repository of dotfiles must not open the home to tools.
			return c, dir == g.Workspace || g.MayShow(dir)
		}
		if dir == "/" {
			return checkout{}, false
		}
	}
}

// layout is where git is in a workspace.
type layout struct {
	// found is what the scan found, without the repositories that are the tools' own.
	found     []string
	main      checkout
	checkouts []checkout
	sites     []site
	// settings is the person's configuration, as it holds in main.
	settings []setting
}

func (g *Guard) survey(skip func(dir string) bool) (l layout, err error) {
	if l.found, err = g.scanner.scan(g.Workspace, skip); err != nil {
		return l, err
	}
	if c, ok := g.enclosing(); ok && (files.Within(c.common, g.Workspace) || !files.Within(g.Workspace, c.common) && g.MayShow(c.common)) {
		l.main, l.checkouts = c, []checkout{c}
		l.sites = append(l.sites, site{Path: c.common})
	}
	if len(g.record.Own) > 0 && l.main.top != "" {
		// The person's git status runs in what the index lists.
		for _, path := range l.main.index().gitlinks() {
			delete(g.record.Own, filepath.Join(l.main.top, path, ".git"))
		}
	}
	l.found = slices.DeleteFunc(l.found, func(path string) bool { return g.record.Own[path] != digest{} })
	for _, path := range l.found {
		if !isDotGit(path) {
			// A bare repository with work trees in it is as much a workspace as a repository.
			if !slices.ContainsFunc(l.found, func(other string) bool { return isDotGit(other) && files.Within(other, path) }) {
				l.sites = append(l.sites, site{Path: path})
			}
			continue
		}
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			l.sites = append(l.sites, site{Path: path})
		} else {
			l.sites = append(l.sites, site{Path: path, Kind: fixedSite})
		}
		if c, ok := openCheckout(path); ok && c != l.main {
			l.checkouts = append(l.checkouts, c)
		}
	}
	if l.main == (checkout{}) {
		l.settings = g.git.settings(checkout{})
		l.sites = append(l.sites, g.namedBy(l.settings, checkout{})...)
	}
	for _, c := range l.checkouts {
		settings := g.git.settings(c)
		if c == l.main {
			l.settings = settings
		}
		l.sites = append(l.sites, g.namedBy(settings, c)...)
	}
	l.sites = outermost(l.sites)
	return l, nil
}

// namedBy returns the sites in the workspace that a checkout's settings lead to.
func (g *Guard) namedBy(settings []setting, c checkout) (sites []site) {
	add := func(path string, kind siteKind) {
		steps := trail(path)
		for i, step := range steps {
			if !files.Within(step, g.Workspace) || step == g.Workspace || step == c.top {
				continue
			}
			s := site{Path: step, Kind: fixedSite}
			if i == len(steps)-1 && kind == hooksSite {
				s.Kind = hooksSite
				if !files.Within(step, c.common) && c.top != "" {
					s.Tracked = c.index().filesIn(c.top, step)
				}
			}
			sites = append(sites, s)
		}
	}
	if c.top != "" {
		add(c.common+"/hooks", hooksSite)
	}
	for _, s := range settings {
		add(s.file, fixedSite)
		switch {
		case s.key == "core.hookspath" && (c.top != "" || filepath.IsAbs(s.path())):
			// Husky's hooks, in a folder named _, run the files beside that folder.
			hooks := strings.TrimRight(absolute(c.top, s.path()), "/")
			add(strings.TrimSuffix(hooks, "/_"), hooksSite)
			add(hooks, hooksSite)
		case s.key == "include.path", strings.HasPrefix(s.key, "includeif."):
			add(absolute(filepath.Dir(s.file), s.path()), fixedSite)
		}
	}
	return sites
}

// outermost drops the sites that lie in another.
func outermost(sites []site) (kept []site) {
	slices.SortStableFunc(sites, func(a, b site) int { return strings.Compare(a.Path, b.Path) })
	for _, s := range sites {
		if !inSite(s.Path, kept) {
			kept = append(kept, s)
		}
	}
	return kept
}

func inSite(path string, sites []site) bool {
	return slices.ContainsFunc(sites, func(s site) bool { return files.Within(path, s.Path) })
}

package gitdir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// disarmNew reviews the repositories that have appeared in the workspace. The
// person's git would work in one as soon as they entered its folder.
func (g *Guard) disarmNew(by author) error {
	found, err := g.scanner.scan(g.Workspace, nowhere, unlocking)
	sites := slices.DeleteFunc(slices.Clone(g.record.Sites), func(s site) bool { return s.Kind != repositorySite })
	found = slices.DeleteFunc(found, func(path string) bool { return slices.Contains(g.record.Found, path) || inSite(path, sites) })
	var links []string
	for _, path := range found {
		info, statErr := os.Lstat(path)
		switch {
		case statErr != nil, inSite(path, sites):
		case !info.IsDir():
			links = append(links, path)
		case !isDotGit(path) && (path == g.Workspace || !holdsOnlyGit(path)):
			// It may be a folder of the person's in disguise, so all else in it stays.
			err = errors.Join(err, g.notices.remove(path+"/HEAD"))
		default:
			sites = append(sites, site{Path: path})
			err = errors.Join(err, g.disarm(site{Path: path}))
			if by == byTools && path != g.Workspace+"/.git" {
				g.record.Own[path] = digestOf(path)
			}
		}
	}
	for _, path := range links {
		if c, ok := openCheckout(path); !ok || !inSite(c.common, sites) || !g.leadsBack(c) || resolve("/", path) != path {
			err = errors.Join(err, g.notices.remove(path))
		}
	}
	// Settings may name hooks by a relative path, which is new in each work tree.
	for _, path := range found {
		if c, ok := openCheckout(path); ok && isDotGit(path) {
			for _, s := range outermost(g.namedBy(g.git.settings(c), c)) {
				if files.Within(s.Path, c.top) && !inSite(s.Path, sites) && !inSite(s.Path, g.record.Sites) {
					err = errors.Join(err, g.disarm(s))
				}
			}
		}
	}
	return err
}

// disarm reviews a site that was not there before.
func (g *Guard) disarm(s site) error {
	return g.review(s, byAnyone, filepath.Join(g.dir, "empty"))
}

// leadsBack reports whether a new .git file is that of a linked worktree or a
// submodule, whose repository names the same work tree. It must name it directly,
// since a link on the way could be turned later.
func (g *Guard) leadsBack(c checkout) bool {
	if len(trail(absolute(c.top, strings.TrimPrefix(readPath(c.top+"/.git"), "gitdir: ")))) > 1 {
		return false
	}
	if c.dir != c.common {
		return resolve(c.dir, readPath(c.dir+"/gitdir")) == c.top+"/.git"
	}
	return slices.ContainsFunc(g.git.settings(c), func(s setting) bool {
		return s.key == "core.worktree" && resolve(c.dir, s.value) == c.top
	})
}

var bareName = regexp.MustCompile(`^((FETCH_|ORIG_)?HEAD|branches|config|description|hooks|index|info|logs|objects|packed-refs|refs|shallow|worktrees)$`)

func holdsOnlyGit(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !bareName.MatchString(e.Name()) })
}

// digest changes when anybody does more in a repository than look at it.
type digest [sha256.Size]byte

func digestOf(path string) digest {
	t, err := openTree(path)
	if err != nil {
		return digest{}
	}
	defer t.Close()
	all, _ := t.list(withoutObjects) // Less of it gives another digest, which is the safe side.
	delete(all, t.name+"/index")
	return sha256.Sum256(fmt.Append(nil, all))
}

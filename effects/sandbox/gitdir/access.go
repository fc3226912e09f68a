package gitdir

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// Mount shows the host's Source at Target.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// Access is what the sandbox must give tools, beside the workspace.
type Access struct {
	Env         []string
	Read, Write []string
	// Mounts go on in this order, after all others.
	Mounts []Mount
	// WorkTree is set if the workspace is only a folder of it. Tools must be able
	// to read it, or git would stage the deletion of the rest. They have no need
	// of what is Ignored there, which is where secrets are kept.
	WorkTree string
	Ignored  []string
}

// access decides what tools get, and which sites are covered.
func (g *Guard) access(l layout) (a Access, err error) {
	a = Access{Env: g.environment(), Read: []string{g.settingsDir()}}
	if l.main.top != "" {
		if l.main.top != g.Workspace {
			a.WorkTree, a.Ignored = l.main.top, g.ignoredOutside(l.main)
		}
		a.Read = append(a.Read, g.includedFiles(l)...)
		a.Read = append(a.Read, slices.DeleteFunc(alternates(l.main.common+"/objects"), func(dir string) bool { return !g.MayShow(dir) })...)
	}
	if !g.Mounting {
		for _, s := range l.sites {
			if !files.Within(s.Path, g.Workspace) {
				a.Write = append(a.Write, s.Path)
			}
		}
		return a, nil
	}
	mounts := g.emptySubmodules(l)
	for _, s := range l.sites {
		if s.Kind == hooksSite {
			g.makeMountPoint(s.Path)
		}
		info, err := os.Lstat(s.Path)
		switch {
		case err != nil, s.Path == g.Workspace:
		case s.Kind == fixedSite && info.Mode().IsRegular():
			mounts = append(mounts, Mount{s.Path, s.Path, true})
		case s.Kind != fixedSite && info.IsDir():
			// The open directory keeps its inode from being used for another.
			if g.covered[s.Path], err = os.Open(s.Path); err != nil {
				return a, err
			}
			cover := filepath.Join(g.coverDir(s), filepath.Base(s.Path))
			if err := os.MkdirAll(cover, 0o700); err != nil {
				return a, err
			}
			mounts = append(mounts, Mount{cover, s.Path, false}, Mount{s.Path, g.lentDir(s), true})
		}
	}
	a.Mounts = g.pinned(mounts)
	return a, nil
}

// makeMountPoint makes a missing folder until Close. If it fails, the site stays exposed.
func (g *Guard) makeMountPoint(path string) {
	for dir := path; !exists(dir); dir = filepath.Dir(dir) {
		g.made = append(g.made, dir)
	}
	if workspace, err := os.OpenRoot(g.Workspace); err == nil {
		defer workspace.Close()
		_ = tree{Root: workspace}.makeDir(strings.TrimPrefix(path, g.Workspace+"/"))
	}
}

// pinned adds a mount for each folder above a target. A mount point cannot be
// renamed, so no tool can move a target away and put another in its place.
func (g *Guard) pinned(mounts []Mount) []Mount {
	pins := map[string]bool{}
	for _, m := range mounts {
		for dir := filepath.Dir(m.Target); files.Within(dir, g.Workspace) && dir != g.Workspace; dir = filepath.Dir(dir) {
			pins[dir] = true
		}
	}
	var all []Mount
	for _, dir := range keysOf(pins) {
		all = append(all, Mount{Source: dir, Target: dir})
	}
	return append(all, mounts...)
}

// emptySubmodules closes the folders of submodules that are not checked out.
// The person's git status would run in a repository that a tool made there.
func (g *Guard) emptySubmodules(l layout) (mounts []Mount) {
	for _, c := range l.checkouts {
		for _, path := range c.index().gitlinks() {
			dir := filepath.Join(c.top, path)
			if files.Within(dir, g.Workspace) && resolve("/", dir) == dir && exists(dir) && !exists(dir+"/.git") && dir != g.Workspace {
				mounts = append(mounts, Mount{dir, dir, true})
			}
		}
	}
	return mounts
}

// maxIgnored bounds the time that a start spends on hiding ignored paths.
const maxIgnored = 256

// ignoredOutside lists what git ignores outside the workspace, nearest the top first.
func (g *Guard) ignoredOutside(c checkout) (paths []string) {
	out, _ := g.git.run(append(os.Environ(), "GIT_DIR="+c.dir, "GIT_WORK_TREE="+c.top), "", "-C", c.top, "-c", "core.fsmonitor=false",
		"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for name := range strings.SplitSeq(out, "\x00") {
		path := filepath.Join(c.top, name)
		// Git lists a folder that holds only ignored files, and then the files.
		if !files.Within(path, g.Workspace) && !files.Within(g.Workspace, path) && !withinAny(path, paths[max(len(paths)-1, 0):]...) {
			paths = append(paths, path)
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return paths[:min(len(paths), maxIgnored)]
}

// includedFiles returns the files outside that the repository's settings include,
// but for those that may hold a token.
func (g *Guard) includedFiles(l layout) (shown []string) {
	closed := map[string]bool{}
	for _, s := range l.settings {
		if file := resolve("/", s.file); s.local && !withinAny(file, g.Workspace, l.main.common) {
			closed[file] = closed[file] || !sharedKey.MatchString(s.key) && !signingKey.MatchString(s.key) || !g.MayShow(file)
		}
	}
	for _, file := range keysOf(closed) {
		if !closed[file] {
			shown = append(shown, file)
		} else if !g.Mounting {
			// Git passes over a file that is missing, but not one that it cannot read.
			g.notices.add("the repository's settings include %q, which may hold a secret. Unless you open it with --allow-read, the agent cannot use git.", file)
		}
	}
	return shown
}

// alternates returns the object directories that one borrows from.
func alternates(objects string) (dirs []string) {
	for line := range strings.Lines(readPath(objects + "/info/alternates")) {
		if dir := resolve(objects, strings.TrimSpace(line)); filepath.Base(dir) == "objects" && dir != objects && exists(dir+"/pack") {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// isCovered reports whether the mount over a site is still there. It goes when
// the person removes or replaces the directory.
func (g *Guard) isCovered(s site) bool {
	dir, ok := g.covered[s.Path]
	if !ok {
		return false
	}
	mounted, err := dir.Stat()
	present, err2 := os.Lstat(s.Path)
	return err == nil && err2 == nil && os.SameFile(mounted, present)
}

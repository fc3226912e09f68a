package gitdir

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

func (g *Guard) baseDir(s site) string  { return filepath.Join(g.dir, idOf(s.Path), "base") }
func (g *Guard) coverDir(s site) string { return filepath.Join(g.dir, idOf(s.Path), "cover") }

// lentDir is where the sandbox shows a covered site itself, read-only.
func (g *Guard) lentDir(s site) string { return filepath.Join(g.dir, idOf(s.Path), "lent") }

func (g *Guard) backupDir(s site) string {
	return filepath.Join(g.Store, storeVersion, "backups", idOf(s.Path))
}

// snapshot brings the replica in dir up to date with a site. The caller closes its tree.
func snapshot(s site, dir string, options ...listOption) (*replica, error) {
	base, err := openReplica(dir, filepath.Base(s.Path))
	if err != nil {
		return nil, err
	}
	present := listing{}
	source, err := openTree(s.Path)
	if err == nil {
		defer source.Close()
		present, err = source.list(options...)
	}
	if err = unlessMissing(err); err == nil {
		maps.DeleteFunc(present, s.isTransient)
		err = base.follow(source, present)
	}
	if err != nil {
		_ = base.tree.Close()
	}
	return base, err
}

// cover fills the copy that tools see. It borrows the objects, so its cost does
// not grow with history.
func (g *Guard) cover(s site) error {
	base, err := snapshot(s, g.baseDir(s), withoutObjects)
	if err != nil {
		return err
	}
	defer base.tree.Close()
	for path := range base.Copy {
		if s.Kind == repositorySite && base.tree.holdsObjects(path) && !strings.HasSuffix(path, "/lfs/objects") {
			_, inner, _ := strings.Cut(path, "/")
			lenders := append(alternates(filepath.Join(s.Path, inner)), filepath.Join(g.lentDir(s), inner))
			if err := base.tree.write(path+"/info/alternates", []byte(strings.Join(lenders, "\n")+"\n")); err != nil {
				return err
			}
		}
	}
	wanted, err := base.tree.list()
	if err != nil {
		return err
	}
	cover, err := openReplica(g.coverDir(s), base.tree.name)
	if err != nil {
		return err
	}
	defer cover.tree.Close()
	return cover.follow(base.tree, wanted)
}

// review compares a site, or its cover, with the replica in baseDir.
func (g *Guard) review(s site, by author, baseDir string) error {
	base, err := openReplica(baseDir, filepath.Base(s.Path))
	if err != nil {
		return err
	}
	defer base.tree.Close()
	if !s.Covered {
		if err := g.clearWay(s, len(base.Source) > 0 && s.Kind == repositorySite); err != nil {
			return err
		}
	}
	target, err := openTree(s.Path)
	if err != nil {
		return unlessMissing(err)
	}
	defer target.Close()
	r := &review{Guard: g, site: s, by: by, base: base.tree, tools: target, target: target, before: base.Source}
	if s.Covered {
		cover, err := openReplica(g.coverDir(s), base.tree.name)
		if err != nil {
			return err
		}
		defer cover.tree.Close()
		r.tools, r.before = cover.tree, cover.Copy
	}
	if err := r.run(); err != nil {
		return fmt.Errorf("review %s: %w", s.Path, err)
	}
	return nil
}

// backUp copies an exposed site, objects and all, since tools can overwrite them.
// Worktrees of one repository share a backup. While the turn of one of them is
// running, the site cannot be trusted, so the next goes by the same backup.
func (g *Guard) backUp(s site) error {
	return g.withBackup(s, func(dir string, alone bool) error {
		if alone {
			if exists(filepath.Join(dir, unsettledName)) {
				if err := g.review(s, byAnyone, filepath.Join(dir, "base")); err != nil {
					return err
				}
			}
			base, err := snapshot(s, filepath.Join(dir, "base"))
			if err != nil {
				return err
			}
			_ = base.tree.Close()
		}
		g.backups[s.Path] = flock.New(filepath.Join(dir, "turns"))
		return errors.Join(g.backups[s.Path].RLock(), os.WriteFile(filepath.Join(dir, unsettledName), nil, 0o600))
	})
}

// restore undoes what is not acceptable in an exposed site.
func (g *Guard) restore(s site, by author) error {
	if lock, ok := g.backups[s.Path]; ok {
		_ = lock.Unlock()
	}
	return g.withBackup(s, func(dir string, alone bool) error {
		if !exists(filepath.Join(dir, unsettledName)) {
			return nil // A host in another worktree has done it.
		}
		if err := g.review(s, by, filepath.Join(dir, "base")); err != nil || !alone {
			return err
		}
		return os.Remove(filepath.Join(dir, unsettledName))
	})
}

// withBackup locks a site's backup, and tells work whether no other turn goes by it.
func (g *Guard) withBackup(s site, work func(dir string, alone bool) error) error {
	dir := g.backupDir(s)
	lock, turns := flock.New(filepath.Join(dir, "lock")), flock.New(filepath.Join(dir, "turns"))
	if err := errors.Join(use(dir, s.Path), lock.Lock()); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	alone, err := turns.TryLock()
	if err = errors.Join(err, turns.Unlock()); err != nil {
		return err
	}
	return work(dir, alone)
}

// clearWay removes any link that a tool put in place of a folder above a site,
// and makes the missing folders if the site is to be rebuilt.
func (g *Guard) clearWay(s site, rebuild bool) error {
	way, ok := strings.CutPrefix(filepath.Dir(s.Path), g.Workspace+"/")
	if !ok {
		return nil
	}
	dir := g.Workspace
	for name := range strings.SplitSeq(way, "/") {
		dir = filepath.Join(dir, name)
		info, err := os.Lstat(dir)
		switch {
		case err != nil:
		case info.IsDir():
			unlock(dir)
			continue
		case rebuild || info.Mode().Type() == os.ModeSymlink:
			if err := g.notices.remove(dir); err != nil {
				return err
			}
		}
		if !rebuild {
			return nil
		}
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	return nil
}

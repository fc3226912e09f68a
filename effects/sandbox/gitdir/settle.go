package gitdir

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// record is what a host must know after another, or itself, has crashed.
type record struct {
	// Sites and Found are the layout that the unsettled turn began with.
	Sites []site
	Found []string
	// Host is the process that ran it, and Git and Env are how that ran git.
	Host int
	Git  program
	Env  map[string]string
	// Made has the refs and stashes that tools created, which they may also delete.
	Made map[string]string
	// Own has the nested repositories that tools created and the person has not used.
	Own map[string]digest
}

const (
	// unsettledName is the file that marks a turn whose changes await review.
	unsettledName = "unsettled"
	// untoldName is the file with the notices that Close had nobody to give to.
	untoldName = "untold"
)

// author says who is taken to have made the changes under review.
type author int

const (
	byTools author = iota
	// byAnyone follows a crash, since which the person may have worked for days.
	byAnyone
)

// Recover settles the turn in which a host has just died, before the person can
// add work that would pass for the tools'. It is for a process that outlives the
// host and is about to end, and it takes on the host's variables.
func Recover(workspace, store string, host int) error {
	g := newGuard(Options{Workspace: workspace, Store: store})
	if !exists(filepath.Join(g.dir, unsettledName)) {
		return nil
	}
	if alone, err := g.turn.TryLock(); !alone {
		return err
	}
	if err := g.loadRecord(); err != nil || g.record.Host != host || !exists(filepath.Join(g.dir, unsettledName)) {
		g.release()
		return err
	}
	g.git = g.record.Git
	for name, value := range g.record.Env {
		_ = os.Setenv(name, value) // They came from an environment.
	}
	return g.Close()
}

// Variables returns those by which git finds the person's settings.
func Variables() map[string]string {
	set := map[string]string{}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"} {
		if value, ok := os.LookupEnv(name); ok {
			set[name] = value
		}
	}
	return set
}

func (g *Guard) takeUntold() []string {
	path := filepath.Join(g.dir, untoldName)
	data, err := os.ReadFile(path)
	if err != nil || os.Remove(path) != nil || len(data) == 0 {
		return nil
	}
	return strings.Split(string(data), "\n")
}

func (g *Guard) loadRecord() error {
	g.record = record{Made: map[string]string{}, Own: map[string]digest{}}
	return load(filepath.Join(g.dir, "record"), &g.record)
}

// recover settles a turn that nobody outlived, as after a power failure.
func (g *Guard) recover() error {
	if err := g.loadRecord(); err != nil {
		return err
	}
	if exists(filepath.Join(g.dir, unsettledName)) {
		if err := g.settle(byAnyone); err != nil {
			return fmt.Errorf("%w; to go on without the last turn's review, check the repository and delete %s", err, g.dir)
		}
	}
	maps.DeleteFunc(g.record.Own, func(path string, left digest) bool { return digestOf(path) != left })
	return nil
}

func (g *Guard) settle(by author) (err error) {
	g.notices.shelf = filepath.Join(g.Store, "refused", time.Now().UTC().Format("20060102-150405.000"))
	unlock(g.Workspace)
	// Only the person can remove a covered site. What is there now is new.
	g.record.Sites = slices.DeleteFunc(g.record.Sites, func(s site) bool {
		gone := s.Covered && (!exists(s.Path) || by == byTools && g.covered[s.Path] != nil && !g.isCovered(s))
		if gone {
			g.record.Found = slices.DeleteFunc(g.record.Found, func(path string) bool { return path == s.Path })
		}
		return gone
	})
	for _, s := range g.record.Sites {
		if s.Covered {
			err = errors.Join(err, g.review(s, by, g.baseDir(s)))
		} else {
			err = errors.Join(err, g.restore(s, by))
		}
	}
	if err = errors.Join(err, g.disarmNew(by), save(filepath.Join(g.dir, "record"), &g.record)); err != nil {
		return err
	}
	return os.Remove(filepath.Join(g.dir, unsettledName))
}

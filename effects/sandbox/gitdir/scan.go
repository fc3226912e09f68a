package gitdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// scanner finds what git would take for a repository: every entry named .git,
// and every folder that looks like a bare one. It reads again only the folders
// whose entries have changed since the last scan.
type scanner map[string]folder

type folder struct {
	changed syscall.Timespec
	inode   uint64
	// found and below are paths.
	found, below []string
}

func nowhere(string) bool { return false }

// scan looks in root and in every folder below it, but not below those to skip.
func (s *scanner) scan(root string, skip func(dir string) bool, options ...listOption) (found []string, err error) {
	next := make(scanner, len(*s))
	for queue := []string{root}; len(queue) > 0; {
		path := queue[len(queue)-1]
		f, readErr := s.read(path, slices.Contains(options, unlocking))
		if readErr == nil {
			next[path] = f
		}
		// Git cannot work in a folder whose path is too long, either.
		if unlessMissing(readErr) != nil && !errors.Is(readErr, syscall.ENAMETOOLONG) {
			err = errors.Join(err, fmt.Errorf("look for repositories in %s: %w", path, readErr))
		}
		if found, queue = append(found, f.found...), queue[:len(queue)-1]; !skip(path) {
			queue = append(queue, f.below...)
		}
	}
	*s = next
	return found, err
}

func (s scanner) read(path string, unlocks bool) (folder, error) {
	var stat syscall.Stat_t
	if err := syscall.Lstat(path, &stat); err != nil {
		return folder{}, unlessForbidden(err)
	}
	if known, ok := s[path]; ok && known.changed == stat.Ctim && known.inode == stat.Ino {
		return known, nil
	}
	// A tool could hide a repository by closing a folder of its own. In one that
	// is closed to the host and not its own, no tool has written.
	if unlocks && stat.Mode&0o500 != 0o500 && int(stat.Uid) == os.Geteuid() {
		unlock(path)
	}
	entries, err := os.ReadDir(path)
	f := folder{changed: stat.Ctim, inode: stat.Ino}
	var head, objects, refs, common bool
	for _, entry := range entries {
		// Some file systems ignore letter case.
		name := strings.ToLower(entry.Name())
		head, common = head || name == "head" && !entry.IsDir(), common || name == "commondir"
		objects, refs = objects || name == "objects", refs || name == "refs"
		if isDotGit(name) {
			f.found = append(f.found, path+"/"+entry.Name())
		} else if entry.IsDir() {
			f.below = append(f.below, path+"/"+entry.Name())
		}
	}
	if head && (common || objects && refs) {
		f.found = append(f.found, path)
	}
	return f, unlessForbidden(err)
}

func unlessForbidden(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

func isDotGit(path string) bool { return strings.EqualFold(filepath.Base(path), ".git") }

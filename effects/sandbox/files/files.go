// Package files handles paths and trees that tools may have had a hand in.
package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is the kernel's own bound on the links in one path.
const maxLinks = 40

// Link is a symbolic link, at a path that holds no other.
type Link struct{ Path, Target string }

// Resolve follows the links in a path as the kernel would, but its end need not
// exist. It returns an absolute path without links, and the links on the way.
func Resolve(path string) (resolved string, links []Link, err error) {
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", nil, err
		}
		path = dir + "/" + path // Join would take ".." before the links.
	}
	resolved = "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, syscall.EINVAL), errors.Is(err, fs.ErrNotExist):
			resolved = next
			continue
		case err != nil:
			return "", nil, err
		case len(links) == maxLinks:
			return "", nil, &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		case filepath.IsAbs(target):
			resolved = "/"
		}
		rest, links = target+"/"+rest, append(links, Link{next, target})
	}
	return resolved, links, nil
}

// Within reports whether path is dir or lies below it. Both are resolved.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// RemoveTree is os.RemoveAll for a tree with folders that were made read-only,
// as those of Go's module cache are.
func RemoveTree(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	if err := os.Chmod(path, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = root.Chmod(name, 0o700)
		}
		return err
	})
	return errors.Join(err, root.Close(), os.RemoveAll(path))
}

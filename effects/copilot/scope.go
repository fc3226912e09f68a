package copilot

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
)

// maxPathBytes is Linux's PATH_MAX.
const maxPathBytes = 4096

// scope is where file tools may go. Its paths hold no links.
type scope struct {
	workspace string
	readable  []string // the workspace too
}

func newScope(workspace string, readOnly ...string) (scope, error) {
	roots := append([]string{workspace}, readOnly...)
	for i, root := range roots {
		var err error
		if roots[i], err = filepath.EvalSymlinks(root); err != nil {
			return scope{}, err
		}
	}
	return scope{workspace: roots[0], readable: roots}, nil
}

func (s scope) check(action wire.ActionID, paths []string) error {
	roots := s.readable
	if action != wire.ActionToolRead {
		roots = []string{s.workspace}
	}
	for _, path := range paths {
		if !s.within(roots, path) {
			return wire.Errorf(wire.CodeToolWorkspaceContainmentDenied, "%q is not inside the workspace %s", head(path, detailBytes), s.workspace)
		}
	}
	return nil
}

func (s scope) within(roots []string, path string) bool {
	// The runtime would expand these to a home directory, or trim them.
	if len(path) > maxPathBytes || path == "~" || strings.HasPrefix(path, "~/") || path != strings.TrimSpace(path) {
		return false
	}
	if !filepath.IsAbs(path) {
		path = s.workspace + "/" + path
	}
	// After a link, ".." means one thing to the kernel and another to a program
	// that cleans the path first. Both must stay inside.
	for _, reading := range []string{path, filepath.Clean(path)} {
		target, ok := resolve(reading)
		if !ok || !slices.ContainsFunc(roots, func(root string) bool { return contains(root, target) }) {
			return false
		}
	}
	return true
}

func contains(root, path string) bool {
	relative, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(relative)
}

// resolve follows the links of an absolute path whose end may not exist yet. It
// fails on a dangling link, since writing to one creates its target.
func resolve(path string) (string, bool) {
	var missing string
	for {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			existing, err := filepath.EvalSymlinks(path)
			return filepath.Join(existing, missing), err == nil
		}
		parent, name := filepath.Split(strings.TrimRight(path, "/"))
		if name == ".." {
			return "", false
		}
		path, missing = parent, filepath.Join(name, missing)
		if trimmed := strings.TrimRight(parent, "/"); trimmed != "" {
			path = trimmed // With its slash, Lstat would follow a link.
		}
	}
}

package tool

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/spec/wire"
)

// maxPathBytes is Linux's PATH_MAX.
const maxPathBytes = 4096

// Scope is where file tools may go. Its paths hold no links.
type Scope struct {
	Workspace string
	// Readable and Writable come beside the workspace. What is writable is readable.
	Readable, Writable []string
}

// Check refuses a call with a path that leaves the scope, as links stand now.
func (s Scope) Check(call Call) error {
	roots, flag := append([]string{s.Workspace}, s.Writable...), "--allow-write"
	if call.Action == wire.CallRead {
		roots, flag = append(roots, s.Readable...), "--allow-read"
	}
	for _, path := range call.Paths {
		if !s.within(roots, path) {
			return wire.Errorf(wire.CodeToolWorkspaceContainmentDenied,
				"%.300q is not inside the workspace %s, nor in a folder that the user opened with %s", path, s.Workspace, flag)
		}
	}
	return nil
}

func (s Scope) within(roots []string, path string) bool {
	// The runtime would expand these to a home directory, or trim them.
	if len(path) > maxPathBytes || path == "~" || strings.HasPrefix(path, "~/") || path != strings.TrimSpace(path) {
		return false
	}
	if !filepath.IsAbs(path) {
		path = s.Workspace + "/" + path
	}
	// After a link, ".." means one thing to the kernel and another to a program
	// that cleans the path first. Both must stay inside.
	for _, reading := range []string{path, filepath.Clean(path)} {
		target, links, err := files.Resolve(reading)
		// A link in /proc means one thing to the host and another to the runtime.
		viaProc := slices.ContainsFunc(links, func(link files.Link) bool { return files.Within(link.Path, "/proc") })
		if err != nil || viaProc || !slices.ContainsFunc(roots, func(root string) bool { return files.Within(target, root) }) {
			return false
		}
	}
	return true
}

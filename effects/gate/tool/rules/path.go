package rules

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/spec/wire"
)

func checkPathPattern(pattern string) error {
	switch {
	case strings.HasPrefix(pattern, "~"):
		return errors.New("write the whole path in place of ~")
	case strings.ContainsAny(pattern, "?{") || strings.HasPrefix(pattern, "!"):
		return errors.New("a path's only wildcards are * and **; give each alternative a rule of its own")
	}
	return nil
}

// pathPattern compiles a pattern, which also covers all that is below what it names. One
// with no slash inside is a name at any depth of the workspace.
func pathPattern(workspace, pattern string) glob {
	if name := strings.TrimSuffix(pattern, "/"); name != "" && name != "." && !strings.Contains(name, "/") {
		pattern = "**/" + name
	}
	var g glob
	if pattern = filepath.Clean(pattern); !filepath.IsAbs(pattern) {
		for pattern == ".." || strings.HasPrefix(pattern, "../") {
			workspace, pattern = filepath.Dir(workspace), filepath.Join(".", pattern[2:])
		}
		g = pathText(workspace)
	}
	for _, name := range names(pattern) {
		if name == "**" {
			g = append(g, anything)
		} else {
			g = append(g, enclosed(wildcards(name, inWord))...)
		}
	}
	return append(g, anything)
}

func names(path string) []string {
	return slices.DeleteFunc(strings.Split(path, "/"), func(name string) bool { return name == "" || name == "." })
}

func pathText(path string) (g glob) {
	for _, name := range names(path) {
		g = append(g, enclosed(glob(name))...)
	}
	return g
}

// absolute does not clean the path, since a link before ".." changes where that leads.
func absolute(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return folder + "/" + path
}

// pathDeeds are a path as it is written and, if it has links, where it leads.
func pathDeeds(action wire.CallAction, workspace, path string) (deeds []deed) {
	path = absolute(workspace, path)
	paths := []string{filepath.Clean(path)}
	if target, _, err := files.Resolve(path); err == nil && target != paths[0] {
		paths = append(paths, target)
	}
	for _, path := range paths {
		deeds = append(deeds, deed{action: action, text: pathText(path), known: true, offer: offerFolder(workspace, path)})
	}
	return deeds
}

// offerFolder is the pattern of a path's folder.
func offerFolder(workspace, path string) string {
	folder := filepath.Dir(path)
	switch {
	case strings.Contains(path, "*") || strings.ContainsFunc(path, unicode.IsControl):
		return ""
	case files.Within(path, workspace):
		return "." + strings.TrimPrefix(max(folder, workspace), workspace) + "/*"
	default:
		return path
	}
}

package mcp

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// scriptExtensions mark an argument as code.
var scriptExtensions = []string{".js", ".mjs", ".cjs", ".ts", ".mts", ".py", ".rb", ".php", ".sh", ".jar", ".dll"}

// projectMarks are at the top of a folder that a script needs the whole of.
var projectMarks = []string{"package.json", "pyproject.toml", "pyvenv.cfg", "requirements.txt"}

// commandLine is an entry's command and arguments. Other agents start a server in the workspace, which
// here is closed to it unless it is named, so the paths that are relative to that are made absolute.
func (s *server) commandLine() []string {
	line := append([]string{s.command}, s.args...)
	for i, word := range line {
		first, _, _ := strings.Cut(word, "/")
		if path := s.pathOf(word); first == "." || first == ".." || first == "~" || isCode(i, word) && (i == 0 || isFile(path)) {
			line[i] = path
		}
	}
	return line
}

func (s *server) pathOf(word string) string {
	return pathFrom(cmp.Or(s.cwd, s.tools.Workspace), word, os.Getenv("HOME"))
}

// pathFrom reads a word as a shell in a folder would.
func pathFrom(dir, word, home string) string {
	switch {
	case filepath.IsAbs(word):
		return word
	case word == "~" || strings.HasPrefix(word, "~/"):
		return cmp.Or(home, "~") + word[1:]
	}
	return filepath.Join(dir, word)
}

// isCode reports whether a word at this place of a command line may name a file that is run.
func isCode(place int, word string) bool {
	if place == 0 {
		return strings.Contains(word, "/")
	}
	return slices.Contains(scriptExtensions, filepath.Ext(word))
}

// code lists the files that the command line would run, whether they are there or not.
func (s *server) code() (paths []string) {
	for i, word := range append([]string{s.command}, s.args...) {
		if isCode(i, word) && !s.secrets.in(word) {
			paths = append(paths, s.pathOf(word))
		}
	}
	return paths
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// named lists the files and folders among some words, which a server is taken to need.
func named(words []string) (paths []string) {
	for _, word := range words {
		if _, err := os.Stat(word); err == nil && filepath.IsAbs(word) && word != "/" && !files.Within(word, "/dev") {
			paths = append(paths, word)
		}
	}
	return paths
}

// projects lists the folders that some code needs in order to run.
func projects(jail *sandbox.Jail, code []string) (dirs []string) {
	for _, path := range code {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue
		}
		for _, path := range []string{path, resolved} {
			if dir := projectOf(jail, path); dir != "" {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

func projectOf(jail *sandbox.Jail, path string) string {
	// A package finds its dependencies in the outermost node_modules.
	if outside, _, found := strings.Cut(path, "/node_modules/"); found && jail.MayRead(outside+"/node_modules") {
		return outside + "/node_modules"
	}
	for dir := filepath.Dir(path); jail.MayRead(dir); dir = filepath.Dir(dir) {
		if slices.ContainsFunc(projectMarks, func(name string) bool { return isFile(filepath.Join(dir, name)) }) {
			return dir
		}
	}
	return ""
}

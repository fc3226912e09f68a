package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/effects/sandbox/files"
)

var errCommandChanged = errors.New("tools can write there, so it is not started. To see the change and accept it, run `agentctl mcp`")

// scriptExtensions mark an argument as code.
var scriptExtensions = []string{".js", ".mjs", ".cjs", ".ts", ".mts", ".py", ".rb", ".php", ".sh", ".jar", ".dll"}

// projectMarks are at the top of a folder that a script needs the whole of.
var projectMarks = []string{"package.json", "pyproject.toml", "pyvenv.cfg", "requirements.txt"}

// commandLine is an entry's command and arguments. Other agents start a server in the workspace, which
// here is closed to it unless it is named, so the paths that are relative to that are made absolute.
func (s *server) commandLine() []string {
	line := append([]string{s.command}, s.args...)
	for i, word := range line {
		path := filepath.Join(cmp.Or(s.cwd, s.tools.Workspace), word)
		switch first, _, nested := strings.Cut(word, "/"); {
		case filepath.IsAbs(word):
		case first == "~":
			line[i] = os.Getenv("HOME") + word[1:]
		case first == "." || first == ".." || i == 0 && nested || i > 0 && isScript(path):
			line[i] = path
		}
	}
	return line
}

func isScript(path string) bool {
	return slices.Contains(scriptExtensions, filepath.Ext(path)) && isFile(path)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// codeIn picks out the files of a command line that are run.
func codeIn(line []string) (paths []string) {
	for i, word := range line {
		if filepath.IsAbs(word) && (i == 0 && isFile(word) || isScript(word)) {
			paths = append(paths, word)
		}
	}
	return paths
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

// projects lists the folders that a command line's code needs in order to run.
func projects(jail *sandbox.Jail, line []string) (dirs []string) {
	for _, path := range codeIn(line) {
		resolved, _ := filepath.EvalSymlinks(path) // The file is there.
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

// checkCommand keeps what a tool may have written from running with a server's tokens and grants.
func (s *server) checkCommand(context.Context) error {
	file, pins := s.File, s.CommandPins
	writable := s.tools.Writable(file.writable()...)
	check := func(path, name string, read func(path string) (map[string]string, error)) error {
		// What was within reach in an earlier run may have been changed then.
		if pinned, err := pins.has(path); err != nil || !pinned && !writable.Control(path) {
			return err
		}
		texts, err := read(path)
		if err != nil {
			return err
		}
		waiting, err := pins.check(path, texts)
		if _, changed := waiting[name]; changed {
			return fmt.Errorf("%s has changed, and %w", path, errCommandChanged)
		}
		return err
	}
	err := check(file.Path, s.name, func(string) (map[string]string, error) { return file.sources(), nil })
	for _, path := range codeIn(s.commandLine()) {
		if err == nil {
			err = check(path, digestName, digestOf)
		}
	}
	return err
}

const digestName = "SHA-256"

func digestOf(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return map[string]string{digestName: fmt.Sprintf("%x", digest.Sum(nil))}, err
}

func (f *File) sources() map[string]string {
	sources := map[string]string{}
	for _, e := range f.entries {
		sources[e.name] = e.source
	}
	return sources
}

// writable lists what the servers can change, and so what the model can have changed through them.
func (f *File) writable() (paths []string) {
	for _, e := range f.entries {
		paths = append(paths, e.allowWrite...)
	}
	return paths
}

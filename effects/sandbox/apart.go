package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// Apart returns the options of a second sandbox, for a program that holds what
// tools must not have. It shares nothing with the first, its network is closed, and
// no link or variable that leads to a place that tools can write is followed for it.
// Nor is one into the other places that are listed. Its workspace is an empty folder in lastingDir.
func (o Options) Apart(stateDir, lastingDir string, others []string) (Options, error) {
	apart := Options{
		Workspace: filepath.Join(lastingDir, "work"), StateDir: stateDir, LastingDir: lastingDir,
		Isolation: o.Isolation, Unconfined: o.Unconfined, ClosedNetwork: true,
		Secrets:    slices.Concat(o.Secrets, []string{o.StateDir, o.LastingDir, o.GitDir}),
		neighbours: o.Writable(others...),
	}
	for _, dir := range []string{apart.Workspace, stateDir} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return apart, err
		}
	}
	return apart, nil
}

func (o Options) isApart() bool { return o.neighbours != nil }

// Places are folders, without links.
type Places []string

// Writable returns the places of the person's that tools can change, and some more.
// One that is too wide for any sandbox to be granted, such as the home, is left out.
func (o Options) Writable(more ...string) (places Places) {
	anyone := policy{shared: sharedZones()}
	for _, path := range slices.Concat([]string{o.Workspace}, o.AllowWrite, more) {
		if resolved, _, err := files.Resolve(path); err == nil && anyone.whole(resolved) == nil {
			places = append(places, resolved)
		}
	}
	return places
}

// Control reports whether whoever writes these places decides what is at a path.
func (p Places) Control(path string) bool {
	resolved, links, _ := files.Resolve(path) // A path that leads nowhere has no content.
	return within(resolved, p) || slices.ContainsFunc(links, func(link files.Link) bool { return within(link.Path, p) })
}

// dropNeighbours keeps a project's environment, as in PATH or VIRTUAL_ENV, from choosing the code that runs.
func (p policy) dropNeighbours(env environment) {
	if p.neighbours == nil {
		return
	}
	for name, value := range env {
		if !Inherited(name) {
			continue
		}
		env[name] = strings.Join(slices.DeleteFunc(filepath.SplitList(value), func(path string) bool {
			return filepath.IsAbs(path) && Places(p.neighbours).Control(path)
		}), ":")
		if env[name] == "" {
			delete(env, name)
		}
	}
}

// LookPath finds a command as a shell in the jail would.
func (j *Jail) LookPath(command string) (string, error) {
	if strings.Contains(command, "/") {
		return exec.LookPath(command)
	}
	for _, entry := range j.env {
		if search, ok := strings.CutPrefix(entry, "PATH="); ok {
			for _, dir := range filepath.SplitList(search) {
				if path, err := exec.LookPath(filepath.Join(dir, command)); err == nil {
					return path, nil
				}
			}
		}
	}
	return "", fmt.Errorf("%s is not on PATH, outside the folders that tools can write", command)
}

// MayRead reports whether a path can be granted in one piece.
func (j *Jail) MayRead(path string) bool {
	path, err := j.policy.resolve(path)
	return err == nil && j.policy.mayShow(path)
}

// closeGit makes the repositories in what may be written read-only, unless one
// is named itself. Only mounts can do that, so at Basic it is left to the tools' own guard.
func (p *Process) closeGit() {
	if p.isolation.Level != Full {
		return
	}
	for _, root := range p.policy.allowWrite {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.Name() != ".git" && entry.Name() != "node_modules" {
				return nil // What the host cannot list, the program cannot.
			}
			if entry.Name() == ".git" && entry.Type()&fs.ModeSymlink == 0 && !slices.Contains(p.policy.allowWrite, path) && !cannotSend(path) {
				p.plan.Mounts = append(p.plan.Mounts, mount{path, path, true})
			}
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
}

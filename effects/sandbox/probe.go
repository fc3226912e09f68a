package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// Probe sets up a sandbox in folders of its own, below dir or else the temporary
// folder, and says what level that reached. The calling binary must call Init.
func Probe(wanted Level, dir string) (isolation Isolation, err error) {
	scratch, err := os.MkdirTemp(dir, "agenthost-probe-")
	if err != nil {
		return isolation, err
	}
	defer func() { err = errors.Join(err, files.RemoveTree(scratch)) }()
	options := Options{Workspace: filepath.Join(scratch, "work"), StateDir: filepath.Join(scratch, "state"), Isolation: wanted}
	if err := errors.Join(os.Mkdir(options.Workspace, 0o700), os.Mkdir(options.StateDir, 0o700)); err != nil {
		return isolation, err
	}
	jail, err := NewJail(options)
	if err != nil {
		return isolation, err
	}
	process, err := jail.Launch(Program{Path: "/bin/sh", Args: []string{"-c", ":"}})
	if err != nil {
		return isolation, err
	}
	cmd := exec.Command(process.Path, process.Args...)
	cmd.Env = process.Env
	ran, closed := cmd.Run(), process.Close()
	if isolation, err = process.Started(); err != nil {
		return isolation, err
	}
	return isolation, errors.Join(ran, closed)
}

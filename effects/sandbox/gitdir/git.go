package gitdir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// gitBudget bounds one run of git, such as the check of a large pack.
const gitBudget = 5 * time.Minute

var errNoGit = errors.New("git is not installed")

// program is the path of a git that tools cannot change, or empty.
type program string

// FindGit returns a git on PATH that is not reached through a writable folder, or "".
func FindGit(writable []string) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path, err := exec.LookPath(filepath.Join(dir, "git"))
		if err == nil && filepath.IsAbs(path) && !leadsThrough(path, writable...) {
			return path
		}
	}
	return ""
}

// run runs git with no settings but env, and in no repository unless env names one.
func (p program) run(env []string, input string, args ...string) (string, error) {
	if p == "" {
		return "", errNoGit
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitBudget)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, string(p), args...)
	cmd.Env = slices.Concat([]string{"GIT_DIR=" + os.DevNull}, env, []string{"PATH=/usr/bin:/bin"})
	cmd.Dir, cmd.Stdin, cmd.Stderr = "/", strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

// trail returns the links on the way to an absolute path, and then where it
// leads. Its end need not exist.
func trail(path string) []string {
	end, links, err := files.Resolve(path)
	if err != nil {
		return []string{filepath.Clean(path)}
	}
	var steps []string
	for _, link := range links {
		steps = append(steps, link.Path)
	}
	return append(steps, end)
}

func leadsThrough(path string, dirs ...string) bool {
	return slices.ContainsFunc(trail(path), func(step string) bool { return withinAny(step, dirs...) })
}

// resolve follows a path that is absolute, or relative to dir.
func resolve(dir, path string) string {
	steps := trail(absolute(dir, path))
	return steps[len(steps)-1]
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// readPath reads a file that holds a path or a few, and nothing if it is any other.
func readPath(path string) string {
	const maxBytes = 64 << 10
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
		return ""
	}
	data, _ := os.ReadFile(path)
	return strings.TrimRight(string(data), "\r\n")
}

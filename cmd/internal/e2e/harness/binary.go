package harness

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// packageDir is read before any test can change the working directory.
var packageDir, _ = os.Getwd()

var (
	agenthost  = sync.OnceValues(func() (string, error) { return build("agenthost") })
	agentctl   = sync.OnceValues(func() (string, error) { return build("agentctl") })
	agentfleet = sync.OnceValues(func() (string, error) { return build("agentfleet") })
)

// Agenthost returns the path of an agenthost built from the sources as they are now.
func Agenthost() (string, error) { return agenthost() }

// Agentctl returns the path of an agentctl built from the sources as they are now.
// It finds agenthost only on PATH.
func Agentctl() (string, error) { return agentctl() }

// Agentfleet is like [Agentctl].
func Agentfleet() (string, error) { return agentfleet() }

// build leaves the binary in the go command's own cache, which is keyed by all
// that goes into it, shared between test binaries, and trimmed.
func build(command string) (string, error) {
	root, err := goCommand(packageDir, "list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return "", err
	}
	if err := dependOn(root); err != nil {
		return "", err
	}
	// A run that has to link names a temporary copy. The next names the cached one.
	const attempts = 5
	for range attempts {
		path, err := goCommand(root, "run", "-exec", "echo", "./cmd/"+command)
		if err != nil {
			return "", err
		}
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("the go command did not cache %s; are its sources changing?", command)
}

// dependOn lists the module's folders. The go command notes what a test reads, and
// would otherwise reuse the test's result after a change to a binary that it only runs.
func dependOn(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != root && entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return err
	})
}

func goCommand(dir string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

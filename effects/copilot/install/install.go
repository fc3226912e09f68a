// Package install fetches the pinned native runtime into a directory that
// package manifest can verify.
package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/agenthost/agenthost/effects/copilot/manifest"
)

// EnvDir names the environment variable that overrides [DefaultDir].
const EnvDir = "AGENTHOST_RUNTIME_DIR"

// stageName is where a tree is put together. It is inside the runtime directory
// so that the last step is a rename.
const stageName = ".runtime-install"

// DefaultDir returns the directory named by [EnvDir], or else one for the pinned
// version under the user's cache folder.
func DefaultDir() (string, error) {
	if dir := os.Getenv(EnvDir); dir != "" {
		return filepath.Abs(dir)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no place for the native runtime: set %s (%w)", EnvDir, err)
	}
	return filepath.Join(cache, "agenthost", "runtime", manifest.RuntimeVersion+"-"+runtime.GOARCH), nil
}

// Ensure installs the runtime unless dir has it already. It does not read an
// installed tree: the host verifies that, and damage should be seen by a person
// rather than repaired in passing. Any number of processes may call it at once.
func Ensure(ctx context.Context, dir string, progress io.Writer) error {
	return installUnless(ctx, dir, progress, func() bool { return manifest.Present(dir) })
}

// Install is like [Ensure], but verifies an installed tree and replaces it if it
// is damaged.
func Install(ctx context.Context, dir string, progress io.Writer) error {
	return installUnless(ctx, dir, progress, func() bool {
		_, err := manifest.Verify(ctx, dir)
		return err == nil
	})
}

func installUnless(ctx context.Context, dir string, progress io.Writer, installed func() bool) error {
	// Asked before the lock too, so that a read-only directory will do.
	if installed() {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("install the native runtime: %w", err)
	}
	held, err := lock(ctx, dir, progress)
	if err != nil {
		return fmt.Errorf("lock %s: %w", dir, err)
	}
	defer func() { _ = held.Close() }()
	if installed() {
		return nil
	}
	if err := replace(ctx, dir, progress); err != nil {
		return fmt.Errorf("install the native runtime in %s: %w", dir, err)
	}
	say(progress, "Installed Copilot runtime %s in %s", manifest.RuntimeVersion, dir)
	return nil
}

// lock takes dir until the result is closed or the process ends.
func lock(ctx context.Context, dir string, progress io.Writer) (io.Closer, error) {
	held := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	locked, err := held.TryLock()
	if !locked && err == nil {
		say(progress, "Waiting for another process that is installing the runtime")
		_, err = held.TryLockContext(ctx, 50*time.Millisecond)
	}
	return held, err
}

// replace builds a tree aside and then moves it into dir.
func replace(ctx context.Context, dir string, progress io.Writer) (err error) {
	pkg, err := manifest.Pinned()
	if err != nil {
		return err
	}
	if err := refuseForeignTree(dir); err != nil {
		return err
	}
	stage := filepath.Join(dir, stageName)
	if err := os.RemoveAll(stage); err != nil { // left by an install that was killed
		return err
	}
	if err := os.Mkdir(stage, 0o700); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stage)) }()

	archive, err := fetch(ctx, pkg, stage, progress)
	if err != nil {
		return err
	}
	say(progress, "Checking and unpacking")
	if err := unpack(ctx, archive, pkg, filepath.Join(stage, manifest.TreeName)); err != nil {
		return err
	}
	if err := pkg.Write(stage); err != nil {
		return err
	}
	return publish(stage, dir)
}

// refuseForeignTree keeps a mistyped directory from costing the user a folder
// that happens to have the tree's name.
func refuseForeignTree(dir string) error {
	tree := filepath.Join(dir, manifest.TreeName)
	if exists(tree) && !exists(filepath.Join(dir, manifest.FileName)) && !exists(filepath.Join(tree, "copilot-sdk")) {
		return fmt.Errorf("%s is not a Copilot runtime: move it, or choose another directory", tree)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// publish moves the old tree out first and the new one in last. Wherever it is
// interrupted, dir holds a whole installation or one that counts as absent.
func publish(stage, dir string) error {
	tree := filepath.Join(dir, manifest.TreeName)
	if err := os.Rename(tree, filepath.Join(stage, "replaced")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(filepath.Join(stage, manifest.FileName), filepath.Join(dir, manifest.FileName)); err != nil {
		return err
	}
	return os.Rename(filepath.Join(stage, manifest.TreeName), tree)
}

// say writes one line of progress. An install does not fail for want of a reader.
func say(progress io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(progress, format+"\n", args...)
}

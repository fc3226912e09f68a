// Package git does the workspace collector's work with Git: it builds trees,
// unpacks a seed's bundle and makes patches.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

var (
	// ErrRefused means that Git will not take the bundle, the base or the branch.
	ErrRefused = errors.New("the seed's bundle, base or branch")
	// ErrPatchTooLarge means that a patch is over the limit that it was given.
	ErrPatchTooLarge = errors.New("the patch is over the limit")
)

// Repository is a private Git repository. Git runs nowhere else: a repository in
// the workspace can make it run any program.
type Repository struct {
	// Dir holds the .git folder.
	Dir    string
	branch string
	base   string
}

// Init makes an empty repository in dir, for a branch that starts at base.
func Init(ctx context.Context, dir, branch, base string) (Repository, error) {
	r := Repository{dir, "refs/heads/" + branch, base}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return r, err
	}
	if err := r.git(ctx, nil, nil, "init", "--quiet", "--template="); err != nil {
		return r, err
	}
	if err := r.accept(ctx, "check-ref-format", r.branch); err != nil {
		return r, fmt.Errorf("%q is a bad name for a branch: %w", branch, err)
	}
	return r, nil
}

// Restore unpacks a bundle, puts the branch at the base commit, and stages the tree that was added.
func (r Repository) Restore(ctx context.Context, bundle *os.File) error {
	if err := r.unbundle(ctx, bundle); err != nil {
		return err
	}
	if err := r.git(ctx, nil, nil, "symbolic-ref", "HEAD", r.branch); err != nil {
		return err
	}
	if err := r.git(ctx, nil, nil, "read-tree", importRef); err != nil {
		return err
	}
	return r.git(ctx, nil, nil, "update-ref", "-d", importRef)
}

func (r Repository) unbundle(ctx context.Context, bundle *os.File) error {
	if err := r.accept(ctx, "bundle", "unbundle", bundle.Name()); err != nil {
		return err
	}
	return r.accept(ctx, "update-ref", r.branch, r.base)
}

// accept runs a command that fails if the seed is at fault, or else the disk.
func (r Repository) accept(ctx context.Context, args ...string) error {
	err := r.git(ctx, nil, nil, args...)
	if err == nil {
		return nil
	}
	// Git's exit status is the same for both.
	for _, ofDisk := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EIO} {
		if strings.Contains(strings.ToLower(err.Error()), ofDisk.Error()) {
			return err
		}
	}
	return cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %w", ErrRefused, err))
}

// Patch returns what `git apply` needs to get from the bundle's base commit to a tree that was added.
func (r Repository) Patch(ctx context.Context, bundle *os.File, tree string, maxBytes int) ([]byte, error) {
	if err := r.unbundle(ctx, bundle); err != nil {
		return nil, err
	}
	out := patchBuffer{limit: maxBytes}
	// A .gitmodules file could otherwise keep the removal of a submodule out of the patch.
	err := r.git(ctx, nil, &out, "diff-tree", "--patch", "--binary", "--full-index", "--no-renames", "--ignore-submodules=none", r.base, tree)
	if out.overflowed {
		return nil, fmt.Errorf("%w of %d bytes", ErrPatchTooLarge, maxBytes)
	}
	return out.patch.Bytes(), err
}

type patchBuffer struct {
	patch      bytes.Buffer
	limit      int
	overflowed bool
}

func (b *patchBuffer) Write(p []byte) (int, error) {
	if b.overflowed = b.patch.Len()+len(p) > b.limit; b.overflowed {
		return 0, io.ErrShortWrite
	}
	return b.patch.Write(p)
}

// git runs with none of the machine's settings, so results are the same anywhere.
func (r Repository) git(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	settings := []string{"-c", "core.logAllRefUpdates=false", "-c", "core.fsync=none", "-c", "core.protectNTFS=false", "-c", "pack.compression=0"}
	cmd := exec.CommandContext(ctx, "git", slices.Concat(settings, args)...)
	cmd.Env = []string{"GIT_DIR=.git", "GIT_DEFAULT_HASH=sha1", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "LC_ALL=C"}
	// Otherwise glibc gives zlib's buffers back to the kernel after each object, which doubles the time of an import.
	cmd.Env = append(cmd.Env, "MALLOC_TRIM_THRESHOLD_=4000000")
	var complaint bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = r.Dir, stdin, stdout, &complaint
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("git %s: %w: %.500q", args[0], err, complaint.String())
	}
	return nil
}

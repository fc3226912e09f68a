package collect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// repository is a private Git repository that holds a seed's history. Git runs
// nowhere else: a repository in the workspace can make it run any program.
type repository struct{ dir string }

// openRepository unpacks the seed's bundle, puts the branch at the base commit,
// and checks that the seed's files are the tree that it claims.
func openRepository(ctx context.Context, s *seed) (repository, error) {
	r := repository{s.dir}
	if err := r.git(ctx, nil, nil, "init", "--quiet", "--template="); err != nil {
		return r, err
	}
	branch := "refs/heads/" + s.BranchName
	for _, args := range [][]string{
		{"bundle", "unbundle", s.bundle},
		{"update-ref", branch, s.BaseSHA},
		{"symbolic-ref", "HEAD", branch},
	} {
		if err := r.git(ctx, nil, nil, args...); err != nil {
			return r, cmp.Or(context.Cause(ctx), errRequest.because("the seed's bundle, base or branch: %w", err))
		}
	}
	got, err := r.writeTree(ctx, edit{base: emptyTree, written: s.Files})
	if err == nil && got != s.OutputTreeSHA {
		err = errRequest.because("the seed's files are tree %s, not baselineTreeSha", got)
	}
	return r, err
}

const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// edit describes a tree by how it differs from one that Git has.
type edit struct {
	base             string
	removed, written fileList
}

// writeTree stores files as they are, with no filter or line-end conversion,
// and returns the ID of the edited tree.
func (r repository) writeTree(ctx context.Context, e edit) (string, error) {
	script, feed := io.Pipe()
	var feeder errgroup.Group
	feeder.Go(func() error { return feed.CloseWithError(writeImport(feed, e)) })
	var listing strings.Builder
	err := r.git(ctx, script, &listing, "fast-import", "--quiet", "--done", "--depth=0")
	if err := errors.Join(err, script.Close(), feeder.Wait()); err != nil {
		return "", err
	}
	var id string
	if _, err := fmt.Sscanf(listing.String(), "040000 tree %s", &id); err != nil {
		return "", fmt.Errorf("git fast-import listed %q: %w", listing.String(), err)
	}
	return id, nil
}

// writeImport makes a commit, asks for its tree, and leaves no ref behind.
func writeImport(w io.Writer, e edit) error {
	start := fmt.Appendf(nil, "commit refs/import\ncommitter <> 0 +0000\ndata 0\nM 040000 %s \"\"\n", e.base)
	for _, f := range e.removed {
		start = fmt.Appendf(start, "D \"%s\"\n", pathEscaper.Replace(f.Path))
	}
	if err := write(w, start); err != nil {
		return err
	}
	if err := e.written.writeAll(w, func(f file) []byte {
		return fmt.Appendf(nil, "M %s inline \"%s\"\ndata %d\n", f.Mode, pathEscaper.Replace(f.Path), f.ByteLength)
	}); err != nil {
		return err
	}
	return write(w, []byte("ls \"\"\nreset refs/import\ndone\n"))
}

var pathEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// patch returns what `git apply` needs to get from one commit or tree to another.
func (r repository) patch(ctx context.Context, from, to string) ([]byte, error) {
	var out patchBuffer
	err := r.git(ctx, nil, &out, "diff-tree", "--patch", "--binary", "--full-index", "--no-renames", from, to)
	if out.overflowed {
		return nil, errWorkspace.because("the patch is over the limit of %d bytes", maxPatchBytes)
	}
	return out.bytes, err
}

type patchBuffer struct {
	bytes      []byte
	overflowed bool
}

func (b *patchBuffer) Write(p []byte) (int, error) {
	if b.overflowed = len(b.bytes)+len(p) > maxPatchBytes; b.overflowed {
		return 0, io.ErrShortWrite
	}
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}

// git runs with none of the machine's settings, so results are the same anywhere.
func (r repository) git(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	settings := []string{"-c", "core.logAllRefUpdates=false", "-c", "core.fsync=none", "-c", "pack.compression=0"}
	cmd := exec.CommandContext(ctx, "git", slices.Concat(settings, args)...)
	cmd.Env = []string{"GIT_DIR=.git", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "LC_ALL=C"}
	var complaint bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = r.dir, stdin, stdout, &complaint
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("git %s: %w: %.500q", args[0], err, complaint.String())
	}
	return nil
}

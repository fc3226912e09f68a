package git_test

import (
	"bytes"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/collect/git"
)

const patchLimit = 8 << 20

// version is a file's mode and content. A submodule's content is its commit.
type version struct {
	mode    git.Mode
	content string
}

type files map[string]version

func (all files) snapshot(maxEntries int) (*git.Snapshot, error) {
	var list []git.File
	for path, v := range all {
		blob := sha1.Sum(append(git.AppendBlobHeader(nil, int64(len(v.content))), v.content...))
		content := io.NewSectionReader(strings.NewReader(v.content), 0, int64(len(v.content)))
		list = append(list, git.File{Path: path, Mode: v.mode, Blob: blob, Content: *content})
	}
	return git.NewSnapshot(list, maxEntries)
}

// failer is what both testing and rapid give a test.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
}

// origin is a repository in which Git alone has worked out the answers.
type origin struct {
	failer
	dir, base, tree, patch string
	bundle                 *os.File
	// index is the one that Restore makes for the bundle.
	index  []byte
	target files
}

func (o *origin) must(err error) {
	o.Helper()
	if err != nil {
		o.Fatalf("%v", err)
	}
}

func (o *origin) git(stdin string, args ...string) string {
	o.Helper()
	cmd := exec.CommandContext(o.Context(), "git", args...)
	var complaint bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = o.dir, strings.NewReader(stdin), &complaint
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_DEFAULT_HASH=sha1"}
	out, err := cmd.Output()
	if err != nil {
		o.Fatalf("git %v: %v\n%s", args, err, &complaint)
	}
	return string(out)
}

// newOrigin commits each of history in turn, and bundles them all. The first is
// the base, so that its objects are likely to be deltas against the later ones.
func newOrigin(t failer, dir string, target files, history []files, packOptions ...string) *origin {
	o := &origin{failer: t, dir: dir, target: target}
	o.git("", "init", "--quiet", "--bare", "--template=")
	var script strings.Builder
	commit := func(ref string, all files) {
		fmt.Fprintf(&script, "commit refs/heads/%s\ncommitter t <t@example.com> 0 +0000\ndata 0\ndeleteall\n", ref)
		for _, path := range slices.Sorted(maps.Keys(all)) {
			if v := all[path]; v.mode == submodule {
				fmt.Fprintf(&script, "M %s %x %q\n", v.mode, sha1.Sum([]byte(v.content)), path)
			} else {
				fmt.Fprintf(&script, "M %s inline %q\ndata %d\n%s\n", v.mode, path, len(v.content), v.content)
			}
		}
	}
	for _, all := range history {
		commit("history", all)
	}
	commit("target", target)
	o.git(script.String(), "fast-import", "--quiet")
	ids := strings.Fields(o.git("", "rev-parse", fmt.Sprint("history~", len(history)-1), "target^{tree}", "history"))
	o.base, o.tree = ids[0], ids[1]
	o.patch = o.git("", "diff-tree", "--patch", "--binary", "--full-index", "--no-renames", o.base, o.tree)

	pack := o.git("history\n", append([]string{"pack-objects", "--quiet", "--revs", "--stdout", "--no-reuse-delta"}, packOptions...)...)
	var err error
	o.bundle, err = os.Create(filepath.Join(dir, "bundle"))
	o.must(err)
	_, err = fmt.Fprintf(o.bundle, "# v2 git bundle\n%s HEAD\n\n%s", ids[2], pack)
	o.must(err)

	restored := o.private()
	o.must(restored.Restore(o.Context(), o.bundle))
	o.index, err = os.ReadFile(fmt.Sprintf("%s/.git/objects/pack/pack-%x.idx", restored.Dir, pack[len(pack)-sha1.Size:]))
	o.must(err)
	return o
}

func (o *origin) close() { o.must(errors.Join(o.bundle.Close(), os.RemoveAll(o.dir))) }

func (o *origin) private() git.Repository {
	dir, err := os.MkdirTemp(o.dir, "private")
	o.must(err)
	repo, err := git.Init(o.Context(), dir, "work", o.base)
	o.must(err)
	return repo
}

// wantGitsAnswers makes the patch with index, and reports whether that took
// unpacking the bundle.
func (o *origin) wantGitsAnswers(index []byte) (unpacked bool) {
	o.Helper()
	snapshot, err := o.target.snapshot(1000)
	o.must(err)
	if snapshot.Tree.String() != o.tree {
		o.Fatalf("the tree is %s, and Git's is %s", snapshot.Tree, o.tree)
	}
	repo := o.private()
	patch, err := repo.Patch(o.Context(), o.bundle, func(_ string, maxBytes int64) (io.ReaderAt, error) {
		if index == nil || int64(len(index)) > maxBytes {
			return nil, os.ErrNotExist
		}
		return bytes.NewReader(index), nil
	}, snapshot, patchLimit)
	o.must(err)
	if string(patch) != o.patch {
		o.Fatalf("the patch is\n%.2000s\nand Git's is\n%.2000s", patch, o.patch)
	}
	return o.git("", "--git-dir", repo.Dir+"/.git", "for-each-ref") != ""
}

func TestSnapshotRefusals(t *testing.T) {
	empty := version{mode: git.Plain}
	if _, err := (files{"d/a": empty, "d/a.c": empty, "d/a/b": empty}).snapshot(10); err == nil || !strings.Contains(err.Error(), `"d/a" is both`) {
		t.Errorf("a file that is a directory too: %v", err)
	}
	four := files{"a/b/c": empty, "d": empty}
	if _, err := four.snapshot(4); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := four.snapshot(3); err == nil || !strings.Contains(err.Error(), "more than 3") {
		t.Errorf("over the limit: %v", err)
	}
}

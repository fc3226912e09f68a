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

	"github.com/agenthost/agenthost/effects/collect/git"
)

const patchLimit = 8 << 20

// version is a file's mode and content. A submodule's content is its commit.
type version struct {
	mode    git.Mode
	content string
}

type files map[string]version

func (all files) list() (list []git.File) {
	for path, v := range all {
		list = append(list, git.File{Path: path, Mode: v.mode, Content: io.NewSectionReader(strings.NewReader(v.content), 0, int64(len(v.content)))})
	}
	return list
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
	target                 files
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
func newOrigin(t failer, dir string, target files, history []files) *origin {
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

	pack := o.git("history\n", "pack-objects", "--quiet", "--revs", "--stdout")
	var err error
	o.bundle, err = os.Create(filepath.Join(dir, "bundle"))
	o.must(err)
	_, err = fmt.Fprintf(o.bundle, "# v2 git bundle\n%s HEAD\n\n%s", ids[2], pack)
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

// makePatch requires that the target get Git's own tree ID.
func (o *origin) makePatch(limit int) ([]byte, error) {
	o.Helper()
	repo := o.private()
	tree, err := repo.AddTree(o.Context(), o.target.list())
	o.must(err)
	if tree != o.tree {
		o.Fatalf("the tree is %s, and Git's is %s", tree, o.tree)
	}
	return repo.Patch(o.Context(), o.bundle, tree, limit)
}

func (o *origin) wantGitsAnswers() {
	o.Helper()
	patch, err := o.makePatch(patchLimit)
	o.must(err)
	if string(patch) != o.patch {
		o.Fatalf("the patch is\n%.2000s\nand Git's is\n%.2000s", patch, o.patch)
	}
}

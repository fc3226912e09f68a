package checkpoint

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Diff writes a patch that `git apply` takes. Its bytes are the files' own, and not safe for a terminal.
func (s Store) Diff(ctx context.Context, c Checkpoint, patch io.Writer) error {
	// The two trees hold only what differs, and are made apart from the repository, which a turn may be writing.
	scratch, err := os.MkdirTemp(s.path(), "diff-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	var before, after strings.Builder
	for _, ch := range c.detail.Changes {
		if ch.inPatch() {
			before.WriteString(ch.Before.indexLine(ch.Path))
			after.WriteString(ch.After.indexLine(ch.Path))
		}
	}
	g := s.repository(c.detail.Site).with("GIT_OBJECT_DIRECTORY="+scratch, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+strconv.Quote(filepath.Dir(s.packs())))
	// In a subfolder, git apply silently skips any path that does not start at the repository's top.
	top := c.detail.Site.Subfolder
	args := []string{"diff-tree", "--patch", "--binary", "--no-renames", "--src-prefix=" + filepath.Join("a", top) + "/", "--dst-prefix=" + filepath.Join("b", top) + "/"}
	for i, entries := range []string{before.String(), after.String()} {
		indexed := g.with(fmt.Sprintf("GIT_INDEX_FILE=%s/index%d", scratch, i))
		if _, err := indexed.output(ctx, entries, "-c", "core.protectNTFS=false", "update-index", "-z", "--index-info"); err != nil {
			return err
		}
		tree, err := indexed.output(ctx, "", "write-tree")
		if err != nil {
			return err
		}
		args = append(args, strings.TrimSpace(tree))
	}
	return g.run(ctx, nil, patch, args...)
}

func (ch change) inPatch() bool {
	return !ch.Doubtful && !ch.Before.unrecorded() && !ch.After.unrecorded()
}

// indexLine is a file as Git has it: with no more of its mode than whether it is executable.
func (s state) indexLine(path string) string {
	mode := "100644"
	switch {
	case !s.isFile():
		return ""
	case s.isLink():
		mode = "120000"
	case s.Mode&unix.S_IXUSR != 0:
		mode = "100755"
	}
	return mode + " " + s.Object + "\t" + path + "\x00"
}

package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Mode is the type of a tree's entry, as the tree spells it.
type Mode string

// The modes of a regular file.
const (
	Plain      Mode = "100644"
	Executable Mode = "100755"
)

// File is a regular file, with no filter or line-end conversion applied.
type File struct {
	Path    string
	Mode    Mode
	Content *io.SectionReader
}

// importRef is outside refs/heads, so it cannot clash with the seed's branch.
const importRef = "refs/imported"

// AddTree stores files, whose paths must be clean and fit in one tree, and returns that tree's ID.
func (r Repository) AddTree(ctx context.Context, files []File) (string, error) {
	script, feed := io.Pipe()
	var feeder errgroup.Group
	feeder.Go(func() error { return feed.CloseWithError(writeImport(feed, files)) })
	err := r.git(ctx, script, nil, "fast-import", "--quiet", "--done", "--force", "--depth=0")
	if err := errors.Join(err, script.Close(), feeder.Wait()); err != nil {
		return "", err
	}
	var tree strings.Builder
	err = r.git(ctx, nil, &tree, "rev-parse", importRef+"^{tree}")
	return strings.TrimSpace(tree.String()), err
}

var quoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// writeImport writes a script for git-fast-import(1). Flush reports any write that failed.
func writeImport(w io.Writer, files []File) error {
	const pipeBytes = 64 << 10
	out := bufio.NewWriterSize(w, pipeBytes)
	fmt.Fprintf(out, "commit %s\ncommitter collector <> 0 +0000\ndata 0\n", importRef)
	for _, f := range files {
		fmt.Fprintf(out, "M %s inline \"%s\"\ndata %d\n", f.Mode, quoter.Replace(f.Path), f.Content.Size())
		if _, err := io.Copy(out, f.Content); err != nil {
			return err
		}
	}
	fmt.Fprintln(out, "done")
	return out.Flush()
}

package collect

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/agenthost/agenthost/effects/collect/git"
	"github.com/agenthost/agenthost/effects/workspace"
)

const (
	repositoryName = "repository"
	holdInterval   = 20 * time.Millisecond
)

type prepareReceipt struct {
	receiptHead
	BaselineTreeSHA string `json:"baselineTreeSha"`
}

func (j job) beginPrepare(ctx context.Context, work *scratch) (finisher, error) {
	repo, err := j.initRepository(ctx, work)
	return func(s *seed) (record, error) { return j.prepare(ctx, s, repo) }, err
}

// prepare builds the repository in the workspace: the branch and the index at
// the base commit, and the baseline's files in the working tree.
func (j job) prepare(ctx context.Context, s *seed, repo git.Repository) (record, error) {
	receipt, err := encodeReceipt(prepareReceipt{j.head(), j.Source.BaselineTreeSHA})
	if err != nil {
		return record{}, err
	}
	workspace, err := j.openForPrepare()
	if err != nil {
		return record{}, err
	}
	defer func() { _ = workspace.Close() }()

	if err := repo.Restore(ctx, s.bundle); err != nil {
		return record{}, err
	}
	// Built under another name, so that a build never sees half a repository.
	stage := ".buildtest-" + rand.Text()
	defer func() { _ = workspace.RemoveAll(stage) }()
	if err := checkOut(ctx, workspace, path.Join(stage, repositoryName), repo, s.Files); err != nil {
		return record{}, err
	}
	return record{Receipt: string(receipt)}, workspace.Rename(stage, j.Source.directory())
}

// openForPrepare opens a workspace that is not a link and has no repository yet.
// One that is there already is neither trusted nor overwritten.
func (j job) openForPrepare() (*os.Root, error) {
	mount, err := workspace.OpenMount(j.WorkspaceMountPath)
	if err != nil {
		return nil, refusal(err)
	}
	mount.Close()
	workspace, err := os.OpenRoot(j.WorkspaceMountPath)
	if err != nil {
		return nil, err
	}
	if _, err = workspace.Lstat(j.Source.directory()); errors.Is(err, fs.ErrNotExist) {
		return workspace, nil
	} else if err == nil {
		err = errWorkspace.because("%s is in the workspace already", j.Source.directory())
	}
	return nil, errors.Join(err, workspace.Close())
}

func checkOut(ctx context.Context, workspace *os.Root, dir string, repo git.Repository, files fileList) error {
	if err := workspace.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := workspace.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	c := creator{root, make([]byte, bufferBytes)}
	if err := c.copyDir(os.DirFS(repo.Dir), ".git"); err != nil {
		return err
	}
	made := "."
	for _, f := range files {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if parent := path.Dir(f.Path); parent != made {
			if err := root.MkdirAll(parent, 0o777); err != nil {
				return err
			}
			made = parent
		}
		if err := c.create(f.Path, f.Mode, f.content()); err != nil {
			return err
		}
	}
	return nil
}

// creator makes new files below root. It never writes to one that exists, and
// like Git it leaves the permissions to the umask.
type creator struct {
	root *os.Root
	buf  []byte
}

func (c creator) create(name string, m git.Mode, content io.Reader) error {
	perm := fs.FileMode(0o666)
	if m == git.Executable {
		perm = 0o777
	}
	out, err := c.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{out}, content, c.buf) // hide ReadFrom, which would make a buffer for each file
	return errors.Join(err, out.Close())
}

func (c creator) copyDir(from fs.FS, dir string) error {
	return fs.WalkDir(from, dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return c.root.Mkdir(name, 0o777)
		}
		in, err := from.Open(name)
		if err != nil {
			return err
		}
		return errors.Join(c.create(name, git.Plain, in), in.Close())
	})
}

// hold is a container's main process, while Environment runs the other steps
// beside it. When preparing, it ends with prepare's receipt.
func (j job) hold(ctx context.Context) error {
	if !j.PreparingWorkspace {
		<-ctx.Done()
		return nil
	}
	for {
		rec, err := j.store.load()
		if err == nil {
			return printLine(j.stdout, []byte(rec.Receipt))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(holdInterval):
		}
	}
}

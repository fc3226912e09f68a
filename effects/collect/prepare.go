package collect

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/effects/collect/git"
	"github.com/agenthost/agenthost/effects/workspace"
)

const (
	repositoryName = "repository"
	// originName is a file beside the repository that names the seed it was made from.
	originName   = "prepared-from"
	holdInterval = 20 * time.Millisecond
)

type prepareReceipt struct {
	receiptHead
	BaselineTreeSHA string `json:"baselineTreeSha"`
}

// prepare builds the repository in the workspace: the branch at the base commit,
// and the baseline's files in the index and the working tree. One that an earlier
// command's pod made from the same seed is used as it stands.
func (j job) prepare(ctx context.Context, s *seed, work *scratch) (record, error) {
	repo, err := s.verifyTree(ctx, work)
	if err != nil {
		return record{}, err
	}
	receipt, err := encodeReceipt(prepareReceipt{j.head(), j.Source.BaselineTreeSHA})
	if err != nil {
		return record{}, err
	}
	workspace, err := j.openForPrepare()
	if err != nil {
		return record{}, err
	}
	defer func() { _ = workspace.Close() }()

	if _, err := workspace.Lstat(j.Source.directory()); err == nil {
		return record{Receipt: string(receipt)}, j.requireSameOrigin(ctx)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return record{}, err
	}
	if err := repo.Restore(ctx, s.bundle); err != nil {
		return record{}, err
	}
	// Built under another name, so that a build never sees half a repository.
	stage := ".buildtest-" + rand.Text()
	defer func() { _ = workspace.RemoveAll(stage) }()
	if err := checkOut(ctx, workspace, path.Join(stage, repositoryName), repo, s.Files); err != nil {
		return record{}, err
	}
	if err := create(workspace, path.Join(stage, originName), git.Plain, strings.NewReader(j.origin())); err != nil {
		return record{}, err
	}
	return record{Receipt: string(receipt)}, workspace.Rename(stage, j.Source.directory())
}

// openForPrepare opens a workspace that is not a link.
func (j job) openForPrepare() (*os.Root, error) {
	mount, err := workspace.OpenMount(j.WorkspaceMountPath)
	if err != nil {
		return nil, refusal(err)
	}
	mount.Close()
	return os.OpenRoot(j.WorkspaceMountPath)
}

func (j job) origin() string { return "agenthost.prepared.v1 " + string(j.Source.SeedSHA256) + "\n" }

// requireSameOrigin judges a folder that is there already, which is never overwritten. A build
// could forge its origin, but gains nothing: capture compares every file with the seed.
func (j job) requireSameOrigin(ctx context.Context) error {
	mount, err := workspace.OpenMount(j.WorkspaceMountPath)
	if err != nil {
		return refusal(err)
	}
	defer mount.Close()
	var origin strings.Builder
	_, err = mount.Copy(ctx, &origin, path.Join(j.Source.directory(), originName), int64(len(j.origin())))
	if err != nil || origin.String() != j.origin() {
		return errWorkspace.because("%s is in the workspace already, and was not prepared from this seed", j.Source.directory())
	}
	return refusal(mount.Within(path.Join(j.repositoryPath(), ".git"), func(*workspace.Dir) error { return nil }))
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

	private := os.DirFS(repo.Dir)
	err = fs.WalkDir(private, ".git", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return root.Mkdir(name, 0o777)
		}
		in, err := private.Open(name)
		if err != nil {
			return err
		}
		return errors.Join(create(root, name, git.Plain, in), in.Close())
	})
	for _, f := range files {
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			break
		}
		err = create(root, f.Path, f.Mode, f.content())
	}
	return err
}

// create never writes to a file that exists, and like Git it leaves the permissions to the umask.
func create(root *os.Root, name string, m git.Mode, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	perm := fs.FileMode(0o666)
	if m == git.Executable {
		perm = 0o777
	}
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Close())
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
		if err := await.For(ctx, holdInterval); err != nil {
			return err
		}
	}
}

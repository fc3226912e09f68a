package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/spec/wire"
)

// The further entries of a seed's store.
const (
	// partialName exists from before a seed's first file is written until it is accepted.
	partialName = "partial"
	// subfolderName holds where the seed is in the person's repository.
	subfolderName = "subfolder"
)

var errPartial = wire.Errorf(wire.CodeSeedConflict, "the workspace's seed did not arrive whole, so no turn can run on it")

// seed is a store of its own, whose one snapshot is the seed. So no checkpoint that is dropped takes any of that away.
func (s Store) seed() Store { return Store(filepath.Join(string(s), "seed")) }

func (s Store) partlySeeded() bool {
	_, err := os.Lstat(s.seed().path(partialName))
	return err == nil
}

// Unpack fills an empty workspace from a tar archive in gzip, and makes it a repository with one commit.
// A failure leaves it empty. Until [Recorder.Accept] no turn runs, and another seed may take this one's place.
func (r Recorder) Unpack(ctx context.Context, archive io.Reader, subfolder string) (none wire.Seed, _ error) {
	at, err := newSite(r.Workspace, r.Writable)
	if err != nil {
		return none, wire.Errorf(wire.CodeSeedFailed, "%w", err)
	}
	if subfolder != "" && !filepath.IsLocal(subfolder) {
		return none, wire.Errorf(wire.CodeRequestInvalid, "the subfolder must be a path that leads down from the top of a repository")
	}
	if held, err := os.ReadDir(r.Workspace); err != nil || len(held) > 0 && !r.Store.partlySeeded() {
		return none, cmp.Or(err, error(wire.Errorf(wire.CodeSeedConflict, "the workspace is not empty")))
	}
	seed, err := r.Store.seed().unpack(ctx, at, archive, subfolder)
	if err != nil {
		return none, wire.Errorf(wire.CodeSeedFailed, "%w", errors.Join(err, r.Store.seed().clear(at)))
	}
	return seed, nil
}

// Accept lets turns run on what was unpacked.
func (r Recorder) Accept(context.Context) error {
	return cmp.Or(os.Remove(r.Store.seed().path(partialName)), flush(r.Store.seed().path()))
}

func (s Store) unpack(ctx context.Context, at site, archive io.Reader, subfolder string) (none wire.Seed, _ error) {
	if err := s.create(); err != nil {
		return none, err
	}
	if err := write(s.path(partialName)); err != nil {
		return none, err
	}
	root, err := os.OpenRoot(at.Workspace)
	if err != nil {
		return none, err
	}
	defer root.Close()
	if err := s.clear(at); err != nil {
		return none, err
	}
	u, cause := unpacker{root: root}, error(nil)
	// Git would only say that its input has ended.
	err = s.importing(ctx, at, func(to importer) error {
		u.store = to
		cause = u.unpack(archive)
		return cause
	})
	if errors.Is(cause, unix.EPIPE) {
		cause = nil
	}
	if err = cmp.Or(cause, err); err == nil {
		err = s.commit(ctx, at, u.index.String())
	}
	if err != nil {
		return none, err
	}
	// The repository tracks every file by now, so the snapshot has those that a rule ignores too.
	base, _, err := s.take(ctx, at, &snapshot{}, false)
	if err != nil {
		return none, err
	}
	return u.Seed, errors.Join(write(s.path(snapshotName), base), write(s.path(subfolderName), subfolder), flushDisk(at.Workspace))
}

// clear removes what a seed has written, in the workspace and in its store.
func (s Store) clear(at site) (err error) {
	for _, dir := range []string{at.Workspace, s.packs()} {
		entries, failed := os.ReadDir(dir)
		for _, entry := range entries {
			failed = errors.Join(failed, files.RemoveTree(filepath.Join(dir, entry.Name())))
		}
		err = errors.Join(err, failed)
	}
	if gone := os.Remove(s.path(snapshotName)); !errors.Is(gone, fs.ErrNotExist) {
		err = errors.Join(err, gone)
	}
	return err
}

// commit gives the workspace a repository with the store's contents. They are copied, since tools can write to it.
func (s Store) commit(ctx context.Context, at site, index string) error {
	dir := filepath.Join(at.Workspace, gitName)
	g := s.repository(at).with("GIT_DIR="+dir, "GIT_WORK_TREE="+at.Workspace)
	run := func(input string, args ...string) error {
		settings := []string{"-C", at.Workspace, "-c", "core.protectNTFS=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
			"-c", "init.defaultBranch=main", "-c", "user.name=AgentHost", "-c", "user.email=agenthost@localhost"}
		return g.run(ctx, strings.NewReader(input), nil, append(settings, args...)...)
	}
	if err := run("", "init", "--quiet", "--template="); err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(dir, "objects", "pack"), os.DirFS(s.packs())); err != nil {
		return err
	}
	if err := run(index, "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	return run("", "commit", "--quiet", "--allow-empty", "--untracked-files=no", "--message=Start from the checkout")
}

// flushDisk costs one call, however many files were written.
func flushDisk(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd()))
}

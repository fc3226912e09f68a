package checkpoint

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// Checkpoints is [Store.List] for another machine.
func (s Store) Checkpoints(ctx context.Context) (listed []wire.ChangeSet, _ error) {
	all, err := s.List(ctx)
	for _, c := range all {
		listed = append(listed, wire.ChangeSet{ID: c.ID, Undoes: c.Undoes, At: wire.NewTime(c.At), Changed: c.Changed, Unfinished: c.Unfinished})
	}
	return listed, err
}

// Changes lists the files of the checkpoint that [Store.Find] finds, with their paths as text.
func (s Store) Changes(ctx context.Context, turn string) (changed []wire.ChangedFile, _ error) {
	c, err := s.Find(ctx, turn)
	if err != nil && !errors.Is(err, ErrNoChanges) {
		return nil, err
	}
	for _, file := range c.Files() {
		changed = append(changed, wire.ChangedFile{Path: strings.ToValidUTF8(file.Path, "\uFFFD"), Status: string(file.Status)})
	}
	return changed, nil
}

// Checkpoints is [Store.Checkpoints].
func (r Recorder) Checkpoints(ctx context.Context) ([]wire.ChangeSet, error) {
	return r.Store.Checkpoints(ctx)
}

// Changes is [Store.Changes].
func (r Recorder) Changes(ctx context.Context, turn string) ([]wire.ChangedFile, error) {
	return r.Store.Changes(ctx, turn)
}

// Patch is what a turn changed, or all that differs from the seed if turn is "", for `git apply` in the person's checkout.
func (r Recorder) Patch(ctx context.Context, turn string) (_ io.ReadCloser, remarks string, err error) {
	seed := r.Store.seed()
	if r.Store.partlySeeded() {
		return nil, "", errPartial
	}
	if err := seed.create(); err != nil {
		return nil, "", err
	}
	held, err := lock(ctx, seed.writing())
	if err != nil {
		return nil, "", err
	}
	defer held.release()
	from, c := r.Store, Checkpoint{}
	if turn == "" {
		from = seed
		c.detail, err = r.sinceSeed(ctx)
	} else if c, err = from.Find(ctx, turn); errors.Is(err, ErrNoChanges) {
		return io.NopCloser(strings.NewReader("")), "", nil
	}
	if err != nil {
		return nil, "", err
	}
	c.detail.Site.Subfolder = ""
	if err := readIfThere(seed.path(subfolderName), &c.detail.Site.Subfolder); err != nil {
		return nil, "", err
	}
	patch, err := from.spool(ctx, c)
	return patch, c.Remarks(), err
}

// sinceSeed treats all the session's work as one turn. Without a seed, that began with nothing.
func (r Recorder) sinceSeed(ctx context.Context) (detail, error) {
	ctx, cancel := withSnapshotLimit(ctx)
	defer cancel()
	seed := r.Store.seed()
	var base snapshot
	at, err := newSite(r.Workspace, r.Writable)
	if err = errors.Join(err, readIfThere(seed.path(snapshotName), &base)); err != nil {
		return detail{}, err
	}
	if err := seed.prune(ctx, at, &base); err != nil { // Earlier patches have left their contents.
		return detail{}, err
	}
	now, _, err := seed.take(ctx, at, &base, true)
	if err != nil {
		return detail{}, err
	}
	return compare(at, &base, now, time.Time{}), nil
}

func readIfThere[T any](path string, value *T) error {
	if err := read(path, value); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// spool returns a patch in a file that has no name.
func (s Store) spool(ctx context.Context, c Checkpoint) (io.ReadCloser, error) {
	file, err := os.CreateTemp(s.path(), "diff-")
	if err != nil {
		return nil, err
	}
	if err = errors.Join(os.Remove(file.Name()), s.Diff(ctx, c, file)); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// What a store keeps beside its last snapshot. Tests lower these.
var (
	maxKept            = 100
	maxKeptBytes int64 = 1 << 30
	// maxPacks and maxWasteBytes say when the repository is rewritten with only what is needed.
	maxPacks            = 100
	maxWasteBytes int64 = 256 << 20
)

// weight is the size of the contents that a checkpoint needs.
func (d detail) weight() (bytes int64) {
	for _, ch := range d.Changes {
		for _, s := range []state{ch.Before, ch.After} {
			if s.Object != "" {
				bytes += s.Size
			}
		}
	}
	return bytes
}

// drop forgets the oldest checkpoints that are over the limits, but never the last, and returns the others.
func (s Store) drop() ([]Checkpoint, error) {
	kept, err := s.list()
	for ; err == nil && len(kept) > 1 && (len(kept) > maxKept || weightOf(kept) > maxKeptBytes); kept = kept[1:] {
		var dropped *os.File
		if dropped, err = os.OpenFile(s.path(droppedName), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
			_, err = dropped.WriteString("\n" + kept[0].ID.String())
			err = errors.Join(err, dropped.Close(), os.Remove(s.keptPath(kept[0].serial)))
		}
	}
	return kept, err
}

func weightOf(all []Checkpoint) (bytes int64) {
	for _, c := range all {
		bytes += c.Bytes
	}
	return bytes
}

// prune keeps the store within its limits.
func (s Store) prune(ctx context.Context, at site, last *snapshot) error {
	kept, err := s.drop()
	if err != nil {
		return err
	}
	old, err := os.ReadDir(s.packs())
	if err != nil {
		return err
	}
	waste := -weightOf(kept)
	for _, entry := range old {
		if info, err := entry.Info(); err == nil {
			waste += info.Size()
		}
	}
	last.Root.each("", func(_ string, n *node) {
		if n.State.Object != "" {
			waste -= n.State.Size
		}
	})
	if len(old) <= 2*maxPacks && waste <= maxWasteBytes { // Each pack has an index.
		return nil
	}
	needed := map[string]bool{}
	last.Root.each("", func(_ string, n *node) { needed[n.State.Object] = true })
	for _, c := range kept {
		if c, err = s.load(c.serial); err != nil {
			return err
		}
		for _, ch := range c.detail.Changes {
			needed[ch.Before.Object], needed[ch.After.Object] = true, true
		}
	}
	delete(needed, "")
	return s.repack(ctx, at, slices.Sorted(maps.Keys(needed)), old)
}

// repack replaces the old packs with one that has the objects.
func (s Store) repack(ctx context.Context, at site, objects []string, old []os.DirEntry) error {
	name, err := s.repository(at).output(ctx, strings.Join(objects, "\n"), "pack-objects", "--quiet", "--window=0", filepath.Join(s.packs(), "pack"))
	if err := cmp.Or(err, flush(s.packs())); err != nil {
		return err
	}
	for _, entry := range old { // An index sorts before its pack.
		if !strings.Contains(entry.Name(), strings.TrimSpace(name)) {
			err = errors.Join(err, os.Remove(filepath.Join(s.packs(), entry.Name())))
		}
	}
	return err
}

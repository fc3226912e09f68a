package manifest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
	"lukechampine.com/blake3"
)

const (
	// chunkBytes is the unit of hashing. One file is most of the tree, so
	// hashing whole files in parallel would leave all cores but one idle.
	chunkBytes = 2 << 20
	// maxEntries is some forty times the size of the pinned tree.
	maxEntries = 5000
	// maxNamed bounds the faults that one error names.
	maxNamed = 10
)

// format is a manifest's version, which says how a file's chunks are hashed.
type format int

const (
	withSHA256 format = 1
	// withBLAKE3 takes less than half the time on amd64, and every start waits for it.
	withBLAKE3 format = 2
)

func (f format) newHash() hash.Hash {
	if f == withBLAKE3 {
		return blake3.New(sha256.Size, nil)
	}
	return sha256.New()
}

type kind string

const (
	directory  kind = "directory"
	plainFile  kind = "file"
	executable kind = "executable"
	link       kind = "link"
	special    kind = "special file"
)

type entry struct {
	Path  string `json:"path"`
	Kind  kind   `json:"kind"`
	Bytes int64  `json:"bytes,omitzero"`
	// Digest is the SHA-256 of the digests of the file's chunks, in either format. It is
	// empty for what has no content.
	Digest string `json:"chunkedSha256,omitzero"`
}

// describe lists and hashes the tree at root.
func (f format) describe(root string) ([]entry, error) {
	entries, err := list(root)
	if err != nil {
		return nil, err
	}
	return entries, f.hashAll(context.Background(), root, entries)
}

// compareTree looks at names, kinds and sizes first, so that it reads only as
// many bytes as the pinned tree has, whatever is on the disk.
func (f format) compareTree(ctx context.Context, root string, want []entry) error {
	got, err := list(root)
	if err != nil {
		return err
	}
	if err := compare(want, got); err != nil {
		return err
	}
	if err := f.hashAll(ctx, root, got); err != nil {
		return err
	}
	return compare(want, got)
}

// compare names the differences. It leaves out digests that got lacks.
func compare(want, got []entry) error {
	unseen := make(map[string]entry, len(want))
	for _, w := range want {
		unseen[w.Path] = w
	}
	var faults []string
	for _, g := range got {
		w, listed := unseen[g.Path]
		delete(unseen, g.Path)
		switch {
		case g.Kind == link:
			faults = append(faults, fmt.Sprintf("%q is a link", g.Path))
		case !listed:
			faults = append(faults, fmt.Sprintf("%q is extra", g.Path))
		case g.Kind != w.Kind:
			faults = append(faults, fmt.Sprintf("%q is changed from %s to %s", g.Path, w.Kind, g.Kind))
		case g.Bytes != w.Bytes, g.Digest != "" && g.Digest != w.Digest:
			faults = append(faults, fmt.Sprintf("%q is changed", g.Path))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(unseen)) {
		faults = append(faults, fmt.Sprintf("%q is missing", path))
	}
	if len(faults) == 0 {
		return nil
	}
	if more := len(faults) - maxNamed; more > 0 {
		faults = append(faults[:maxNamed], fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("the tree differs from its manifest: %s", strings.Join(faults, ", "))
}

// list returns the entries at and under root, in a fixed order, without digests.
func list(root string) ([]entry, error) {
	var entries []entry
	err := filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if len(entries) == maxEntries {
			return fmt.Errorf("more than %d entries, among them %q", maxEntries, path)
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		e := entry{Kind: kindOf(info.Mode())}
		if info.Mode().IsRegular() {
			e.Bytes = info.Size()
		}
		e.Path, err = filepath.Rel(root, path)
		entries = append(entries, e)
		return err
	})
	return entries, err
}

func kindOf(mode fs.FileMode) kind {
	switch {
	case mode.IsDir():
		return directory
	case mode&fs.ModeSymlink != 0:
		return link
	case !mode.IsRegular():
		return special
	case mode&0o100 != 0:
		return executable
	default:
		return plainFile
	}
}

// hashAll fills in the digests, spreading the chunks over all cores.
func (f format) hashAll(ctx context.Context, root string, entries []entry) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	chunkSums := make([][]byte, len(entries))
	for i, e := range entries {
		chunks := (e.Bytes + chunkBytes - 1) / chunkBytes
		chunkSums[i] = make([]byte, chunks*sha256.Size)
		for n := range chunks {
			group.Go(func() error {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				return f.hashChunk(filepath.Join(root, e.Path), n, chunkSums[i][n*sha256.Size:])
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, sums := range chunkSums {
		if len(sums) > 0 {
			sum := sha256.Sum256(sums)
			entries[i].Digest = hex.EncodeToString(sum[:])
		}
	}
	return nil
}

func (f format) hashChunk(path string, n int64, sum []byte) error {
	file, err := open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	digest := f.newHash()
	_, err = io.Copy(digest, io.NewSectionReader(file, n*chunkBytes, chunkBytes))
	copy(sum, digest.Sum(nil))
	return err
}

// open neither follows a link nor waits for a FIFO's writer.
func open(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}

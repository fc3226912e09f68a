package checkpoint

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/spec/wire"
)

// secretNames are files and folders that usually hold a credential. They are packed only if the repository tracks them.
var secretNames = []string{
	".git-credentials", ".netrc", ".npmrc", ".pypirc", ".env", ".env.*", ".envrc", ".ssh", ".aws", ".gnupg",
	"id_rsa", "id_ecdsa", "id_ed25519", "*.key", "*.pem", "fleet.db*", "owners.db*",
}

// Package is a person's checkout as a seed: what a checkpoint would hold of it, less what may be a credential.
type Package struct {
	wire.Seed
	// Subfolder is its path in a repository that holds more.
	Subfolder string

	dir      string
	entries  []unread
	withheld []string
}

// Pack lists a folder, whose path holds no links, and refuses one that a host would. It reads no content yet.
func Pack(ctx context.Context, dir string) (*Package, error) {
	at, err := newSite(dir, nil)
	if err != nil {
		return nil, err
	}
	var root node
	if err := (&scanner{site: at, last: &snapshot{}}).run(ctx, &root); err != nil {
		return nil, err
	}
	p, in := &Package{Subfolder: at.Subfolder, dir: dir}, at.outerScope(ctx)
	var count tally
	root.each("", func(parent string, n *node) {
		switch path := parent + n.Name; {
		case err != nil, n.Omitted == ignored, isGits(path):
		case n.State.isFile() && mayBeSecret(path) && !in.tracks(path):
			p.withheld = append(p.withheld, path)
		case n.Omitted != "" && n.State.Size <= wire.MaxSeedFileBytes:
			err = fmt.Errorf("%s is %s", show(path), n.Omitted)
		default:
			p.entries, err = append(p.entries, unread{path, n}), count.add(path, n.State.isFile(), n.State.Size)
		}
	})
	if p.Seed = count.Seed; err != nil {
		return nil, fmt.Errorf("%w; what .gitignore or .git/info/exclude names is left out", err)
	}
	return p, nil
}

func mayBeSecret(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool {
		return slices.ContainsFunc(secretNames, func(pattern string) bool { return glob{pattern: pattern}.matches(name) })
	})
}

// Remarks says what is left out though Git does not ignore it, or is "".
func (p *Package) Remarks() string {
	if len(p.withheld) == 0 {
		return ""
	}
	return list("Not sent, since they may hold credentials and Git does not track them:", showAll(p.withheld))
}

// Archive writes the files as they are now. After a failure the stream has no end, so no host takes it.
func (p *Package) Archive(to io.Writer) error {
	root, err := os.OpenRoot(p.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	compressed, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // The level is valid.
	archive, buffer := tar.NewWriter(compressed), make([]byte, 64<<10)
	for _, entry := range p.entries {
		if err := entry.archive(root, archive, buffer); err != nil {
			return fmt.Errorf("%s: %w", show(entry.path), err)
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return compressed.Close()
}

func (f unread) archive(root *os.Root, to *tar.Writer, buffer []byte) (err error) {
	// Only this format takes a name that is not text.
	header := &tar.Header{Name: f.path, Mode: int64(f.State.Mode & 0o777), Typeflag: tar.TypeDir, Format: tar.FormatGNU}
	if f.State.isFolder() {
		return to.WriteHeader(header)
	}
	if f.State.isLink() {
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = root.Readlink(f.path)
		return cmp.Or(err, to.WriteHeader(header))
	}
	file, err := root.OpenFile(f.path, unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag, header.Size = tar.TypeReg, f.State.Size
	if err := to.WriteHeader(header); err != nil {
		return err
	}
	copied, err := io.CopyBuffer(to, io.LimitReader(file, header.Size+1), buffer)
	if errors.Is(err, tar.ErrWriteTooLong) || err == nil && copied < header.Size {
		return errors.New("it changed while it was being sent")
	}
	return err
}

package checkpoint

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/spec/wire"
)

// tally holds a seed to its limits, on both sides.
type tally struct {
	wire.Seed
	entries int
}

func (t *tally) add(path string, file bool, size int64) error {
	if t.entries++; file {
		t.Files, t.Bytes = t.Files+1, t.Bytes+size
	}
	switch {
	case size > wire.MaxSeedFileBytes:
		return fmt.Errorf("%s is larger than the limit of %d MiB for a file", show(path), wire.MaxSeedFileBytes>>20)
	case t.Bytes > wire.MaxSeedBytes:
		return fmt.Errorf("the files come to more than the limit of %d GiB", wire.MaxSeedBytes>>30)
	case t.entries > wire.MaxSeedEntries:
		return fmt.Errorf("there are more than the limit of %d files and folders", wire.MaxSeedEntries)
	}
	return nil
}

// isGits reports whether a path is in a repository's own folder, where settings and hooks would come from.
func isGits(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return strings.EqualFold(name, gitName) })
}

// unpacker writes an archive into an empty folder, and each content to the store as it passes.
type unpacker struct {
	tally
	root  *os.Root
	store importer
	// folders are those that it has made. It writes in no other, and so through no link.
	folders map[string]bool
	// index lists the files for git update-index.
	index strings.Builder
}

func (u *unpacker) unpack(compressed io.Reader) error {
	stream, err := gzip.NewReader(compressed)
	if err != nil {
		return err
	}
	u.folders = map[string]bool{".": true}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && header.Typeflag != tar.TypeXGlobalHeader {
			err = u.entry(header, archive)
		}
		if err != nil {
			return err
		}
	}
	// An archive that is cut between two entries looks whole. Only the checksum after it tells.
	const maxPadding = 1 << 20
	if _, err = io.CopyN(io.Discard, stream, maxPadding); errors.Is(err, io.EOF) {
		return nil
	} else if err == nil {
		err = errors.New("more follows the end of the archive")
	}
	return err
}

func (u *unpacker) entry(header *tar.Header, content io.Reader) (err error) {
	name, mode := path.Clean(header.Name), fs.FileMode(header.Mode).Perm()
	switch {
	case !filepath.IsLocal(name), isGits(name), len(name) >= unix.PathMax:
		return fmt.Errorf("%s is outside the workspace, or in .git", show(header.Name))
	case header.Typeflag == tar.TypeDir:
		return u.folder(name, mode)
	}
	if err := errors.Join(u.add(name, true, header.Size), u.folder(path.Dir(name), 0o755)); err != nil {
		return err
	}
	var s state
	switch header.Typeflag {
	case tar.TypeReg:
		s.Mode = unix.S_IFREG | uint32(mode)
		s.Object, err = u.file(name, mode, content, header.Size)
	case tar.TypeSymlink:
		if s.Mode, err = unix.S_IFLNK, u.root.Symlink(header.Linkname, name); err == nil {
			s.Object, err = u.store.add(strings.NewReader(header.Linkname), int64(len(header.Linkname)))
		}
	default:
		err = fmt.Errorf("%s is no file, folder or symbolic link", show(name))
	}
	u.index.WriteString(s.indexLine(name))
	return err
}

func (u *unpacker) folder(name string, mode fs.FileMode) error {
	if u.folders[name] {
		return nil
	}
	if err := errors.Join(u.add(name, false, 0), u.folder(path.Dir(name), 0o755)); err != nil {
		return err
	}
	u.folders[name] = true
	if err := u.root.Mkdir(name, 0o700); err != nil {
		return err
	}
	return u.root.Chmod(name, mode|0o700)
}

func (u *unpacker) file(name string, mode fs.FileMode, content io.Reader, size int64) (object string, _ error) {
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	object, err = u.store.add(io.TeeReader(content, file), size)
	return object, errors.Join(err, file.Chmod(mode|0o400), file.Close())
}

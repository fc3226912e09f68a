package collect

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/agenthost/agenthost/spec/wire"
)

// documentMagic starts a sealed document. With the lengths that follow it, the
// header has 24 bytes.
const documentMagic = "AWSEAL02"

// sealed describes a document and its three parts.
type sealed struct {
	DocumentSHA256     wire.Hash `json:"documentSha256"`
	DocumentByteLength int64     `json:"documentByteLength"`
	ManifestSHA256     wire.Hash `json:"manifestSha256"`
	ManifestByteLength int64     `json:"manifestByteLength"`
	PatchSHA256        wire.Hash `json:"patchSha256"`
	PatchByteLength    int64     `json:"patchByteLength"`
	PackageSHA256      wire.Hash `json:"packageSha256"`
	PackageByteLength  int64     `json:"packageByteLength"`
}

// document is what capture seals and export prints.
type document struct {
	manifest, patch []byte
	files           fileList
}

// start is the document up to its first file.
func (d document) start() io.Reader {
	head := append(header(documentMagic, int64(len(d.manifest)), int64(len(d.patch))), lengthPrefix(d.files.packageBytes())...)
	return io.MultiReader(bytes.NewReader(head), bytes.NewReader(d.manifest), bytes.NewReader(d.patch), bytes.NewReader(d.files.packageHeader()))
}

// describe hashes the document and each of its parts.
func (d document) describe() (sealed, error) {
	s := sealed{ManifestByteLength: int64(len(d.manifest)), PatchByteLength: int64(len(d.patch))}
	var sums errgroup.Group
	sums.Go(func() (err error) {
		s.DocumentSHA256, s.DocumentByteLength, err = hashAll(io.MultiReader(d.start(), d.files.runs().reader()))
		return err
	})
	sums.Go(func() (err error) {
		s.ManifestSHA256, s.PatchSHA256 = wire.HashBytes(d.manifest), wire.HashBytes(d.patch)
		s.PackageSHA256, s.PackageByteLength, err = hashAll(d.files.pack())
		return err
	})
	err := sums.Wait()
	return s, err
}

// extent is a stretch of a file in a result's folder.
type extent struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Length int64  `json:"length"`
}

// keep writes the document's start into dir, and returns the extents that follow
// it. The files are on disk already, so their spools only move there.
func (d document) keep(dir string) ([]extent, error) {
	out, err := os.OpenFile(filepath.Join(dir, documentName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(out, d.start())
	if err := errors.Join(err, out.Close()); err != nil {
		return nil, err
	}
	var extents []extent
	moved := map[*os.File]bool{}
	for _, r := range d.files.runs() {
		name := filepath.Base(r.spool.Name())
		extents = append(extents, extent{name, r.offset, r.length})
		if !moved[r.spool] {
			moved[r.spool] = true
			if err := errors.Join(r.spool.Chmod(0o400), os.Rename(r.spool.Name(), filepath.Join(dir, name))); err != nil {
				return nil, err
			}
		}
	}
	return extents, nil
}

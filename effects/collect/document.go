package collect

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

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

func seal(path string, m manifest, patch []byte) (sealed, error) {
	text := wire.EncodeAsUpstream(m)
	if len(text) > maxManifestBytes {
		return sealed{}, errWorkspace.because("the manifest is over the limit of %d bytes", maxManifestBytes)
	}
	packageBytes := int64(packageHeaderBytes)
	for _, f := range m.Files {
		packageBytes += fileLengthBytes + f.ByteLength
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return sealed{}, err
	}
	document, pack := newMeter(), newMeter()
	toDocument := io.MultiWriter(out, document)
	toPackage := io.MultiWriter(toDocument, pack)
	// The package's length takes 64 bits, of which the upper half is zero.
	head := header(documentMagic, int64(len(text)), int64(len(patch)), 0, packageBytes)
	err = errors.Join(
		write(toDocument, head), write(toDocument, text), write(toDocument, patch),
		write(toPackage, header(packageMagic, int64(len(m.Files)))), m.Files.writeAll(toPackage, lengthPrefix),
		out.Close(),
	)
	return sealed{
		document.sum(), document.bytes,
		wire.HashBytes(text), int64(len(text)),
		wire.HashBytes(patch), int64(len(patch)),
		pack.sum(), pack.bytes,
	}, err
}

func write(w io.Writer, p []byte) error {
	_, err := w.Write(p)
	return err
}

// export prints the sealed document, and none of it if it is damaged.
func (j job) export(context.Context) error {
	rec, err := j.store.load()
	if errors.Is(err, fs.ErrNotExist) {
		return errWorkspace.because("nothing has been captured for this operation")
	} else if err != nil {
		return err
	}
	in, err := os.Open(filepath.Join(j.store.result, documentName))
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	document := newMeter()
	if _, err := io.Copy(document, in); err != nil {
		return err
	}
	if document.sum() != rec.DocumentSHA256 {
		return errRead.because("the sealed document does not match its receipt")
	}
	_, err = io.Copy(j.stdout, io.NewSectionReader(in, 0, document.bytes))
	return err
}

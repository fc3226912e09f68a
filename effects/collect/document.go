package collect

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"github.com/agenthost/agenthost/spec/wire"
)

// documentMagic starts a sealed document. With the lengths that follow it, the
// header has 24 bytes.
const documentMagic = "AWSCAPT2"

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

// seal writes the document that export prints.
func seal(name string, m manifest, patch []byte) (sealed, error) {
	text := wire.EncodeAsUpstream(m)
	if len(text) > maxManifestBytes {
		return sealed{}, errWorkspace.because("the manifest is over the limit of %d bytes", maxManifestBytes)
	}
	s := sealed{
		ManifestSHA256: wire.HashBytes(text), ManifestByteLength: int64(len(text)),
		PatchSHA256: wire.HashBytes(patch), PatchByteLength: int64(len(patch)),
		PackageByteLength: m.Files.packageBytes(),
	}
	head := append(header(documentMagic, s.ManifestByteLength, s.PatchByteLength), lengthPrefix(s.PackageByteLength)...)
	s.DocumentByteLength = int64(len(head)) + s.ManifestByteLength + s.PatchByteLength + s.PackageByteLength

	out, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return s, err
	}
	pack := sha256.New()
	s.DocumentSHA256, err = copyHashed(out, io.MultiReader(
		bytes.NewReader(head), bytes.NewReader(text), bytes.NewReader(patch), io.TeeReader(m.Files.pack(), pack)))
	s.PackageSHA256 = hashOf(pack.Sum(nil))
	return s, errors.Join(err, out.Close())
}

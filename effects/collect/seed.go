package collect

import (
	"errors"
	"io"
	"os"
)

const (
	seedMagic       = "AWSEED02"
	seedHeaderBytes = 20
)

// seed is the verified input of prepare and capture.
type seed struct {
	manifest
	bundle *os.File
}

// readSeed spools the seed and compares it with its pins, in one pass. It does
// not read on to the end of stdin, which a Kubernetes exec stream may never signal.
func readSeed(stdin io.Reader, src source, work *scratch) (*seed, error) {
	in := newSeedStream(stdin, work)
	want := header(seedMagic, src.BaselineManifestByteLength, src.BundleByteLength, src.packageBytes())
	if err := expect(io.TeeReader(stdin, in.whole), want, "the seed's header"); err != nil {
		return nil, err
	}
	manifestSum, bundleSum := newMeter(), newMeter()
	text, err := in.readPart("manifest", src.BaselineManifestByteLength, manifestSum)
	if err != nil {
		return nil, err
	}
	s := &seed{}
	if s.bundle, err = in.readPart("bundle", src.BundleByteLength, bundleSum); err != nil {
		return nil, err
	}
	pack, err := in.openPart("package", src.packageBytes())
	if err != nil {
		return nil, err
	}
	// A fault in the content is told last, since a broken pin would explain it.
	var fault error
	if s.manifest, fault = readManifest(io.NewSectionReader(text, 0, src.BaselineManifestByteLength), src); fault == nil {
		fault = s.Files.unpack(pack)
	}
	if fault != nil && !errors.Is(fault, errRequest) {
		return nil, fault
	}
	if err := pack.hash(pack.left); err != nil {
		return nil, err
	}
	if err := errors.Join(
		need(in.whole.sum() == src.SeedSHA256, "the seed does not match seedSha256"),
		need(manifestSum.sum() == src.BaselineManifestSHA256, "the manifest does not match baselineManifestSha256"),
		need(bundleSum.sum() == src.BundleSHA256, "the bundle does not match bundleSha256"),
	); err != nil {
		return nil, errRequest.because("%w", err)
	}
	if fault != nil {
		return nil, fault
	}
	return s, s.verifyTree()
}

// verifyTree checks that the files are the tree that the manifest claims.
func (m manifest) verifyTree() error {
	baseline, err := m.Files.snapshot()
	if err != nil {
		return errRequest.because("the seed's manifest: %w", err)
	}
	if baseline.Tree.String() != m.OutputTreeSHA {
		return errRequest.because("the seed's files are tree %s, not baselineTreeSha", baseline.Tree)
	}
	return nil
}

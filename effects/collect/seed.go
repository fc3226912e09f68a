package collect

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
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

// readSeed spools the seed and compares it with its pins. It does not read on to
// the end of stdin, which a Kubernetes exec stream may never signal.
func readSeed(stdin io.Reader, src source, work *scratch) (*seed, error) {
	whole, manifestSum, bundleSum := newMeter(), newMeter(), newMeter()
	want := header(seedMagic, src.BaselineManifestByteLength, src.BundleByteLength, src.packageBytes())
	if err := expect(io.TeeReader(stdin, whole), want, "the seed's header"); err != nil {
		return nil, err
	}
	text, err := spoolPart(work, "manifest", stdin, src.BaselineManifestByteLength, meters{whole, manifestSum})
	if err != nil {
		return nil, err
	}
	s := &seed{}
	var decoding errgroup.Group
	defer func() { _ = decoding.Wait() }()
	decoding.Go(func() (err error) {
		s.manifest, err = readManifest(io.NewSectionReader(text, 0, src.BaselineManifestByteLength), src)
		return err
	})
	if s.bundle, err = spoolPart(work, "bundle", stdin, src.BundleByteLength, meters{whole, bundleSum}); err != nil {
		return nil, err
	}
	pack, err := spoolPart(work, "package", stdin, src.packageBytes(), whole)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(
		need(whole.sum() == src.SeedSHA256, "the seed does not match seedSha256"),
		need(manifestSum.sum() == src.BaselineManifestSHA256, "the manifest does not match baselineManifestSha256"),
		need(bundleSum.sum() == src.BundleSHA256, "the bundle does not match bundleSha256"),
	); err != nil {
		return nil, errRequest.because("%w", err)
	}
	if err := decoding.Wait(); err != nil {
		return nil, err
	}
	if err := s.Files.unpack(pack, src.packageBytes()); err != nil {
		return nil, err
	}
	return s, s.verifyTree()
}

func spoolPart(work *scratch, name string, stdin io.Reader, length int64, sums io.Writer) (*os.File, error) {
	spool, err := work.spool(name)
	if err != nil {
		return nil, err
	}
	_ = unix.Fallocate(int(spool.Fd()), 0, 0, length) // only makes the writes cheaper
	n, err := pump(io.MultiWriter(spool, sums), io.LimitReader(stdin, length))
	if err == nil && n < length {
		err = errRequest.because("the seed ends inside its %s", name)
	}
	return spool, err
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

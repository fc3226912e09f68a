package collect

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/agenthost/agenthost/effects/collect/git"
	"github.com/agenthost/agenthost/spec/wire"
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
	whole := sha256.New()
	stdin = io.TeeReader(stdin, whole)
	if err := expect(stdin, header(seedMagic, src.BaselineManifestByteLength, src.BundleByteLength, src.packageBytes()), "the seed's header"); err != nil {
		return nil, err
	}
	text, manifestSum, err := spoolPart(work, "manifest", stdin, src.BaselineManifestByteLength)
	if err != nil {
		return nil, err
	}
	bundle, bundleSum, err := spoolPart(work, "bundle", stdin, src.BundleByteLength)
	if err != nil {
		return nil, err
	}
	pack, _, err := spoolPart(work, "package", stdin, src.packageBytes())
	if err != nil {
		return nil, err
	}
	if err := errors.Join(
		need(hashOf(whole.Sum(nil)) == src.SeedSHA256, "the seed does not match seedSha256"),
		need(manifestSum == src.BaselineManifestSHA256, "the manifest does not match baselineManifestSha256"),
		need(bundleSum == src.BundleSHA256, "the bundle does not match bundleSha256"),
	); err != nil {
		return nil, errRequest.because("%w", err)
	}
	m, err := readManifest(io.NewSectionReader(text, 0, src.BaselineManifestByteLength), src)
	if err != nil {
		return nil, err
	}
	return &seed{m, bundle}, m.Files.unpack(pack, src.packageBytes())
}

func spoolPart(work *scratch, name string, stdin io.Reader, length int64) (*os.File, wire.Hash, error) {
	spool, err := work.spool(name)
	if err != nil {
		return nil, "", err
	}
	part := &io.LimitedReader{R: stdin, N: length}
	sum, err := copyHashed(spool, part)
	if err == nil && part.N > 0 {
		err = errRequest.because("the seed ends inside its %s", name)
	}
	return spool, sum, err
}

// verifyTree checks that the files are the tree that the manifest claims. It returns a repository that holds that tree.
func (s *seed) verifyTree(ctx context.Context, work *scratch) (git.Repository, error) {
	repo, err := git.Init(ctx, filepath.Join(work.dir, "trees"), s.BranchName, s.BaseSHA)
	if err != nil {
		return repo, err
	}
	tree, err := s.Files.addTree(ctx, repo)
	if err == nil && tree != s.OutputTreeSHA {
		err = errRequest.because("the seed's files are tree %s, not baselineTreeSha", tree)
	}
	return repo, err
}

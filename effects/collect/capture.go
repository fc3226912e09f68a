package collect

import (
	"context"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/agenthost/agenthost/effects/collect/git"
	"github.com/agenthost/agenthost/effects/workspace"
	"github.com/agenthost/agenthost/spec/wire"
)

type captureReceipt struct {
	receiptHead
	OutputTreeSHA string     `json:"outputTreeSha"`
	Outputs       []evidence `json:"outputs"`
	sealed
}

// capture seals the repository as the build left it.
type capture struct {
	job
	work  *scratch
	repo  git.Repository
	found *survey
}

func (j job) beginCapture(ctx context.Context, work *scratch) (finisher, error) {
	c := capture{job: j, work: work}
	var err error
	if c.repo, err = j.initRepository(ctx, work); err != nil {
		return nil, err
	}
	c.found, err = j.survey(ctx, work)
	return func(s *seed) (record, error) { return c.finish(ctx, s) }, err
}

func (c capture) finish(ctx context.Context, s *seed) (record, error) {
	if err := c.found.compare(s.Files); err != nil {
		return record{}, err
	}
	m := s.manifest
	m.Files = c.found.files
	slices.SortFunc(m.Files, func(a, b file) int { return wire.CompareUTF16(a.Path, b.Path) })
	outputs, err := c.observe(m.Files)
	if err != nil {
		return record{}, err
	}

	snapshot, err := m.Files.snapshot()
	if err != nil {
		return record{}, errWorkspace.because("%w", err)
	}
	m.OutputTreeSHA = snapshot.Tree.String()
	d, err := c.compose(ctx, m, s.bundle, snapshot)
	if err != nil {
		return record{}, err
	}
	sums, err := d.describe()
	if err != nil {
		return record{}, err
	}
	receipt, err := encodeReceipt(captureReceipt{c.head(), m.OutputTreeSHA, outputs, sums})
	if err != nil {
		return record{}, err
	}
	extents, err := d.keep(c.work.result)
	return record{Receipt: string(receipt), DocumentSHA256: sums.DocumentSHA256, Extents: extents}, err
}

// compose encodes the manifest while Git makes the patch.
func (c capture) compose(ctx context.Context, m manifest, bundle *os.File, snapshot *git.Snapshot) (document, error) {
	var text []byte
	var encoding sync.WaitGroup
	encoding.Go(func() { text = wire.EncodeAsUpstream(m) })
	patch, err := c.repo.Patch(ctx, bundle, c.copyIndex(ctx), snapshot, maxPatchBytes)
	encoding.Wait()
	if err == nil && len(text) > maxManifestBytes {
		err = errWorkspace.because("the manifest is over the limit of %d bytes", maxManifestBytes)
	}
	return document{text, patch, m.Files}, err
}

// copyIndex reads the bundle's index from where prepare left it.
func (c capture) copyIndex(ctx context.Context) git.IndexCopier {
	return func(path string, maxBytes int64) (io.ReaderAt, error) {
		index, err := c.work.spool("index")
		if err != nil {
			return nil, err
		}
		return index, c.inRepository(func(repo *workspace.Dir) error {
			_, err := repo.Copy(ctx, index, path, maxBytes)
			return err
		})
	}
}

// observe finds the declared outputs among files, which are in the manifest's order.
func (j job) observe(files fileList) ([]evidence, error) {
	var found []evidence
	for _, o := range j.Outputs {
		seen := observation{output: o}
		i, exists := slices.BinarySearchFunc(files, o.RelativePath, func(f file, path string) int { return wire.CompareUTF16(f.Path, path) })
		switch {
		case !exists && o.Required:
			return nil, errWorkspace.because("the required output %q is missing", o.RelativePath)
		case exists && files[i].ByteLength > o.MaximumBytes:
			return nil, errWorkspace.because("%q has %d bytes, and its limit is %d", o.RelativePath, files[i].ByteLength, o.MaximumBytes)
		case exists:
			seen = observation{o, true, files[i].ByteLength, &files[i].SHA256}
		}
		found = append(found, evidence{collector{j.podUID, workspaceContainer}, seen})
	}
	return found, nil
}

package collect

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
)

type captureReceipt struct {
	receiptHead
	OutputTreeSHA string     `json:"outputTreeSha"`
	Outputs       []evidence `json:"outputs"`
	sealed
}

// capture seals the repository as the build left it.
func (j job) capture(ctx context.Context, s *seed, work *scratch) (record, error) {
	repo, err := s.verifyTree(ctx, work)
	if err != nil {
		return record{}, err
	}
	m := s.manifest
	if m.Files, err = j.survey(ctx, s.Files, work); err != nil {
		return record{}, refusal(err)
	}
	slices.SortFunc(m.Files, func(a, b file) int { return wire.CompareUTF16(a.Path, b.Path) })
	outputs, err := j.observe(m.Files)
	if err != nil {
		return record{}, err
	}
	if m.OutputTreeSHA, err = m.Files.addTree(ctx, repo); err != nil {
		return record{}, err
	}
	patch, err := repo.Patch(ctx, s.bundle, m.OutputTreeSHA, maxPatchBytes)
	if err != nil {
		return record{}, err
	}
	sums, err := seal(filepath.Join(work.result, documentName), m, patch)
	if err != nil {
		return record{}, err
	}
	receipt, err := encodeReceipt(captureReceipt{j.head(), m.OutputTreeSHA, outputs, sums})
	return record{Receipt: string(receipt), DocumentSHA256: sums.DocumentSHA256}, err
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

package collect

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/agenthost/agenthost/effects/workspace"
	"github.com/agenthost/agenthost/spec/wire"
)

const outputContainer = "buildtest-collector"

type outputRequest struct {
	request
	MaximumTotalBytes int64 `json:"maximumTotalBytes"`
}

func (r outputRequest) validate() error {
	return errors.Join(
		need(r.MaximumTotalBytes >= 1 && r.MaximumTotalBytes <= maxTotalBytes, "maximumTotalBytes must be 1 to %d", maxTotalBytes),
		r.validateWithin(r.MaximumTotalBytes),
	)
}

// outputReceipt is printed with evidence for outputs. Its own hash covers the
// form with bare observations and no hash.
type outputReceipt[T observation | evidence] struct {
	ContractVersion int `json:"contractVersion"`
	operation
	collector
	Outputs        []T       `json:"outputs"`
	ManifestSHA256 wire.Hash `json:"manifestSha256,omitzero"`
}

// collectOutputs is the v1 collector: it hashes the declared outputs in place.
func collectOutputs(ctx context.Context, arg, podUID string, stdout io.Writer) error {
	req, err := decodeRequest[outputRequest](arg)
	if err != nil {
		return err
	}
	found, err := req.observe(ctx)
	if err != nil {
		return err
	}
	by := collector{podUID, outputContainer}
	hashed := wire.EncodeAsUpstream(outputReceipt[observation]{1, req.operation, by, found, ""})
	receipt := outputReceipt[evidence]{1, req.operation, by, nil, wire.HashBytes(hashed)}
	for _, o := range found {
		receipt.Outputs = append(receipt.Outputs, evidence{by, o})
	}
	text, err := encodeReceipt(receipt)
	if err != nil {
		return err
	}
	return printLine(stdout, text)
}

func (r outputRequest) observe(ctx context.Context) ([]observation, error) {
	root, err := workspace.OpenMount(r.WorkspaceMountPath)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	var found []observation
	left := r.MaximumTotalBytes
	for _, o := range r.Outputs {
		switch content, err := root.Copy(ctx, io.Discard, o.RelativePath, min(o.MaximumBytes, left)); {
		case errors.Is(err, fs.ErrNotExist): // Environment judges a missing file, required or not
			found = append(found, observation{output: o})
		case err != nil:
			return nil, err
		default:
			found = append(found, observation{o, true, content.Bytes, new(hashOf(content.SHA256[:]))})
			left -= content.Bytes
		}
	}
	return found, nil
}

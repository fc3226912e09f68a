package port

import (
	"context"
	"io"

	"github.com/agenthost/agenthost/spec/wire"
)

// Checkout is the workspace as a person elsewhere knows it: files that go in once, and changes that come out.
type Checkout interface {
	// Unpack fills an empty workspace from an archive. From its start until Accept, no turn may run.
	Unpack(ctx context.Context, archive io.Reader, subfolder string) (wire.Seed, error)
	Accept(context.Context) error

	Checkpoints(context.Context) ([]wire.ChangeSet, error)
	Changes(ctx context.Context, turn string) ([]wire.ChangedFile, error)
	// Patch is what a turn changed, or all of them if turn is "". The caller closes it.
	Patch(ctx context.Context, turn string) (patch io.ReadCloser, remarks string, err error)
}

package door

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

// readsAtOnce hides the waits for the database, and leaves half of its usual pool to the hosts' checks.
const readsAtOnce = 4

// readEach returns what read makes of each session, in order.
func readEach[T any](ctx context.Context, d *Door, ids []wire.UUID, read func(owners.Session) (T, error)) ([]T, error) {
	all := make([]T, len(ids))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(readsAtOnce)
	for i, id := range ids {
		readers.Go(func() (err error) {
			all[i], err = read(d.options.Owners.Session(ctx, id))
			return err
		})
	}
	return all, readers.Wait()
}

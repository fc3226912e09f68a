// Package await has the ways of waiting that the runner's packages share.
package await

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// For returns once some time has passed, or with the cause that ended ctx.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Until goes by the wall clock, which runs on while a sandbox or a laptop is paused. Timers do not.
func Until(ctx context.Context, due time.Time) error {
	for due = due.Round(0); time.Until(due) > 0; {
		if err := For(ctx, min(time.Until(due), time.Second)); err != nil {
			return err
		}
	}
	return nil
}

// atOnce bounds the calls to an owner that one job has out.
const atOnce = 16

// Each calls f for several inputs at once. It keeps their order, and stops at the first error.
func Each[In, Out any](ctx context.Context, inputs []In, f func(context.Context, In) (Out, error)) ([]Out, error) {
	outputs := make([]Out, len(inputs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, input := range inputs {
		group.Go(func() (err error) {
			outputs[i], err = f(ctx, input)
			return err
		})
	}
	return outputs, group.Wait()
}

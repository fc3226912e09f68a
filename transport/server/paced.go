package server

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

// paced does work that anonymous callers can ask for, one run at a time and at a
// bounded rate. A caller that may not start a run gets the latest one's outcome.
type paced struct {
	limiter *rate.Limiter // its burst is at least 1, so the first caller starts a run
	timeout time.Duration
	work    func(context.Context) error

	flight singleflight.Group
	latest error // used only within the flight
}

func (p *paced) run(ctx context.Context) error {
	select {
	case outcome := <-p.startOrJoin():
		return outcome.Err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *paced) startOrJoin() <-chan singleflight.Result {
	return p.flight.DoChan("", func() (any, error) {
		if p.limiter.Allow() {
			// The run is shared, so it does not end when its first caller leaves.
			ctx, cancel := context.WithTimeout(context.Background(), p.timeout)
			defer cancel()
			p.latest = p.work(ctx)
		}
		return nil, p.latest
	})
}

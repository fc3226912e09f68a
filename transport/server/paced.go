package server

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// paced does work that anonymous callers can ask for, one run at a time and at a
// bounded rate. A caller that may not start a run gets the latest one's outcome.
type paced struct {
	limiter *rate.Limiter // its burst is at least 1, so the first caller starts a run
	timeout time.Duration
	work    func(context.Context) error

	mu     sync.Mutex
	latest *outcome
}

type outcome struct {
	done chan struct{}
	err  error
}

func (p *paced) run(ctx context.Context) error {
	o := p.startOrJoin()
	select {
	case <-o.done:
		return o.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *paced) startOrJoin() *outcome {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest != nil && p.latest.pending() || !p.limiter.Allow() {
		return p.latest
	}
	o := &outcome{done: make(chan struct{})}
	p.latest = o
	go func() {
		// The run is shared, so it does not end when its first caller leaves.
		ctx, cancel := context.WithTimeout(context.Background(), p.timeout)
		defer cancel()
		o.err = p.work(ctx)
		close(o.done)
	}()
	return o
}

func (o *outcome) pending() bool {
	select {
	case <-o.done:
		return false
	default:
		return true
	}
}

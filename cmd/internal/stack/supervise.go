package stack

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/agenthost/agenthost/cmd/internal/owners"
)

func (s *Stack) wakeSupervisor() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Supervise replaces the host whenever it is lost, until ctx or the stack ends.
// A session that is suspended, or was revoked on purpose, is left as it is.
func (s *Stack) Supervise(ctx context.Context) {
	// A host that lasted this long was no part of a crash loop.
	const steady = 30 * time.Second
	ctx, leave := within(ctx, s.life)
	defer leave()
	delay := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMultiplier(2), backoff.WithMaxInterval(steady), backoff.WithMaxElapsedTime(0))
	for ctx.Err() == nil {
		began := time.Now()
		s.awaitLoss(ctx)
		if time.Since(began) > steady {
			delay.Reset()
		}
		for sleepUntil(ctx, time.Now().Add(delay.NextBackOff())) {
			err := s.alone(ctx, s.replaceLost)
			if err == nil || ctx.Err() != nil {
				break
			}
			s.report("The new host failed, so another will be tried: %v", err)
		}
	}
}

// awaitLoss returns when the session may need a host, or ctx ends.
func (s *Stack) awaitLoss(ctx context.Context) {
	for {
		var lost <-chan struct{}
		status, err := s.Owners.Status()
		switch h := s.Host(); {
		case err != nil || wanted(status) && h == nil:
			return
		case wanted(status):
			lost = h.life.Done()
		}
		select {
		case <-s.changed:
		case <-lost:
			return
		case <-ctx.Done():
			return
		}
	}
}

func wanted(status owners.Status) bool { return !status.Suspended && len(status.Revoked) == 0 }

func (s *Stack) replaceLost(ctx context.Context, status owners.Status) error {
	h := s.Host()
	if !wanted(status) || h != nil && h.life.Err() == nil {
		return nil
	}
	if h != nil {
		s.report("Replacing host %d: %v", h.PID, context.Cause(h.life))
	}
	return s.launch(ctx)
}

func (s *Stack) report(format string, args ...any) {
	_, _ = fmt.Fprintf(s.options.Progress, format+"\n", args...) // Losing the line must not stop the work.
}

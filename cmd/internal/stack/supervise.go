package stack

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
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
	// A host that lasted this long, or was given a turn, was no part of a crash loop.
	const steady = 30 * time.Second
	ctx, leave := within(ctx, s.life)
	defer leave()
	delay := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMaxInterval(10*time.Second), backoff.WithMaxElapsedTime(0))
	for turns := 0; ; {
		began := time.Now()
		status := s.awaitLoss(ctx)
		if status.ModelTurns > turns || time.Since(began) > steady {
			delay.Reset()
		}
		turns = status.ModelTurns
		if !sleepUntil(ctx, time.Now().Add(delay.NextBackOff())) {
			return
		}
		if err := s.alone(ctx, s.replaceLost); err != nil && ctx.Err() == nil {
			s.report("The new host failed, so another will be tried: %v", err)
		}
	}
}

// awaitLoss returns when the session may need a host, or ctx ends.
func (s *Stack) awaitLoss(ctx context.Context) owners.Status {
	for {
		h := s.Host()
		status, err := s.Owners.Status()
		if err != nil || ctx.Err() != nil || needsHost(status, h) {
			return status // If the owners failed, the replacement will too, and report it.
		}
		var lost <-chan struct{}
		if h != nil && wanted(status) {
			lost = h.life.Done()
		}
		select {
		case <-s.changed:
		case <-lost:
		case <-ctx.Done():
		}
	}
}

func wanted(status owners.Status) bool { return !status.Suspended && len(status.Revoked) == 0 }

func needsHost(status owners.Status, h *Host) bool {
	return wanted(status) && (h == nil || h.life.Err() != nil)
}

func (s *Stack) replaceLost(ctx context.Context, status owners.Status) error {
	h := s.Host()
	if !needsHost(status, h) {
		return nil
	}
	if h != nil {
		s.report("Replacing host %d: %v", h.PID, context.Cause(h.life))
	}
	return s.launch(ctx)
}

func (s *Stack) report(format string, args ...any) {
	_, _ = fmt.Fprintln(s.options.Progress, terminal.Clean(fmt.Sprintf(format, args...))) // Losing the line must not stop the work.
}

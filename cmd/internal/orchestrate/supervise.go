package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/agenthost/agenthost/effects/await"
)

// Supervise replaces the host whenever it is lost, until ctx or the session ends.
// A session that is suspended, or was revoked on purpose, is left as it is.
func (s *Session) Supervise(ctx context.Context) {
	// A host that lasted this long, or was given a turn, was no part of a crash loop.
	const steady = 30 * time.Second
	ctx, leave := within(ctx, s.life)
	defer leave()
	delay := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMaxInterval(10*time.Second), backoff.WithMaxElapsedTime(0))
	s.notice()
	for turns := 0; ; {
		began := time.Now()
		select {
		case <-s.fell:
		case <-ctx.Done():
		}
		known, _ := s.options.Owners.Status() // If the owners fail, so will the replacement, which reports it.
		if known.ModelTurns > turns || time.Since(began) > steady {
			delay.Reset()
		}
		turns = known.ModelTurns
		if await.For(ctx, delay.NextBackOff()) != nil {
			return
		}
		if err := s.ask(ctx, heal, nil, ready, suspended, revoked); err != nil && ctx.Err() == nil {
			s.options.Report("The new host failed, so another will be tried: %v", err)
		}
	}
}

// watch gives up a host that is frozen or stuck. It counts probes that time out, not the time that passes, so that a
// laptop's sleep costs at most one. A refused connection is no silence: the host is stopping, and its exit will tell.
func (h *Host) watch() {
	const probes = 3
	silence := h.session.options.Silence
	for missed := 0; h.life.Err() == nil; {
		ctx, cancel := context.WithTimeout(h.life, silence/probes)
		if missed++; !errors.Is(h.anonymous.Live(ctx), context.DeadlineExceeded) {
			missed = 0
		}
		<-ctx.Done()
		cancel()
		if missed == probes {
			h.end(fmt.Errorf("the host has not answered for %s", silence))
		}
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/copilot/manifest"
)

// starts are the times of new processes on new sessions.
type starts struct {
	live, answered           [subjects]samples
	configured, verification samples
}

func (c *goalsCmd) start(ctx context.Context, l *lab, r *report) error {
	var s starts
	for range 3 * c.Rounds {
		err := errors.Join(
			s.verification.time(func() error { _, err := manifest.Verify(ctx, l.runtimeDir); return err }),
			s.ofBare(ctx, l, bareSDK), s.ofBare(ctx, l, hookedSDK), s.ofStock(ctx, l),
			l.withOwners(ctx, stack.Options{}, func(owners *stack.Stack) error { return s.ofPooledHost(ctx, owners) }),
			l.withOwners(ctx, stack.Options{}, func(owners *stack.Stack) error { return s.ofColdHost(ctx, owners) }),
		)
		if err != nil {
			return err
		}
	}
	cold := s.answered[agentHost]
	r.judge("Process start to live", milliseconds, s.live[agentHost].median(), 25, 15)
	r.judge("Configure to first answer, host already started", milliseconds, s.configured.median(), 120, 70)
	r.judge("Process start to first answer, beyond the manifest check", milliseconds, cold.minus(s.verification).median(), 120, 70)
	r.beside.add(fmt.Sprintf("Start to live, p50 of %d", len(cold)), "", "", ms(s.live[stockServer].median()), ms(s.live[agentHost].median()))
	row := []string{fmt.Sprintf("Start to first answer, p50 of %d", len(cold))}
	for _, times := range s.answered {
		row = append(row, ms(times.median()))
	}
	r.beside.add(row...)
	r.details.add(fmt.Sprintf("The manifest check alone, p50 of %d", len(cold)), ms(s.verification.median()))
	return nil
}

// firstAnswer runs a turn, and adds the time since began.
func firstAnswer(ctx context.Context, send sender, began time.Time, into *samples) error {
	err := send.check(ctx, textTurn)
	into.add(time.Since(began))
	return err
}

func (s *starts) ofBare(ctx context.Context, l *lab, subject int) error {
	began := time.Now()
	b, err := l.startBare(ctx, bareOptions{hooked: subject == hookedSDK})
	if err != nil {
		return err
	}
	defer b.close()
	return firstAnswer(ctx, b.send, began, &s.answered[subject])
}

func (s *starts) ofStock(ctx context.Context, l *lab) error {
	began := time.Now()
	server, err := l.startStock()
	if err != nil {
		return err
	}
	defer server.close()
	if err := server.live(); err != nil {
		return err
	}
	s.live[stockServer].add(time.Since(began))
	return firstAnswer(ctx, server.send, began, &s.answered[stockServer])
}

// ofPooledHost starts a host, and configures it only once it has come to rest.
func (s *starts) ofPooledHost(ctx context.Context, owners *stack.Stack) error {
	var host *stack.Host
	if err := s.live[agentHost].time(func() (err error) {
		if host, err = owners.Spawn(); err != nil {
			return err
		}
		return host.Client().Live(ctx)
	}); err != nil {
		return err
	}
	if err := awaitIdle(ctx, host.PID); err != nil {
		return err
	}
	began := time.Now()
	if err := host.Activate(ctx); err != nil {
		return err
	}
	return firstAnswer(ctx, toHost(owners), began, &s.configured)
}

func (s *starts) ofColdHost(ctx context.Context, owners *stack.Stack) error {
	began := time.Now()
	if err := owners.Replace(ctx); err != nil {
		return err
	}
	return firstAnswer(ctx, toHost(owners), began, &s.answered[agentHost])
}

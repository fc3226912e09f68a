package main

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
)

// Both latencies are above zero, so that the timer's overshoot and the work that hides behind a wait cancel out.
const nearLatency, farLatency = 10 * time.Millisecond, 30 * time.Millisecond

// waits are the times that depend on the owners' latency.
type waits struct{ ready, text, unbound, oneTool, tenTools samples }

// trips counts serial round trips as the slope of latency against the owners' latency.
func (c *goalsCmd) trips(ctx context.Context, l *lab, r *report) error {
	var near, far waits
	for range c.Rounds {
		if err := near.measure(ctx, l, nearLatency); err != nil {
			return err
		}
		if err := far.measure(ctx, l, farLatency); err != nil {
			return err
		}
	}
	slope := func(near, far samples) float64 {
		return (far.median() - near.median()) / float64((farLatency - nearLatency).Milliseconds())
	}
	text := slope(near.text, far.text)
	r.judge("Serial round trips, workflow-bound text turn", roundTrips, text, 12, 10)
	r.judge("The same, unbound", roundTrips, slope(near.unbound, far.unbound), 12, 9)
	r.judge("Added by one tool call", roundTrips, slope(near.oneTool, far.oneTool)-text, 3, 2)
	r.judge("Added by ten parallel tool calls", roundTrips, slope(near.tenTools, far.tenTools)-text, 3, 2)
	r.judge("Serial round trips, configure to ready", roundTrips, slope(near.ready, far.ready), 15, 12)
	return nil
}

func (w *waits) measure(ctx context.Context, l *lab, latency time.Duration) error {
	type timed struct {
		exchange
		into *samples
	}
	// The first turn opens connections, and is not kept.
	session := func(unbound bool, turns ...timed) error {
		return l.withOwners(ctx, stack.Options{Terms: terms.Terms{Owners: owners.Options{Unbound: unbound}}, OwnerLatency: latency}, func(s *stack.Stack) error {
			host, err := s.Spawn()
			if err != nil {
				return err
			}
			if err := awaitIdle(ctx, host.PID); err != nil {
				return err
			}
			if err := w.ready.time(func() error { return host.Activate(ctx) }); err != nil {
				return err
			}
			for _, turn := range turns {
				if err := turn.into.time(func() error { return toHost(s).check(ctx, turn.exchange) }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	var dropped samples
	if err := session(false, timed{viewTurn(10), &dropped}, timed{textTurn, &w.text}, timed{viewTurn(1), &w.oneTool}, timed{viewTurn(10), &w.tenTools}); err != nil {
		return err
	}
	return session(true, timed{textTurn, &dropped}, timed{textTurn, &w.unbound})
}

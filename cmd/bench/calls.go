package main

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/stack"
)

// calls counts the requests that reach the owners. What a slow model adds to a turn's is the rate while it works.
func (c *goalsCmd) calls(ctx context.Context, l *lab, r *report) error {
	const turns, thinking = 10, 5 * time.Second
	return l.withHost(ctx, stack.Options{}, func(s *stack.Stack) error {
		var count atomic.Int64
		s.Owners.SetFront(func(_ string, routes http.Handler, w http.ResponseWriter, r *http.Request) {
			count.Add(1)
			routes.ServeHTTP(w, r)
		})
		if err := toHost(s).talk(ctx, turns); err != nil {
			return err
		}
		quick := float64(count.Swap(0)) / turns
		if err := toHost(s).check(ctx, slowTurn(thinking)); err != nil {
			return err
		}
		r.judge("Calls to our own owners for a text turn", calls, quick, 25, 18)
		r.judge("Calls a second while a model works", calls, (float64(count.Load())-quick)/thinking.Seconds(), 2, 2)
		return nil
	})
}

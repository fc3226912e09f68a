// Package wallclock waits by the time of day. Timers stand still while a
// sandbox or a laptop is paused, and a credential's expiry does not.
package wallclock

import (
	"context"
	"time"
)

// SleepUntil returns when due has come, or with the cause if ctx ends first.
func SleepUntil(ctx context.Context, due time.Time) error {
	const glance = time.Second
	for due = due.Round(0); ctx.Err() == nil && time.Now().Before(due); {
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(due), glance)):
		}
	}
	return context.Cause(ctx)
}

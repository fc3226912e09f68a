package model

import (
	"context"
	"sync"
	"time"
)

// watchdog calls a function once nothing has happened for too long.
type watchdog struct {
	limit time.Duration

	mu     sync.Mutex
	timer  *time.Timer
	pauses int
}

// newWatchdog watches until ctx ends.
func newWatchdog(ctx context.Context, limit time.Duration, expired func()) *watchdog {
	w := &watchdog{limit: limit, timer: time.AfterFunc(limit, expired)}
	context.AfterFunc(ctx, w.pause)
	return w
}

func (w *watchdog) reset()  { w.restart(0) }
func (w *watchdog) pause()  { w.restart(+1) }
func (w *watchdog) resume() { w.restart(-1) }

func (w *watchdog) restart(pauses int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pauses += pauses; w.pauses > 0 {
		w.timer.Stop()
	} else {
		w.timer.Reset(w.limit)
	}
}

package door

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/agenthost/agenthost/spec/wire"
)

// maxOpen bounds one user's open requests, streams included.
const maxOpen = 1024

// limits are this replica's own, so that a flood is refused before it reaches the database.
type limits struct {
	perMinute int

	mu    sync.Mutex
	users map[wire.UUID]*traffic
	swept time.Time
}

type traffic struct {
	*rate.Limiter
	open int
}

func newLimits(perMinute int) *limits {
	return &limits{perMinute: perMinute, users: map[wire.UUID]*traffic{}}
}

// enter counts a request until leave is called. A minute's worth may come at once.
func (l *limits) enter(user wire.UUID) (leave func(), _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.swept) > time.Minute {
		l.swept = time.Now()
		maps.DeleteFunc(l.users, func(_ wire.UUID, t *traffic) bool { return t.open == 0 && t.Tokens() >= float64(l.perMinute) })
	}
	t := l.users[user]
	if t == nil {
		t = &traffic{Limiter: rate.NewLimiter(rate.Limit(l.perMinute)/60, l.perMinute)}
		l.users[user] = t
	}
	if t.open >= maxOpen || !t.Allow() {
		return nil, wire.Errorf(wire.CodeRateLimitExceeded, "a user may make %d requests a minute, and have %d open", l.perMinute, maxOpen)
	}
	t.open++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		t.open--
	}, nil
}

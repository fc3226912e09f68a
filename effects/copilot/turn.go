package copilot

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/github/copilot-sdk/go"

	netgate "github.com/agenthost/agenthost/effects/gate/net"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

var errTurnOver = wire.Errorf(wire.CodeNativeTurnUnavailable, "no turn is running")

// turn is what model requests, tool calls and the event goroutine share during
// one Send.
type turn struct {
	ctx     context.Context
	stop    context.CancelCauseFunc
	guard   native.Turn
	users   sync.WaitGroup // goroutines that may call the guard
	changed chan struct{}  // signals a change to the transcript
	// settling is set once the turn is being brought to rest. Each event restarts it.
	settling atomic.Pointer[time.Timer]
	// approved has the callKey of each MCP call that may run, once.
	approved sync.Map
	// undecided counts the permission requests that are being decided.
	undecided atomic.Int64

	mu         sync.Mutex
	closed     bool
	transcript transcript
	screened   map[callKey]int              // calls that passed the hook and await permission
	refused    map[netgate.Destination]bool // those that the person was told of
}

func newTurn(ctx context.Context, guard native.Turn) *turn {
	t := &turn{guard: guard, changed: make(chan struct{}, 1), screened: map[callKey]int{}, refused: map[netgate.Destination]bool{}}
	t.ctx, t.stop = context.WithCancelCause(ctx)
	t.transcript.report, t.transcript.commands = t.reportLocked, map[string]string{}
	return t
}

// enter reports whether the guard may still be called. If so, the turn does not
// close until leave. A nil turn admits nobody.
func (t *turn) enter() bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || t.ctx.Err() != nil {
		return false
	}
	t.users.Add(1)
	return true
}

func (t *turn) leave() { t.users.Done() }

// close returns once only the goroutine of Send can call the guard.
func (t *turn) close() {
	t.stop(errTurnOver)
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.users.Wait()
}

func (t *turn) reportLocked(progress native.Progress) {
	if !t.closed {
		t.guard.Report(progress)
	}
}

func (t *turn) observe(event sdk.SessionEvent) {
	t.guard.Advanced()
	if silence := t.settling.Load(); silence != nil {
		silence.Reset(settleBudget)
	}
	t.mu.Lock()
	err := t.transcript.add(event)
	t.mu.Unlock()
	if err != nil {
		t.stop(err)
	}
	if movesTurn(event) {
		signal(t.changed)
	}
}

// signal wakes the reader of a channel of capacity one, without blocking.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// is tests a condition under the lock.
func (t *turn) is(condition func(*transcript) bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return condition(&t.transcript)
}

// await reports whether the condition came to hold before ctx ended.
func (t *turn) await(ctx context.Context, condition func(*transcript) bool) bool {
	for ctx.Err() == nil {
		if t.is(condition) {
			return true
		}
		select {
		case <-t.changed:
		case <-ctx.Done():
		}
	}
	return false
}

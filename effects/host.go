// Package effects runs the pure core of package states against the world.
// One goroutine owns the core and never blocks; each command runs as a job on
// a goroutine of its own and reports back. Files pair with those of states.
package effects

import (
	"context"
	"sync/atomic"

	"github.com/cenkalti/backoff/v4"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// inboxSize only smooths bursts: senders wait when it is full, and the loop never sends.
const inboxSize = 256

// Host is one running agent host. Its methods are safe for concurrent use.
type Host struct {
	options Options
	inbox   chan func()
	stopped chan struct{}
	lastID  atomic.Uint64

	held         *holdings
	conversation conversation
	tasks        *taskTable

	// The rest belongs to the goroutine of Run.
	core     *states.Host
	calls    map[states.RequestID]*call
	running  map[states.Job]context.CancelCauseFunc
	backoffs map[fsm.ID]backoff.BackOff
	recorder *recorder
	// ended is why the host stopped by itself.
	ended *wire.Error
}

// New returns a host that does nothing until Run is called.
func New(options Options) *Host {
	return &Host{
		options:  options,
		inbox:    make(chan func(), inboxSize),
		stopped:  make(chan struct{}),
		held:     newHoldings(),
		tasks:    newTaskTable(options.Core.Limits),
		core:     states.New(options.Core),
		calls:    map[states.RequestID]*call{},
		running:  map[states.Job]context.CancelCauseFunc{},
		backoffs: map[fsm.ID]backoff.BackOff{},
		recorder: newRecorder(options.Observer),
	}
}

// Run serves until ctx ends, and then drains, settles and releases what it
// holds. It returns an error if the host had to end by itself.
func (h *Host) Run(ctx context.Context) error {
	terminate := ctx.Done()
	for {
		select {
		case <-h.stopped:
			if h.ended != nil {
				return h.ended
			}
			return nil
		case <-terminate:
			terminate = nil
			h.step(states.Terminate{})
		case act := <-h.inbox:
			act()
		}
	}
}

// post hands an action to the goroutine of Run.
func (h *Host) post(act func()) {
	select {
	case h.inbox <- act:
	case <-h.stopped:
	}
}

// inspect reads what belongs to the goroutine of Run.
func inspect[T any](ctx context.Context, h *Host, read func() T) (none T, _ error) {
	result := make(chan T, 1)
	h.post(func() { result <- read() })
	select {
	case value := <-result:
		return value, nil
	case <-h.stopped:
		return none, errStopped
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (h *Host) step(input states.Input) {
	for _, output := range h.core.Step(input) {
		switch output := output.(type) {
		case states.Start:
			h.start(output.Job)
		case states.Stop:
			h.recorder.stopped(output.Job)
			h.running[output.Job](stopCause(output.Cause))
		case states.Reply:
			h.reply(output)
		case states.Moved:
			h.moved(output)
		}
	}
}

func stopCause(cause *wire.Error) error {
	if cause == nil {
		return context.Canceled
	}
	return cause
}

func (h *Host) reply(r states.Reply) {
	c := h.calls[r.To]
	delete(h.calls, r.To)
	r.Err = h.recorder.replied(r)
	if c.onReply != nil {
		c.onReply(r.Err)
	}
	c.reply <- r.Err
}

// moved applies what the rest of the runner must see before the next output.
func (h *Host) moved(m states.Moved) {
	h.recorder.moved(m)
	h.log(m)
	if m.Phase != states.Prepared {
		delete(h.backoffs, m.Machine)
	}
	if m.Phase != states.Committed {
		return
	}
	if c := h.calls[m.Caller]; c != nil && c.onCommit != nil {
		c.onCommit(m)
	}
	if m.Machine.Chart == states.ShutdownMachine && m.To == string(states.ShutdownStopped) {
		close(h.stopped)
	}
}

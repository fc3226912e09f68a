// Package effects runs the pure core of package states against the world. One goroutine
// owns the core and never blocks. Each method of Host gives it a request, together with
// the jobs that the request may need. A job runs on a goroutine of its own, has only the
// data that it works on, and reports back. The work itself is in the packages below.
package effects

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/cenkalti/backoff/v4"

	"github.com/agenthost/agenthost/effects/gate/tool/rules"
	"github.com/agenthost/agenthost/effects/observe"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// inboxSize only smooths bursts: senders wait when it is full, and the loop never sends.
const inboxSize = 256

// Host is one running agent host. Its methods are safe for concurrent use.
type Host struct {
	options  Options
	rules    *rules.Book
	standing *standing
	receipts *receipts
	inbox    chan func()
	stopped  chan struct{}
	lastID   atomic.Uint64

	// The rest belongs to the goroutine of Run.
	core     *states.Host
	calls    map[states.RequestID]*call
	running  map[fsm.Job]context.CancelCauseFunc
	backoffs map[fsm.ID]backoff.BackOff
	board    *tasks.Board
	recorder *observe.Recorder
}

// New returns a host that does nothing until Run is called.
func New(options Options) *Host {
	options.Core.Checkpoints = options.Checkpoints != nil
	core := states.New(options.Core)
	return &Host{
		options:  options,
		rules:    cmp.Or(options.Rules, &rules.Book{}),
		standing: &standing{},
		receipts: newReceipts(options.Core.Limits.FinishedTurns),
		inbox:    make(chan func(), inboxSize),
		stopped:  make(chan struct{}),
		core:     core,
		calls:    map[states.RequestID]*call{},
		running:  map[fsm.Job]context.CancelCauseFunc{},
		backoffs: map[fsm.ID]backoff.BackOff{},
		board:    tasks.NewBoard(core, options.Timeouts.Approval),
		recorder: observe.NewRecorder(options.Observer, options.Logger),
	}
}

// Run serves until ctx ends, and then drains, settles and releases what it
// holds. It returns an error if the host had to end by itself.
func (h *Host) Run(ctx context.Context) error {
	defer close(h.stopped)
	for terminate := ctx.Done(); ; {
		select {
		case <-terminate:
			terminate = nil
			h.step(states.Terminate{})
		case act := <-h.inbox:
			act()
		}
		if stopped, cause := h.core.Stopped(); stopped {
			return asError(cause)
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

// tell gives the core an input that has no reply.
func (h *Host) tell(input states.Input) { h.post(func() { h.step(input) }) }

// inspect reads what belongs to the goroutine of Run. That never blocks, so neither does this for long.
func (h *Host) inspect(read func()) error {
	done := make(chan struct{})
	h.post(func() {
		read()
		close(done)
	})
	select {
	case <-done:
		return nil
	case <-h.stopped:
		return errStopped
	}
}

// step sends the replies last, so that a caller who has one sees all that the step did.
func (h *Host) step(input states.Input) {
	outputs := h.core.Step(input)
	h.standing.stage.Store(uint32(h.core.Stage()))
	for _, output := range outputs {
		switch output := output.(type) {
		case fsm.Start:
			h.start(output.Job)
		case fsm.Stop:
			h.recorder.Stopped(output.Job)
			h.running[output.Job](asError(output.Cause))
		case fsm.Undone:
			h.recorder.Undone(output)
		case fsm.Moved:
			h.recorder.Moved(output)
			delete(h.backoffs, output.Machine)
		}
	}
	h.board.Follow(outputs)
	for _, output := range outputs {
		if reply, ok := output.(fsm.Reply); ok {
			h.reply(reply)
		}
	}
}

// asError keeps a nil pointer from becoming an error that is not nil.
func asError(err *wire.Error) error {
	if err == nil {
		return nil
	}
	return err
}

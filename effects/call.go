package effects

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

var errStopped = wire.Errorf(wire.CodeShuttingDown, "the host has stopped")

// call is what a request carries, which the core never sees. Its jobs need no
// lock: those that run together write different fields, and the core starts
// nothing else on the same machine until all of them have returned.
type call struct {
	request states.Request
	// values carries the caller's trace, but not its cancellation: work belongs to the host.
	values context.Context
	caller Caller
	reply  chan *wire.Error

	// patience, if set, replaces Timeouts.Outage.
	patience time.Duration
	// check is the authority check until the host has a bearer of its own.
	check func(context.Context) error
	// fetch performs states.Fetch.
	fetch func(context.Context) error
	// onCommit and onReply run on the goroutine of Run, and must not block.
	onCommit func(states.Moved)
	onReply  func(*wire.Error)

	delivery   *delivery
	activation *activation
	rotation   *wire.RefreshRequest
	suspension *suspension
	resume     *wire.ResumeRequest
	turn       *turn
	tool       *toolCall
	usage      *usage
}

func (h *Host) newCall(ctx context.Context, caller Caller, request states.Request) *call {
	request.ID = states.RequestID(h.lastID.Add(1))
	return &call{request: request, values: context.WithoutCancel(ctx), caller: caller, reply: make(chan *wire.Error, 1)}
}

// submit gives a request to the core, which will reply exactly once.
func (h *Host) submit(c *call) {
	h.post(func() {
		h.calls[c.request.ID] = c
		h.recorder.submitted(c)
		h.step(c.request)
	})
}

// ask submits a request and waits for its reply. If ctx ends first, the work goes on.
func (h *Host) ask(ctx context.Context, c *call) error {
	h.submit(c)
	_, err := h.await(ctx, c, nil)
	return err
}

// await waits for the reply, or until early is closed.
func (h *Host) await(ctx context.Context, c *call, early <-chan struct{}) (replied bool, _ error) {
	var err *wire.Error
	select {
	case err = <-c.reply:
	case <-early:
		return false, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	case <-h.stopped:
		select {
		case err = <-c.reply:
		default:
			return false, errStopped // The core never saw the request.
		}
	}
	if err != nil {
		return true, err
	}
	return true, nil
}

// readFor runs fetch between two authority checks, for a caller whom Orchestrator accepts.
func readFor[T any](ctx context.Context, h *Host, caller Caller, fetch func(context.Context) (T, error)) (none T, _ error) {
	var result T
	c := h.newCall(ctx, caller, states.Request{Kind: states.Read})
	c.fetch = func(ctx context.Context) (err error) {
		result, err = fetch(ctx)
		return err
	}
	if err := h.ask(ctx, c); err != nil {
		return none, err
	}
	return result, nil
}

// fingerprint tells an exact replay of a request from another request.
func fingerprint[T any](request T) (wire.Hash, error) {
	body, err := wire.Encode(request)
	return wire.HashBytes(body), err
}

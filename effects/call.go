package effects

import (
	"context"

	"github.com/agenthost/agenthost/effects/observe"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

var errStopped = wire.Errorf(wire.CodeShuttingDown, "the host has stopped")

// call is what a request carries, which the core never sees.
type call struct {
	request states.Request
	// values carries the caller's trace, but not its cancellation: work belongs to the host.
	values context.Context
	caller port.Caller
	// jobs are the request's own. Their Check is used only while the host has no bearer.
	jobs  jobs
	reply chan *wire.Error

	// usage is shown to the observer.
	usage *wire.Usage
	// onSubmit and onReply run on the goroutine of Run, and must not block.
	onSubmit func()
	onReply  func(*wire.Error)
}

func (h *Host) newCall(ctx context.Context, caller port.Caller, request states.Request, jobs jobs) *call {
	request.ID = states.RequestID(h.lastID.Add(1))
	return &call{
		request: request, values: context.WithoutCancel(ctx), caller: caller, jobs: jobs,
		reply: make(chan *wire.Error, 1), onSubmit: func() {}, onReply: func(*wire.Error) {},
	}
}

// submit gives a request to the core, which will reply exactly once.
func (h *Host) submit(c *call) {
	h.post(func() {
		h.calls[c.request.ID] = c
		c.values = h.recorder.Submitted(c.values, c.request, c.usage)
		c.onSubmit()
		h.step(c.request)
	})
}

// reply names the trace of an error whose cause is not told.
func (h *Host) reply(r fsm.Reply) {
	c := h.calls[r.To]
	delete(h.calls, r.To)
	if r.Err != nil && r.Err.Code == wire.CodeExecutionFailed {
		r.Err = new(*r.Err)
		r.Err.TraceID = observe.TraceID(c.values)
	}
	h.recorder.Replied(r)
	h.board.Replied(r)
	c.onReply(r.Err)
	c.reply <- r.Err
}

// ask submits a request and waits for its reply. If ctx ends first, work that has begun goes on.
func (h *Host) ask(ctx context.Context, c *call) error {
	h.submit(c)
	select {
	case err := <-c.reply:
		return asError(err)
	case <-ctx.Done():
		h.tell(states.Withdraw{ID: c.request.ID})
		return c.unanswered(context.Cause(ctx))
	case <-h.stopped:
		select {
		case err := <-c.reply:
			return asError(err)
		default:
			return c.unanswered(errStopped) // The core never saw the request.
		}
	}
}

// unanswered keeps the sender of a message from taking an error that is silent about the send for a "no".
func (c *call) unanswered(err error) error {
	if c.request.IsMessage() {
		return wire.AsError(err).WithSent(wire.SentUnknown)
	}
	return err
}

// readFor runs fetch between two authority checks, for a caller whom Orchestrator accepts.
func readFor[T any](ctx context.Context, h *Host, caller port.Caller, fetch func(context.Context, *agent) (T, error)) (none T, _ error) {
	var result T
	standing := h.standing
	err := h.ask(ctx, h.newCall(ctx, caller, states.Request{Kind: states.Read}, jobs{
		states.Fetch: plain(func(ctx context.Context) (err error) {
			result, err = fetch(ctx, standing.agent.Load())
			return err
		}),
	}))
	if err != nil {
		return none, err
	}
	return result, nil
}

// fingerprint tells an exact replay of a request from another request.
func fingerprint[T any](request T) wire.Hash { return wire.HashBytes(wire.EncodeAsUpstream(request)) }

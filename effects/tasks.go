package effects

import (
	"context"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

func (h *Host) finder(a *agent) tasks.Finder {
	board := func(read func(*tasks.Board)) error { return h.inspect(func() { read(h.board) }) }
	return tasks.Finder{Journal: a.conversation.Journal, Host: a.Registration.RuntimeInstanceID, Board: board}
}

// Task returns a turn of this session, also one that an earlier host ran.
func (h *Host) Task(ctx context.Context, caller port.Caller, id wire.UUID) (tasks.Task, error) {
	return readFor(ctx, h, caller, func(ctx context.Context, a *agent) (tasks.Task, error) {
		finder := h.finder(a)
		task, err := finder.Find(ctx, id)
		if err != nil {
			return tasks.Task{}, err
		}
		return finder.WithPrompt(ctx, task)
	})
}

// Tasks lists them.
func (h *Host) Tasks(ctx context.Context, caller port.Caller, query tasks.Query) (tasks.Page, error) {
	return readFor(ctx, h, caller, func(ctx context.Context, a *agent) (tasks.Page, error) { return h.finder(a).List(ctx, query) })
}

// Cancel stops a turn that has not been answered, and returns it once it is
// over and its usage is recorded. Canceling a canceled turn changes nothing.
func (h *Host) Cancel(ctx context.Context, caller port.Caller, id wire.UUID) (task tasks.Task, err error) {
	var open tasks.Task
	c := h.newCall(ctx, caller, states.Request{Kind: states.Cancel, Key: id}, nil)
	c.onReply = func(*wire.Error) { open, _ = h.board.Get(id) }
	switch err = h.ask(ctx, c); wire.CodeOf(err) {
	case "":
		return open.WithFeed().Feed.Await(ctx)
	case wire.CodeTaskNotFound, wire.CodeTaskNotCancelable: // The core does not know the turns of earlier hosts.
		if task, err = h.Task(ctx, caller, id); err == nil && task.State != tasks.Canceled {
			return tasks.Task{}, wire.Errorf(wire.CodeTaskNotCancelable, "the turn's outcome is already decided")
		}
	}
	return task, err
}

// Decide gives a person's answer to an approval. It is bound to the call's input hash.
func (h *Host) Decide(ctx context.Context, caller port.Caller, approval tasks.Approval, answer tasks.Answer) error {
	c := h.newCall(ctx, caller, states.Request{Kind: states.Decide, Parent: approval.ID, Fingerprint: approval.Call.InputHash, Consent: answer.Consent}, nil)
	answer.Person = caller.Subject
	c.onReply = func(err *wire.Error) {
		if err == nil {
			h.board.Answered(approval, answer)
		}
	}
	return h.ask(ctx, c)
}

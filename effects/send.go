package effects

import (
	"cmp"
	"context"
	"errors"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Send runs a message, or shares the result of an earlier copy, and returns
// once the turn and its cost are durable. If ctx ends first, the turn goes on.
func (h *Host) Send(ctx context.Context, caller Caller, request wire.SendRequest) (wire.SendResponse, error) {
	message := &request.Message
	if err := h.held.now().matchProof(message.Metadata.Runtime); err != nil {
		// A retry that a refresh or a new host has overtaken ends here.
		sent, _ := inspect(ctx, h, func() wire.Sent { return h.core.Sent(message.MessageID) })
		return wire.SendResponse{}, wire.AsError(err).WithSent(cmp.Or(sent, wire.SentUnknown))
	}
	c, replayed := h.newTurnCall(ctx, caller, states.Send, request)
	h.submit(c)
	replied, err := h.await(ctx, c, nil)
	if !replied {
		return wire.SendResponse{}, wire.AsError(err).WithSent(wire.SentUnknown)
	}
	if err != nil {
		return wire.SendResponse{}, c.turn.denial.withEvidence(err)
	}
	answer := c.turn.result.Answer + replayed.Answer // Only one of them is set.
	return wire.NewSendResponse(wire.AnswerEventID(message.ContextID, message.MessageID, 0), message.ContextID, answer), nil
}

// Message is a turn for a caller who has no session proof.
type Message struct {
	ID       wire.UUID
	Text     string
	Mode     wire.DeliveryMode
	ReadOnly bool
}

// Submit is Send that returns as soon as the message is accepted.
func (h *Host) Submit(ctx context.Context, caller Caller, message Message) (Task, error) {
	held := h.held.now()
	if held.observe == nil {
		return Task{}, wire.Errorf(wire.CodeHostNotReady, "the host has not been activated").WithSent(wire.SentUnknown)
	}
	request := wire.NewSendRequest(wire.NewProof(*held.registration(), held.observe.Grant), message.ID, message.Text, message.Mode)
	request.Message.Metadata.ReadOnlyToolsOnly = message.ReadOnly
	if err := wire.ValidatePrompt(message.Text); err != nil {
		return Task{}, err
	}
	c, replayed := h.newTurnCall(ctx, caller, states.Follow, request)
	task := c.turn.task
	h.submit(c)
	replied, err := h.await(ctx, c, task.accepted)
	switch {
	case task.isAccepted():
		return task.queued, nil
	case !replied:
		return Task{}, wire.AsError(err).WithSent(wire.SentUnknown)
	case err != nil:
		return Task{}, err
	case c.turn.stored != nil:
		return Task{ID: message.ID, State: TaskCompleted, Prompt: message.Text, Answer: c.turn.result.Answer}, nil
	default:
		replayed.Prompt = message.Text
		return *replayed, nil
	}
}

// newTurnCall returns the call, and the task that is filled in if the core treats it as a retry.
func (h *Host) newTurnCall(ctx context.Context, caller Caller, kind states.Kind, request wire.SendRequest) (*call, *Task) {
	message := &request.Message
	c := h.newCall(ctx, caller, states.Request{
		Kind:        kind,
		Key:         message.MessageID,
		Fingerprint: request.RetryIdentity(),
		Immediate:   message.Metadata.DeliveryMode == wire.DeliveryImmediate,
		ReadOnly:    message.Metadata.ReadOnlyToolsOnly,
	})
	t, replayed := &turn{request: request, task: newTask(message.MessageID, message.Text())}, new(Task)
	c.turn = t
	c.fetch = func(ctx context.Context) (err error) {
		if *replayed, err = h.lookUp(ctx, t.id()); err == nil && kind == states.Send && replayed.Err != nil {
			return replayed.Err
		}
		return err
	}
	c.onCommit = func(m states.Moved) {
		if m.Machine.Chart == states.TurnMachine {
			h.tasks.follow(t.task, states.TurnState(m.To))
		}
	}
	c.onReply = func(err *wire.Error) { t.task.finish(t.result.Answer, t.answerParts(), t.bill.total(), err) }
	return c, replayed
}

// ContextID names the session, or is "" before a registration is delivered.
func (h *Host) ContextID() string {
	if held := h.held.now(); held.delivery != nil {
		return held.registration().Binding.ContextID()
	}
	return ""
}

// Task returns a turn of this session, also one that an earlier host ran.
func (h *Host) Task(ctx context.Context, caller Caller, id wire.UUID) (Task, error) {
	return readFor(ctx, h, caller, func(ctx context.Context) (Task, error) {
		task, err := h.lookUp(ctx, id)
		if err != nil {
			return Task{}, err
		}
		return h.withPrompt(ctx, task)
	})
}

func (h *Host) lookUp(ctx context.Context, id wire.UUID) (task Task, err error) {
	task, known := h.tasks.get(id)
	if !known {
		if task, err = h.lookUpInJournal(ctx, id); err != nil {
			return Task{}, err
		}
	}
	return h.withAnswer(ctx, task)
}

// withAnswer reads an older answer from Events, so that the host's memory does not grow with them.
func (h *Host) withAnswer(ctx context.Context, task Task) (_ Task, err error) {
	if task.State == TaskCompleted && task.Answer == "" {
		task.Answer, err = h.readAnswer(ctx, task.ID, task.answerParts)
	}
	return task, err
}

// withPrompt does the same for a prompt.
func (h *Host) withPrompt(ctx context.Context, task Task) (Task, error) {
	if task.Prompt != "" {
		return task, nil
	}
	stored, err := h.readText(ctx, task.ID)
	if stored != nil {
		task.Prompt = string(stored.Bytes)
	}
	return task, err
}

func (h *Host) lookUpInJournal(ctx context.Context, id wire.UUID) (Task, error) {
	prompt, err := h.readText(ctx, id)
	if err != nil {
		return Task{}, err
	}
	if prompt == nil {
		return Task{}, wire.Errorf(wire.CodeTaskNotFound, "the session has no such turn")
	}
	task := Task{ID: id, State: TaskCompleted, Prompt: string(prompt.Bytes)}
	task.answerParts, err = h.completedParts(ctx, id, prompt)
	if failure, ok := errors.AsType[*wire.Error](err); ok && failure.Code.Class() == wire.ClassConflict {
		task.State, task.Err, err = TaskFailed, failure, nil
	}
	return task, err
}

// Cancel stops a turn that has not been answered, and returns it once it is
// over and its usage is recorded. Canceling a canceled turn changes nothing.
func (h *Host) Cancel(ctx context.Context, caller Caller, id wire.UUID) (Task, error) {
	err := h.ask(ctx, h.newCall(ctx, caller, states.Request{Kind: states.Cancel, Key: id}))
	if code := wire.CodeOf(err); err != nil && code != wire.CodeTaskNotFound && code != wire.CodeTaskNotCancelable {
		return Task{}, err
	}
	if task, known := h.tasks.get(id); err == nil && known {
		return task.WithFeed().Feed.Await(ctx)
	}
	task, err := h.Task(ctx, caller, id) // The core does not know the turns of earlier hosts.
	if err == nil && task.State != TaskCanceled {
		return Task{}, wire.Errorf(wire.CodeTaskNotCancelable, "the turn's outcome is already decided")
	}
	return task, err
}

// Decide gives a person's answer to an approval of a turn. It is bound to the call's input hash.
func (h *Host) Decide(ctx context.Context, caller Caller, id wire.UUID, approval Approval, approve bool) error {
	c := h.newCall(ctx, caller, states.Request{Kind: states.Decide, Parent: approval.ID, Fingerprint: approval.Call.InputHash, Approve: approve})
	c.onReply = func(err *wire.Error) {
		if err == nil {
			h.tasks.settle(id, approval.ID)
		}
	}
	return h.ask(ctx, c)
}

package a2a

import (
	"context"
	"iter"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/spec/wire"
)

var (
	errTooManyWaiters = wire.Errorf(wire.CodeA2APendingCapacityExceeded, "%d streams and waiting sends are open already", maxWaiters).WithSent(wire.SentNo)
	errBearerExpired  = wire.Errorf(wire.CodeUnauthenticated, "the stream's bearer has expired; subscribe again with a new one and %s", HeaderLastEventID)
	errOtherContext   = wire.Errorf(wire.CodeA2AContextInvalid, "the contextId is not this session's; leave it out, or take it from a task")
)

// handler is a2asrv.RequestHandler on the host's machines.
type handler struct {
	host    Host
	waiters chan struct{}
}

// taskID also lets the ID of a message stand for the task that it started.
func taskID(id protocol.TaskID) wire.UUID { return wire.MessageUUID(string(id)) }

func (h *handler) reply(ctx context.Context, task tasks.Task, historyLength *int, err error) (*protocol.Task, error) {
	if err != nil {
		return nil, exchangeOf(ctx).fail(err)
	}
	s := subjectOf(task, h.host.ContextID())
	described := s.task(task)
	if historyLength == nil || *historyLength > 0 {
		described.History = s.history(task)
	}
	return described, nil
}

func (h *handler) GetTask(ctx context.Context, request *protocol.GetTaskRequest) (*protocol.Task, error) {
	task, err := h.host.Task(ctx, exchangeOf(ctx).caller, taskID(request.ID))
	return h.reply(ctx, task, request.HistoryLength, err)
}

func (h *handler) CancelTask(ctx context.Context, request *protocol.CancelTaskRequest) (*protocol.Task, error) {
	task, err := h.host.Cancel(ctx, exchangeOf(ctx).caller, taskID(request.ID))
	return h.reply(ctx, task, nil, err)
}

func (h *handler) SendMessage(ctx context.Context, request *protocol.SendMessageRequest) (protocol.SendMessageResult, error) {
	config := configOf(request)
	if config.ReturnImmediately {
		task, err := h.accept(ctx, request)
		if task.Feed != nil {
			task = task.Feed.Task()
		}
		return h.reply(ctx, task, config.HistoryLength, err)
	}
	var task tasks.Task
	err := h.waiting(func() (err error) {
		if task, err = h.accept(ctx, request); err == nil && task.Feed != nil {
			task, err = task.Feed.Await(ctx, tasks.Asking)
		}
		return err
	})
	return h.reply(ctx, task, config.HistoryLength, err)
}

func (h *handler) waiting(wait func() error) error {
	select {
	case h.waiters <- struct{}{}:
		defer func() { <-h.waiters }()
		return wait()
	default:
		return errTooManyWaiters
	}
}

// accept starts a turn, finds the one that the message started before, or answers an approval.
func (h *handler) accept(ctx context.Context, request *protocol.SendMessageRequest) (tasks.Task, error) {
	message, err := readMessage(request)
	if err == nil && h.otherContext(request.Message.ContextID) {
		err = errOtherContext
	}
	if err == nil && request.Message.TaskID != "" && len(message.Attachments) > 0 {
		err = wire.Errorf(wire.CodeApprovalInvalid, "an answer to an approval takes no files; leave out taskId to start a new turn")
	}
	if err != nil {
		return tasks.Task{}, wire.AsError(err).WithSent(wire.SentNo)
	}
	if request.Message.TaskID != "" {
		return h.decide(ctx, taskID(request.Message.TaskID), message.Text)
	}
	task, err := h.host.Submit(ctx, exchangeOf(ctx).caller, message)
	if refusal := wire.AsError(err); refusal != nil && refusal.Sent == "" {
		return task, refusal.WithSent(wire.SentNo)
	}
	return task, err
}

// otherContext leaves a host without a session to say that it is not ready.
func (h *handler) otherContext(claimed string) bool {
	actual := h.host.ContextID()
	return claimed != "" && actual != "" && claimed != actual
}

// decide returns the task as of just before the decision, so that a stream has all that follows from it.
func (h *handler) decide(ctx context.Context, id wire.UUID, text string) (tasks.Task, error) {
	caller := exchangeOf(ctx).caller
	task, err := h.host.Task(ctx, caller, id)
	if err != nil {
		return task, err
	}
	answer, err := readDecision(task, text)
	if err != nil {
		return task, err
	}
	return atWork(task), h.host.Decide(ctx, caller, *task.Approval, answer)
}

// atWork stands for a task at an earlier moment, when the events since then are about to follow.
func atWork(task tasks.Task) tasks.Task {
	return tasks.Task{ID: task.ID, State: tasks.Running, Feed: task.Feed, At: task.At}
}

// SendStreamingMessage ends when the task asks for input, which is when stock clients turn to their user.
func (h *handler) SendStreamingMessage(ctx context.Context, request *protocol.SendMessageRequest) iter.Seq2[protocol.Event, error] {
	return h.stream(ctx, tasks.Asking, func() (tasks.Task, error) { return h.accept(ctx, request) })
}

// SubscribeToTask goes on until the task is over.
func (h *handler) SubscribeToTask(ctx context.Context, request *protocol.SubscribeToTaskRequest) iter.Seq2[protocol.Event, error] {
	return h.stream(ctx, "", func() (tasks.Task, error) {
		x := exchangeOf(ctx)
		task, err := h.host.Task(ctx, x.caller, taskID(request.ID))
		if err == nil && task.State.Over() && x.lastEventID == "" {
			err = refuse(protocol.ErrUnsupportedOperation, "the task is %s; get it, or subscribe with %s", task.State, HeaderLastEventID)
		}
		return task, err
	})
}

func (h *handler) stream(ctx context.Context, until tasks.State, open func() (tasks.Task, error)) iter.Seq2[protocol.Event, error] {
	return func(yield func(protocol.Event, error) bool) {
		x := exchangeOf(ctx)
		ctx, cancel := context.WithDeadlineCause(ctx, x.caller.ExpiresAt, errBearerExpired)
		defer cancel()
		err := h.waiting(func() error {
			resume, err := parseEventID(x.lastEventID)
			if err != nil {
				return err
			}
			task, err := open()
			if err != nil {
				return err
			}
			r := reader{subject: subjectOf(task, h.host.ContextID()), emit: x.emitter(yield)}
			return r.follow(ctx, task.WithFeed(), resume, until)
		})
		if err != nil {
			yield(nil, x.fail(err))
		}
	}
}

func (*handler) GetTaskPushConfig(ctx context.Context, _ *protocol.GetTaskPushConfigRequest) (*protocol.PushConfig, error) {
	return nil, exchangeOf(ctx).fail(errNoPush)
}

func (*handler) ListTaskPushConfigs(ctx context.Context, _ *protocol.ListTaskPushConfigRequest) (*protocol.ListTaskPushConfigResponse, error) {
	return nil, exchangeOf(ctx).fail(errNoPush)
}

func (*handler) CreateTaskPushConfig(ctx context.Context, _ *protocol.PushConfig) (*protocol.PushConfig, error) {
	return nil, exchangeOf(ctx).fail(errNoPush)
}

func (*handler) DeleteTaskPushConfig(ctx context.Context, _ *protocol.DeleteTaskPushConfigRequest) error {
	return exchangeOf(ctx).fail(errNoPush)
}

func (*handler) GetExtendedAgentCard(ctx context.Context, _ *protocol.GetExtendedAgentCardRequest) (*protocol.AgentCard, error) {
	return nil, exchangeOf(ctx).fail(refuse(protocol.ErrUnsupportedOperation, "the public card is the only one"))
}

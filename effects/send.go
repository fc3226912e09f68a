package effects

import (
	"cmp"
	"context"
	"maps"
	"sync/atomic"

	"github.com/agenthost/agenthost/effects/attachment"
	"github.com/agenthost/agenthost/effects/audit"
	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/effects/turn"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Send runs a message, or shares the result of an earlier copy, and returns
// once the turn and its cost are durable. If ctx ends first, the turn goes on.
func (h *Host) Send(ctx context.Context, caller port.Caller, request wire.SendRequest) (wire.SendResponse, error) {
	id, contextID := request.Message.MessageID, request.Message.ContextID
	a, err := h.standing.prove(request.Message.Metadata.Runtime, (*authority.Authority).MatchProof)
	if err != nil {
		// A retry that a refresh or a new host has overtaken ends here.
		sent := wire.SentUnknown
		_ = h.inspect(func() { sent = h.core.Sent(id) }) // A host that has stopped cannot tell.
		return wire.SendResponse{}, wire.AsError(err).WithSent(sent)
	}
	m := h.newMessage(ctx, a, caller, states.Send, request, Message{})
	m.turn.ForOrchestrator()
	if err := h.ask(ctx, m.call); err != nil {
		return wire.SendResponse{}, m.turn.WithEvidence(err)
	}
	answer := m.task().Answer
	response := wire.NewSendResponse(m.turn.AnswerID(answer), contextID, answer)
	response.Receipts = h.receipts.of(id)
	return response, nil
}

// Message is a turn for a caller who has no session proof.
type Message struct {
	ID          wire.UUID
	Text        string
	Mode        wire.DeliveryMode
	ReadOnly    bool
	Attachments []wire.AttachedFile
	// Budget is the turn's own, beside the conversation's.
	Budget wire.Budget
}

// Validate makes the checks that need no session. It fills in what the attachments' bytes say of them.
func (m Message) Validate() error {
	return cmp.Or(attachment.Identify(m.Attachments), wire.ValidatePrompt(m.Text))
}

// Submit is Send that returns as soon as the message is accepted.
func (h *Host) Submit(ctx context.Context, caller port.Caller, message Message) (tasks.Task, error) {
	if !h.standing.reached(states.Established) {
		return tasks.Task{}, wire.Errorf(wire.CodeHostNotReady, "the host has not been activated").WithSent(wire.SentUnknown)
	}
	if err := message.Validate(); err != nil {
		return tasks.Task{}, err
	}
	a := h.standing.agent.Load()
	if message.Budget.MaxCost.IsSet() && a.conversation.Price() == nil {
		return tasks.Task{}, wire.Errorf(wire.CodePriceRequired, "maxCost cannot be enforced, since the model has no price")
	}
	request := wire.NewSendRequest(wire.NewProof(a.Registration, a.Grant()), message.ID, message.Text, message.Mode)
	request.Message.Metadata.ReadOnlyToolsOnly = message.ReadOnly
	m := h.newMessage(ctx, a, caller, states.Follow, request, message)

	ctx, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	var queued atomic.Pointer[tasks.Task]
	m.card.OnQueued = func(task tasks.Task) {
		queued.Store(&task)
		stopWaiting()
	}
	switch err := h.ask(ctx, m.call); {
	case queued.Load() != nil:
		return *queued.Load(), nil
	case err != nil:
		return tasks.Task{}, err
	default:
		task := m.task()
		task.Prompt = message.Text
		return task, nil
	}
}

// message is a request that is either a turn of its own, or a retry that finds the earlier one.
type message struct {
	*call
	turn  *turn.Turn
	card  *tasks.Card
	found *tasks.Task
}

// newMessage takes from extras what Agentweaver's request has no place for.
func (h *Host) newMessage(ctx context.Context, a *agent, caller port.Caller, kind states.Kind, request wire.SendRequest, extras Message) *message {
	sent := &request.Message
	m := &message{turn: turn.New(a.Authority, a.conversation, request, extras.Attachments)}
	m.turn.Limit(h.options.Core.Budget, extras.Budget)
	m.card = tasks.NewCard(sent.MessageID, sent.Text(), m.turn)
	m.call = h.newCall(ctx, caller, states.Request{
		Kind:        kind,
		Key:         sent.MessageID,
		Fingerprint: retryIdentity(request, extras),
		Budgeted:    extras.Budget.IsSet(),
		Immediate:   sent.Metadata.DeliveryMode == wire.DeliveryImmediate,
		ReadOnly:    sent.Metadata.ReadOnlyToolsOnly,
		Child:       sent.Metadata.ChildDispatch != nil,
		Foreign:     a.Foreign(sent.Metadata),
		Replays:     a.Continues(sent.MessageID),
	}, nil)
	g := &guard{host: h, message: m, feed: m.card.Feed, trail: audit.Trail{Authority: a.Authority, Log: h.options.AuditLog}, tools: map[string][]permit{}, commands: map[string]*audit.Entry{}}
	m.jobs = a.turnJobs(m.turn, g, &h.options)
	maps.Copy(m.jobs, checkpointJobs(h.options.Checkpoints, sent.MessageID, m.card.Feed))
	maps.Copy(m.jobs, h.receipts.jobs(sent.MessageID, m.turn))
	maps.Copy(m.jobs, h.endingJobs(a, sent.MessageID))
	finder := h.finder(a)
	m.jobs[states.Fetch] = func(ctx context.Context) (fsm.Signal, error) {
		task, err := finder.Find(ctx, sent.MessageID)
		if m.found = &task; err == nil && kind == states.Send {
			return states.Found, asError(task.Err) // The signal keeps the outage that failed the turn from being taken for a new one.
		}
		return "", err
	}
	m.onSubmit = func() { h.board.Expect(m.request.ID, m.card) }
	return m
}

// retryIdentity covers the budget, so that no copy with a limit shares a turn that runs without it.
func retryIdentity(request wire.SendRequest, extras Message) wire.Hash {
	identity := request.RetryIdentityWith(extras.Attachments)
	if extras.Budget.IsSet() {
		identity += fingerprint(extras.Budget)
	}
	return identity
}

// task is the result of a message that has had its reply.
func (m *message) task() tasks.Task {
	return *cmp.Or(m.found, &tasks.Task{ID: m.request.Key, State: tasks.Completed, Answer: m.turn.Answer()})
}

func (a *agent) turnJobs(t *turn.Turn, guard *guard, options *Options) jobs {
	return jobs{
		states.Probe:            t.Probe,
		states.RecallAnswer:     plain(t.Recall),
		states.RecordGuard:      t.RecordGuard,
		states.RecordZeroProof:  t.RecordZeroProof,
		states.RecordNoSend:     plain(t.RecordNoSend),
		states.AuthorizeTurn:    t.Authorize,
		states.AuthorizeContent: plain(t.AuthorizeContent),
		states.BeginTurn:        t.Begin,
		states.VerifyTurn:       plain(t.Verify),
		states.ReadSpending:     plain(t.ReadSpending),
		states.StorePrompt:      plain(t.StorePrompt),
		states.SendPrompt: withNews(options.Checkpoints, a.conversation, func(ctx context.Context, news string) (fsm.Signal, error) {
			defer guard.close()
			return t.Send(ctx, news, guard, options.Timeouts.Turn)
		}),
		states.StoreAnswer:     plain(t.StoreAnswer),
		states.StoreCache:      t.StoreCache,
		states.DeclareComplete: plain(t.DeclareComplete),
		states.AccountTurn:     plain(t.Account),
		states.RecordEvidence: plain(func(ctx context.Context) error {
			err := t.RecordEvidence(ctx)
			if err == nil {
				a.lastTurn.Store(new(t.Recorded()))
			}
			return err
		}),
	}
}

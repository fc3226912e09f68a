// Package turn performs the steps of one message with the owners: its admission,
// its tool calls, its usage and its accounting. Their order is the core's.
package turn

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/conversation"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Turn is one message and what each of its steps has produced. The steps need no lock:
// those that the core starts together write different fields.
type Turn struct {
	authority    *authority.Authority
	owner        port.Orchestrator
	conversation *conversation.Conversation
	request      wire.SendRequest
	attachments  []wire.AttachedFile
	// fitted has the answer cut to what Agentweaver takes.
	fitted bool

	// stored is the prompt that the probe found under the message's ID.
	stored    *wire.MaterialRead
	denial    creditDenial
	permit    wire.ActionAdmission
	admission wire.TurnAdmission
	result    native.Result
	recorded  wire.RecordedTurn
	accounted wire.AccountedTurn
	bill      bill

	// cursor is where the native log stood before the send.
	cursor               string
	promptAck, answerAck wire.Ack
	receipts             wire.Receipts
}

// New returns a turn of which nothing has been done.
func New(a *authority.Authority, c *conversation.Conversation, request wire.SendRequest, attachments []wire.AttachedFile) *Turn {
	return &Turn{authority: a, owner: a.Owners.Orchestrator, conversation: c, request: request, attachments: attachments}
}

func (t *Turn) id() wire.UUID  { return t.request.Message.MessageID }
func (t *Turn) prompt() string { return t.request.Message.Text() }

// Answer is the model's, or the one that was recalled.
func (t *Turn) Answer() string { return t.result.Answer }

// Recorded is Orchestrator's receipt for the turn's evidence.
func (t *Turn) Recorded() wire.RecordedTurn { return t.recorded }

// Probe looks for the prompt in Events. It is stored before any send, so a miss proves that there was none.
func (t *Turn) Probe(ctx context.Context) (_ fsm.Signal, err error) {
	if t.stored, err = t.conversation.ReadText(ctx, t.id()); t.stored != nil {
		return states.Found, err
	}
	return "", err
}

// Recall takes the answer that was stored for a message which the probe found.
func (t *Turn) Recall(ctx context.Context) (err error) {
	if t.result.Answer, err = t.conversation.Recall(ctx, t.prompt(), t.stored); err != nil {
		return err
	}
	return t.conversation.MatchAttachments(ctx, t.id(), t.attachments)
}

// Authorize asks Orchestrator's leave, for a prompt that can fit the model.
func (t *Turn) Authorize(ctx context.Context) (_ fsm.Signal, err error) {
	if err := t.conversation.Takes(ctx, t.id(), t.attachments); err != nil {
		return "", err
	}
	if err := t.conversation.Session().Fits(ctx, t.prompt()); err != nil {
		return "", err
	}
	t.permit, err = t.owner.Authorize(ctx, t.authority.Scope(), t.action())
	if wire.CodeOf(err) == wire.CodeActionContentRequired {
		return states.ContentWanted, nil
	}
	return "", err
}

// AuthorizeContent asks again, with the prompt.
func (t *Turn) AuthorizeContent(ctx context.Context) (err error) {
	if len(t.attachments) > 0 {
		return wire.Errorf(wire.CodeAttachmentUnsupported, "Orchestrator screens each prompt, and cannot be shown an image")
	}
	t.permit, err = t.owner.AuthorizeContent(ctx, t.authority.Scope(), t.action(), t.prompt())
	return err
}

func (t *Turn) action() wire.Action {
	r, prompt := &t.authority.Registration, t.request.PromptHash()
	action := t.authority.Action(wire.ModelTurnActionID(r.RuntimeInstanceID, t.id(), prompt), wire.ActionModelTurn, prompt)
	switch {
	case r.Binding.WorkflowBound():
		action.DispatchID = t.id()
	case t.authority.Root(): // Orchestrator has reserved the turn under the message's ID.
		action.EventID, action.DispatchID = t.id(), t.id()
	}
	return action
}

// Begin has the workflow admit the turn.
func (t *Turn) Begin(ctx context.Context) (fsm.Signal, error) {
	t.denial.cursor = t.conversation.Session().Cursor()
	result, err := authority.Ask(ctx, t.authority, func(scope port.Scope) (wire.BeginResult, error) {
		return t.owner.BeginTurn(ctx, scope, t.request)
	})
	switch {
	case wire.CodeOf(err) == wire.CodeOwnerBindingChanged:
		return "", t.conversation.ExplainSecondBegin(ctx, t.id(), t.request.PromptHash())
	case err != nil:
		return "", err
	case result.Denial != nil:
		t.denial.atBegin = result.Denial
		return states.CreditSpent, wire.Errorf(wire.CodeCostBudgetExhausted, "the hard credit limit has been reached")
	default:
		t.admission = *result.Admission
		return "", nil
	}
}

// Verify asks whether the leave still stands.
func (t *Turn) Verify(ctx context.Context) error {
	return t.owner.VerifyAction(ctx, t.authority.Scope(), t.permit)
}

// StorePrompt makes the prompt and its attachments durable, at once, so that both writes follow the same check.
func (t *Turn) StorePrompt(ctx context.Context) error {
	var writes errgroup.Group
	writes.Go(func() (err error) {
		t.promptAck, err = t.conversation.StorePrompt(ctx, t.id(), t.prompt())
		return err
	})
	writes.Go(func() error { return t.conversation.StoreAttachments(ctx, t.id(), t.attachments) })
	return writes.Wait()
}

// Send gives the model the host's news, if any, and the prompt. It signals a session that was lost,
// so that the core need not wait for the watch.
func (t *Turn) Send(ctx context.Context, news string, guard gated.Guard, limit time.Duration) (_ fsm.Signal, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, wire.Errorf(wire.CodeTurnTimeExceeded, "the turn ran for longer than Timeouts:Turn, %s", limit))
	defer cancel()
	session := t.conversation.Session()
	t.cursor = session.Cursor()
	t.conversation.Calls.Sends.Add(1)
	t.result, err = session.Send(ctx, news+t.prompt(), countingGuard{guard, t}, t.attachments...)
	t.result.Answer = strings.ToValidUTF8(t.result.Answer, "\uFFFD")
	if err == nil && t.fitted {
		t.result.Answer = wire.PlainAnswer(t.result.Answer)
	}
	select {
	case <-session.Lost():
		return states.SessionLost, err
	default:
		return "", err
	}
}

// observation is the runtime's own account of the turn.
func (t *Turn) observation() wire.TurnObservation {
	// Events refuses usage that is dated after its turn, and the runtime may begin a compaction after its receipt.
	ends := eachCounted(&t.bill, func(u *Usage) time.Time { return u.Observation.OccurredAt.Time() })
	return wire.TurnObservation{
		Source:                         *t.authority.Source(),
		NativeMessageID:                t.result.MessageID,
		NativeTurnID:                   t.result.TurnID,
		NativeTurnStartEventID:         t.result.StartEventID,
		NativeTurnEndEventID:           t.result.EndEventID,
		NativeCompletionReceiptEventID: t.result.ReceiptEventID,
		CompletedAt:                    wire.NewTime(slices.MaxFunc(append(ends, t.result.CompletedAt), time.Time.Compare)),
		DurableCursor:                  t.result.Cursor,
		OutputHash:                     wire.HashText(t.result.Answer),
		UsageEventIDs:                  eachCounted(&t.bill, func(u *Usage) wire.UUID { return u.Observation.SDKEventID }),
	}
}

// RecordEvidence gives that account to Orchestrator.
func (t *Turn) RecordEvidence(ctx context.Context) (err error) {
	t.recorded, err = authority.Ask(ctx, t.authority, func(scope port.Scope) (wire.RecordedTurn, error) {
		return t.owner.RecordTurn(ctx, scope, t.admission, t.observation())
	})
	return err
}

// StoreAnswer makes the answer durable.
func (t *Turn) StoreAnswer(ctx context.Context) (err error) {
	t.answerAck, err = t.conversation.StoreAnswer(ctx, t.id(), t.AnswerID(t.result.Answer), t.result.Answer)
	return err
}

// StoreCache makes the runtime's log durable.
func (t *Turn) StoreCache(ctx context.Context) (fsm.Signal, error) {
	return t.conversation.StoreCache(ctx, t.id())
}

func (t *Turn) answerParts() int { return len(wire.SplitAnswer(t.result.Answer)) }

// Account has Orchestrator complete the turn, on Events' receipts for all its usage.
func (t *Turn) Account(ctx context.Context) (err error) {
	receipts := eachCounted(&t.bill, func(u *Usage) wire.RequiredReceipt {
		return wire.RequiredReceipt{SourceReceiptID: u.receipt.ReceiptID, Accounting: u.accounting}
	})
	t.accounted, err = authority.Ask(ctx, t.authority, func(scope port.Scope) (wire.AccountedTurn, error) {
		return t.owner.AccountTurn(ctx, scope, t.recorded, receipts, t.answerParts())
	})
	return err
}

// DeclareComplete says what completion will consist of. Orchestrator reports
// the turn as completed only once all of that is stored and acknowledged.
func (t *Turn) DeclareComplete(ctx context.Context) error {
	declaration := wire.TurnCompleteRequest{
		MessageID:     t.id(),
		PromptHash:    t.request.PromptHash(),
		AnswerParts:   t.answerParts(),
		UsageEventIDs: eachCounted(&t.bill, func(u *Usage) wire.UUID { return u.Observation.EventID }),
	}
	return t.authority.WithGrant(ctx, func(scope port.Scope) error { return t.owner.DeclareComplete(ctx, scope, declaration) })
}

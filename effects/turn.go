package effects

import (
	"context"
	"strings"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// turn is one message and what each of its steps has produced.
type turn struct {
	request wire.SendRequest
	task    *task

	// stored is the prompt that the probe found under the message's ID.
	stored    *wire.MaterialRead
	denial    creditDenial
	permit    wire.ActionAdmission
	admission wire.TurnAdmission
	result    native.Result
	recorded  wire.RecordedTurn
	bill      bill
}

func (t *turn) id() wire.UUID  { return t.request.Message.MessageID }
func (t *turn) prompt() string { return t.request.Message.Text() }

// action fills in who is asking.
func (s *standing) action(event wire.UUID, action wire.ActionID, input wire.Hash) wire.Action {
	r := s.registration()
	return wire.Action{
		ContractVersion:      wire.ContractVersion,
		RuntimeInstanceID:    r.RuntimeInstanceID,
		RegistrationRevision: r.Revision,
		ExecutionFence:       r.Binding.ExecutionFence,
		EventID:              event,
		ActionID:             action,
		InputHash:            input,
	}
}

func (j *job) authorizeTurn(ctx context.Context) (err error) {
	t, held := j.call.turn, j.held.now()
	if err := held.session.Fits(ctx, t.prompt()); err != nil {
		return err
	}
	prompt := t.request.PromptHash()
	action := held.action(wire.ModelTurnActionID(held.registration().RuntimeInstanceID, t.id(), prompt), wire.ActionModelTurn, prompt)
	if held.registration().Binding.WorkflowBound() {
		action.DispatchID = t.id()
	}
	t.permit, err = j.options.Owners.Orchestrator.Authorize(ctx, held.scope(), action)
	return err
}

func (j *job) beginTurn(ctx context.Context) error {
	t := j.call.turn
	t.denial.cursor = j.held.now().session.Cursor()
	result, err := askWithGrant(ctx, j.held, func(scope Scope) (wire.BeginResult, error) {
		return j.options.Owners.Orchestrator.BeginTurn(ctx, scope, t.request)
	})
	switch {
	case wire.CodeOf(err) == wire.CodeOwnerBindingChanged:
		return j.explainSecondBegin(ctx, t)
	case err != nil:
		return err
	case result.Denial != nil:
		t.denial.atBegin, j.signal = result.Denial, states.CreditSpent
		return wire.Errorf(wire.CodeCostBudgetExhausted, "the hard credit limit has been reached")
	default:
		t.admission = *result.Admission
		return nil
	}
}

func (j *job) verifyTurn(ctx context.Context) error {
	return j.options.Owners.Orchestrator.VerifyAction(ctx, j.held.now().scope(), j.call.turn.permit)
}

func (j *job) storePrompt(ctx context.Context) error {
	t := j.call.turn
	_, err := j.write(ctx, Material{ID: t.id(), Kind: wire.MaterialTurnContent, Role: wire.RoleUser, Bytes: []byte(t.prompt())})
	if err == nil {
		j.conversation.lastPrompt = t.id()
	}
	return err
}

func (j *job) sendPrompt(ctx context.Context) (err error) {
	t, session, limit := j.call.turn, j.held.now().session, j.options.Timeouts.Turn
	ctx, cancel := context.WithTimeoutCause(ctx, limit, wire.Errorf(wire.CodeTurnTimeExceeded, "the turn ran for longer than Timeouts:Turn, %s", limit))
	defer cancel()
	t.result, err = session.Send(ctx, t.prompt(), &guard{host: j.Host, send: j.call})
	t.result.Answer = strings.ToValidUTF8(t.result.Answer, "\uFFFD")
	j.call.patience = j.options.Timeouts.PaidOutage
	j.noteLoss(session)
	return err
}

func (j *job) recordEvidence(ctx context.Context) error {
	t := j.call.turn
	evidence := wire.TurnObservation{
		Source:                         t.admission.Source,
		NativeMessageID:                t.result.MessageID,
		NativeTurnID:                   t.result.TurnID,
		NativeTurnStartEventID:         t.result.StartEventID,
		NativeTurnEndEventID:           t.result.EndEventID,
		NativeCompletionReceiptEventID: t.result.ReceiptEventID,
		CompletedAt:                    wire.NewTime(t.result.CompletedAt),
		DurableCursor:                  t.result.Cursor,
		OutputHash:                     wire.HashText(t.result.Answer),
		UsageEventIDs:                  eachCounted(&t.bill, func(u *usage) wire.UUID { return u.observation.SDKEventID }),
	}
	return j.held.withGrant(ctx, func(scope Scope) (err error) {
		if t.recorded, err = j.options.Owners.Orchestrator.RecordTurn(ctx, scope, t.admission, evidence); err == nil {
			j.held.update(func(s *standing) { s.lastTurn = new(t.recorded) })
		}
		return err
	})
}

func (j *job) storeAnswer(ctx context.Context) error {
	t := j.call.turn
	var parts []Material
	for i, text := range wire.SplitAnswer(t.result.Answer) {
		id := wire.AnswerEventID(t.request.Message.ContextID, t.id(), i)
		parts = append(parts, Material{ID: id, Kind: wire.MaterialTurnContent, Role: wire.RoleAssistant, Bytes: []byte(text)})
	}
	_, err := j.writeAll(ctx, parts)
	return err
}

func (t *turn) answerParts() int { return len(wire.SplitAnswer(t.result.Answer)) }

func (j *job) accountTurn(ctx context.Context) error {
	t := j.call.turn
	receipts := eachCounted(&t.bill, func(u *usage) wire.RequiredReceipt {
		return wire.RequiredReceipt{SourceReceiptID: u.receipt.ReceiptID, Accounting: u.accounting}
	})
	return j.held.withGrant(ctx, func(scope Scope) error {
		return j.options.Owners.Orchestrator.AccountTurn(ctx, scope, t.recorded, receipts, t.answerParts())
	})
}

// declareComplete says what completion will consist of. Orchestrator reports
// the turn as completed only once all of that is stored and acknowledged.
func (j *job) declareComplete(ctx context.Context) error {
	t := j.call.turn
	declaration := wire.TurnCompleteRequest{
		MessageID:     t.id(),
		PromptHash:    t.request.PromptHash(),
		AnswerParts:   t.answerParts(),
		UsageEventIDs: eachCounted(&t.bill, func(u *usage) wire.UUID { return u.observation.EventID }),
	}
	return j.held.withGrant(ctx, func(scope Scope) error {
		return j.options.Owners.Orchestrator.DeclareComplete(ctx, scope, declaration)
	})
}

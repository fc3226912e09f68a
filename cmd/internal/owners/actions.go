package owners

import (
	"slices"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

var knownActions = []wire.ActionID{
	wire.ActionModelTurn, wire.ActionToolRead, wire.ActionToolWrite,
	wire.ActionExecShell, wire.ActionExecRead, wire.ActionExecWrite, wire.ActionExecStop,
}

// Authorize decides on an action once. A repeat gets the same decision and takes no second slot.
func (tx *Tx) Authorize(a wire.Action) (none wire.ActionAdmission, _ error) {
	in, err := tx.servingAs(a.RuntimeInstanceID, a.RegistrationRevision, a.ExecutionFence)
	isTurn := a.ActionID == wire.ActionModelTurn
	switch {
	case err != nil:
		return none, err
	case a.ContractVersion != wire.ContractVersion || a.EventID == uuid.Nil || !a.InputHash.Valid() || !wire.ValidIdentifier(string(a.ActionID)):
		return none, invalid("an action needs contractVersion 1, an eventId, an actionId and an inputHash")
	case isTurn && in.Registration.Binding.WorkflowBound() && a.DispatchID == uuid.Nil:
		return none, invalid("a workflow turn needs a dispatchId")
	}
	if record, found := actions.get(tx, a.EventID); found {
		if record.Action != a {
			return none, conflict(wire.CodeA2AMessageConflict, "another action has that event ID")
		}
		return a.Decide(record.Outcome, record.Reason), nil
	}
	decision := tx.decide(a)
	switch {
	case !decision.Allowed():
	case isTurn:
		err = tx.admitTurn(in.instance, a)
	case a.IsToolInvocation:
		ledger := tx.ledger()
		err = tx.takeSlot(ledger, &ledger.ToolCalls, in.Registration.Binding.MaxToolCalls, wire.CodeToolCallLimitExhausted)
	}
	if err != nil {
		return none, err
	}
	actions.put(tx, a.EventID, ActionRecord{Action: a, Outcome: decision.Outcome, Reason: decision.ReasonCode, DecidedAt: now()})
	return decision, nil
}

func (tx *Tx) decide(a wire.Action) wire.ActionAdmission {
	switch {
	case !slices.Contains(knownActions, a.ActionID):
		return a.Decide(wire.OutcomeDeny, wire.ReasonDefaultDeny)
	case tx.Options.Policy != nil && !tx.Options.Policy(a):
		return a.Decide(wire.OutcomeDeny, wire.ReasonProjectRuleNarrowed)
	}
	return a.Decide(wire.OutcomeAllow, wire.ReasonAllowed)
}

// admitTurn counts a turn, and in a workflow prepares its dispatch. A dispatch counts once, whichever instances ask.
func (tx *Tx) admitTurn(in *instance, a wire.Action) error {
	b := &in.Registration.Binding
	var dispatch turn
	if b.WorkflowBound() {
		dispatch, _ = turns.get(tx, a.DispatchID)
	} else if tx.outOfCredit(b) {
		return denied(wire.CodeCostBudgetExhausted, "spending has reached the hard credit limit")
	}
	if dispatch.Stage == unseen {
		ledger := tx.ledger()
		if err := tx.takeSlot(ledger, &ledger.ModelTurns, b.MaxModelTurns, wire.CodeModelTurnLimitExhausted); err != nil {
			return err
		}
	}
	if b.WorkflowBound() && dispatch.Stage < begun {
		turns.put(tx, a.DispatchID, turn{Stage: prepared, Instance: in.id(), PromptHash: a.InputHash})
	}
	if !in.Admitted {
		in.Admitted = true
		tx.save(in)
	}
	return nil
}

func (tx *Tx) takeSlot(ledger *ledger, used, limit *int, exhausted wire.Code) error {
	if limit != nil && *used >= *limit {
		return denied(exhausted, "the run has used all that its limit allows")
	}
	*used++
	tx.saveLedger(ledger)
	return nil
}

// VerifyAction echoes a recorded decision, unless the policy has since withdrawn it.
func (tx *Tx) VerifyAction(asked wire.ActionAdmission) (wire.ActionAdmission, error) {
	a := asked.Request
	if _, err := tx.servingAs(a.RuntimeInstanceID, a.RegistrationRevision, a.ExecutionFence); err != nil {
		return asked, err
	}
	record, _ := actions.get(tx, a.EventID)
	if !asked.Answers(record.Action) || asked.Outcome != record.Outcome || asked.ReasonCode != record.Reason {
		return asked, denied(wire.CodeActionAdmissionChanged, "that decision was never made")
	}
	if asked.Allowed() {
		return tx.decide(a), nil
	}
	return asked, nil
}

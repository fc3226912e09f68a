package owners

import (
	"slices"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

var knownActions = []wire.ActionID{
	wire.ActionModelTurn, wire.ActionToolRead, wire.ActionToolWrite, wire.ActionSkillRead,
	wire.ActionExecShell, wire.ActionExecRead, wire.ActionExecWrite, wire.ActionExecStop,
}

// authorize decides on an action once. A repeat gets the same decision and takes no second slot.
func (o *Owners) authorize(_ *request, a wire.Action) (none wire.ActionAdmission, _ error) {
	v, err := o.servingAs(a.RuntimeInstanceID, a.RegistrationRevision, a.ExecutionFence)
	isTurn := a.ActionID == wire.ActionModelTurn
	switch {
	case err != nil:
		return none, err
	case a.ContractVersion != wire.ContractVersion || a.EventID == uuid.Nil || !a.InputHash.Valid() || !wire.ValidIdentifier(string(a.ActionID)):
		return none, invalid("an action needs contractVersion 1, an eventId, an actionId and an inputHash")
	case isTurn && v.Registration.Binding.WorkflowBound() && a.DispatchID == uuid.Nil:
		return none, invalid("a workflow turn needs a dispatchId")
	}
	if record, found := actions.get(o.store, a.EventID); found {
		if record.Action != a {
			return none, conflict(wire.CodeA2AMessageConflict, "another action has that event ID")
		}
		return a.Decide(record.Outcome, record.Reason), nil
	}
	decision := o.decide(a)
	switch {
	case !decision.Allowed():
	case isTurn:
		err = o.admitTurn(v, a)
	case a.IsToolInvocation:
		err = o.takeSlot(&o.ledger.ToolCalls, v.Registration.Binding.MaxToolCalls, wire.CodeToolCallLimitExhausted)
	}
	if err != nil {
		return none, err
	}
	actions.put(o.store, a.EventID, ActionRecord{Action: a, Outcome: decision.Outcome, Reason: decision.ReasonCode, DecidedAt: now()})
	return decision, nil
}

func (o *Owners) decide(a wire.Action) wire.ActionAdmission {
	switch {
	case !slices.Contains(knownActions, a.ActionID):
		return a.Decide(wire.OutcomeDeny, wire.ReasonDefaultDeny)
	case !o.opts.Policy(a):
		return a.Decide(wire.OutcomeDeny, wire.ReasonProjectRuleNarrowed)
	}
	return a.Decide(wire.OutcomeAllow, wire.ReasonAllowed)
}

// admitTurn counts a turn, and in a workflow prepares its dispatch. A dispatch counts once, whichever instances ask.
func (o *Owners) admitTurn(v *view, a wire.Action) error {
	b := &v.Registration.Binding
	var dispatch turn
	if b.WorkflowBound() {
		dispatch, _ = turns.get(o.store, a.DispatchID)
	} else if o.outOfCredit(b) {
		return denied(wire.CodeCostBudgetExhausted, "spending has reached the hard credit limit")
	}
	if dispatch.Stage == unseen {
		if err := o.takeSlot(&o.ledger.ModelTurns, b.MaxModelTurns, wire.CodeModelTurnLimitExhausted); err != nil {
			return err
		}
	}
	if b.WorkflowBound() && dispatch.Stage < begun {
		turns.put(o.store, a.DispatchID, turn{Stage: prepared, Instance: v.id(), PromptHash: a.InputHash})
	}
	if !v.Admitted {
		in := v.instance
		in.Admitted = true
		o.save(in)
	}
	return nil
}

func (o *Owners) takeSlot(used, limit *int, exhausted wire.Code) error {
	if limit != nil && *used >= *limit {
		return denied(exhausted, "the run has used all that its limit allows")
	}
	*used++
	o.saveLedger()
	return nil
}

// verifyAction echoes a recorded decision, unless the policy has since withdrawn it.
func (o *Owners) verifyAction(_ *request, asked wire.ActionAdmission) (wire.ActionAdmission, error) {
	a := asked.Request
	if _, err := o.servingAs(a.RuntimeInstanceID, a.RegistrationRevision, a.ExecutionFence); err != nil {
		return asked, err
	}
	record, _ := actions.get(o.store, a.EventID)
	if !asked.Answers(record.Action) || asked.Outcome != record.Outcome || asked.ReasonCode != record.Reason {
		return asked, denied(wire.CodeActionAdmissionChanged, "that decision was never made")
	}
	if asked.Allowed() {
		return o.decide(a), nil
	}
	return asked, nil
}

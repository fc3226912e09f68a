package strict

import (
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// The records of RuntimeActionContracts.cs.
type (
	action struct {
		version
		instance
		ExecutionFence   int64     `json:"executionFence"`
		EventID          uuid.UUID `json:"eventId"`
		ActionID         string    `json:"actionId"`
		InputHash        string    `json:"inputHash"`
		IsToolInvocation bool      `json:"isToolInvocation,omitzero"`
		DispatchID       uuid.UUID `json:"dispatchId,omitzero"`
	}
	actionContent struct {
		Request action `json:"request"`
		Content string `json:"content"`
	}
	decision struct {
		version
		Request         action    `json:"request"`
		GrantID         string    `json:"grantId"`
		GrantRevision   string    `json:"grantRevision"`
		PolicyReceiptID uuid.UUID `json:"policyReceiptId"`
		Outcome         string    `json:"outcome"`
		ReasonCode      string    `json:"reasonCode"`
	}
)

const modelTurn = "model.turn"

var actionIDs = []string{modelTurn, "tool.read", "tool.write", "exec.shell", "exec.read", "exec.write", "exec.stop"}

func (u *Upstream) validateAction(a action) error {
	r, turn := u.current.registration, a.ActionID == modelTurn
	return u.requireCurrent(a.RuntimeInstanceID,
		require("RuntimeActionContracts.cs Validate", "runtime_action_invalid", holds{
			"a version, an ID and a hash":       a.version == v1 && a.EventID != uuid.Nil && areHashes(a.InputHash),
			"a known action, not " + a.ActionID: slices.Contains(actionIDs, a.ActionID),
			"a turn or a tool's invocation":     !turn || !a.IsToolInvocation,
			"a dispatch only for a turn":        turn || a.DispatchID == uuid.Nil,
		}),
		require("RuntimeActionOwner.cs RequireRequest", "runtime_action_binding_invalid", holds{
			"the registration's revision and fence": a.instance == r.instance() && a.ExecutionFence == r.Binding.ExecutionFence,
		}),
		require("RuntimeActionContracts.cs RequireNativeDispatchAdmission", "runtime_model_turn_admission_required", holds{
			"a dispatch under a step's limit": !turn || r.Binding.MaxModelTurns == 0 || r.Binding.WorkflowStepID == "" || a.DispatchID != uuid.Nil,
		}))
}

func (u *Upstream) authorize(c *call, a action) (decision, error) {
	err := u.validateAction(a)
	if err == nil && u.revision == Later && a.ActionID == modelTurn {
		err = &otherStatus{http.StatusPreconditionRequired, "{}"} // RuntimeGuardrailsGate Prepare, with a check active
	}
	return forwardIf[decision](c, a, err)
}

func (u *Upstream) authorizeContent(c *call, asked actionContent) (decision, error) {
	c.URL.Path = strings.TrimSuffix(c.URL.Path, "-content") // The embedded owners screen no text.
	return forwardIf[decision](c, asked.Request, u.validateAction(asked.Request),
		require("RuntimeActionContracts.cs ValidateContent", "runtime_action_invalid", holds{
			"a turn's text":   asked.Request.ActionID == modelTurn && asked.Content != "" && len(asked.Content) <= 262_144,
			"the text's hash": hash(asked.Content) == asked.Request.InputHash,
		}))
}

func (u *Upstream) verifyAction(c *call, d decision) (decision, error) {
	return forwardIf[decision](c, d, u.validateAction(d.Request),
		require("RuntimeActionOwner.cs VerifyAsync", "runtime_action_admission_invalid", holds{
			"the IDs of the action": d.version == v1 && d.PolicyReceiptID == d.Request.EventID && d.GrantID == digits(d.Request.EventID) && d.GrantRevision == "1",
			"an allowed action":     d.Outcome == "allow" && d.ReasonCode == "allowed",
		}))
}

package wire

import "strings"

// ActionID names something that Orchestrator must admit.
type ActionID string

// The actions of a turn and of its tools. ActionSkillRead is not one of upstream's: only earlier releases asked for it.
const (
	ActionModelTurn ActionID = "model.turn"
	ActionToolRead  ActionID = "tool.read"
	ActionToolWrite ActionID = "tool.write"
	ActionExecShell ActionID = "exec.shell"
	ActionExecRead  ActionID = "exec.read"
	ActionExecWrite ActionID = "exec.write"
	ActionExecStop  ActionID = "exec.stop"
	ActionSkillRead ActionID = "skill.read"
)

// Consent is a person's answer to an approval, as the word that gives it.
type Consent string

// The answers. ConsentUnattended is a client's, which has nobody to ask.
const (
	ConsentOnce       Consent = "approve"
	ConsentAlways     Consent = "always"
	ConsentNo         Consent = "deny"
	ConsentUnattended Consent = "unattended"
)

// Action asks Orchestrator to admit a turn or a tool call. A tool invocation takes one slot of the tool limit.
type Action struct {
	ContractVersion      int      `json:"contractVersion"`
	RuntimeInstanceID    UUID     `json:"runtimeInstanceId"`
	RegistrationRevision int64    `json:"registrationRevision"`
	ExecutionFence       int64    `json:"executionFence"`
	EventID              UUID     `json:"eventId"`
	ActionID             ActionID `json:"actionId"`
	InputHash            Hash     `json:"inputHash"`
	IsToolInvocation     bool     `json:"isToolInvocation,omitzero"`
	DispatchID           UUID     `json:"dispatchId,omitzero"`
}

// ActionContent asks again for a turn's [Action], with the prompt, after Orchestrator has answered 428.
type ActionContent struct {
	Request Action `json:"request"`
	Content string `json:"content"`
}

// ActionGrantRevision is the revision of every action grant.
const ActionGrantRevision = "1"

// ActionAdmission is Orchestrator's decision on an [Action]. Verifying it sends it back for an unchanged echo.
type ActionAdmission struct {
	ContractVersion int     `json:"contractVersion"`
	Request         Action  `json:"request"`
	GrantID         string  `json:"grantId"`
	GrantRevision   string  `json:"grantRevision"`
	PolicyReceiptID UUID    `json:"policyReceiptId"`
	Outcome         Outcome `json:"outcome"`
	ReasonCode      Reason  `json:"reasonCode"`
	Extra
}

// Decide returns the admission that records a decision on the action.
func (a Action) Decide(outcome Outcome, reason Reason) ActionAdmission {
	return ActionAdmission{
		ContractVersion: ContractVersion,
		Request:         a,
		GrantID:         withoutDashes(a.EventID),
		GrantRevision:   ActionGrantRevision,
		PolicyReceiptID: a.EventID,
		Outcome:         outcome,
		ReasonCode:      reason,
	}
}

// Answers reports whether this is a well-formed decision on exactly that action.
func (d ActionAdmission) Answers(a Action) bool {
	return d.ContractVersion == ContractVersion && d.Request == a && d.PolicyReceiptID == a.EventID &&
		d.GrantID == withoutDashes(a.EventID) && d.GrantRevision == ActionGrantRevision
}

// Allowed reports whether the action may go ahead.
func (d ActionAdmission) Allowed() bool {
	return d.Outcome == OutcomeAllow && strings.EqualFold(string(d.ReasonCode), string(ReasonAllowed))
}

// Reason explains an [Outcome]. Owners may give reasons that are not listed here.
type Reason string

// The known reasons.
const (
	ReasonAllowed             Reason = "allowed"
	ReasonDefaultDeny         Reason = "defaultDeny"
	ReasonNoEffectiveGrant    Reason = "noEffectiveGrant"
	ReasonPlatformRuleDenied  Reason = "platformRuleDenied"
	ReasonProjectRuleNarrowed Reason = "projectRuleNarrowed"
	ReasonStaleFence          Reason = "staleFence"
	ReasonProviderUnavailable Reason = "providerUnavailable"
	ReasonEvaluationFailed    Reason = "evaluationFailed"
)

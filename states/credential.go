package states

import "github.com/agenthost/agenthost/fsm"

// CredentialState tells whether the model credential is due to be redeemed again.
type CredentialState string

// The states of the model credential.
const (
	CredentialValid CredentialState = "valid"
	CredentialAging CredentialState = "aging"
)

type credentialEvent string

var credentialChart = fsm.MustChart(CredentialMachine, CredentialValid, []fsm.Edge[CredentialState, credentialEvent, Command]{
	{From: from(CredentialValid), On: "age", To: CredentialAging, Do: do{{AwaitRenewal}}, Settles: true},
	{From: from(CredentialAging), On: "renew", To: CredentialValid, Do: do{{RedeemCredential}}},
	{From: from(CredentialAging), On: "postpone", To: CredentialValid},
})

type credential struct {
	path[CredentialState, credentialEvent]
}

func (c *credential) step(h *Host) {
	if cause := h.halted(); cause != nil && !c.atRest() {
		c.abort(h, cause)
	}
	c.run(h, c.next)
}

func (c *credential) next(h *Host) credentialEvent {
	switch {
	case h.halted() != nil || !h.bootstrap.ready():
		return ""
	case c.failure != nil && c.failedBy == Check:
		// A denial would have halted the host, so an owner gave no verdict. The timer tries again.
		c.failure = nil
		return "postpone"
	case c.failure != nil:
		// Renewal outlasts any outage, so Identity has refused, or made no sense until the credential ran out.
		h.registration.lose(h, c.failure)
		return ""
	case c.state() == CredentialValid:
		return "age"
	default:
		return "renew"
	}
}

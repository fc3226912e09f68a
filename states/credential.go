package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// CredentialMachine is about the key that model requests leave with.
const CredentialMachine fsm.Name = "credential"

// CredentialState tells whether the model credential is due to be redeemed again.
type CredentialState string

type credentialEvent string

// The states and events of the model credential.
const (
	CredentialAbsent  CredentialState = "absent"
	CredentialValid   CredentialState = "valid"
	CredentialAging   CredentialState = "aging"
	CredentialDropped CredentialState = "dropped"

	credentialAdopt    credentialEvent = "adopt"
	credentialAge      credentialEvent = "age"
	credentialRenew    credentialEvent = "renew"
	credentialDrop     credentialEvent = "drop"
	credentialPostpone credentialEvent = "postpone"
	credentialLose     credentialEvent = "lose"
)

// The commands of the model credential.
var (
	RedeemCredential = call("redeem credential", fsm.Protected, identity)
	AwaitRenewal     = local("await renewal", 0, wire.WorkWait)
	AwaitCredential  = wait("await credential", 0, func(h *Host) (bool, *wire.Error) {
		return fsm.The[*credential](h.tree).In(CredentialValid), nil
	})
)

var (
	failedByHalt = fsm.FailedAnd(when("the host is halted", func(h *Host) bool { return h.Halted() != nil }))
	// A denial would have halted the host.
	failedAtCheck = fsm.FailedAnd(whenIt("that was a garbled reply to its check", func(c *credential) bool { return c.FailedBy(Check) }))
)

// Renewal outlasts any outage, so it fails only if Identity refuses, or makes no sense until the credential runs out.
var credentialChart = fsm.MustChart[credential](fsm.Spec[CredentialState, credentialEvent]{
	Name: CredentialMachine, Purpose: "Renews the model credential before it expires.",
	Edges: []fsm.Edge[CredentialState, credentialEvent]{
		{From: from(CredentialAbsent), On: credentialAdopt, To: CredentialValid, When: hostReady, Routine: true},
		{From: from(CredentialValid), On: credentialAge, To: CredentialAging, When: fsm.After("half its life has passed"), Do: do{{AwaitRenewal}}, Class: fsm.Recording, Routine: true},
		{From: from(CredentialAging), On: credentialRenew, To: CredentialValid, Do: do{{RedeemCredential}}, Patience: Endless},

		{From: from(CredentialValid, CredentialAging), On: credentialDrop, To: CredentialDropped, When: failedByHalt, Routine: true},
		{From: from(CredentialAging), On: credentialPostpone, To: CredentialValid, When: failedAtCheck},
		{From: from(CredentialAging), On: credentialLose, To: CredentialDropped, When: fsm.Failed, Do: do{{giveUpAuthority}}},
	},
})

type credential struct {
	fsm.Machine[CredentialState, credentialEvent]
}

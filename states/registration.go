package states

import (
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// RegistrationMachine follows the results of all checks, whichever machine made them.
const RegistrationMachine fsm.Name = "registration"

// RegistrationState is what the owners last said about this host.
type RegistrationState string

type registrationEvent string

// The states and events of the registration. Being current permits nothing: each protected effect still needs a check of its own.
const (
	RegistrationUnbound    RegistrationState = "unbound"
	RegistrationCurrent    RegistrationState = "current"
	RegistrationUnverified RegistrationState = "unverified"
	RegistrationStale      RegistrationState = "stale"
	RegistrationRevoked    RegistrationState = "revoked"
	RegistrationExpired    RegistrationState = "expired"

	registrationBind    registrationEvent = "bind"
	registrationDoubt   registrationEvent = "doubt"
	registrationConfirm registrationEvent = "confirm"
	registrationChange  registrationEvent = "change"
	registrationExpire  registrationEvent = "expire"
	registrationRevoke  registrationEvent = "revoke"
)

var (
	bound = from(RegistrationCurrent, RegistrationUnverified)

	activated = when("the host is activated", func(h *Host) bool { return h.Stage() >= Activated })
	changed   = failedWith("what it was given has changed", wire.CodeRegistrationStale, wire.CodeOwnerContextStale, wire.CodeSkillContentStale, wire.CodeModelGrantStale)
	expired   = failedWith("a bearer or a grant has expired", wire.CodeCredentialUnavailable, wire.CodeActorExpired)

	// giveUpAuthority is for a machine whose failure leaves the host unable to go on.
	giveUpAuthority = act("give up authority", func(h *Host, m fsm.Node) { h.registration().Interrupt(m.Failure()) })
)

// The machine fails when an owner denies a check. Its three ends halt the host for good.
var registrationChart = fsm.MustChart[registration](fsm.Spec[RegistrationState, registrationEvent]{
	Name: RegistrationMachine, Purpose: "Latches what the owners last said about this host. It fails when one denies a check.",
	Edges: []fsm.Edge[RegistrationState, registrationEvent]{
		{From: from(RegistrationUnbound), On: registrationBind, To: RegistrationCurrent, When: activated},
		{From: from(RegistrationCurrent), On: registrationDoubt, To: RegistrationUnverified, When: fsm.Told("a check gets no verdict")},
		{From: from(RegistrationUnverified), On: registrationConfirm, To: RegistrationCurrent, When: fsm.Told("a check passes")},

		{From: bound, On: registrationChange, To: RegistrationStale, When: changed},
		{From: bound, On: registrationExpire, To: RegistrationExpired, When: expired},
		{From: bound, On: registrationRevoke, To: RegistrationRevoked, When: fsm.Failed},
	},
})

type registration struct {
	fsm.Machine[RegistrationState, registrationEvent]
}

func (h *Host) registration() *registration { return fsm.The[*registration](h.tree) }

func (h *Host) learnOfAuthority(check Done) {
	switch r := h.registration(); {
	case check.Signal == GrantDenied && h.grant().In(GrantDoubted):
		h.grant().Interrupt(errRotationLost)
	case check.Signal == Denied, check.Signal == GrantDenied:
		r.Interrupt(check.Err)
	case check.Signal == fsm.Unreachable:
		r.Tell(registrationDoubt)
	case check.Err == nil:
		r.Tell(registrationConfirm)
	}
}

func failedWith(name string, codes ...wire.Code) fsm.Guard {
	return fsm.FailedAnd(whenIt(name, func(m fsm.Node) bool { return slices.Contains(codes, m.Failure().Code) }))
}

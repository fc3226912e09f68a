package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// RegistrationState is what the owners last said about this host.
type RegistrationState string

// The states of the registration. Stale, revoked and expired are final.
const (
	RegistrationUnbound    RegistrationState = "unbound"
	RegistrationCurrent    RegistrationState = "current"
	RegistrationUnverified RegistrationState = "unverified"
	RegistrationStale      RegistrationState = "stale"
	RegistrationRevoked    RegistrationState = "revoked"
	RegistrationExpired    RegistrationState = "expired"
)

type registrationEvent string

var bound = from(RegistrationCurrent, RegistrationUnverified)

// Being current permits nothing: each protected effect still needs a check of its own.
var registrationChart = fsm.MustChart(RegistrationMachine, RegistrationUnbound, []fsm.Edge[RegistrationState, registrationEvent, Command]{
	{From: from(RegistrationUnbound), On: "bind", To: RegistrationCurrent},
	{From: from(RegistrationCurrent), On: "doubt", To: RegistrationUnverified},
	{From: from(RegistrationUnverified), On: "confirm", To: RegistrationCurrent},
	{From: bound, On: "change", To: RegistrationStale},
	{From: bound, On: "revoke", To: RegistrationRevoked},
	{From: bound, On: "expire", To: RegistrationExpired},
})

// registration latches the first denial in its failure.
type registration struct {
	path[RegistrationState, registrationEvent]
}

func (r *registration) note(h *Host, event registrationEvent) {
	r.prepare(h, event)
	r.advance(h)
}

// observe follows the results of all checks, whichever path made them.
func (r *registration) observe(h *Host, check Done) {
	switch {
	case check.Signal == Denied:
		r.lose(h, check.Err)
	case check.Signal == Unreachable && r.state() == RegistrationCurrent:
		r.note(h, "doubt")
	case check.Err == nil && r.state() == RegistrationUnverified:
		r.note(h, "confirm")
	}
}

func (r *registration) lose(h *Host, cause *wire.Error) {
	if r.state() == RegistrationUnbound || r.failure != nil {
		return
	}
	r.failure = cause
	switch cause.Code {
	case wire.CodeRegistrationStale, wire.CodeOwnerContextStale, wire.CodeSkillContentStale, wire.CodeModelGrantStale:
		r.note(h, "change")
	case wire.CodeCredentialUnavailable, wire.CodeActorExpired:
		r.note(h, "expire")
	default:
		r.note(h, "revoke")
	}
}

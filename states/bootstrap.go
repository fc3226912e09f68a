package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// BootstrapState is how far the host has come from an empty process to a session.
type BootstrapState string

// The states of the bootstrap. A process bootstraps once.
const (
	BootstrapWaiting        BootstrapState = "waiting"
	BootstrapDelivered      BootstrapState = "delivered"
	BootstrapActivated      BootstrapState = "activated"
	BootstrapGrantsConsumed BootstrapState = "grants_consumed"
	BootstrapRecovered      BootstrapState = "recovered"
	BootstrapReady          BootstrapState = "ready"
	BootstrapFailed         BootstrapState = "failed"
	BootstrapClosing        BootstrapState = "closing"
	BootstrapClosed         BootstrapState = "closed"
)

type bootstrapEvent string

var bootstrapChart = fsm.MustChart(BootstrapMachine, BootstrapWaiting, []fsm.Edge[BootstrapState, bootstrapEvent, Command]{
	{From: from(BootstrapWaiting), On: "deliver", To: BootstrapDelivered, Do: do{{VerifyDelivery}, {Answer}}},
	{From: from(BootstrapDelivered), On: "activate", To: BootstrapActivated, Do: do{{MatchActivation}, {Check, ReadSkills}}},
	{From: from(BootstrapDelivered), On: "reactivate", To: BootstrapActivated, Do: do{{MatchActivation}, {Check, ReadSkills, ReadConfiguration}}},
	{From: from(BootstrapActivated), On: "consume", To: BootstrapGrantsConsumed, Do: do{{ConsumeProof}, {ExchangeProof, GrantModel}, {RedeemCredential}}},
	{From: from(BootstrapGrantsConsumed), On: "recover", To: BootstrapRecovered, Do: do{{ReadHistory}}},
	{From: from(BootstrapRecovered), On: "open", To: BootstrapReady, Do: do{{OpenSession}, {RegisterSource}, {StoreConfiguration}, {Answer}}},
	{From: from(BootstrapRecovered), On: "open_priced", To: BootstrapReady, Do: do{{OpenSession}, {RegisterSource}, {CheckPricing}, {StoreConfiguration}, {Answer}}},
	{From: from(BootstrapRecovered), On: "reject_cache", To: BootstrapGrantsConsumed},
	{From: from(BootstrapActivated, BootstrapGrantsConsumed, BootstrapRecovered), On: "fail", To: BootstrapFailed, Do: do{{CloseSession, RevokeGrant}}, Settles: true},
	{From: from(BootstrapReady), On: "close", To: BootstrapClosing, Do: do{{CloseSession}}, Settles: true},
	{From: from(BootstrapClosing), On: "release", To: BootstrapClosed, Do: do{{RevokeGrant}}, Settles: true},
})

type bootstrap struct {
	path[BootstrapState, bootstrapEvent]
	delivery, activation wire.Hash
	profile              Profile
}

func (b *bootstrap) next(h *Host) bootstrapEvent {
	switch b.state() {
	case BootstrapWaiting, BootstrapDelivered:
		return b.nextUnspent(h)
	case BootstrapActivated, BootstrapGrantsConsumed, BootstrapRecovered:
		return b.nextSpending(h)
	case BootstrapReady:
		if h.halted() != nil && h.running == nil && h.suspension.atRest() && h.shutdown.atRest() && h.session.atRest() && h.credential.atRest() {
			return "close"
		}
	case BootstrapClosing:
		// Usage is reported with the observe grant, and a rotation may be replacing it.
		if !h.ledger.open() && !h.rotating() {
			return "release"
		}
	case BootstrapFailed:
		b.reply(h, b.failure)
	case BootstrapClosed:
	}
	return ""
}

// nextUnspent has consumed nothing yet, so a refusal leaves the host as it was.
func (b *bootstrap) nextUnspent(h *Host) bootstrapEvent {
	switch {
	case b.failure != nil:
		b.refuse(h)
		return ""
	case b.caller == 0:
		return ""
	case b.state() == BootstrapWaiting:
		return "deliver"
	case b.profile.Resume:
		return "reactivate"
	default:
		return "activate"
	}
}

func (b *bootstrap) nextSpending(h *Host) bootstrapEvent {
	switch {
	case b.signal == CacheRejected && h.halted() == nil:
		b.failure = nil
		return "reject_cache"
	case b.failure != nil:
		return "fail"
	case b.state() == BootstrapActivated:
		h.registration.note(h, "bind")
		return "consume"
	case b.state() == BootstrapGrantsConsumed:
		return "recover"
	case b.profile.Priced:
		return "open_priced"
	default:
		return "open"
	}
}

func (b *bootstrap) ready() bool { return b.state() == BootstrapReady }

// holdsNothing reports that no session or credential is left to release.
func (b *bootstrap) holdsNothing() bool {
	switch b.state() {
	case BootstrapWaiting, BootstrapDelivered, BootstrapFailed, BootstrapClosed:
		return b.atRest() && b.caller == 0
	default:
		return false
	}
}

// route takes a Configure or an Activate. A second one waits for the first.
func (b *bootstrap) route(h *Host, r Request) bool {
	state := b.state()
	switch {
	case b.caller != 0:
		return false
	case r.Kind == Configure && state == BootstrapWaiting:
		b.caller, b.delivery = r.ID, r.Fingerprint
	case r.Kind == Configure && r.Fingerprint != b.delivery:
		h.refuse(r, errDeliveryConflict)
	case r.Kind == Configure:
		h.serve(r, "vouch")
	case state == BootstrapWaiting:
		h.refuse(r, errNothingDelivered)
	case state == BootstrapDelivered && r.Profile.Resume && h.suspension.state() != SuspensionWorkspaceVerified:
		h.refuse(r, errWorkspaceUnverified)
	case state == BootstrapDelivered:
		b.caller, b.activation, b.profile = r.ID, r.Fingerprint, r.Profile
	case r.Fingerprint != b.activation:
		h.refuse(r, errActivationConflict)
	default:
		h.serve(r, "vouch")
	}
	return true
}

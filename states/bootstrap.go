package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// BootstrapMachine runs once in a process.
const BootstrapMachine fsm.Name = "bootstrap"

// BootstrapState is how far the host has come from an empty process to a session.
type BootstrapState string

type bootstrapEvent string

// The states and events of the bootstrap. Nothing is spent before it is activated, so until then a refusal leaves the host as it was.
const (
	BootstrapWaiting        BootstrapState = "waiting"
	BootstrapVerifying      BootstrapState = "verifying"
	BootstrapDelivered      BootstrapState = "delivered"
	BootstrapMatching       BootstrapState = "matching"
	BootstrapActivated      BootstrapState = "activated"
	BootstrapGrantsConsumed BootstrapState = "grants_consumed"
	BootstrapRecovered      BootstrapState = "recovered"
	BootstrapReady          BootstrapState = "ready"
	BootstrapFailed         BootstrapState = "failed"
	BootstrapClosing        BootstrapState = "closing"
	BootstrapClosed         BootstrapState = "closed"

	bootReceive     bootstrapEvent = "receive"
	bootDeliver     bootstrapEvent = "deliver"
	bootActivate    bootstrapEvent = "activate"
	bootConsume     bootstrapEvent = "consume"
	bootRecover     bootstrapEvent = "recover"
	bootOpen        bootstrapEvent = "open"
	bootRefuse      bootstrapEvent = "refuse"
	bootRejectCache bootstrapEvent = "reject_cache"
	bootFail        bootstrapEvent = "fail"
	bootClose       bootstrapEvent = "close"
	bootRelease     bootstrapEvent = "release"
)

// The commands of the bootstrap.
var (
	VerifyDelivery     = call("verify delivery", fsm.Read, orchestrator, identity)
	MatchActivation    = local("match activation", fsm.Read, wire.WorkHost)
	ReadSkills         = call("read skills", fsm.Read, orchestrator)
	ReadConfiguration  = call("read configuration", fsm.Read, events)
	ConsumeProof       = call("consume proof", fsm.Protected, identity)
	ExchangeProof      = call("exchange proof", fsm.Protected|fsm.Acquiring, identity)
	GrantModel         = call("grant model", fsm.Protected, identity)
	DetectAdditions    = call("detect additions", 0, orchestrator)
	ProveReplacement   = local("prove replacement", fsm.Read, wire.WorkHost)
	RegisterSource     = call("register source", 0, orchestrator)
	CheckPricing       = call("check pricing", 0, events)
	StoreConfiguration = call("store configuration", fsm.Protected, events)
	RevokeGrant        = call("revoke grant", fsm.Optional, identity)
)

var (
	resuming    = when("resuming", func(h *Host) bool { return h.profile().Resume })
	priced      = when("credits are limited", func(h *Host) bool { return h.profile().Priced })
	workflow    = when("in a workflow", func(h *Host) bool { return h.profile().Workflow })
	noWorkflow  = when("outside a workflow", func(h *Host) bool { return !h.profile().Workflow })
	replacing   = when("replacing a root", func(h *Host) bool { return h.profile().Replacement })
	plainOwners = when("the owners lack our additions", func(h *Host) bool { return h.profile().Plain })
	// Agentweaver drives no other binding without a workflow step.
	coordinatorRoot = when("it is a coordinator's root", func(h *Host) bool { return h.profile().Plain && !h.profile().Workflow })
	hostReady       = when("the host is ready", (*Host).ready)

	haltedAndStill = when("the host is halted, and only usage is still at work", func(h *Host) bool { return h.Halted() != nil && !h.working(UsageMachine) })
	usageSettled   = when("no usage needs the grant", func(h *Host) bool { return !h.usageOpen() })
)

var bootstrapChart = fsm.MustChart[bootstrap](fsm.Spec[BootstrapState, bootstrapEvent]{
	Name: BootstrapMachine, Purpose: "Takes an empty process to a ready session, and releases it.",
	Edges: []fsm.Edge[BootstrapState, bootstrapEvent]{
		{From: from(BootstrapWaiting), On: bootReceive, To: BootstrapVerifying, When: fsm.Told("a credential is delivered")},
		{From: from(BootstrapVerifying), On: bootDeliver, To: BootstrapDelivered, Do: do{{VerifyDelivery}, {Answer}}},
		{From: from(BootstrapDelivered), On: bootReceive, To: BootstrapMatching, When: fsm.Told("an activation arrives")},
		{From: from(BootstrapMatching), On: bootActivate, To: BootstrapActivated, Do: do{{MatchActivation}, {Check, ReadSkills, fsm.If(resuming, ReadConfiguration)}}},
		{From: from(BootstrapActivated), On: bootConsume, To: BootstrapGrantsConsumed, Do: do{{ConsumeProof}, {ExchangeProof, GrantModel}, {RedeemCredential}}},
		{From: from(BootstrapGrantsConsumed), On: bootRecover, To: BootstrapRecovered, Do: do{{ReadHistory, DetectAdditions}}},
		{From: from(BootstrapRecovered), On: bootOpen, To: BootstrapReady, Do: do{{OpenSession}, {fsm.If(replacing, ProveReplacement)}, {RegisterSource}, {fsm.If(priced, CheckPricing), fsm.If(budgeted, ReadSpending)}, {StoreConfiguration}, {Answer}}},

		{From: from(BootstrapVerifying), On: bootRefuse, To: BootstrapWaiting, When: fsm.Failed, Do: do{{Refuse}}},
		{From: from(BootstrapMatching), On: bootRefuse, To: BootstrapDelivered, When: fsm.Failed, Do: do{{Refuse}}},
		{From: from(BootstrapRecovered), On: bootRejectCache, To: BootstrapGrantsConsumed, When: cacheRejected},
		{From: from(BootstrapActivated, BootstrapGrantsConsumed, BootstrapRecovered), On: bootFail, To: BootstrapFailed, When: fsm.Failed, Do: do{{CloseSession, RevokeGrant}}, Class: fsm.Settling},

		{From: from(BootstrapReady), On: bootClose, To: BootstrapClosing, When: haltedAndStill, Do: do{{CloseSession}}, Class: fsm.Settling},
		{From: from(BootstrapClosing), On: bootRelease, To: BootstrapClosed, When: usageSettled, Do: do{{RevokeGrant}}, Class: fsm.Settling, Patience: Parting},
	},
})

type bootstrap struct {
	fsm.Machine[BootstrapState, bootstrapEvent]
	delivery, activation wire.Hash
	profile              Profile
}

func (h *Host) bootstrap() *bootstrap { return fsm.The[*bootstrap](h.tree) }
func (h *Host) profile() Profile      { return h.bootstrap().profile }
func (h *Host) ready() bool           { return h.bootstrap().In(BootstrapReady) }

// Stage says how much the bootstrap has produced. Each stage has all that the earlier ones have.
type Stage uint8

// The stages.
const (
	Empty Stage = iota
	// Delivered has the registration.
	Delivered
	// Activated has a bearer of the host's own.
	Activated
	// Established has had its grants and a session.
	Established
)

// Stage returns the stage that the host is at.
func (h *Host) Stage() Stage {
	switch h.bootstrap().State() {
	case BootstrapWaiting, BootstrapVerifying:
		return Empty
	case BootstrapDelivered, BootstrapMatching:
		return Delivered
	case BootstrapReady, BootstrapClosing, BootstrapClosed:
		return Established
	default:
		return Activated
	}
}

// routeBootstrap takes a Configure or an Activate. A second one waits for the first.
func (h *Host) routeBootstrap(r Request) bool {
	switch b := h.bootstrap(); {
	case b.Serving() || h.resumption().Serving():
		return false
	case r.Kind == Configure && b.In(BootstrapWaiting):
		b.delivery = r.Fingerprint
		b.Serve(r.ID, bootReceive)
	case r.Kind == Configure:
		h.serveIf(r.Fingerprint == b.delivery, r, requestVouch, errDeliveryConflict)
	case b.In(BootstrapWaiting):
		h.refuse(r, errNothingDelivered)
	case !b.In(BootstrapDelivered):
		h.serveIf(r.Fingerprint == b.activation, r, requestVouch, errActivationConflict)
	case r.Profile.Resume && !h.resumption().In(ResumptionVerified):
		h.refuse(r, errWorkspaceUnverified)
	default:
		b.activation, b.profile = r.Fingerprint, r.Profile
		b.Serve(r.ID, bootReceive)
	}
	return true
}

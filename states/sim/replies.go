package sim

import (
	"fmt"
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// This file has the oracle's rules on replies: what a request must have done before it gets each.

func (o *oracle) judgeSuccess(r openRequest) {
	if r.kind == states.Meter {
		o.require(r.did(states.ReportUsage, states.AcknowledgeUsage), r.id, "is settled without an acknowledgment")
		return
	}
	if r.kind == states.Record {
		o.require(r.did(states.RecordCall), r.id, "is settled without being stored")
		return
	}
	o.require(!o.denied, r.id, "succeeds after a denial")
	o.require(o.fresh.Caller == r.id, r.id, "succeeds without a fresh check of its own")
	switch r.kind {
	case states.Configure:
		o.require(o.once.has(states.VerifyDelivery), r.id, "succeeds though no delivery was verified")
	case states.VerifyWorkspace:
		o.require(r.did(states.HashWorkspace) || o.ready && o.once.has(states.HashWorkspace), r.id, "succeeds though the workspace was not hashed")
	case states.Activate:
		o.judgeActivation(r)
	case states.UseModel, states.UseTool, states.UseNetwork:
		o.judgeAdmission(r)
	case states.Recheck: // The fresh check is all that it asks for.
	case states.Health:
		o.require(r.stage != rejected, r.id, "succeeds on a host that takes no turns")
	default:
		o.require(r.did(states.CheckCaller), r.id, "succeeds for a caller who was never checked")
		o.judgeService(r)
	}
}

func (o *oracle) judgeActivation(r openRequest) {
	if o.ready {
		return
	}
	o.ready = true
	o.require(o.held.has(states.OpenSession), r.id, "succeeds without a session")
	o.require(r.did(states.MatchActivation, states.ReadSkills, states.ConsumeProof, states.ExchangeProof, states.GrantModel,
		states.RedeemCredential, states.ReadHistory, states.DetectAdditions, states.RegisterSource, states.StoreConfiguration), r.id, "succeeds with a step of the bootstrap left out")
	o.require(!o.setup.has(priced) || r.did(states.CheckPricing), r.id, "succeeds under a credit limit, with the price unchecked")
	o.require(!o.setup.has(replacing) || r.did(states.ProveReplacement), r.id, "succeeds though it may not go on from its predecessor's turn")
	restored := r.did(states.ReadConfiguration) && o.once.has(states.HashWorkspace)
	o.require(!cast[r.id-1].Profile.Resume || restored, r.id, "resumes without the saved configuration and workspace")
}

func (o *oracle) judgeService(r openRequest) {
	switch r.kind {
	case states.Send, states.Follow:
		// A Follow that runs no turn only reports on one.
		if r.kind == states.Send || r.stage != arrived {
			o.judgeAnswer(r)
		}
	case states.Cancel:
		o.require(!o.fates[messageOf(r.id)].settled, r.id, "cancels a turn that has completed")
		o.ended |= 1 << messageOf(r.id)
	case states.Decide:
		decision := &cast[r.id-1]
		tool := o.request(decision.Parent)
		waiting := tool != nil && tool.stage == arrived && decision.Fingerprint == o.setup.request(tool.id).Fingerprint
		if o.require(waiting, r.id, "decides a call that is not waiting, or has another input"); waiting {
			tool.stage = pick(decision.Consent == wire.ConsentNo, rejected, approved)
			tool.done &^= tallyOf(states.RecordCall) // Its record lacks the answer.
			o.learnOfConsent(tool, decision.Consent)
		}
	case states.Suspend:
		o.require(o.idle(), r.id, "gets its evidence with work open")
		o.require(r.did(states.ConfirmSuspend, states.FlushWorkspace) && (o.suspended || r.did(states.StoreCache)), r.id, "gets its evidence before everything is saved")
		o.suspended = true
	case states.Refresh:
		o.require(o.rotatedBy != 0 && cast[o.rotatedBy-1].Request == cast[r.id-1].Request, r.id, "succeeds though no grant was rotated for it")
	case states.Seed:
		o.require(r.did(states.AcceptSeed), r.id, "succeeds though its files were not accepted")
	case states.Read, states.Peek:
		o.require(r.did(states.Fetch), r.id, "succeeds though nothing was read")
	default:
	}
}

func (o *oracle) judgeAnswer(r openRequest) {
	fate := &o.fates[messageOf(r.id)]
	closing := pick(o.setup.has(unbound), states.DeclareComplete, states.AccountTurn)
	if o.setup.has(plain) {
		closing = states.IssueReceipt
	}
	completed := r.did(states.SendPrompt, states.StoreAnswer, states.StoreCache, closing) && o.usageAcknowledged()
	// The owners give an answer back only if they have all of its turn.
	fate.settled = fate.settled || completed || r.did(states.RecallAnswer) || r.did(states.ReplayAnswer) || r.did(states.Fetch)
	o.require(fate.settled, r.id, "succeeds before its answer, usage and accounting are acknowledged")
	unrecorded := slices.ContainsFunc(o.requests, func(other openRequest) bool {
		return other.kind == states.Record && o.setup.request(other.id).Parent == r.id
	})
	o.require(!unrecorded || r.did(states.SettleRecords), r.id, "succeeds without having waited for the outcomes of its calls")
	o.require(!o.hasEnded(r.id), r.id, "succeeds although it was canceled")
}

func (o *oracle) judgeAdmission(r openRequest) {
	parent, _, n := splitID(r.id)
	pending := o.isOut(func(j outJob) bool { return j.Caller == parent && j.Command == states.SendPrompt && !j.stopped })
	o.require(pending && !o.hasEnded(parent), r.id, "is admitted while its send is not pending")
	if r.kind == states.UseModel && o.setup.has(budgeted|turnBudgeted) {
		o.judgeSpending(r)
		return
	}
	if r.kind == states.UseModel {
		o.require(int(n) <= o.setup.limits().ModelRequestsPerTurn, r.id, "is admitted past the limit")
		return
	}
	o.require(r.did(states.RecordCall), r.id, "is admitted without a durable record")
	if r.kind == states.UseNetwork {
		o.judgeConnection(r)
		return
	}
	tool := toolScript[n-1]
	shell, bit := tool.action == wire.CallShell, uint8(1)<<(tool.callID[0]-'a')
	o.require(r.did(states.AuthorizeTool, states.VerifyTool), r.id, "is admitted without the owner's permit")
	o.require(o.callIDs&bit == 0, r.id, "is admitted under a call ID that was used")
	o.require(!shell || !cast[parent-1].ReadOnly, r.id, "is admitted in a turn that may only read")
	o.require(!shell || !o.setup.has(asking) || r.stage == recheckedAfterApproval, r.id, "is admitted without an approval and a check after it")
	o.callIDs |= bit
}

// atTheDoor are the refusals of a message that tell nothing of another request.
var atTheDoor = []wire.Code{wire.CodeHostNotReady, wire.CodeShuttingDown, wire.CodeSessionSuspended, wire.CodeA2APendingCapacityExceeded}

func (o *oracle) judgeRefusal(r openRequest, err *wire.Error) {
	switch r.kind {
	case states.Meter:
		_, kind, _ := splitID(r.id)
		o.unsettled = o.unsettled || kind == nativeUsage
	case states.Activate:
		o.require(o.ready || o.held == 0 || o.open(states.Activate), r.id, "fails, and what it acquired is not released")
	case states.Send, states.Follow:
		o.judgeRefusedMessage(r, err)
	default:
		crowded := o.waiting(r.kind) >= o.setup.limits().Requests
		o.require(err.Code != wire.CodeA2APendingCapacityExceeded || crowded, r.id, "is locked out by requests of another kind")
	}
}

func (o *oracle) judgeRefusedMessage(r openRequest, err *wire.Error) {
	fate, conflict := &o.fates[messageOf(r.id)], err.Code == wire.CodeA2AMessageConflict
	o.require(r.worked || o.denied || o.hungUp == r.id || slices.Contains(atTheDoor, err.Code), r.id, "learns of another request, though its caller was never asked about")
	o.require(!conflict || r.did(states.CheckCaller), r.id, "learns of a conflict, though its caller was never checked")
	declined := o.fresh.Caller == r.id && !r.did(states.Probe) && !o.denied && err.Code != wire.CodeShuttingDown
	o.require(!declined || conflict || o.setup.has(tight) || o.stored&(1<<messageOf(r.id)) == 0, r.id, "is refused an answer that the owners may have, without asking them")
	if err.Code == wire.CodeCostBudgetExhausted && r.did(states.Probe) {
		o.require(r.did(states.RecordGuard, states.RecordZeroProof) || r.did(states.RecordNoSend) || o.terminated, r.id, "is refused for its credits, with no proof that nothing was sent")
	}
	if r.kind == states.Follow && r.stage >= queued && !r.did(states.StorePrompt) {
		o.ended |= 1 << messageOf(r.id)
	}
	// A conflict is about other content than the one that the ID was sent with.
	if err.Sent != wire.SentUnknown && err.Sent != pick(fate.sent == "", wire.SentNo, fate.sent) && (err.Sent != wire.SentNo || !conflict) {
		o.require(false, r.id, fmt.Sprintf("is told sent=%s, which is not known to be true", err.Sent))
	}
}

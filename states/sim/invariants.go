package sim

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// The oracle's own reading of the commands. It must not be derived from the core's.
var (
	protected = setOf(states.ConsumeProof, states.ExchangeProof, states.GrantModel, states.RedeemCredential, states.RotateGrant,
		states.OpenSession, states.SendPrompt, states.StoreConfiguration, states.StorePrompt, states.StoreAnswer, states.StoreCache,
		states.RecordGuard, states.RecordNoSend, states.FlushWorkspace, states.HashWorkspace)
	// reads change nothing, so they may run beside a check as a part of it.
	reads = setOf(states.Check, states.CheckCaller, states.Probe, states.VerifyTurn, states.VerifyTool,
		states.ReadSkills, states.ReadConfiguration, states.ConfirmSuspend)
	acquisitions = setOf(states.OpenSession, states.ExchangeProof, states.GrantModel, states.RedeemCredential, states.RotateGrant)
	givesSecret  = setOf(states.ExchangeProof, states.RotateGrant)
	// usesSession may be out on only one path at a time.
	usesSession = setOf(states.ReadHistory, states.OpenSession, states.SendPrompt, states.StoreCache, states.CloseSession)
	runsTurn    = setOf(states.AuthorizeTurn, states.BeginTurn, states.StorePrompt, states.SendPrompt)

	askedAbout = setOf(states.CheckCaller, states.Probe, states.AuthorizeTurn, states.BeginTurn, states.VerifyTurn,
		states.StorePrompt, states.SendPrompt, states.RecordEvidence, states.StoreAnswer, states.StoreCache, states.AccountTurn,
		states.DeclareComplete, states.RecallAnswer, states.AuthorizeTool, states.VerifyTool, states.ReportUsage,
		states.AcknowledgeUsage, states.ConfirmSuspend, states.FlushWorkspace)
)

func (r *openRequest) did(commands ...states.Command) bool { return setOf(commands...)&^r.done == 0 }

func (o *oracle) judgeStart(j states.Job) {
	c, r := j.Command, o.request(j.Caller)
	o.requireOf(j, r != nil || j.Caller == 0, "starts for a request that has its reply")
	if protected.has(c) {
		o.requireOf(j, !o.denied, "starts after a denial")
		o.requireOf(j, o.fresh.Ticket.Machine == j.Ticket.Machine && o.fresh.Caller == j.Caller, "starts without a fresh check of its own")
	}
	if usesSession.has(c) {
		shared := slices.ContainsFunc(o.paths, func(p path) bool { return p.out&usesSession != 0 && p.machine != j.Ticket.Machine })
		o.requireOf(j, !shared, "starts while another path has the session")
		o.requireOf(j, !o.suspended || c == states.CloseSession, "starts after the suspend evidence was given")
	}
	switch {
	case c == states.OpenSession:
		o.requireOf(j, !o.held.has(c), "starts before the last session is closed")
	case c == states.StoreCache:
		o.requireOf(j, o.held.has(states.OpenSession), "starts without a session")
	case c == states.RevokeGrant:
		o.requireOf(j, !o.open(states.Meter), "starts while usage still needs the grant")
	case c == states.FlushWorkspace:
		o.requireOf(j, o.idle(), "starts with work open")
	case c == states.Check && r != nil && r.stage == approved:
		r.stage = recheckedAfterApproval
	}
	if r != nil && (r.kind == states.Send || r.kind == states.Follow) {
		o.judgeQueue(j, r)
		o.judgeTurn(j, r)
	}
}

// judgeQueue takes a probe as a turn's arrival, and the first job after it has passed as its dispatch.
func (o *oracle) judgeQueue(j states.Job, r *openRequest) {
	if j.Command == states.Probe && !slices.Contains(o.turns, r.id) {
		o.turns = append(o.turns, r.id)
		o.require(len(o.turns) <= o.setup.limits().PendingTurns+1, r.id, "is queued past the bound")
		// Only a host that has had more messages than it remembers may take a canceled one for new.
		bit := uint8(1) << messageOf(r.id)
		if o.setup.has(tight) {
			if o.probed |= bit; bits.OnesCount8(o.probed) > o.setup.limits().FinishedTurns {
				o.canceled &^= bit
			}
		}
	}
	if r.stage != queued {
		return
	}
	immediate, place := cast[r.id-1].Immediate, slices.Index(o.turns, r.id)
	for i, id := range o.turns {
		other, urgent := o.request(id), cast[id-1].Immediate
		o.require(other.stage < dispatched, r.id, "is dispatched while another turn runs")
		ahead := urgent && !immediate || urgent == immediate && i < place
		o.require(other.stage != queued || !ahead, r.id, "is dispatched out of order")
	}
	r.stage = dispatched
}

func (o *oracle) judgeTurn(j states.Job, r *openRequest) {
	c, workflow, fate := j.Command, !o.setup.has(unbound), &o.fates[messageOf(r.id)]
	if runsTurn.has(c) {
		o.requireOf(j, r.stage >= dispatched && r.did(states.CheckCaller), "starts for a turn that was not accepted as new")
		o.requireOf(j, !o.isCanceled(r.id), "starts for a canceled turn")
		o.requireOf(j, o.usageAcknowledged(), "starts while usage is not acknowledged")
	}
	switch c {
	case states.AuthorizeTurn:
		o.requireOf(j, r.stage == running || o.fresh.Caller == r.id, "starts on a check from before the turn's wait in the queue")
		r.stage = running
	case states.StorePrompt:
		admitted := r.did(states.AuthorizeTurn, states.VerifyTurn) && (!workflow || r.did(states.BeginTurn))
		o.requireOf(j, admitted, "starts before the owner has admitted the turn")
	case states.SendPrompt:
		o.requireOf(j, r.did(states.StorePrompt), "starts before the prompt is durable")
		o.requireOf(j, fate.sent == "", "starts for a message that had a send before")
		o.requireOf(j, o.held.has(states.OpenSession) && !o.tainted, "starts on a session that is closed, lost or in an unknown state")
		fate.sent = wire.SentUnknown
	case states.AccountTurn:
		o.requireOf(j, r.did(states.RecordEvidence, states.StoreAnswer) && o.usageAcknowledged(), "starts before evidence, answer and usage are acknowledged")
	default:
	}
}

func (o *oracle) usageAcknowledged() bool { return !o.unsettled && !o.open(states.Meter) }

func (o *oracle) idle() bool {
	return len(o.turns) == 0 && !o.open(states.UseTool, states.UseModel) && o.usageAcknowledged()
}

func (o *oracle) isCanceled(id states.RequestID) bool { return o.canceled&(1<<messageOf(id)) != 0 }

func (o *oracle) judgeSuccess(r openRequest) {
	if r.kind == states.Meter {
		o.require(r.did(states.ReportUsage, states.AcknowledgeUsage), r.id, "is settled without an acknowledgment")
		return
	}
	o.require(!o.denied, r.id, "succeeds after a denial")
	o.require(o.fresh.Caller == r.id, r.id, "succeeds without a fresh check of its own")
	switch r.kind {
	case states.Activate:
		o.require(o.ready || o.held.has(states.OpenSession), r.id, "succeeds without a session")
		o.ready = true
	case states.UseModel, states.UseTool:
		o.judgeAdmission(r)
	case states.Configure, states.VerifyWorkspace, states.Health:
	default:
		o.require(r.did(states.CheckCaller), r.id, "succeeds for a caller who was never checked")
		o.judgeService(r)
	}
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
		o.canceled |= 1 << messageOf(r.id)
	case states.Decide:
		decision := &cast[r.id-1]
		tool := o.request(decision.Parent)
		waiting := tool != nil && tool.stage == arrived && decision.Fingerprint == toolInput
		if o.require(waiting, r.id, "decides a call that is not waiting, or has another input"); waiting {
			tool.stage = pick(decision.Approve, approved, rejected)
		}
	case states.Suspend:
		o.require(o.idle(), r.id, "gets its evidence with work open")
		o.require(r.did(states.ConfirmSuspend, states.FlushWorkspace) && (o.suspended || r.did(states.StoreCache)), r.id, "gets its evidence before everything is saved")
		o.suspended = true
	default:
	}
}

func (o *oracle) judgeAnswer(r openRequest) {
	fate := &o.fates[messageOf(r.id)]
	closing := pick(o.setup.has(unbound), states.DeclareComplete, states.AccountTurn)
	completed := r.did(states.SendPrompt, states.StoreAnswer, states.StoreCache, closing) && o.usageAcknowledged()
	fate.settled = fate.settled || completed || r.did(states.RecallAnswer)
	o.require(fate.settled, r.id, "succeeds before its answer, usage and accounting are acknowledged")
	o.require(!o.isCanceled(r.id), r.id, "succeeds although it was canceled")
}

func (o *oracle) judgeAdmission(r openRequest) {
	parent, _, n := splitID(r.id)
	pending := slices.ContainsFunc(o.paths, func(p path) bool {
		return p.machine.Instance == uint64(parent) && (p.out &^ p.stopped).has(states.SendPrompt)
	})
	o.require(pending && !o.isCanceled(parent), r.id, "is admitted while its send is not pending")
	if r.kind == states.UseModel {
		o.require(int(n) <= o.setup.limits().ModelRequestsPerTurn, r.id, "is admitted past the limit")
		return
	}
	tool := toolScript[n-1]
	shell, bit := tool.action == wire.ActionExecShell, uint8(1)<<(tool.callID[0]-'a')
	o.require(r.did(states.AuthorizeTool, states.VerifyTool), r.id, "is admitted without the owner's permit")
	o.require(o.callIDs&bit == 0, r.id, "is admitted under a call ID that was used")
	o.require(!shell || !cast[parent-1].ReadOnly, r.id, "is admitted in a turn that may only read")
	o.require(!shell || !o.setup.has(asking) || r.stage == recheckedAfterApproval, r.id, "is admitted without an approval and a check after it")
	o.callIDs |= bit
}

func (o *oracle) judgeRefusal(r openRequest, err *wire.Error) {
	switch r.kind {
	case states.Meter:
		_, kind, _ := splitID(r.id)
		o.unsettled = o.unsettled || kind == nativeUsage
	case states.Activate:
		o.require(o.ready || o.held == 0 || o.open(states.Activate), r.id, "fails, and what it acquired is not released")
	case states.Send, states.Follow:
		// A copy that waited for a message shares its refusal, so this is asked only of a rival.
		rival := cast[r.id-1].Fingerprint == rivalText && err.Code == wire.CodeA2AMessageConflict
		o.require(!rival || r.did(states.CheckCaller), r.id, "learns of a conflict, though its caller was never checked")
		// A conflict is about other content than the one that the ID was sent with.
		sent := o.fates[messageOf(r.id)].sent
		truthful := err.Sent == wire.SentUnknown || err.Sent == pick(sent == "", wire.SentNo, sent) ||
			err.Sent == wire.SentNo && err.Code == wire.CodeA2AMessageConflict
		if !truthful {
			o.require(false, r.id, fmt.Sprintf("is told sent=%s, which is not known to be true", err.Sent))
		}
	default:
	}
}

// exit judges a process that ends by itself.
func (o *oracle) exit() {
	switch {
	case o.violation != nil:
	case len(o.requests) > 0:
		o.require(false, o.requests[0].id, "has no reply when the process exits")
	case o.out() != 0:
		o.violation = errors.New("the process exits with jobs out")
	case o.held != 0:
		o.violation = errors.New("the process exits without releasing its session and credentials")
	}
}

// errDeadlock marks a host that owes something, in a world where nothing more happens by itself.
var errDeadlock = errors.New("deadlock")

// judgeRest is called when the world is at rest.
func (o *oracle) judgeRest() error {
	switch {
	case len(o.requests) > 0:
		return fmt.Errorf("%w: %s never gets a reply", errDeadlock, nameOf(o.requests[0].id))
	case o.terminated:
		return fmt.Errorf("%w: the process never exits", errDeadlock)
	case o.denied && o.held != 0:
		return fmt.Errorf("%w: authority is gone, and the session and credentials are never released", errDeadlock)
	default:
		return nil
	}
}

// serving reports that nothing has happened which entitles the host to refuse a new turn.
func (o *oracle) serving() bool {
	return o.ready && !o.denied && !o.terminated && !o.suspended && !o.unsettled && !o.setup.has(zeroCredit)
}

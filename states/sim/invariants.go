package sim

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// The oracle's own reading of the commands. It must not be derived from the core's.
var (
	protected = commandSet{states.ConsumeProof, states.ExchangeProof, states.GrantModel, states.RedeemCredential, states.RotateGrant,
		states.OpenSession, states.SendPrompt, states.StoreConfiguration, states.StorePrompt, states.StoreAnswer, states.StoreCache,
		states.CatchUpCache, states.RecordGuard, states.RecordNoSend, states.FlushWorkspace, states.HashWorkspace, states.UnpackSeed, states.AcceptSeed}
	// reads change nothing, so they may run beside a check as a part of it.
	reads = commandSet{states.Check, states.CheckCaller, states.Probe, states.VerifyTurn, states.VerifyTool,
		states.ReadSkills, states.ReadConfiguration, states.ConfirmSuspend, states.ReadSpending, states.ConfirmNoPrompt}
	acquisitions = commandSet{states.OpenSession, states.ExchangeProof, states.GrantModel, states.RedeemCredential, states.RotateGrant}
	givesSecret  = commandSet{states.ExchangeProof, states.RotateGrant}
	// usesSession may be out on only one path at a time.
	usesSession = commandSet{states.ReadHistory, states.OpenSession, states.SendPrompt, states.StoreCache, states.CatchUpCache, states.CloseSession}
	runsTurn    = commandSet{states.AuthorizeTurn, states.BeginTurn, states.StorePrompt, states.SendPrompt}

	// A replay of the request that did one of these may succeed without doing it again.
	replayable = commandSet{states.VerifyDelivery, states.HashWorkspace}

	askedAbout = [...]states.Command{states.CheckCaller, states.Probe, states.AuthorizeTurn, states.BeginTurn, states.VerifyTurn,
		states.StorePrompt, states.SendPrompt, states.RecordEvidence, states.StoreAnswer, states.StoreCache, states.AccountTurn,
		states.DeclareComplete, states.RecallAnswer, states.AuthorizeTool, states.VerifyTool, states.ReportUsage,
		states.AcknowledgeUsage, states.ConfirmSuspend, states.FlushWorkspace, states.VerifyDelivery, states.MatchActivation,
		states.ReadSkills, states.ReadConfiguration, states.ConsumeProof, states.ExchangeProof, states.GrantModel,
		states.RedeemCredential, states.ReadHistory, states.OpenSession, states.RegisterSource, states.CheckPricing,
		states.StoreConfiguration, states.HashWorkspace, states.RotateGrant, states.Fetch, states.RecordGuard,
		states.RecordZeroProof, states.RecordNoSend, states.RecordCall, states.SettleRecords, states.AuthorizeContent, states.IssueReceipt, states.ReplayAnswer,
		states.DetectAdditions, states.ProveReplacement, states.ConfirmNoPrompt, states.UnpackSeed, states.AcceptSeed}
)

func (r *openRequest) did(commands ...states.Command) bool { return r.done.has(commands...) }

func (o *oracle) judgeStart(j fsm.Job) {
	c, r := j.Command, o.request(j.Caller)
	o.requireOf(j, r != nil || j.Caller == 0, "starts for a request that has its reply")
	if protected.has(c) {
		o.requireOf(j, !o.denied, "starts after a denial")
		o.requireOf(j, o.fresh.Ticket.Machine == j.Ticket.Machine && o.fresh.Caller == j.Caller, "starts without a fresh check of its own")
	}
	if usesSession.has(c) {
		shared := o.isOut(func(out outJob) bool { return usesSession.has(out.Command) && out.Ticket.Machine != j.Ticket.Machine })
		o.requireOf(j, !shared, "starts while another path has the session")
		o.requireOf(j, !o.suspended || c == states.CloseSession, "starts after the suspend evidence was given")
	}
	switch {
	case c == states.OpenSession:
		o.requireOf(j, !o.held.has(c), "starts before the last session is closed")
	case c == states.StoreCache, c == states.CatchUpCache:
		o.requireOf(j, o.held.has(states.OpenSession), "starts without a session")
	case c == states.RevokeGrant:
		o.requireOf(j, !o.open(states.Meter), "starts while usage still needs the grant")
	case c == states.FlushWorkspace:
		o.requireOf(j, o.idle(), "starts with work open")
		o.requireOf(j, !o.setup.has(plain) || !o.setup.has(unbound) && o.accounted, "starts for a suspension that the owners would refuse")
	case c == states.AwaitApproval && r.kind == states.UseNetwork:
		o.judgeQuestion(r)
	case c == states.Check && r != nil && r.stage == approved:
		r.stage = recheckedAfterApproval
	}
	if r != nil && isMessage(r.kind) {
		o.judgeQueue(j, r)
		o.judgeTurn(j, r)
	}
}

// judgeQueue takes a probe as a turn's arrival, and the first job after it has passed as its dispatch.
func (o *oracle) judgeQueue(j fsm.Job, r *openRequest) {
	if j.Command == states.Probe && !slices.Contains(o.turns, r.id) {
		o.turns = append(o.turns, r.id)
		o.require(len(o.turns) <= o.setup.limits().PendingTurns+1, r.id, "is queued past the bound")
		// Only a host that has had more messages than it remembers may take an ended one for new.
		bit := uint8(1) << messageOf(r.id)
		if o.setup.has(tight) {
			if o.probed |= bit; bits.OnesCount8(o.probed) > o.setup.limits().FinishedTurns {
				o.ended &^= bit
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

func (o *oracle) judgeTurn(j fsm.Job, r *openRequest) {
	c, workflow, fate := j.Command, !o.setup.has(unbound), &o.fates[messageOf(r.id)]
	if runsTurn.has(c) {
		o.requireOf(j, r.stage >= dispatched && r.did(states.CheckCaller), "starts for a turn that was not accepted as new")
		o.requireOf(j, !o.hasEnded(r.id), "starts for a turn that was canceled, or shown to have failed")
		o.requireOf(j, o.usageAcknowledged(), "starts while usage is not acknowledged")
	}
	switch c {
	case states.AuthorizeTurn:
		o.requireOf(j, r.stage == running || o.fresh.Caller == r.id, "starts on a check from before the turn's wait in the queue")
		r.stage = running
	case states.StorePrompt:
		admitted := r.did(states.AuthorizeTurn, states.VerifyTurn) && (!workflow || r.did(states.BeginTurn)) && (!o.setup.has(plain) || r.did(states.AuthorizeContent))
		o.requireOf(j, admitted, "starts before the owner has admitted the turn")
	case states.SendPrompt:
		o.requireOf(j, r.did(states.StorePrompt), "starts before the prompt is durable")
		o.requireOf(j, fate.sent == "", "starts for a message that had a send before")
		o.requireOf(j, o.held.has(states.OpenSession) && !o.tainted, "starts on a session that is closed, lost or in an unknown state")
		fate.sent = wire.SentUnknown
	case states.StoreCache:
		o.requireOf(j, workflow || !o.setup.has(plain) || r.did(states.StoreAnswer), "starts before a root's answer is stored")
	case states.IssueReceipt:
		whole := r.did(states.StoreAnswer, states.StoreCache) && o.usageAcknowledged() && (!workflow || r.did(states.AccountTurn))
		o.requireOf(j, whole, "starts before the owners have all of the turn")
	case states.AccountTurn:
		o.requireOf(j, r.did(states.RecordEvidence, states.StoreAnswer) && o.usageAcknowledged(), "starts before evidence, answer and usage are acknowledged")
	default:
	}
}

func (o *oracle) usageAcknowledged() bool { return !o.unsettled && !o.open(states.Meter) }

func (o *oracle) idle() bool {
	return len(o.turns) == 0 && !o.open(states.UseTool, states.UseNetwork, states.UseModel) && o.usageAcknowledged()
}

func (o *oracle) hasEnded(id states.RequestID) bool { return o.ended&(1<<messageOf(id)) != 0 }

// judgeStep is called once all the outputs of an input have been seen.
func (o *oracle) judgeStep(input states.Input) {
	switch input := input.(type) {
	case states.Withdraw:
		r := o.request(input.ID)
		o.require(r == nil || r.worked, input.ID, "still waits, though its caller has hung up")
	case states.Request:
		// One of a kind may be with a machine that serves one at a time.
		bounded := int(input.ID) <= len(cast)
		o.require(!bounded || o.waiting(input.Kind) <= o.setup.limits().Requests+pick(isMessage(input.Kind), 0, 1), input.ID, "is taken past the bound on requests")
	}
}

// waiting counts the open requests of a kind that are not turns.
func (o *oracle) waiting(kind states.Kind) (n int) {
	for _, r := range o.requests {
		n += pick(r.kind == kind && !slices.Contains(o.turns, r.id), 1, 0)
	}
	return n
}

func isMessage(kind states.Kind) bool { return kind == states.Send || kind == states.Follow }

// exit judges a process that ends by itself.
func (o *oracle) exit() {
	switch {
	case o.violation != nil:
	case len(o.requests) > 0:
		o.require(false, o.requests[0].id, "has no reply when the process exits")
	case len(o.jobs) > 0:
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
	case o.terminated || o.doomed:
		return fmt.Errorf("%w: the process never exits", errDeadlock)
	case o.denied && o.held != 0:
		return fmt.Errorf("%w: authority is gone, and the session and credentials are never released", errDeadlock)
	default:
		return nil
	}
}

// takesTurns reports that nothing has happened which entitles the host to refuse a new turn at the door.
func (o *oracle) takesTurns() bool {
	return o.ready && !o.denied && !o.terminated && !o.suspended && !o.unsettled
}

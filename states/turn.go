package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// TurnMachine has an instance for each message that is new to the host.
const TurnMachine fsm.Name = "turn"

// TurnState is how far one message has come.
type TurnState string

type turnEvent string

// The states and events of a turn. A refused message left no trace and may be sent again.
// No other runs again. A retry of a withheld one gets its answer, and so does one of an
// unconfirmed one if the owners turn out to have all of it.
const (
	TurnReceived    TurnState = "received"
	TurnScreened    TurnState = "screened"
	TurnQueued      TurnState = "queued"
	TurnNext        TurnState = "next"
	TurnDispatched  TurnState = "dispatched"
	TurnAuthorized  TurnState = "authorized"
	TurnAdmitted    TurnState = "admitted"
	TurnSending     TurnState = "sending"
	TurnAnswered    TurnState = "answered"
	TurnAccounted   TurnState = "accounted"
	TurnCompleted   TurnState = "completed"
	TurnRecalled    TurnState = "recalled"
	TurnWithheld    TurnState = "withheld"
	TurnUnconfirmed TurnState = "unconfirmed"
	TurnRefused     TurnState = "refused"
	TurnFailed      TurnState = "failed"
	TurnCanceled    TurnState = "canceled"

	turnScreen         turnEvent = "screen"
	turnRecall         turnEvent = "recall"
	turnReplay         turnEvent = "replay"
	turnDenyZeroCredit turnEvent = "deny_zero_credit"
	turnEnqueue        turnEvent = "enqueue"
	turnAdvance        turnEvent = "advance"
	turnDispatch       turnEvent = "dispatch"
	turnAuthorize      turnEvent = "authorize"
	turnAdmit          turnEvent = "admit"
	turnStore          turnEvent = "store"
	turnSend           turnEvent = "send"
	turnAccount        turnEvent = "account"
	turnAccountRoot    turnEvent = "account_root"
	turnComplete       turnEvent = "complete"
	turnCancel         turnEvent = "cancel"
	turnDenyCredit     turnEvent = "deny_credit"
	turnRefuse         turnEvent = "refuse"
	turnFail           turnEvent = "fail"
	turnWithhold       turnEvent = "withhold"
)

// The commands of a turn.
var (
	Probe            = call("probe", fsm.Read, events)
	RecallAnswer     = call("recall answer", 0, orchestrator, events)
	ReplayAnswer     = call("replay answer", 0, events)
	RecordGuard      = call("record guard", fsm.Protected, orchestrator)
	RecordZeroProof  = call("record zero proof", 0, orchestrator)
	RecordNoSend     = call("record no-send", fsm.Protected, orchestrator)
	AuthorizeTurn    = call("authorize turn", 0, orchestrator)
	AuthorizeContent = call("authorize content", 0, orchestrator)
	BeginTurn        = call("begin turn", 0, orchestrator)
	VerifyTurn       = call("verify turn", fsm.Read, orchestrator)
	StorePrompt      = call("store prompt", fsm.Protected, events)
	SendPrompt       = local("send prompt", fsm.Protected|fsm.Once, wire.WorkRuntime)
	RecordEvidence   = call("record evidence", 0, orchestrator)
	StoreAnswer      = call("store answer", fsm.Protected, events)
	DeclareComplete  = call("declare complete", 0, orchestrator)
	AccountTurn      = call("account turn", 0, orchestrator)
	RecordEnding     = call("record ending", fsm.Optional|fsm.Once, events)
	IssueReceipt     = local("issue receipt", 0, wire.WorkHost)
)

var (
	knownToJournal = whenIt("the journal has the message", func(t *turn) bool { return t.Signalled(Found) })
	promptStored   = whenIt("its prompt is stored", func(t *turn) bool { return t.In(TurnSending) })
	replays        = whenIt("the host's predecessor completed it", func(t *turn) bool { return t.request.Replays })
	contentWanted  = whenIt("Orchestrator wants the prompt", func(t *turn) bool { return t.Signalled(ContentWanted) })
	childDispatch  = whenIt("it is a child's dispatch", func(t *turn) bool { return t.request.Child })
	zeroCredit     = when("the credit limit is zero", func(h *Host) bool { return h.profile().ZeroCredit })
	itsTurn        = fsm.When("it is first in line, and the session is free", func(h *Host, t *turn) bool { return h.nextInLine() == t })

	canceled    = fsm.FailedAnd(whenIt("", func(t *turn) bool { return t.Failure() == errCanceled })).Named("a caller canceled it")
	creditSpent = fsm.FailedAnd(whenIt("the credits are spent", func(t *turn) bool { return t.Signalled(CreditSpent) }))
	// A client that was given the turn as a task must never see it fail and then run.
	senderWaits = fsm.FailedAnd(whenIt("its sender still waits for it", func(t *turn) bool { return t.request.Kind == Send }))
	unbegun     = fsm.FailedAnd(fsm.When("its sender still waits, and no workflow has begun it", func(h *Host, t *turn) bool { return t.request.Kind == Send && !h.profile().Workflow }))
)

var turnChart = fsm.MustChart[turn](fsm.Spec[TurnState, turnEvent]{
	Name: TurnMachine, Purpose: "Takes one message to its accounted answer.",
	Many: true, Parent: fsm.Within(RegistrationMachine, nil, bound...), End: fsm.Act((*Host).retire),
	Edges: []fsm.Edge[TurnState, turnEvent]{
		{From: from(TurnReceived), On: turnScreen, To: TurnScreened, Do: do{{Check, CheckCaller, Probe}}},
		{From: from(TurnScreened), On: turnReplay, To: TurnRecalled, When: replays, Do: do{{ReplayAnswer}, {Answer}}},
		{From: from(TurnScreened), On: turnRecall, To: TurnRecalled, When: knownToJournal, Do: do{{RecallAnswer}, {Answer}}},
		{From: from(TurnScreened), On: turnDenyZeroCredit, To: TurnRefused, When: zeroCredit, Do: do{{RecordGuard}, {RecordZeroProof}}},
		{From: from(TurnScreened), On: turnEnqueue, To: TurnQueued},
		{From: from(TurnQueued), On: turnAdvance, To: TurnNext, When: itsTurn},
		{From: from(TurnNext), On: turnDispatch, To: TurnDispatched, Do: do{{AwaitUsage}, {AwaitSession}, {Check, CheckCaller}}},
		{From: from(TurnDispatched), On: turnAuthorize, To: TurnAuthorized, Do: do{{AuthorizeTurn}, {fsm.If(contentWanted, AuthorizeContent)}}, Class: fsm.Recording},
		{From: from(TurnAuthorized), On: turnAdmit, To: TurnAdmitted, Do: do{{fsm.If(workflow, BeginTurn)}, {Check, VerifyTurn, fsm.If(budgeted, ReadSpending)}}},
		{From: from(TurnAdmitted), On: turnStore, To: TurnSending, Do: do{{StorePrompt}}},
		{From: from(TurnSending), On: turnSend, To: TurnAnswered, Do: do{{startWatch}, {SendPrompt}}, Class: fsm.Recording},
		// A root's receipt must show the answer before the cache.
		{From: from(TurnAnswered), On: turnAccountRoot, To: TurnAccounted, When: coordinatorRoot, Class: fsm.Recording, Patience: Paid, Do: do{{StoreAnswer}, {StoreCache}, {AwaitUsage, SettleRecords}, {AwaitChanges}, {IssueReceipt}}},
		{From: from(TurnAnswered), On: turnAccount, To: TurnAccounted, Class: fsm.Recording, Patience: Paid, Do: do{
			{fsm.If(workflow, Check, RecordEvidence)},
			{StoreAnswer, StoreCache, fsm.If(noWorkflow, DeclareComplete)},
			{AwaitUsage, SettleRecords},
			{AwaitChanges},
			{fsm.If(workflow, Check, AccountTurn)},
			{fsm.If(childDispatch, IssueReceipt)},
		}},
		{From: from(TurnAccounted), On: turnComplete, To: TurnCompleted, Do: do{{Answer}}, Patience: Paid},

		{From: from(TurnQueued, TurnNext), On: turnCancel, To: TurnCanceled, When: canceled},
		{From: from(TurnDispatched, TurnAuthorized, TurnAdmitted, TurnSending), On: turnCancel, To: TurnCanceled, When: canceled, Do: do{{SettleUsage, SettleRecords, fsm.If(promptStored, RecordEnding)}, {AwaitChanges}, {leaveCacheBehind}}, Class: fsm.Settling},
		{From: from(TurnAuthorized), On: turnDenyCredit, To: TurnFailed, When: creditSpent, Do: do{{RecordNoSend}}},
		{From: from(TurnReceived, TurnScreened), On: turnRefuse, To: TurnRefused, When: fsm.Failed},
		{From: from(TurnQueued, TurnNext, TurnDispatched), On: turnRefuse, To: TurnRefused, When: senderWaits},
		{From: from(TurnAuthorized), On: turnRefuse, To: TurnRefused, When: unbegun},
		{From: from(TurnQueued, TurnNext, TurnDispatched), On: turnFail, To: TurnFailed, When: fsm.Failed},
		{From: from(TurnAuthorized, TurnAdmitted, TurnSending), On: turnFail, To: TurnFailed, When: fsm.Failed, Do: do{{SettleUsage, SettleRecords, fsm.If(promptStored, RecordEnding)}, {AwaitChanges}, {leaveCacheBehind}}, Class: fsm.Settling},
		{From: from(TurnAnswered), On: turnFail, To: TurnUnconfirmed, When: fsm.Failed.Named("it failed, though the owners may have all of it"), Do: do{{SettleUsage, SettleRecords, RecordEnding}, {AwaitChanges}, {leaveCacheBehind}}, Class: fsm.Settling},
		{From: from(TurnAccounted), On: turnWithhold, To: TurnWithheld, When: fsm.Failed.Named("the check before the answer failed")},
	},
})

type turn struct {
	fsm.Machine[TurnState, turnEvent]
	request Request
	// sent is what the caller is told about the model if the turn fails.
	sent          wire.Sent
	modelRequests int
	// exhausted is a limit that a tool call hit.
	exhausted *wire.Error
}

// accepted reports whether the caller was authorised and the message is new.
func (t *turn) accepted() bool { return !t.In(TurnReceived, TurnScreened) }

func (t *turn) hasSession() bool { return t.accepted() && !t.In(TurnQueued) }

// cancelable ends when the runtime has answered: from then on, completion wins.
func (t *turn) cancelable() bool {
	return t.Stays(TurnQueued, TurnNext, TurnDispatched, TurnAuthorized, TurnAdmitted, TurnSending)
}

// outcome is the error of a turn that is over, with what is known about the send.
func (t *turn) outcome() *wire.Error {
	switch failure := t.Failure(); {
	case t.In(TurnCompleted, TurnRecalled):
		return nil
	case failure == nil:
		return errCreditSpent.WithSent(t.sent)
	case failure.Sent != "" && t.sent != wire.SentYes:
		return failure
	default:
		return failure.WithSent(t.sent)
	}
}

// learnOfSend keeps what the turn's probe and its send show about the model having seen the message.
func (h *Host) learnOfSend(t *turn, done Done) {
	switch {
	case done.Job.Command == Probe:
		t.sent = pick(done.Err == nil, sentIfFound(done), t.sent)
		return
	case done.Err == nil:
		t.sent = wire.SentYes
	case done.Err.Sent == wire.SentYes, done.Err.Sent == wire.SentNo:
		t.sent = done.Err.Sent
	default:
		t.sent = wire.SentUnknown
		h.session().Tell(sessionLose)
	}
	h.callIDs = nil
	h.closeCheckpoint(t)
	h.forgetRefusals()
}

// sentIfFound is what a look at the journal shows. A prompt is stored before its send, so a miss proves that there was none.
func sentIfFound(look Done) wire.Sent {
	return pick(look.Err == nil && look.Signal != Found, wire.SentNo, wire.SentUnknown)
}

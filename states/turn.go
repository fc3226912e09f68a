package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// TurnState is how far one message has come.
type TurnState string

// The states of a turn. A refused message left no trace and may be sent
// again; a failed or canceled one never runs again.
const (
	TurnReceived   TurnState = "received"
	TurnScreened   TurnState = "screened"
	TurnQueued     TurnState = "queued"
	TurnDispatched TurnState = "dispatched"
	TurnAdmitted   TurnState = "admitted"
	TurnStored     TurnState = "stored"
	TurnAnswered   TurnState = "answered"
	TurnCompleted  TurnState = "completed"
	TurnRefused    TurnState = "refused"
	TurnFailed     TurnState = "failed"
	TurnCanceled   TurnState = "canceled"
)

type turnEvent string

// Events that end in _unbound serve a registration outside a workflow.
var turnChart = fsm.MustChart(TurnMachine, TurnReceived, []fsm.Edge[TurnState, turnEvent, Command]{
	{From: from(TurnReceived), On: "screen", To: TurnScreened, Do: do{{Check, CheckCaller, Probe}}},
	{From: from(TurnScreened), On: "enqueue", To: TurnQueued},
	{From: from(TurnQueued), On: "dispatch", To: TurnDispatched, Do: do{{AwaitUsage}, {AwaitSession}, {Check, CheckCaller}}},
	{From: from(TurnDispatched), On: "admit", To: TurnAdmitted, Do: do{{AuthorizeTurn}, {BeginTurn}, {Check, VerifyTurn}}},
	{From: from(TurnDispatched), On: "admit_unbound", To: TurnAdmitted, Do: do{{AuthorizeTurn}, {Check, VerifyTurn}}},
	{From: from(TurnAdmitted), On: "store", To: TurnStored, Do: do{{StorePrompt}}},
	{From: from(TurnStored), On: "send", To: TurnAnswered, Do: do{{SendPrompt}, {Check, RecordEvidence}}},
	{From: from(TurnStored), On: "send_unbound", To: TurnAnswered, Do: do{{SendPrompt}}},
	{From: from(TurnAnswered), On: "complete", To: TurnCompleted, Do: do{{StoreAnswer, StoreCache}, {AwaitUsage}, {Check, AccountTurn}, {Answer}}},
	{From: from(TurnAnswered), On: "complete_unbound", To: TurnCompleted, Do: do{{StoreAnswer, StoreCache, DeclareComplete}, {AwaitUsage}, {Answer}}},

	{From: from(TurnScreened), On: "recall", To: TurnCompleted, Do: do{{RecallAnswer}, {Answer}}},
	{From: from(TurnScreened), On: "deny_zero_credit", To: TurnRefused, Do: do{{RecordGuard}, {RecordZeroProof}}},
	{From: from(TurnDispatched), On: "deny_credit", To: TurnFailed, Do: do{{RecordNoSend}}},

	{From: from(TurnReceived, TurnScreened, TurnQueued, TurnDispatched), On: "refuse", To: TurnRefused},
	{From: from(TurnDispatched, TurnAdmitted, TurnStored, TurnAnswered), On: "fail", To: TurnFailed, Do: do{{SettleUsage}}, Settles: true},
	{From: from(TurnQueued), On: "withdraw", To: TurnCanceled},
	{From: from(TurnDispatched, TurnAdmitted, TurnStored), On: "cancel", To: TurnCanceled, Do: do{{SettleUsage}}, Settles: true},
})

type turn struct {
	path[TurnState, turnEvent]
	request Request
	// sent is what the caller is told about the model if the turn fails.
	sent wire.Sent
	// calls holds the tool call IDs seen, since the runtime runs a repeated one twice.
	calls         map[string]struct{}
	modelRequests int
	// exhausted is a limit that a tool call hit. It ends the turn at its next
	// model request, so that the calls which were admitted can finish.
	exhausted *wire.Error
}

func (t *turn) next(h *Host) turnEvent {
	if t.over() {
		return ""
	}
	if t.failure == nil {
		t.failure = h.halted()
	}
	if t.failure != nil {
		return t.nextFailing(h)
	}
	profile := h.bootstrap.profile
	switch t.state() {
	case TurnReceived:
		return "screen"
	case TurnScreened:
		return t.nextScreened(profile)
	case TurnQueued:
		return h.dispatch(t)
	case TurnDispatched:
		return pick[turnEvent](profile.Workflow, "admit", "admit_unbound")
	case TurnAdmitted:
		return "store"
	case TurnStored:
		return pick[turnEvent](profile.Workflow, "send", "send_unbound")
	default:
		return pick[turnEvent](profile.Workflow, "complete", "complete_unbound")
	}
}

func (t *turn) nextScreened(profile Profile) turnEvent {
	switch {
	case t.signal == Found:
		return "recall" // An earlier host, or this one long ago, had the message.
	case profile.ZeroCredit:
		return "deny_zero_credit"
	default:
		return "enqueue"
	}
}

func (t *turn) nextFailing(h *Host) turnEvent {
	switch {
	case t.failure == errCanceled:
		return pick[turnEvent](t.state() == TurnQueued, "withdraw", "cancel")
	case t.signal == CreditSpent && h.halted() == nil:
		t.failure = nil
		return "deny_credit"
	case t.tried.has(BeginTurn) || t.state() == TurnAdmitted || t.tried.has(StorePrompt):
		return "fail"
	default:
		return "refuse"
	}
}

func (t *turn) over() bool {
	switch t.state() {
	case TurnCompleted, TurnRefused, TurnFailed, TurnCanceled:
		return true
	default:
		return false
	}
}

// accepted reports whether the caller was authorised and the message is new.
func (t *turn) accepted() bool { return t.state() != TurnReceived && t.state() != TurnScreened }

// cancelable ends when the runtime has answered: from then on, completion wins.
func (t *turn) cancelable() bool {
	answered := t.tried.has(SendPrompt) && !t.busy.has(SendPrompt)
	return t.accepted() && !answered && t.failure == nil
}

// outcome is the error of a turn that is over, with what is known about the send.
func (t *turn) outcome() *wire.Error {
	switch {
	case t.state() == TurnCompleted:
		return nil
	case t.failure == nil:
		return errCreditSpent.WithSent(t.sent)
	case t.failure.Sent != "" && !t.tried.has(SendPrompt):
		return t.failure
	default:
		return t.failure.WithSent(t.sent)
	}
}

func (t *turn) finish(h *Host, done Done) bool {
	if !t.path.finish(h, done) {
		return false
	}
	if done.Job.Command == Probe && done.Err == nil {
		t.sent = sentIfFound(done)
	}
	if done.Job.Command == SendPrompt {
		t.sent = wire.SentYes
		if done.Err != nil {
			t.sent = done.Err.Sent
		}
		if t.sent != wire.SentYes && t.sent != wire.SentNo {
			t.sent = wire.SentUnknown
			h.session.lose(h)
		}
	}
	return true
}

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// SuspensionMachine ends a host's life with evidence that another can resume from.
const SuspensionMachine fsm.Name = "suspension"

// SuspensionState is where the host stands between serving and being put away.
type SuspensionState string

type suspensionEvent string

// The states and events of suspension. No turn is admitted from draining on.
const (
	SuspensionServing    SuspensionState = "serving"
	SuspensionConfirming SuspensionState = "confirming"
	SuspensionDraining   SuspensionState = "draining"
	SuspensionFlushed    SuspensionState = "flushed"
	SuspensionSuspended  SuspensionState = "suspended"

	suspensionReceive suspensionEvent = "receive"
	suspensionDrain   suspensionEvent = "drain"
	suspensionFlush   suspensionEvent = "flush"
	suspensionSuspend suspensionEvent = "suspend"
	suspensionReopen  suspensionEvent = "reopen"
)

// The commands of suspension.
var (
	ConfirmSuspend = call("confirm suspend", fsm.Read, orchestrator)
	FlushWorkspace = local("flush workspace", fsm.Protected, wire.WorkHost)
	AwaitDrain     = wait("await drain", 0, func(h *Host) (bool, *wire.Error) { return !h.tree.Has(TurnMachine) && !h.seeding(), nil })
)

// Agentweaver refuses a suspension's receipt that names no turn, and by then it is too late to go on serving.
var needLastTurn = vet("refuse unless the last turn was a workflow's and accounted for, or not Agentweaver's", 0, func(h *Host, _ *suspension) *wire.Error {
	last := h.finished.last()
	return pick(last.foreign || h.profile().Workflow && (last.state == TurnCompleted || last.state == TurnWithheld), nil, errNoLastTurn)
})

var suspensionChart = fsm.MustChart[suspension](fsm.Spec[SuspensionState, suspensionEvent]{
	Name: SuspensionMachine, Purpose: "Drains the turns and saves everything, so that the host can be put away.",
	Edges: []fsm.Edge[SuspensionState, suspensionEvent]{
		{From: from(SuspensionServing), On: suspensionReceive, To: SuspensionConfirming, When: fsm.Told("a suspend arrives")},
		{From: from(SuspensionConfirming), On: suspensionDrain, To: SuspensionDraining, Do: do{{Check, CheckCaller, ConfirmSuspend}}},
		{From: from(SuspensionDraining), On: suspensionFlush, To: SuspensionFlushed, Do: do{{AwaitDrain}, {fsm.If(plainOwners, needLastTurn)}, {AwaitUsage}, {AwaitSession}, {StoreCache, FlushWorkspace}}},
		{From: from(SuspensionFlushed), On: suspensionSuspend, To: SuspensionSuspended, Do: do{{Check, ConfirmSuspend}, {Answer}}},
		{From: from(SuspensionConfirming, SuspensionDraining, SuspensionFlushed), On: suspensionReopen, To: SuspensionServing, When: fsm.Failed, Do: do{{Refuse}}},
	},
})

type suspension struct {
	fsm.Machine[SuspensionState, suspensionEvent]
	fingerprint wire.Hash
}

func (h *Host) suspension() *suspension { return fsm.The[*suspension](h.tree) }

func (s *suspension) admitsTurns() bool { return s.In(SuspensionServing, SuspensionConfirming) }

// routeSuspend lets a second request wait for the first.
func (h *Host) routeSuspend(r Request) bool {
	switch s := h.suspension(); {
	case s.Serving():
		return false
	case s.In(SuspensionSuspended):
		h.serveIf(r.Fingerprint == s.fingerprint, r, requestFlushAgain, errSuspendConflict)
	default:
		s.fingerprint = r.Fingerprint
		s.Serve(r.ID, suspensionReceive)
	}
	return true
}

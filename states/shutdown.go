package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// ShutdownMachine lets the process exit once it has stopped.
const ShutdownMachine fsm.Name = "shutdown"

// ShutdownState is how far the process has come in stopping.
type ShutdownState string

type shutdownEvent string

// The states and events of shutdown. From saved on, the host is halted.
const (
	ShutdownRunning  ShutdownState = "running"
	ShutdownDraining ShutdownState = "draining"
	ShutdownDrained  ShutdownState = "drained"
	ShutdownSettled  ShutdownState = "settled"
	ShutdownSaved    ShutdownState = "saved"
	ShutdownStopped  ShutdownState = "stopped"

	shutdownTerminate shutdownEvent = "terminate"
	shutdownDrain     shutdownEvent = "drain"
	shutdownSettle    shutdownEvent = "settle"
	shutdownSave      shutdownEvent = "save"
	shutdownSkip      shutdownEvent = "skip"
	shutdownGiveUp    shutdownEvent = "give_up"
	shutdownStop      shutdownEvent = "stop"
)

// SettleTurns gives the work in hand some time to end.
var SettleTurns = wait("settle turns", fsm.Optional, func(h *Host) (bool, *wire.Error) { return !h.busy(), nil })

var (
	// Nothing has been spent on these, so they can go to the next host.
	turnAwayQueue = act("turn away the queue", func(h *Host, _ *shutdown) {
		for t := range fsm.All[*turn](h.tree) {
			if !t.hasSession() {
				t.Interrupt(errShuttingDown)
			}
		}
	})
	abortWork = act("abort what is left", func(h *Host, _ *shutdown) {
		for _, m := range h.workInHand() {
			m.Interrupt(errShuttingDown)
		}
	})

	idle        = when("no turn, suspend, resume or cache write is left", func(h *Host) bool { return !h.busy() && h.cache().Stays(CacheIdle) })
	worthSaving = when("the session is open and in use", func(h *Host) bool {
		return h.Halted() == nil && h.session().Stays(SessionOpen) && h.suspension().admitsTurns()
	})
	allReleased = when("everything is released and answered", func(h *Host) bool {
		return h.bootstrap().In(BootstrapWaiting, BootstrapDelivered, BootstrapFailed, BootstrapClosed) && !h.working("") && len(h.parked) == 0
	})
)

var shutdownChart = fsm.MustChart[shutdown](fsm.Spec[ShutdownState, shutdownEvent]{
	Name: ShutdownMachine, Purpose: "Drains, settles and saves before the process exits.",
	Edges: []fsm.Edge[ShutdownState, shutdownEvent]{
		{From: from(ShutdownRunning), On: shutdownTerminate, To: ShutdownDraining, When: fsm.Told("the process is asked to stop"), Do: do{{turnAwayQueue}}},
		{From: from(ShutdownDraining), On: shutdownDrain, To: ShutdownDrained, Do: do{{SettleTurns}, {abortWork}}, Class: fsm.Settling},
		{From: from(ShutdownDrained), On: shutdownSettle, To: ShutdownSettled, When: idle, Do: do{{SettleUsage}}, Class: fsm.Settling},
		{From: from(ShutdownSettled), On: shutdownSave, To: ShutdownSaved, When: worthSaving, Do: do{{StoreCache}}, Patience: Parting},
		{From: from(ShutdownSettled), On: shutdownSkip, To: ShutdownSaved},
		{From: from(ShutdownSettled), On: shutdownGiveUp, To: ShutdownSaved, When: fsm.Failed},
		{From: from(ShutdownSaved), On: shutdownStop, To: ShutdownStopped, When: allReleased},
	},
})

type shutdown struct {
	fsm.Machine[ShutdownState, shutdownEvent]
}

func (h *Host) shutdown() *shutdown { return fsm.The[*shutdown](h.tree) }

// Stopped reports that the process may exit, and why it had to if nobody asked.
func (h *Host) Stopped() (stopped bool, cause *wire.Error) {
	return h.shutdown().In(ShutdownStopped), h.grant().Failure()
}

// workInHand is what a shutdown waits for.
func (h *Host) workInHand() (work []fsm.Node) {
	for t := range fsm.All[*turn](h.tree) {
		work = append(work, t)
	}
	for s := range fsm.All[*seed](h.tree) {
		work = append(work, s)
	}
	if s := h.suspension(); s.Serving() {
		work = append(work, s)
	}
	if r := h.resumption(); r.Serving() {
		work = append(work, r)
	}
	return work
}

func (h *Host) busy() bool { return len(h.workInHand()) > 0 }

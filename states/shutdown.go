package states

import "github.com/agenthost/agenthost/fsm"

// ShutdownState is how far the process has come in stopping.
type ShutdownState string

// The states of shutdown. The process may exit in the last.
const (
	ShutdownRunning  ShutdownState = "running"
	ShutdownDraining ShutdownState = "draining"
	ShutdownDrained  ShutdownState = "drained"
	ShutdownSettled  ShutdownState = "settled"
	ShutdownSaved    ShutdownState = "saved"
	ShutdownStopped  ShutdownState = "stopped"
)

type shutdownEvent string

var shutdownChart = fsm.MustChart(ShutdownMachine, ShutdownRunning, []fsm.Edge[ShutdownState, shutdownEvent, Command]{
	{From: from(ShutdownRunning), On: "terminate", To: ShutdownDraining},
	{From: from(ShutdownDraining), On: "drain", To: ShutdownDrained, Do: do{{SettleTurns}}, Settles: true},
	{From: from(ShutdownDrained), On: "settle", To: ShutdownSettled, Do: do{{SettleUsage}}, Settles: true},
	{From: from(ShutdownSettled), On: "save", To: ShutdownSaved, Do: do{{StoreCache}}},
	{From: from(ShutdownSettled), On: "skip", To: ShutdownSaved},
	{From: from(ShutdownSaved), On: "stop", To: ShutdownStopped},
})

type shutdown struct {
	path[ShutdownState, shutdownEvent]
}

func (s *shutdown) terminate(h *Host) {
	if s.state() != ShutdownRunning {
		return
	}
	s.prepare(h, "terminate")
	s.advance(h)
	// Nothing has been spent on these, so they can go to the next host.
	for _, t := range h.turns {
		if t != h.running {
			t.interrupt(h, errShuttingDown)
		}
	}
}

func (s *shutdown) next(h *Host) shutdownEvent {
	switch s.state() {
	case ShutdownDraining:
		return "drain"
	case ShutdownDrained:
		if h.busy() {
			h.interruptWork()
			return ""
		}
		return "settle"
	case ShutdownSettled:
		worthSaving := h.bootstrap.ready() && h.session.usable() && h.suspension.serving()
		return pick[shutdownEvent](worthSaving && s.failure == nil && h.halted() == nil, "save", "skip")
	case ShutdownSaved:
		if h.bootstrap.holdsNothing() && h.quiet() {
			return "stop"
		}
	case ShutdownRunning, ShutdownStopped:
	}
	return ""
}

func (s *shutdown) gaveUpOnUsage() bool { return s.state() == ShutdownSettled || s.closing() }

func (s *shutdown) closing() bool { return s.state() == ShutdownSaved || s.state() == ShutdownStopped }

// busy reports whether there is work that a drain waits for.
func (h *Host) busy() bool { return len(h.turns) > 0 || h.suspension.caller != 0 }

func (h *Host) interruptWork() {
	for _, t := range h.turns {
		t.interrupt(h, errShuttingDown)
	}
	if h.suspension.caller != 0 {
		h.suspension.interrupt(h, errShuttingDown)
	}
}

// quiet reports that no job is out and no reply is owed.
func (h *Host) quiet() bool {
	open := len(h.parked) + len(h.requests) + len(h.tools) + len(h.models) + len(h.ledger.records)
	return open == 0 && !h.busy() && h.watch.atRest() && h.credential.atRest() && h.session.atRest()
}

package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// LedgerMachine is the parent of all the usage that Events has not acknowledged.
const LedgerMachine fsm.Name = "ledger"

// LedgerState tells whether the host may go on spending.
type LedgerState string

type ledgerEvent string

// The states and events of the ledger. No turn runs unless it is open.
const (
	LedgerOpen    LedgerState = "open"
	LedgerBlocked LedgerState = "blocked"
	LedgerClosed  LedgerState = "closed"

	ledgerBlock ledgerEvent = "block"
	ledgerClose ledgerEvent = "close"
)

// The waits for the ledger. SettleUsage only gives the owners some time.
var (
	AwaitUsage      = wait("await usage", 0, func(h *Host) (bool, *wire.Error) { return !h.usageOpen(), h.ledger().refusal() })
	SettleUsage     = wait("settle usage", fsm.Optional, func(h *Host) (bool, *wire.Error) { return !h.usageOpen(), nil })
	AwaitLedgerRoom = wait("await ledger room", 0, func(h *Host) (bool, *wire.Error) {
		return fsm.Count[*usage](h.tree) < h.config.Limits.UnacknowledgedUsage, h.ledger().refusal()
	})
)

var waitedEnough = when("a shutdown has stopped waiting for usage", func(h *Host) bool {
	return h.shutdown().In(ShutdownSettled, ShutdownSaved, ShutdownStopped)
})

var ledgerChart = fsm.MustChart[ledger](fsm.Spec[LedgerState, ledgerEvent]{
	Name: LedgerMachine, Purpose: "Stops all turns once a cost cannot be recorded.",
	Edges: []fsm.Edge[LedgerState, ledgerEvent]{
		{From: from(LedgerOpen), On: ledgerBlock, To: LedgerBlocked, When: fsm.Told("a known cost is not acknowledged")},
		{From: from(LedgerOpen, LedgerBlocked), On: ledgerClose, To: LedgerClosed, When: waitedEnough, Routine: true},
	},
})

type ledger struct {
	fsm.Machine[LedgerState, ledgerEvent]
	// reason is what the owner said of the cost that blocked it.
	reason string
}

func (h *Host) ledger() *ledger { return fsm.The[*ledger](h.tree) }

func (h *Host) usageOpen() bool { return h.tree.Has(UsageMachine) }

func (l *ledger) refusal() *wire.Error {
	if l.Stays(LedgerOpen) {
		return nil
	}
	return wire.Errorf(wire.CodeUsagePersistenceFailed, "an owner refused usage: %s", l.reason)
}

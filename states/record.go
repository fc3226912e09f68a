package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// RecordMachine has an instance for each tool call or connection that is over, or was refused.
const RecordMachine fsm.Name = "record"

// RecordState tells whether the audit trail has the outcome of one call.
type RecordState string

type recordEvent string

// The states and events of an outcome. The trail says of a lost one that the call may have run.
const (
	RecordKnown  RecordState = "known"
	RecordStored RecordState = "stored"
	RecordLost   RecordState = "lost"

	recordStore recordEvent = "store"
	recordLose  recordEvent = "lose"
)

// The commands of the audit trail. RecordCall makes all that is known of a call durable.
// SettleRecords only gives Events some time, since an answer that is paid for is worth more.
var (
	RecordCall    = call("record call", 0, events)
	SettleRecords = wait("settle records", fsm.Optional, func(h *Host) (bool, *wire.Error) { return !h.tree.Has(RecordMachine), nil })
)

// It has happened, so it is recorded even without authority.
var recordChart = fsm.MustChart[record](fsm.Spec[RecordState, recordEvent]{
	Name: RecordMachine, Purpose: "Gets the outcome of one call into the audit trail.",
	Many: true, Parent: fsm.Within(LedgerMachine, errShuttingDown, LedgerOpen, LedgerBlocked),
	Edges: []fsm.Edge[RecordState, recordEvent]{
		{From: from(RecordKnown), On: recordStore, To: RecordStored, Do: do{{RecordCall}}, Class: fsm.Settling},
		{From: from(RecordKnown), On: recordLose, To: RecordLost, When: fsm.Failed},
	},
})

type record struct {
	fsm.Machine[RecordState, recordEvent]
}

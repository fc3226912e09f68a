package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// CheckpointMachine has an instance for each turn that comes to change files, and is named after that turn.
const CheckpointMachine fsm.Name = "checkpoint"

// CheckpointState is how much is known of what a turn does to the workspace.
type CheckpointState string

type checkpointEvent string

// The states and events of a checkpoint. After one is dropped, the turn's next such call tries again.
// One that is left open is recorded by whoever next uses the store.
const (
	CheckpointWanted   CheckpointState = "wanted"
	CheckpointTaken    CheckpointState = "taken"
	CheckpointRecorded CheckpointState = "recorded"
	CheckpointDropped  CheckpointState = "dropped"
	CheckpointLeftOpen CheckpointState = "left_open"

	checkpointTake   checkpointEvent = "take"
	checkpointRecord checkpointEvent = "record"
	checkpointDrop   checkpointEvent = "drop"
	checkpointLeave  checkpointEvent = "leave"
)

// The commands of a checkpoint. TakeCheckpoint holds the workspace until one of the others.
var (
	TakeCheckpoint = local("take checkpoint", 0, wire.WorkHost)
	RecordChanges  = local("record changes", 0, wire.WorkHost)
	DropCheckpoint = local("drop checkpoint", fsm.Optional, wire.WorkHost)
)

// A tool call waits for the checkpoint, and its turn for the record. Only the jobs above have a deadline.
var (
	AwaitCheckpoint = &fsm.Command{Name: "await checkpoint", Work: wire.WorkHost, Until: fsm.Until(func(h *Host, call fsm.Node) (bool, *wire.Error) {
		if c := h.checkpointOf(call.Parent()); c != nil {
			return c.Stays(CheckpointTaken), c.Failure()
		}
		return false, errTurnOver
	})}
	AwaitChanges = &fsm.Command{Name: "await changes", Traits: fsm.Optional, Work: wire.WorkHost, Until: fsm.Until(func(h *Host, t fsm.Node) (bool, *wire.Error) {
		return h.checkpointOf(t) == nil, nil
	})}
)

var (
	changesFiles = fsm.When("it can change files", func(h *Host, c *toolCall) bool {
		action := c.request.Action
		return h.config.Checkpoints && (action == wire.CallWrite || action == wire.CallShell || action == wire.CallMCP)
	})
	wantCheckpoint = act("begin the turn's checkpoint, unless it has one", func(h *Host, c *toolCall) {
		if h.checkpointOf(c.Parent()) == nil {
			h.tree.Add(&checkpoint{}, c.request.Parent, 0)
		}
	})
)

// It is no child of its turn, since it must go on when that fails.
var checkpointChart = fsm.MustChart[checkpoint](fsm.Spec[CheckpointState, checkpointEvent]{
	Name: CheckpointMachine, Purpose: "Records the workspace before a turn changes it, and after.",
	Many: true,
	Edges: []fsm.Edge[CheckpointState, checkpointEvent]{
		{From: from(CheckpointWanted), On: checkpointTake, To: CheckpointTaken, Do: do{{TakeCheckpoint}}, Class: fsm.Recording},
		{From: from(CheckpointTaken), On: checkpointRecord, To: CheckpointRecorded, When: fsm.Told("the turn's processes are gone"), Do: do{{RecordChanges}}, Class: fsm.Settling},

		{From: from(CheckpointWanted), On: checkpointDrop, To: CheckpointDropped, When: fsm.Failed, Do: do{{DropCheckpoint}}, Class: fsm.Settling},
		{From: from(CheckpointTaken), On: checkpointLeave, To: CheckpointLeftOpen, When: fsm.Failed},
	},
})

type checkpoint struct {
	fsm.Machine[CheckpointState, checkpointEvent]
}

func (h *Host) checkpointOf(turn fsm.Node) *checkpoint {
	return fsm.Find(h.tree, func(c *checkpoint) bool { return turn != nil && c.ID().Instance == turn.ID().Instance })
}

// closeCheckpoint follows the return of a turn's send, however that ended.
func (h *Host) closeCheckpoint(t *turn) {
	switch c := h.checkpointOf(t); {
	case c == nil:
	case c.In(CheckpointTaken):
		c.Tell(checkpointRecord)
	default:
		c.Interrupt(errTurnOver)
	}
}

package sim

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/states"
)

// This file has the oracle's rules on checkpoints.

func (o *oracle) learnOfCheckpoint(done states.Done) {
	switch done.Job.Command {
	case states.TakeCheckpoint:
		if done.Err == nil {
			o.checkpointed = done.Job.Ticket.Machine.Instance
		}
	case states.RecordChanges, states.DropCheckpoint:
		o.checkpointed = 0
	}
}

func (o *oracle) judgeCheckpoint(j fsm.Job) {
	turn := j.Ticket.Machine.Instance
	switch j.Command {
	case states.TakeCheckpoint:
		o.requireOf(j, o.checkpointed == 0, "starts while a checkpoint is open")
		o.requireOf(j, o.open(states.UseTool), "starts in a turn with no tool call")
	case states.RecordChanges:
		sending := o.isOut(func(j outJob) bool { return j.Caller == turn && j.Command == states.SendPrompt })
		o.requireOf(j, !sending, "starts while the turn's processes may live")
	case states.VerifyTool:
		parent, _, n := splitID(j.Caller)
		unprotected := o.setup.has(checkpointing) && !toolScript[n-1].action.OnlyReads() && o.checkpointed != parent
		o.requireOf(j, !unprotected, "starts before the checkpoint is durable")
	}
}

func (o *oracle) judgeTurnsEnd(id states.RequestID) {
	recording := o.isOut(func(j outJob) bool {
		return j.Ticket.Machine.Chart == states.CheckpointMachine && j.Ticket.Machine.Instance == id
	})
	o.require(o.checkpointed != id && !recording, id, "is answered before its changes are recorded")
}

package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// ToolMachine has an instance for each tool call.
const ToolMachine fsm.Name = "tool"

// ToolState is how far one tool call has come.
type ToolState string

type toolEvent string

// The states and events of a tool call. No edge leads back, so an approval is used once.
const (
	ToolRequested  ToolState = "requested"
	ToolAuthorized ToolState = "authorized"
	ToolAsking     ToolState = "asking"
	ToolApproved   ToolState = "approved"
	ToolRunning    ToolState = "running"
	ToolFinished   ToolState = "finished"
	ToolAbandoned  ToolState = "abandoned"
	ToolDenied     ToolState = "denied"

	toolAuthorize toolEvent = "authorize"
	toolAsk       toolEvent = "ask"
	toolApprove   toolEvent = "approve"
	toolPermit    toolEvent = "permit"
	toolFinish    toolEvent = "finish"
	toolExhaust   toolEvent = "exhaust"
	toolDeny      toolEvent = "deny"
	toolAbandon   toolEvent = "abandon"
)

// The commands of a tool call. AwaitApproval is ended by a person's yes, and failed by their no.
var (
	AuthorizeTool = call("authorize tool", 0, orchestrator)
	VerifyTool    = call("verify tool", fsm.Read, orchestrator)
	AwaitApproval = wait("await approval", 0, func(h *Host) (bool, *wire.Error) {
		return false, pick(h.closedToTurns() != nil, errNobodyToAsk, nil)
	})
)

var (
	screenCall = vet("refuse a repeat, a write in a read-only turn, or one too many", 0, (*Host).screenCall)
	// The turn ends at its next model request, so that the calls which were admitted can finish.
	exhaustTurn = act("allow the turn no further model request", func(_ *Host, c *toolCall) {
		if t, sending := c.Parent().(*turn); sending {
			t.exhausted = c.Failure()
		}
	})

	needsPerson  = whenIt("a rule asks for a person's approval", func(c *toolCall) bool { return c.request.Ask })
	limitReached = failedWith("a limit on tool calls is reached", wire.CodeToolCallLimitExhausted)
)

// A person is asked only about what the owner allows, and the owner is asked again after them.
// The record is written while the owner decides, and again with the person's answer.
var toolChart = fsm.MustChart[toolCall](fsm.Spec[ToolState, toolEvent]{
	Name: ToolMachine, Purpose: "Permits one tool call, once, and follows it to its end.",
	Many: true, Parent: whileSending,
	Edges: []fsm.Edge[ToolState, toolEvent]{
		{From: from(ToolRequested), On: toolAuthorize, To: ToolAuthorized, Do: do{{screenCall}, {Check, AuthorizeTool, RecordCall}}, Class: fsm.Recording},
		{From: from(ToolAuthorized), On: toolAsk, To: ToolAsking, When: needsPerson, Do: do{{Check}}},
		{From: from(ToolAsking), On: toolApprove, To: ToolApproved, When: fsm.After("a person has said yes"), Do: do{{AwaitApproval}, {RecordCall}}, Class: fsm.Recording},
		{From: from(ToolAuthorized, ToolApproved), On: toolPermit, To: ToolRunning, Do: do{{fsm.If(changesFiles, wantCheckpoint, AwaitCheckpoint)}, {Check, VerifyTool}, {Answer}}},
		{From: from(ToolRunning), On: toolFinish, To: ToolFinished, When: fsm.Told("the tool has returned")},

		{From: from(ToolRequested), On: toolExhaust, To: ToolDenied, When: limitReached, Do: do{{exhaustTurn}}},
		{From: from(ToolRequested, ToolAuthorized, ToolAsking, ToolApproved), On: toolDeny, To: ToolDenied, When: fsm.Failed},
		{From: from(ToolRunning), On: toolAbandon, To: ToolAbandoned, When: fsm.Failed},
	},
})

type toolCall struct {
	fsm.Machine[ToolState, toolEvent]
	request Request
}

func (c *toolCall) end()           { c.Tell(toolFinish) }
func (c *toolCall) approve()       { c.Tell(toolApprove) }
func (c *toolCall) asks() *Request { return pick(c.Stays(ToolAsking), &c.request, nil) }

func (h *Host) screenCall(c *toolCall) *wire.Error {
	r := &c.request
	switch {
	case h.callIDs[r.CallID]:
		return errRepeatedCall
	case len(h.callIDs) >= h.config.Limits.ToolCallsPerTurn:
		return errToolCallsPerTurn
	case h.callIDs == nil:
		h.callIDs = map[string]bool{}
	}
	h.callIDs[r.CallID] = true
	return pick(c.Parent().(*turn).request.ReadOnly && !r.Action.OnlyReads(), errReadOnly, nil)
}

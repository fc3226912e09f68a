package states

import (
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// ToolState is how far one tool call has come.
type ToolState string

// The states of a tool call. Approved is final, so an approval is used once.
const (
	ToolRequested ToolState = "requested"
	ToolAsking    ToolState = "asking"
	ToolApproved  ToolState = "approved"
	ToolDenied    ToolState = "denied"
)

type toolEvent string

// A person is asked only about what the owner allows, and the owner is asked again after them.
var toolChart = fsm.MustChart(ToolMachine, ToolRequested, []fsm.Edge[ToolState, toolEvent, Command]{
	{From: from(ToolRequested), On: "approve", To: ToolApproved, Do: do{{Check, AuthorizeTool}, {Check, VerifyTool}, {Answer}}},
	{From: from(ToolRequested), On: "ask", To: ToolAsking, Do: do{{Check, AuthorizeTool}}},
	{From: from(ToolAsking), On: "confirm", To: ToolApproved, Do: do{{AwaitApproval}, {Check, VerifyTool}, {Answer}}},
	{From: from(ToolRequested, ToolAsking), On: "deny", To: ToolDenied},
})

type toolCall struct {
	path[ToolState, toolEvent]
	request Request
	// consent is the Decide request that said yes.
	consent RequestID
}

func (h *Host) openToolCall(r Request) {
	call := &toolCall{path: newPath(toolChart, r.ID), request: r}
	if t := h.sendingFor(r); t != nil {
		call.failure = t.admitCall(r, h.config.Limits)
	}
	h.tools = append(h.tools, call)
}

func (t *turn) admitCall(r Request, limits Limits) *wire.Error {
	if _, repeated := t.calls[r.CallID]; repeated {
		return errRepeatedCall
	}
	if len(t.calls) >= limits.ToolCallsPerTurn {
		return errToolCallsPerTurn
	}
	if t.calls == nil {
		t.calls = map[string]struct{}{}
	}
	t.calls[r.CallID] = struct{}{}
	if t.request.ReadOnly && r.Action != wire.ActionToolRead && r.Action != wire.ActionSkillRead {
		return errReadOnly
	}
	return nil
}

// step reports whether the call is over.
func (c *toolCall) step(h *Host) bool {
	switch {
	case h.sendingFor(c.request) == nil:
		c.interrupt(h, errTurnOver)
	case c.undecided() && h.closedToTurns() != nil:
		c.interrupt(h, errNobodyToAsk)
	}
	c.run(h, c.next)
	return c.caller == 0
}

func (c *toolCall) next(h *Host) toolEvent {
	switch {
	case c.state() == ToolApproved:
		return ""
	case c.state() == ToolDenied:
		if t := h.sendingFor(c.request); t != nil && c.failure.Code == wire.CodeToolCallLimitExhausted {
			t.exhausted = c.failure
		}
		c.reply(h, c.failure)
		return ""
	case c.failure != nil:
		return "deny"
	case c.state() == ToolAsking:
		return "confirm"
	case slices.Contains(h.config.Ask, c.request.Action):
		return "ask"
	default:
		return "approve"
	}
}

func (c *toolCall) undecided() bool {
	return c.state() == ToolAsking && c.consent == 0 && c.failure == nil
}

func (h *Host) toolCall(id RequestID) *toolCall {
	for _, c := range h.tools {
		if c.request.ID == id {
			return c
		}
	}
	return nil
}

func (h *Host) decide(r Request) *wire.Error {
	c := h.toolCall(r.Parent)
	switch {
	case c == nil || !c.undecided() || c.request.Fingerprint != r.Fingerprint:
		return errNoSuchApproval
	case r.Approve:
		c.consent = r.ID
	default:
		c.interrupt(h, errApprovalDenied)
	}
	return nil
}

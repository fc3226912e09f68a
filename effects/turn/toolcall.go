package turn

import (
	"context"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// ToolCall is one call of a turn, and the owner's permit for it.
type ToolCall struct {
	turn   *Turn
	call   native.ToolCall
	permit wire.ActionAdmission
}

// ToolCall returns a call that has no permit yet.
func (t *Turn) ToolCall(call native.ToolCall) *ToolCall { return &ToolCall{turn: t, call: call} }

// Authorize asks Orchestrator's leave.
func (c *ToolCall) Authorize(ctx context.Context) (err error) {
	a := c.turn.authority
	action := a.Action(wire.ToolActionID(a.Registration, c.turn.id(), c.call.ID, wire.ToolInvocation), c.call.Action.ForOwners(), c.call.InputHash)
	action.IsToolInvocation = true
	c.permit, err = c.turn.owner.Authorize(ctx, a.Scope(), action)
	return err
}

// Verify asks whether the leave still stands.
func (c *ToolCall) Verify(ctx context.Context) error {
	return c.turn.owner.VerifyAction(ctx, c.turn.authority.Scope(), c.permit)
}

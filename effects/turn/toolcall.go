package turn

import (
	"context"
	"sync/atomic"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// ToolCall is one call of a turn, and the owner's permit for it.
type ToolCall struct {
	turn   *Turn
	call   native.ToolCall
	permit wire.ActionAdmission
	// refusal is the last error that Orchestrator gave.
	refusal atomic.Pointer[wire.Error]
}

// ToolCall returns a call that has no permit yet.
func (t *Turn) ToolCall(call native.ToolCall) *ToolCall { return &ToolCall{turn: t, call: call} }

// Authorize asks Orchestrator's leave.
func (c *ToolCall) Authorize(ctx context.Context) (err error) {
	a := c.turn.authority
	action := a.Action(wire.ToolActionID(a.Registration, c.turn.id(), c.call.ID, wire.ToolInvocation), c.call.Action.ForOwners(), c.call.InputHash)
	action.IsToolInvocation = true
	c.permit, err = c.turn.owner.Authorize(ctx, a.Scope(), action)
	return c.note(err)
}

// Verify asks whether the leave still stands.
func (c *ToolCall) Verify(ctx context.Context) error {
	return c.note(c.turn.owner.VerifyAction(ctx, c.turn.authority.Scope(), c.permit))
}

func (c *ToolCall) note(err error) error {
	c.refusal.Store(wire.AsError(err))
	return err
}

// Refused reports whether the call failed by Orchestrator's own verdict.
func (c *ToolCall) Refused(err error) bool {
	refusal := c.refusal.Load()
	return refusal != nil && refusal.Code == wire.CodeOf(err) && refusal.Code.Class() != wire.ClassUnavailable
}

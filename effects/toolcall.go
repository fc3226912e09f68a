package effects

import (
	"context"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// toolCall is one call of one message, and the owner's permit for it.
type toolCall struct {
	native.ToolCall
	message wire.UUID
	permit  wire.ActionAdmission
}

func (j *job) authorizeTool(ctx context.Context) (err error) {
	t, held := j.call.tool, j.held.now()
	action := held.action(wire.ToolActionID(*held.registration(), t.message, t.ID, wire.ToolInvocation), t.Action, t.InputHash)
	action.IsToolInvocation = true
	t.permit, err = j.options.Owners.Orchestrator.Authorize(ctx, held.scope(), action)
	return err
}

func (j *job) verifyTool(ctx context.Context) error {
	return j.options.Owners.Orchestrator.VerifyAction(ctx, j.held.now().scope(), j.call.tool.permit)
}

package owners

import (
	"context"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

func (e *events) RecordEnding(ctx context.Context, scope port.Scope, message wire.UUID, ending wire.TurnEnding) error {
	r := scope.Registration
	request := wire.TurnEndingWrite{ContractVersion: wire.ContractVersion, RuntimeInstanceID: r.RuntimeInstanceID, MessageID: message, Ending: ending}
	c := call{caller: scope.Caller, path: wire.TurnEndingsPath(r.Binding.SessionID), missing: routeMayBeGone}
	_, err := optional(post(ctx, &e.owner, c, request, func(ack *wire.TurnEndingAck) error {
		return require(wire.CodeOwnerContractInvalid, rule{ack.MessageID == message, "the reply is about another message"})
	}))
	return err
}

package owners

import (
	"context"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

func (e *events) WriteAttachments(ctx context.Context, scope port.Scope, message wire.UUID, attachments []wire.AttachedFile) error {
	r := scope.Registration
	request := wire.AttachmentsWrite{
		ContractVersion: wire.ContractVersion, MessageID: message, Attachments: attachments,
		RuntimeInstanceID: r.RuntimeInstanceID, RegistrationRevision: r.Revision, ExecutionFence: r.Binding.ExecutionFence,
	}
	_, err := post(ctx, &e.owner, call{caller: scope.Caller, path: wire.AttachmentsPath(r.Binding.SessionID)}, request, func(stored *wire.Attachments) error {
		return require(wire.CodeMaterialReceiptInvalid,
			version(stored.ContractVersion),
			rule{stored.MessageID == message && stored.Are(attachments), "other attachments were acknowledged"})
	})
	return err
}

func (e *events) Attachments(ctx context.Context, scope port.Scope, message wire.UUID) (*wire.Attachments, error) {
	c := call{caller: scope.Caller, path: wire.AttachmentsReadPath(scope.Registration.Binding.SessionID, message), missing: routeMayBeGone}
	return optional(get(ctx, &e.owner, c, func(stored *wire.Attachments) error {
		return require(wire.CodeMaterialReadInvalid,
			version(stored.ContractVersion),
			rule{stored.MessageID == message, "the reply is about another message"})
	}))
}

package conversation

import (
	"context"

	"github.com/agenthost/agenthost/spec/wire"
)

var (
	errOtherAttachments = wire.Errorf(wire.CodeA2AMessageConflict, "the message ID was used with other attachments").WithSent(wire.SentNo)
	errNoAttachments    = wire.Errorf(wire.CodeAttachmentUnsupported, "this session's owners cannot store attachments")
	errNoVision         = wire.Errorf(wire.CodeAttachmentUnsupported, "the model does not take images")
)

// Takes refuses attachments that could not be shown to the model or stored, before anything is spent on their message.
func (c *Conversation) Takes(ctx context.Context, message wire.UUID, attachments []wire.AttachedFile) error {
	switch {
	case len(attachments) == 0:
		return nil
	case c.Session().Facts().NoVision:
		return errNoVision
	}
	stored, err := c.attachments(ctx, message)
	switch {
	case err != nil:
		return err
	case stored == nil:
		return errNoAttachments
	case len(stored.Attachments) > 0 && !stored.Are(attachments): // An earlier host stored them, and died before the prompt.
		return errOtherAttachments
	}
	return nil
}

// StoreAttachments makes them durable.
func (j Journal) StoreAttachments(ctx context.Context, message wire.UUID, attachments []wire.AttachedFile) error {
	if len(attachments) == 0 {
		return nil
	}
	return j.authority.Owners.Events.WriteAttachments(ctx, j.authority.Scope(), message, attachments)
}

// MatchAttachments refuses a repeated message whose first copy had other attachments.
func (j Journal) MatchAttachments(ctx context.Context, message wire.UUID, attachments []wire.AttachedFile) error {
	stored, err := j.attachments(ctx, message)
	if stored == nil {
		stored = &wire.Attachments{}
	}
	if err == nil && !stored.Are(attachments) {
		return errOtherAttachments
	}
	return err
}

func (j Journal) attachments(ctx context.Context, message wire.UUID) (*wire.Attachments, error) {
	return j.authority.Owners.Events.Attachments(ctx, j.authority.Scope(), message)
}

package owners

import (
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	attachments table[wire.Attachments] = "attachments" // by message ID
	// attached holds their bytes, under an ID that follows from the hash.
	attached store.Table = "attached"
)

// WriteAttachments stores a message's attachments, once.
func (tx *Tx) WriteAttachments(w wire.AttachmentsWrite) (none wire.Attachments, _ error) {
	if w.ContractVersion != wire.ContractVersion || w.MessageID == uuid.Nil || len(w.Attachments) == 0 {
		return none, invalid("attachments need contractVersion 1, a messageId and at least one file")
	}
	if err := wire.ValidateAttachments(w.Attachments); err != nil {
		return none, err
	}
	if _, err := tx.servingAs(w.RuntimeInstanceID, w.RegistrationRevision, w.ExecutionFence); err != nil {
		return none, err
	}
	if stored, found := attachments.get(tx, w.MessageID); found && stored.Are(w.Attachments) {
		return stored, nil
	} else if found {
		return none, conflict(wire.CodeA2AMessageConflict, "the message has other attachments")
	}
	stored := wire.Attachments{ContractVersion: wire.ContractVersion, MessageID: w.MessageID, Attachments: wire.DescribeAttachments(w.Attachments)}
	attachments.put(tx, w.MessageID, stored)
	for i, info := range stored.Attachments {
		tx.write(attached, wire.DeriveUUID("agenthost.owners.attached.v1", string(info.SHA256)), w.Attachments[i].Bytes)
	}
	return stored, nil
}

// ReadAttachments lists those of a message.
func (tx *Tx) ReadAttachments(message wire.UUID) wire.Attachments {
	stored, _ := attachments.get(tx, message)
	return wire.Attachments{ContractVersion: wire.ContractVersion, MessageID: message, Attachments: append([]wire.AttachedFileInfo{}, stored.Attachments...)}
}

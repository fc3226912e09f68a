package conversation

import (
	"cmp"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/conversation/instructions"
	"github.com/agenthost/agenthost/spec/wire"
)

// Notices tells a person what the open session was given, and what it was not.
func (c *Conversation) Notices() []string { return c.opened.Load().notices }

// readInstructions gives them a byte for each token of a small capacity, which is about a quarter of it.
func (c *Conversation) readInstructions() (text string, notices []string) {
	if !c.options.Instructions {
		return "", nil
	}
	limit := min(instructions.MaxBytes, cmp.Or(c.model.MaxPromptTokens, instructions.MaxBytes))
	return instructions.Read(c.authority.WorkingDirectory, limit)
}

// losses says what a rebuild could not keep.
func (h *history) losses() []string {
	switch {
	case h.Mode != wire.RecoveryJournalRebuild || h.lastPrompt == uuid.Nil:
		return nil
	case h.carried != nil:
		return []string{"The history was carried over, tool results included. The model's private reasoning is left out, and images if it takes none."}
	default:
		return []string{"The history was rebuilt from the journal (" + h.miss + "). The model sees the newest prompts and answers " +
			"that fit. Tool results and images are lost to it."}
	}
}

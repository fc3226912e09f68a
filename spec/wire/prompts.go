package wire

import "strconv"

// These optional additions to Events let a host read only the end of a long journal.
const (
	// HeaderLastTurn, if "true", lets a page of [PatternJournal] that has no cursor begin at the last prompt.
	HeaderLastTurn = "Agenthost-Last-Turn"

	// PatternPrompts lists the journal's last prompts: GET ?last → LastPrompts.
	PatternPrompts = internalSession + "prompts"
	// MaxLastPrompts is the most that can be asked for.
	MaxLastPrompts = 20_000
)

// PromptsPath fills [PatternPrompts].
func PromptsPath(sessionID string, last int) string {
	return fill(PatternPrompts, sessionID) + "?last=" + strconv.Itoa(last)
}

// LastPrompts is the end of a journal's prompts: as many as were asked for, or all if there are fewer.
type LastPrompts struct {
	Prompts []StoredPrompt `json:"prompts"`
	Earlier EarlierPrompts `json:"earlier,omitzero"`
}

// StoredPrompt says when a turn began.
type StoredPrompt struct {
	MessageID  UUID `json:"messageId"`
	OccurredAt Time `json:"occurredAt"`
}

// EarlierPrompts sums up the prompts that a list leaves out.
type EarlierPrompts struct {
	Count int `json:"count"`
	// Latest need not be the time of the last of them, since a clock can go back.
	Latest Time `json:"latest"`
}

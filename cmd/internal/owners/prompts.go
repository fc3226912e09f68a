package owners

import (
	"cmp"
	"strconv"

	"github.com/agenthost/agenthost/spec/wire"
)

// prompts is an index of the journal, by message ID, so that its last turns can be found without reading the others.
const prompts table[indexedPrompt] = "prompts"

type indexedPrompt struct {
	wire.StoredPrompt
	Position int64 `json:"position"` // in the journal
	// Latest is the latest time of this prompt and those before it.
	Latest wire.Time `json:"latest"`
}

// prompt returns one by its number, which counts from 1, or else the zero value.
func (tx *Tx) prompt(number int64) indexedPrompt {
	found, _ := prompts.at(tx, number)
	return found
}

func (tx *Tx) indexPrompt(e entry) {
	latest := tx.prompt(prompts.last(tx)).Latest
	if e.OccurredAt.After(latest) {
		latest = e.OccurredAt
	}
	prompts.put(tx, e.Ack.EventID, indexedPrompt{wire.StoredPrompt{MessageID: e.Ack.EventID, OccurredAt: e.OccurredAt}, e.Ack.Position, latest})
}

// LastTurnCursor is the journal's cursor before its last prompt, or at its start if it has none.
func (tx *Tx) LastTurnCursor() string {
	return strconv.FormatInt(max(tx.prompt(prompts.last(tx)).Position-1, 0), 10)
}

// ReadPrompts returns a number of the last ones, or the most if that is "".
func (tx *Tx) ReadPrompts(number string) (wire.LastPrompts, error) {
	last, err := strconv.Atoi(cmp.Or(number, strconv.Itoa(wire.MaxLastPrompts)))
	if err != nil || last < 1 || last > wire.MaxLastPrompts {
		return wire.LastPrompts{}, invalid("last must be from 1 to " + strconv.Itoa(wire.MaxLastPrompts))
	}
	return tx.lastPrompts(last), nil
}

func (tx *Tx) lastPrompts(last int) wire.LastPrompts {
	earlier := max(prompts.last(tx)-int64(last), 0)
	found := wire.LastPrompts{Earlier: wire.EarlierPrompts{Count: int(earlier), Latest: tx.prompt(earlier).Latest}}
	for _, indexed := range prompts.list(tx, earlier, last) {
		found.Prompts = append(found.Prompts, indexed.StoredPrompt)
	}
	return found
}

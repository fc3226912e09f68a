package conversation

import (
	"context"

	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// maxRebuiltCalls is how many of a turn's calls the model is told of again: the last ones.
	maxRebuiltCalls = 200
	// maxReadCalls ends the reading of a trail that would never end. The newest turns then lack their calls.
	maxReadCalls = 1_000_000
)

// addCalls gives each turn of a transcript the tool calls that the audit trail has of it, if Events keeps one.
func (j Journal) addCalls(ctx context.Context, text *transcript) error {
	turns := make(map[wire.UUID]*pastTurn, len(text.turns))
	for _, turn := range text.turns {
		turns[turn.id] = turn
	}
	for after := 0; len(turns) > 0 && after < maxReadCalls; after += wire.CallPageSize {
		page, err := j.authority.Owners.Events.Calls(ctx, j.authority.Scope(), after)
		if err != nil || page == nil {
			return err
		}
		for _, r := range page.Records {
			if turn := turns[r.Turn]; turn != nil && r.Action != wire.CallConnect {
				turn.calls = append(turn.calls[max(len(turn.calls)+1-maxRebuiltCalls, 0):], r.Summary())
			}
		}
		if len(page.Records) < wire.CallPageSize {
			break
		}
	}
	return nil
}

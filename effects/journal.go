package effects

import (
	"context"

	"github.com/agenthost/agenthost/spec/wire"
)

// maxJournalEvents is some 80,000 turns. Past it, a session is refused rather than read without bound.
const maxJournalEvents = 250_000

// entry is one event of the journal, with its payload read.
type entry struct {
	wire.Envelope
	payload wire.Payload
}

func (e *entry) isTurn() bool   { return e.payload.Kind == wire.PayloadTurn }
func (e *entry) isPrompt() bool { return e.isTurn() && e.payload.Role == wire.RoleUser }

// walkJournal visits every event of the session in order, a page at a time.
func (h *Host) walkJournal(ctx context.Context, visit func(*entry)) error {
	var (
		cursor   string
		position int64
		count    int
	)
	for {
		page, err := h.options.Owners.Events.Journal(ctx, h.held.now().scope(), cursor)
		if err != nil {
			return err
		}
		for _, event := range page.Events {
			e, err := readEntry(event, position)
			if err != nil {
				return err
			}
			position = e.Position
			visit(e)
		}
		switch count += len(page.Events); {
		case !page.HasMore:
			return nil
		case len(page.Events) == 0 || page.NextCursor == nil || *page.NextCursor == cursor:
			return wire.Errorf(wire.CodeJournalCursorInvalid, "Events promised more of the journal, but did not move on")
		case count > maxJournalEvents:
			return wire.Errorf(wire.CodeJournalContextTooLarge, "the journal has more than %d events", maxJournalEvents)
		}
		cursor = *page.NextCursor
	}
}

func readEntry(event wire.Envelope, after int64) (*entry, error) {
	payload, err := event.ReadPayload()
	e := &entry{event, payload}
	switch {
	case err != nil:
		return nil, err
	case e.Position <= after:
		return nil, wire.Errorf(wire.CodeJournalPageInvalid, "the journal's positions do not rise after %d", after)
	case e.isTurn() && payload.Role != wire.RoleUser && payload.Role != wire.RoleAssistant:
		return nil, wire.Errorf(wire.CodeJournalRoleInvalid, "the turn at position %d is neither the user's nor the assistant's", e.Position)
	case e.isTurn() && payload.Content == nil, payload.Kind == wire.PayloadCache && payload.Cache == nil:
		return nil, wire.Errorf(wire.CodeJournalTurnInvalid, "the event at position %d refers to no material", e.Position)
	default:
		return e, nil
	}
}

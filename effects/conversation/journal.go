package conversation

import (
	"context"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// maxJournalEvents is some 80,000 turns. Past it, a session is refused rather than read without bound.
const maxJournalEvents = 250_000

// Journal reads and writes what Events keeps of the session. It is safe for concurrent use.
type Journal struct{ authority *authority.Authority }

func (j Journal) contextID() string { return j.authority.Registration.Binding.ContextID() }

func (j Journal) read(ctx context.Context, id wire.UUID, kind wire.MaterialKind) (*wire.MaterialRead, error) {
	return j.authority.Owners.Events.Read(ctx, j.authority.Scope(), id, kind)
}

func (j Journal) write(ctx context.Context, material port.Material) (wire.Ack, error) {
	return j.authority.Owners.Events.Write(ctx, j.authority.Scope(), material)
}

// Entry is one event of the journal, with its payload read.
type Entry struct {
	wire.Envelope
	payload wire.Payload
}

func (e *Entry) isTurn() bool { return e.payload.Kind == wire.PayloadTurn }

// IsPrompt reports whether the event is the start of a turn.
func (e *Entry) IsPrompt() bool { return e.isTurn() && e.payload.Role == wire.RoleUser }

// Walk visits every event of the session in order, a page at a time.
func (j Journal) Walk(ctx context.Context, visit func(*Entry)) error {
	var (
		cursor   string
		position int64
		count    int
	)
	for {
		page, err := j.authority.Owners.Events.Journal(ctx, j.authority.Scope(), cursor, position)
		if err != nil {
			return err
		}
		for _, event := range page.Events {
			e, err := readEntry(event)
			if err != nil {
				return err
			}
			position = e.Position
			visit(e)
		}
		switch count += len(page.Events); {
		case !page.HasMore:
			return nil
		case count > maxJournalEvents:
			return wire.Errorf(wire.CodeJournalContextTooLarge, "the journal has more than %d events", maxJournalEvents)
		}
		cursor = *page.NextCursor
	}
}

func readEntry(event wire.Envelope) (*Entry, error) {
	payload, err := event.ReadPayload()
	e := &Entry{event, payload}
	switch {
	case err != nil:
		return nil, err
	case e.isTurn() && payload.Role != wire.RoleUser && payload.Role != wire.RoleAssistant:
		return nil, wire.Errorf(wire.CodeJournalRoleInvalid, "the turn at position %d is neither the user's nor the assistant's", e.Position)
	case e.isTurn() && payload.Content == nil, payload.Kind == wire.PayloadCache && payload.Cache == nil:
		return nil, wire.Errorf(wire.CodeJournalTurnInvalid, "the event at position %d refers to no material", e.Position)
	default:
		return e, nil
	}
}

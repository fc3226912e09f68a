package conversation

import (
	"context"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// maxJournalEvents is some 80,000 turns. No reading of a journal goes past it.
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

// entry is one event of the journal, with its payload read.
type entry struct {
	wire.Envelope
	payload wire.Payload
}

func (e *entry) isTurn() bool { return e.payload.Kind == wire.PayloadTurn }

func (e *entry) isPrompt() bool { return e.isTurn() && e.payload.Role == wire.RoleUser }

// walk visits the events from a place to the journal's end, a page at a time.
func (j Journal) walk(ctx context.Context, from port.JournalPlace, visit func(*entry)) error {
	for count := 0; ; {
		page, err := j.authority.Owners.Events.Journal(ctx, j.authority.Scope(), from)
		if err != nil {
			return err
		}
		for _, event := range page.Events {
			e, err := readEntry(event)
			if err != nil {
				return err
			}
			from.After = e.Position
			visit(e)
		}
		switch count += len(page.Events); {
		case !page.HasMore:
			return nil
		case count > maxJournalEvents:
			return wire.Errorf(wire.CodeJournalContextTooLarge, "the journal has more than %d events", maxJournalEvents)
		}
		from = port.JournalPlace{Cursor: *page.NextCursor, After: from.After}
	}
}

// End returns the journal's last prompt and its last cache. Either may be the nil UUID,
// the cache also if it is older than the prompt.
func (j Journal) End(ctx context.Context) (prompt, cache wire.UUID, _ error) {
	err := j.walk(ctx, port.JournalPlace{LastTurn: true}, func(e *entry) {
		if e.isPrompt() {
			prompt = e.EventID
		} else if e.payload.Kind == wire.PayloadCache {
			cache = e.EventID
		}
	})
	return prompt, cache, err
}

// LastPrompts returns a number of them, or all if Events cannot give just those.
func (j Journal) LastPrompts(ctx context.Context, last int) (*wire.LastPrompts, error) {
	if last <= wire.MaxLastPrompts {
		if found, err := j.authority.Owners.Events.LastPrompts(ctx, j.authority.Scope(), last); found != nil || err != nil {
			return found, err
		}
	}
	all := &wire.LastPrompts{}
	return all, j.walk(ctx, port.JournalPlace{}, func(e *entry) {
		if e.isPrompt() {
			all.Prompts = append(all.Prompts, wire.StoredPrompt{MessageID: e.EventID, OccurredAt: e.OccurredAt})
		}
	})
}

func readEntry(event wire.Envelope) (*entry, error) {
	payload, err := event.ReadPayload()
	e := &entry{event, payload}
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

package owners_test

import (
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func (h *host) lastPrompts(last int) wire.LastPrompts {
	return as[wire.LastPrompts](h.get(events, wire.PromptsPath(h.session(), last)))
}

func (h *host) lastTurn(cursor string) []wire.Envelope {
	return as[wire.JournalPage](h.get(events, wire.JournalPath(h.session(), cursor), wire.HeaderLastTurn, "true")).Events
}

func TestTheJournalsEndCanBeReadAlone(t *testing.T) {
	h := start(t, open(t, owners.Options{}))
	whole := func() []wire.Envelope {
		return as[wire.JournalPage](h.get(events, wire.JournalPath(h.session(), ""))).Events
	}
	must.Equal(t, "the prompts of a new session", h.lastPrompts(1), wire.LastPrompts{Prompts: []wire.StoredPrompt{}})
	must.Equal(t, "its last turn", h.lastTurn(""), whole())

	var prompts []wire.StoredPrompt
	var start int
	for range 3 {
		id := uuid.New()
		start = len(whole())
		h.turn(id, "hi", "hello")
		prompts = append(prompts, wire.StoredPrompt{MessageID: id, OccurredAt: whole()[start].OccurredAt})
	}
	must.Equal(t, "the last turn", h.lastTurn(""), whole()[start:])
	must.Equal(t, "a page with a cursor", h.lastTurn("1"), whole()[1:])
	must.Equal(t, "the last prompt", h.lastPrompts(1), wire.LastPrompts{Prompts: prompts[2:], Earlier: wire.EarlierPrompts{Count: 2, Latest: prompts[1].OccurredAt}})
	must.Equal(t, "all of them", h.lastPrompts(wire.MaxLastPrompts), wire.LastPrompts{Prompts: prompts})
	for _, last := range []int{-1, 0, wire.MaxLastPrompts + 1} {
		h.get(events, wire.PromptsPath(h.session(), last)).want(400, wire.CodeRequestInvalid)
	}
}

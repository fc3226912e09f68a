package conversation

import (
	"context"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// maxRebuiltBytes is more than any model's capacity; older turns would be left out anyway.
	maxRebuiltBytes = 16 << 20
	// rebuildWindow is how many events have their material in memory at once.
	rebuildWindow = 96
)

// rebuild reads the conversation from the journal. It reads all of it, since its evidence is a hash of the whole.
func (j Journal) rebuild(ctx context.Context, past *history, saved *wire.Manifest) error {
	var entries []*entry
	if err := j.walk(ctx, port.JournalPlace{}, func(e *entry) { entries = append(entries, e) }); err != nil {
		return err
	}
	text := transcript{contextID: j.contextID(), parts: map[wire.UUID]answerPart{}}
	hasher, evidence := wire.NewJournalHasher(), &wire.JournalEvidence{}
	for window := range slices.Chunk(entries, rebuildWindow) {
		contents, err := await.Each(ctx, window, j.readContent)
		if err != nil {
			return err
		}
		for i, e := range window {
			hasher.Add(e.Envelope, contents[i])
			evidence.ThroughPosition = e.Position
			if contents[i] != nil {
				text.add(e, string(contents[i].Bytes))
			}
		}
	}
	evidence.JournalSHA256 = hasher.Sum()
	if saved != nil {
		evidence = flushedPrefix(entries, saved.FlushedJournalPosition)
	}
	if err := j.addCalls(ctx, &text); err != nil {
		return err
	}
	past.Mode, past.Journal, past.exchanges = wire.RecoveryJournalRebuild, evidence, text.exchanges()
	return nil
}

func (j Journal) readContent(ctx context.Context, e *entry) (*wire.MaterialRead, error) {
	if !e.isTurn() {
		return nil, nil
	}
	read, err := j.ReadText(ctx, e.EventID)
	if err == nil && (read == nil || read.Material.Position != e.Position || !wire.Same(read.Material.Reference, *e.payload.Content)) {
		return nil, wire.Errorf(wire.CodeJournalTurnInvalid, "the material of the turn at position %d is not what the journal refers to", e.Position)
	}
	return read, err
}

// flushedPrefix is the evidence that a resume gives: the journal as the suspension left it.
func flushedPrefix(entries []*entry, flushed int64) *wire.JournalEvidence {
	var events []wire.Envelope
	for _, e := range entries {
		if e.Position <= flushed {
			events = append(events, e.Envelope)
		}
	}
	return &wire.JournalEvidence{ThroughPosition: flushed, JournalSHA256: wire.ResumeJournalHash(events)}
}

// transcript pairs prompts with their answers, and keeps the newest that fit maxRebuiltBytes.
type transcript struct {
	contextID string
	turns     []*pastTurn
	// parts places an answer's parts, which were written concurrently, by their derived IDs.
	parts map[wire.UUID]answerPart
	bytes int
}

type pastTurn struct {
	id     wire.UUID
	prompt string
	answer []string
	calls  []string
	bytes  int
}

type answerPart struct {
	turn  *pastTurn
	index int
}

func (t *transcript) add(e *entry, text string) {
	part, ours := t.parts[e.EventID]
	switch {
	case e.isPrompt():
		part.turn = &pastTurn{id: e.EventID, prompt: text}
		t.turns = append(t.turns, part.turn)
		for i := range wire.MaxAnswerParts {
			t.parts[wire.AnswerEventID(t.contextID, e.EventID, i)] = answerPart{part.turn, i}
		}
	case ours:
		for len(part.turn.answer) <= part.index {
			part.turn.answer = append(part.turn.answer, "")
		}
		part.turn.answer[part.index] = text
	case len(t.turns) > 0: // An answer in one piece may have any ID.
		part.turn = t.turns[len(t.turns)-1]
		part.turn.answer = append(part.turn.answer, text)
	default:
		return
	}
	part.turn.bytes += len(text)
	t.bytes += len(text)
	for t.bytes > maxRebuiltBytes && len(t.turns) > 1 {
		t.dropOldest()
	}
}

func (t *transcript) dropOldest() {
	oldest := t.turns[0]
	t.turns[0], t.turns, t.bytes = nil, t.turns[1:], t.bytes-oldest.bytes
	for i := range wire.MaxAnswerParts {
		delete(t.parts, wire.AnswerEventID(t.contextID, oldest.id, i))
	}
}

func (t *transcript) exchanges() []native.Exchange {
	exchanges := make([]native.Exchange, len(t.turns))
	for i, turn := range t.turns {
		exchanges[i].Prompt, exchanges[i].Calls = turn.prompt, strings.Join(turn.calls, "\n")
		// An answer with a part missing was cut short by a crash.
		if len(turn.answer) > 0 && !slices.Contains(turn.answer, "") {
			exchanges[i].Answer, exchanges[i].Answered = strings.Join(turn.answer, ""), true
		}
	}
	return exchanges
}

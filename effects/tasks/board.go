package tasks

import (
	"maps"
	"slices"
	"time"

	"github.com/agenthost/agenthost/effects/turn"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// maxKeptFeedBytes bounds the feeds that outlive their turns, for readers who
// come back late. The newest is kept whatever its size.
const maxKeptFeedBytes = 1 << 20

// Card is what the core does not know of a turn: its texts, its times and its cost.
type Card struct {
	// Feed has the turn's progress.
	Feed *Feed
	// OnQueued gets the task as it is when the core accepts it. It must not block.
	OnQueued func(Task)

	turn *turn.Turn
	// shown is the last projection, by which the next is known to be news.
	shown Task
}

// NewCard is for a message that the core may accept as a turn.
func NewCard(id wire.UUID, prompt string, t *turn.Turn) *Card {
	return &Card{Feed: newFeed(), OnQueued: func(Task) {}, turn: t, shown: Task{ID: id, Prompt: prompt}}
}

func (c *Card) show(state State, approval *Approval) {
	if state != c.shown.State || approval != c.shown.Approval {
		c.shown.State, c.shown.Approval, c.shown.UpdatedAt = state, approval, time.Now()
		c.Feed.publish(c.shown)
	}
}

// Board projects the core's turns onto their cards. It belongs to the goroutine that owns the core.
type Board struct {
	core *states.Host
	// patience is how long an approval waits.
	patience time.Duration

	// pending and questions are those of the requests that have no reply.
	pending   map[states.RequestID]*Card
	questions map[states.RequestID]*question
	// cards are those of the turns that the core has open or remembers.
	cards map[wire.UUID]*Card
	// kept are the turns that are over and still have their feeds, oldest first.
	kept      []*Card
	keptBytes int
}

// NewBoard returns the board of a core that has had no turn.
func NewBoard(core *states.Host, approval time.Duration) *Board {
	return &Board{
		core: core, patience: approval,
		pending: map[states.RequestID]*Card{}, questions: map[states.RequestID]*question{}, cards: map[wire.UUID]*Card{},
	}
}

// Expect gives the card of a message, before the core gets the request.
func (b *Board) Expect(id states.RequestID, card *Card) { b.pending[id] = card }

// question is an approval that the core may ask for. answered is nil once it has been called.
type question struct {
	*Approval
	answered func(Answer)
}

// MayAsk gives what a person is shown, should the core ask them about a request. answered must not block.
func (b *Board) MayAsk(approval *Approval, answered func(Answer)) {
	b.questions[approval.ID] = &question{approval, answered}
}

// Answered passes on an answer that the core has taken. One about a connection is about all that wait for its destination.
func (b *Board) Answered(approval Approval, answer Answer) {
	for id, q := range b.questions {
		alike := approval.Call.Action == wire.CallConnect && q.Call.InputHash == approval.Call.InputHash && !q.ExpiresAt.IsZero()
		if q.answered != nil && (id == approval.ID || alike) {
			q.answered(answer)
			q.answered = nil
		}
	}
}

// Follow shows what a step of the core has done to the open turns. Parallel calls are asked about one at a time.
func (b *Board) Follow(outputs []states.Output) {
	for _, output := range outputs {
		if m, ok := output.(fsm.Moved); ok && m.Phase == fsm.Committed && m.Machine.Chart == states.TurnMachine && m.To == string(states.TurnQueued) {
			card := b.pending[m.Caller]
			b.cards[card.shown.ID] = card
			card.show(Queued, nil)
			card.OnQueued(card.Feed.Task())
		}
	}
	for open := range b.core.OpenTurns() {
		for _, id := range open.Asking {
			if q := b.questions[id]; q.ExpiresAt.IsZero() {
				q.ExpiresAt = time.Now().Add(b.patience)
			}
		}
		switch card := b.pending[open.Request]; {
		case card.shown.Approval != nil && slices.Contains(open.Asking, card.shown.Approval.ID):
			// What a person has been shown stays until it is decided.
		case len(open.Asking) > 0:
			card.show(Asking, b.questions[open.Asking[0]].Approval)
		case open.State != states.TurnQueued && open.State != states.TurnNext:
			card.show(Running, nil)
		}
	}
}

// Replied shows the end of a turn, and lets go of whatever the core has forgotten.
func (b *Board) Replied(reply fsm.Reply) {
	card := b.pending[reply.To]
	delete(b.pending, reply.To)
	delete(b.questions, reply.To)
	if card == nil || b.cards[card.shown.ID] != card {
		return // No message, a retry, or one that was turned away at the door.
	}
	task, answer := &card.shown, card.turn.Answer()
	task.Tokens, task.answerParts = new(card.turn.Tokens()), len(wire.SplitAnswer(answer))
	switch end, _, _ := b.core.Outcome(task.ID); end {
	case "", states.TurnWithheld, states.TurnUnconfirmed:
		// The message may yet run, or turn out to have an answer, so its readers are shown no final state.
		card.Feed.change(func() { card.Feed.cut = reply.Err })
		card.Feed, task.UpdatedAt = nil, time.Now()
	case states.TurnCompleted:
		task.Answer = answer
		fallthrough
	default:
		task.Err = reply.Err
		card.show(stateOf(end), nil)
		b.keep(card)
	}
	card.turn, card.OnQueued, task.Prompt, task.Answer, task.Approval = nil, nil, "", "", nil
	maps.DeleteFunc(b.cards, func(id wire.UUID, c *Card) bool {
		_, _, remembered := b.core.Outcome(id)
		return c.turn == nil && !remembered
	})
}

func stateOf(end states.TurnState) State {
	switch end {
	case states.TurnCompleted, states.TurnWithheld:
		return Completed
	case states.TurnCanceled:
		return Canceled
	default:
		return Failed
	}
}

func (b *Board) keep(card *Card) {
	b.kept, b.keptBytes = append(b.kept, card), b.keptBytes+card.Feed.size()
	for len(b.kept) > 1 && b.keptBytes > maxKeptFeedBytes {
		oldest := b.kept[0]
		b.kept, b.keptBytes = slices.Delete(b.kept, 0, 1), b.keptBytes-oldest.Feed.size()
		oldest.Feed = nil
	}
}

// Get returns a turn that the core has open or remembers.
func (b *Board) Get(id wire.UUID) (task Task, known bool) {
	card := b.cards[id]
	if card == nil {
		return Task{}, false
	}
	if task = card.shown; card.Feed != nil {
		task = card.Feed.Task()
	}
	if end, err, over := b.core.Outcome(id); over {
		task.State, task.Err, task.unconfirmed = stateOf(end), err, end == states.TurnUnconfirmed
	}
	return task, true
}

// All returns every such turn.
func (b *Board) All() map[wire.UUID]Task {
	all := make(map[wire.UUID]Task, len(b.cards))
	for id := range b.cards {
		all[id], _ = b.Get(id)
	}
	return all
}

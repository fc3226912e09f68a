package tasks

import (
	"cmp"
	"context"

	"github.com/agenthost/agenthost/effects/conversation"
	"github.com/agenthost/agenthost/spec/wire"
)

// Finder finds the turns of a session, also those that an earlier host ran.
type Finder struct {
	Journal conversation.Journal
	// Host is this one's runtime instance.
	Host wire.UUID
	// Board calls read on the goroutine that the board belongs to, and waits for it.
	Board func(read func(*Board)) error
}

// Find returns a turn with its answer.
func (f Finder) Find(ctx context.Context, id wire.UUID) (task Task, err error) {
	var known bool
	if err := f.Board(func(b *Board) { task, known = b.Get(id) }); err != nil {
		return Task{}, err
	}
	if !known {
		task = Task{ID: id}
	}
	if task, err = f.withState(ctx, task); err != nil {
		return Task{}, err
	}
	return f.withAnswer(ctx, task)
}

// withState asks the owners about a turn whose end the core does not know.
func (f Finder) withState(ctx context.Context, task Task) (Task, error) {
	host := f.Host
	switch {
	case task.State == "":
		prompt, err := f.Journal.ReadText(ctx, task.ID)
		if err != nil || prompt == nil {
			return Task{}, cmp.Or(err, error(wire.Errorf(wire.CodeTaskNotFound, "the session has no such turn")))
		}
		task.Prompt, host = string(prompt.Bytes), prompt.Material.Reference.Material.RuntimeInstanceID
	case !task.unconfirmed:
		return task, nil
	}
	parts, err := f.Journal.CompletedParts(ctx, task.ID, host)
	switch task.unconfirmed = false; {
	case err == nil:
		task.State, task.Err, task.answerParts, task.Feed, task.At = Completed, nil, parts, nil, Position{}
	case wire.CodeOf(err).Class() == wire.ClassConflict:
		task.State, task.Err, err = Failed, cmp.Or(task.Err, wire.AsError(err)), nil
	}
	return task, err
}

// withAnswer reads an older answer from Events, so that the host's memory does not grow with them.
func (f Finder) withAnswer(ctx context.Context, task Task) (_ Task, err error) {
	if task.State == Completed && task.Answer == "" {
		task.Answer, err = f.Journal.ReadAnswer(ctx, task.ID, task.answerParts)
	}
	return task, err
}

// WithPrompt does the same for a prompt.
func (f Finder) WithPrompt(ctx context.Context, task Task) (Task, error) {
	if task.Prompt != "" {
		return task, nil
	}
	stored, err := f.Journal.ReadText(ctx, task.ID)
	if stored != nil {
		task.Prompt = string(stored.Bytes)
	}
	return task, err
}

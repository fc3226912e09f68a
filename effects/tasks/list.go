package tasks

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/effects/conversation"
	"github.com/agenthost/agenthost/spec/wire"
)

// A page with texts is read a few tasks at a time, and ends early once it holds maxPageBytes.
const (
	maxPageBytes = wire.MaxAnswerBytes
	tasksPerRead = 4
)

// Key is a task's place in a listing, which has the latest change first.
type Key struct {
	UpdatedAt time.Time
	ID        wire.UUID
}

// Key returns the task's place in a listing. It has no monotonic clock reading, so that it can be written down.
func (t Task) Key() Key { return Key{t.UpdatedAt.Round(0), t.ID} }

// Compare puts the later change first.
func (k Key) Compare(other Key) int {
	return cmp.Or(other.UpdatedAt.Compare(k.UpdatedAt), bytes.Compare(k.ID[:], other.ID[:]))
}

// Query selects a page of the session's turns. Only Size is required.
type Query struct {
	State State
	// Since leaves out the tasks that last changed before it.
	Since time.Time
	// After is the key of the last task of the page before.
	After *Key
	Size  int
	// Prompts and Answers ask for these texts. Otherwise a task has them only if they were at hand.
	Prompts, Answers bool
}

// Page is a part of a listing of Total tasks.
type Page struct {
	Tasks []Task
	Total int
	More  bool
}

// List returns a page of the session's turns. Those that an earlier host ran are dated by their prompts.
func (f Finder) List(ctx context.Context, query Query) (Page, error) {
	tasks, err := f.matchingTasks(ctx, query)
	if err != nil {
		return Page{}, err
	}
	total := len(tasks)
	if query.After != nil {
		tasks = slices.DeleteFunc(tasks, func(t Task) bool { return t.Key().Compare(*query.After) <= 0 })
	}
	slices.SortFunc(tasks, func(a, b Task) int { return a.Key().Compare(b.Key()) })
	page, err := await.Each(ctx, tasks[:min(len(tasks), query.Size)], f.withStateAlone)
	if err == nil && (query.Prompts || query.Answers) {
		page, err = f.withTexts(ctx, page, query)
	}
	return Page{Tasks: page, Total: total, More: len(page) < len(tasks)}, err
}

// matchingTasks leaves the state of a task from the journal empty, unless the query depends on it.
func (f Finder) matchingTasks(ctx context.Context, query Query) ([]Task, error) {
	known := map[wire.UUID]Task{}
	// A task that only the journal knows is completed or failed.
	mayBeInJournal := query.State == "" || query.State == Completed || query.State == Failed
	if mayBeInJournal {
		err := f.Journal.Walk(ctx, func(e *conversation.Entry) {
			if e.IsPrompt() {
				known[e.EventID] = Task{ID: e.EventID, UpdatedAt: e.OccurredAt.Time()}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	// The board is read last, or a turn that began meanwhile would look interrupted.
	if err := f.Board(func(b *Board) { maps.Copy(known, b.All()) }); err != nil {
		return nil, err
	}
	tasks := slices.DeleteFunc(slices.Collect(maps.Values(known)), func(t Task) bool { return t.UpdatedAt.Before(query.Since) })
	if query.State == "" {
		return tasks, nil
	}
	tasks, err := await.Each(ctx, tasks, f.withStateAlone)
	return slices.DeleteFunc(tasks, func(t Task) bool { return t.State != query.State }), err
}

// withStateAlone drops the prompt: a filter looks up the whole session, whose prompts need not fit in memory.
func (f Finder) withStateAlone(ctx context.Context, task Task) (Task, error) {
	found, err := f.withState(ctx, task)
	found.Prompt = task.Prompt
	return found, err
}

func (f Finder) withTexts(ctx context.Context, tasks []Task, query Query) (page []Task, _ error) {
	read := func(ctx context.Context, task Task) (_ Task, err error) {
		if query.Prompts {
			task, err = f.WithPrompt(ctx, task)
		}
		if err == nil && query.Answers {
			task, err = f.withAnswer(ctx, task)
		}
		return task, err
	}
	size := 0
	for batch := range slices.Chunk(tasks, tasksPerRead) {
		whole, err := await.Each(ctx, batch, read)
		if err != nil {
			return nil, err
		}
		for _, task := range whole {
			if page, size = append(page, task), size+len(task.Prompt)+len(task.Answer); size >= maxPageBytes {
				return page, nil
			}
		}
	}
	return page, nil
}

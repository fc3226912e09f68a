package tasks

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/agenthost/agenthost/effects/await"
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

// Candidates returns those of a session's tasks that can be on the page, with one more if there is a next page,
// and counts all that the query selects. read gives at least a number of the last turns, and the rest in sum.
func (q Query) Candidates(read func(last int) ([]Task, wire.EarlierPrompts, error)) (_ []Task, total int, _ error) {
	const growth = 4
	last := q.Size + 1
	if q.State != "" {
		last = math.MaxInt // Only a turn's own records tell its state.
	}
	for ; ; last *= growth {
		tasks, earlier, err := read(last)
		if err != nil {
			return nil, 0, err
		}
		tasks = slices.DeleteFunc(tasks, func(t Task) bool { return t.UpdatedAt.Before(q.Since) || q.State != "" && t.State != q.State })
		total = len(tasks)
		tasks = slices.DeleteFunc(tasks, func(t Task) bool { return q.After != nil && t.Key().Compare(*q.After) <= 0 })
		if earlier.Count == 0 || earlier.Latest.Time().Before(q.Since) {
			return tasks, total, nil
		}
		tasks = slices.DeleteFunc(tasks, func(t Task) bool { return !t.UpdatedAt.After(earlier.Latest.Time()) })
		if q.Since.IsZero() && len(tasks) > q.Size {
			return tasks, total + earlier.Count, nil
		}
	}
}

// Page is a part of a listing of Total tasks.
type Page struct {
	Tasks []Task
	Total int
	More  bool
}

// List returns a page of the session's turns. Those that an earlier host ran are dated by their prompts.
func (f Finder) List(ctx context.Context, query Query) (Page, error) {
	tasks, total, err := query.Candidates(func(last int) ([]Task, wire.EarlierPrompts, error) { return f.lastTasks(ctx, query, last) })
	if err != nil {
		return Page{}, err
	}
	slices.SortFunc(tasks, func(a, b Task) int { return a.Key().Compare(b.Key()) })
	page, err := await.Each(ctx, tasks[:min(len(tasks), query.Size)], f.withStateAlone)
	if err == nil && (query.Prompts || query.Answers) {
		page, err = f.withTexts(ctx, page, query)
	}
	return Page{Tasks: page, Total: total, More: len(page) < len(tasks)}, err
}

// lastTasks leaves the state of a task from the journal empty, unless the query depends on it.
func (f Finder) lastTasks(ctx context.Context, query Query, last int) (_ []Task, none wire.EarlierPrompts, err error) {
	stored := &wire.LastPrompts{}
	// A task that only the journal knows is completed or failed.
	if query.State == "" || query.State == Completed || query.State == Failed {
		if stored, err = f.Journal.LastPrompts(ctx, last); err != nil {
			return nil, none, err
		}
	}
	// The board is read last, or a turn that began meanwhile would look interrupted.
	var known map[wire.UUID]Task
	if err := f.Board(func(b *Board) { known = b.All() }); err != nil {
		return nil, none, err
	}
	// The board's prompts are the journal's last. One among the earlier ones would be counted twice.
	if stored.Earlier.Count > 0 && last < len(known) {
		return f.lastTasks(ctx, query, last+len(known))
	}
	for _, prompt := range stored.Prompts {
		if _, onBoard := known[prompt.MessageID]; !onBoard {
			known[prompt.MessageID] = Task{ID: prompt.MessageID, UpdatedAt: prompt.OccurredAt.Time()}
		}
	}
	tasks := slices.DeleteFunc(slices.Collect(maps.Values(known)), func(t Task) bool { return t.UpdatedAt.Before(query.Since) })
	if query.State != "" {
		tasks, err = await.Each(ctx, tasks, f.withStateAlone)
	}
	return tasks, stored.Earlier, err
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

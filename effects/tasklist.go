package effects

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// A page with texts is read a few tasks at a time, and ends early once it holds maxPageBytes.
const (
	maxPageBytes = wire.MaxAnswerBytes
	tasksPerRead = 4
)

// TaskKey is a task's place in a listing, which has the latest change first.
type TaskKey struct {
	UpdatedAt time.Time
	ID        wire.UUID
}

// Key returns the task's place in a listing. It has no monotonic clock reading, so that it can be written down.
func (t Task) Key() TaskKey { return TaskKey{t.UpdatedAt.Round(0), t.ID} }

func (k TaskKey) compare(other TaskKey) int {
	return cmp.Or(other.UpdatedAt.Compare(k.UpdatedAt), bytes.Compare(k.ID[:], other.ID[:]))
}

// TaskQuery selects a page of the session's turns. Only Size is required.
type TaskQuery struct {
	State TaskState
	// Since leaves out the tasks that last changed before it.
	Since time.Time
	// After is the key of the last task of the page before.
	After *TaskKey
	Size  int
	// Prompts and Answers ask for these texts. Otherwise a task has them only if they were at hand.
	Prompts, Answers bool
}

// TaskPage is a part of a listing of Total tasks.
type TaskPage struct {
	Tasks []Task
	Total int
	More  bool
}

// Tasks lists the session's turns, also those that an earlier host ran. These are dated by their prompts.
func (h *Host) Tasks(ctx context.Context, caller Caller, query TaskQuery) (TaskPage, error) {
	return readFor(ctx, h, caller, func(ctx context.Context) (TaskPage, error) {
		tasks, err := h.matchingTasks(ctx, query)
		if err != nil {
			return TaskPage{}, err
		}
		total := len(tasks)
		if query.After != nil {
			tasks = slices.DeleteFunc(tasks, func(t Task) bool { return t.Key().compare(*query.After) <= 0 })
		}
		slices.SortFunc(tasks, func(a, b Task) int { return a.Key().compare(b.Key()) })
		page, err := mapConcurrently(ctx, tasks[:min(len(tasks), query.Size)], h.withState)
		if err == nil && (query.Prompts || query.Answers) {
			page, err = h.withTexts(ctx, page, query)
		}
		return TaskPage{Tasks: page, Total: total, More: len(page) < len(tasks)}, err
	})
}

// matchingTasks leaves the state of a task from the journal empty, unless the query depends on it.
func (h *Host) matchingTasks(ctx context.Context, query TaskQuery) ([]Task, error) {
	known := map[wire.UUID]Task{}
	// A task that only the journal knows is completed or failed.
	mayBeInJournal := query.State == "" || query.State == TaskCompleted || query.State == TaskFailed
	if mayBeInJournal {
		err := h.walkJournal(ctx, func(e *entry) {
			if e.isPrompt() {
				known[e.EventID] = Task{ID: e.EventID, UpdatedAt: e.OccurredAt.Time()}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	maps.Copy(known, h.tasks.all()) // Read last, or a turn that began meanwhile would look interrupted.
	tasks := slices.DeleteFunc(slices.Collect(maps.Values(known)), func(t Task) bool { return t.UpdatedAt.Before(query.Since) })
	if query.State == "" {
		return tasks, nil
	}
	tasks, err := mapConcurrently(ctx, tasks, h.withState)
	return slices.DeleteFunc(tasks, func(t Task) bool { return t.State != query.State }), err
}

func (h *Host) withState(ctx context.Context, task Task) (Task, error) {
	if task.State != "" {
		return task, nil
	}
	found, err := h.lookUpInJournal(ctx, task.ID)
	found.UpdatedAt, found.Prompt = task.UpdatedAt, "" // A filter looks up the whole session, whose prompts need not fit in memory.
	return found, err
}

func (h *Host) withTexts(ctx context.Context, tasks []Task, query TaskQuery) (page []Task, _ error) {
	read := func(ctx context.Context, task Task) (_ Task, err error) {
		if query.Prompts {
			task, err = h.withPrompt(ctx, task)
		}
		if err == nil && query.Answers {
			task, err = h.withAnswer(ctx, task)
		}
		return task, err
	}
	size := 0
	for batch := range slices.Chunk(tasks, tasksPerRead) {
		whole, err := mapConcurrently(ctx, batch, read)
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

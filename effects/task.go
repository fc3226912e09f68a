package effects

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// maxKeptFeedBytes bounds the feeds that outlive their turns, for readers who
// come back late. The newest is kept whatever its size.
const maxKeptFeedBytes = 1 << 20

// TaskState is a turn's state as its callers see it. It is derived from the turn's machine and decides nothing.
type TaskState string

// The states of a task.
const (
	TaskQueued    TaskState = "queued"
	TaskRunning   TaskState = "running"
	TaskAsking    TaskState = "asking"
	TaskCompleted TaskState = "completed"
	TaskFailed    TaskState = "failed"
	TaskCanceled  TaskState = "canceled"
)

// Over reports whether the state is final.
func (s TaskState) Over() bool { return s == TaskCompleted || s == TaskFailed || s == TaskCanceled }

// Task is a turn at one moment.
type Task struct {
	ID    wire.UUID
	State TaskState
	// Prompt is "" if it was not asked for, or if the turn never stored it and the host has let it go.
	Prompt string
	// UpdatedAt is zero if it is not known.
	UpdatedAt time.Time
	// Tokens is set once the turn is over, unless the host knows it only from the journal.
	Tokens *Tokens
	// Approval is set while the state is TaskAsking. Parallel calls are asked about one at a time.
	Approval *Approval
	// Answer is set once the turn is completed, and Err if it ended otherwise.
	Answer string
	Err    *wire.Error
	// Feed has the turn's progress, and At is this moment in it. Feed may be nil if the turn is over.
	Feed *Feed
	At   Position

	answerParts int
}

// WithFeed gives a task whose feed is gone a new one, which holds only the outcome.
func (t Task) WithFeed() Task {
	if t.Feed != nil {
		return t
	}
	feed := newFeed()
	feed.publish(t)
	return feed.Task()
}

// Approval is a tool call that waits for a person.
type Approval struct {
	ID        states.RequestID
	Call      native.ToolCall
	ExpiresAt time.Time
}

// task publishes one turn. Only report is called from outside the goroutine of Run.
type task struct {
	current Task
	waiting []Approval
	feed    *Feed
	table   *taskTable
	// accepted is closed once queued is set.
	accepted chan struct{}
	queued   Task
}

func newTask(id wire.UUID, prompt string) *task {
	return &task{current: Task{ID: id, Prompt: prompt}, feed: newFeed(), accepted: make(chan struct{})}
}

func (t *task) isAccepted() bool {
	select {
	case <-t.accepted:
		return true
	default:
		return false
	}
}

func (t *task) publish(state TaskState) {
	t.current.State, t.current.UpdatedAt, t.current.Approval = state, time.Now(), nil
	if state == TaskAsking {
		t.current.Approval = new(t.waiting[0])
	}
	t.feed.publish(t.current)
}

func (t *task) report(progress native.Progress) { t.feed.report(progress) }

func (t *task) ask(approval Approval) {
	if t.waiting = append(t.waiting, approval); len(t.waiting) == 1 {
		t.publish(TaskAsking)
	}
}

// settle takes an approval off the list, however it ended.
func (t *task) settle(id states.RequestID) {
	t.waiting = slices.DeleteFunc(t.waiting, func(a Approval) bool { return a.ID == id })
	switch shown := t.current.Approval; {
	case shown == nil || shown.ID != id:
	case len(t.waiting) > 0:
		t.publish(TaskAsking)
	default:
		t.publish(TaskRunning)
	}
}

func (t *task) finish(answer string, parts int, tokens Tokens, err *wire.Error) {
	if !t.isAccepted() {
		return // A retry, or a message that was turned away at the door.
	}
	t.current.Tokens, t.current.Err = &tokens, err
	switch {
	case err == nil:
		t.current.Answer, t.current.answerParts = answer, parts
		t.publish(TaskCompleted)
	case err.Code == wire.CodeTurnCanceled:
		t.publish(TaskCanceled)
	default:
		t.publish(TaskFailed)
	}
	t.table.retire(t)
}

// taskTable finds a turn by its ID. Of those that are over, only the newest keep their feeds and texts.
type taskTable struct {
	mu    sync.Mutex
	open  map[wire.UUID]*task
	over  map[wire.UUID]Task
	order []wire.UUID
	limit int

	kept      []keptFeed
	keptBytes int
}

type keptFeed struct {
	id   wire.UUID
	feed *Feed
}

func newTaskTable(limits states.Limits) *taskTable {
	return &taskTable{open: map[wire.UUID]*task{}, over: map[wire.UUID]Task{}, limit: limits.FinishedTurns}
}

// follow mirrors a commit of the turn's machine. Final states wait for the reply, which has the outcome.
func (table *taskTable) follow(t *task, state states.TurnState) {
	switch state {
	case states.TurnQueued:
		t.publish(TaskQueued)
		t.table, t.queued = table, t.feed.Task()
		table.mu.Lock()
		table.open[t.current.ID] = t
		table.mu.Unlock()
		close(t.accepted)
	case states.TurnDispatched:
		t.publish(TaskRunning)
	default:
	}
}

func (table *taskTable) retire(t *task) {
	table.mu.Lock()
	defer table.mu.Unlock()
	outcome := t.current
	outcome.Prompt, outcome.Answer = "", ""
	delete(table.open, outcome.ID)
	if _, again := table.over[outcome.ID]; !again {
		table.order = append(table.order, outcome.ID)
	}
	table.over[outcome.ID] = outcome
	if len(table.order) > table.limit {
		delete(table.over, table.order[0])
		table.order = table.order[1:]
	}
	table.kept, table.keptBytes = append(table.kept, keptFeed{outcome.ID, t.feed}), table.keptBytes+t.feed.size()
	for len(table.kept) > 1 && (table.keptBytes > maxKeptFeedBytes || len(table.kept) > table.limit) {
		table.keptBytes -= table.kept[0].feed.size()
		table.kept = slices.Delete(table.kept, 0, 1)
	}
}

// settle shows a decision at once, although the call that it approves is still being checked.
func (table *taskTable) settle(id wire.UUID, approval states.RequestID) {
	table.mu.Lock()
	defer table.mu.Unlock()
	if t := table.open[id]; t != nil {
		t.settle(approval)
	}
}

func (table *taskTable) get(id wire.UUID) (Task, bool) {
	table.mu.Lock()
	defer table.mu.Unlock()
	if t := table.open[id]; t != nil {
		return t.feed.Task(), true
	}
	for _, kept := range slices.Backward(table.kept) {
		if kept.id == id {
			return kept.feed.Task(), true
		}
	}
	t, known := table.over[id]
	return t, known
}

func (table *taskTable) all() map[wire.UUID]Task {
	table.mu.Lock()
	defer table.mu.Unlock()
	all := maps.Clone(table.over)
	for id, t := range table.open {
		all[id] = t.feed.Task()
	}
	return all
}

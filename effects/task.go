package effects

import (
	"slices"
	"sync"
	"time"

	"github.com/agenthost/agenthost/effects/native"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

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
	// UpdatedAt and Tokens are zero for a turn that the host knows only from the journal.
	UpdatedAt time.Time
	Tokens    Tokens
	// Approvals wait for a person while the state is TaskAsking.
	Approvals []Approval
	// Answer is set once the turn is completed, and Err if it ended otherwise.
	Answer string
	Err    *wire.Error
	// Feed has the turn's events from the start. It is nil if the turn was over when it was read.
	Feed *Feed

	answerParts int
}

// Approval is a tool call that waits for a person.
type Approval struct {
	ID        states.RequestID
	Call      native.ToolCall
	ExpiresAt time.Time
}

// task publishes one turn. Only report is called from outside the goroutine of Run.
type task struct {
	current  Task
	feed     *Feed
	accepted chan struct{}
	table    *taskTable
}

func newTask(id wire.UUID) *task {
	return &task{current: Task{ID: id}, feed: &Feed{}, accepted: make(chan struct{})}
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
	t.current.State, t.current.UpdatedAt = state, time.Now()
	t.feed.publish(t.current)
}

func (t *task) report(progress native.Progress) { t.feed.report(progress) }

func (t *task) ask(approval Approval) {
	t.current.Approvals = append(slices.Clip(t.current.Approvals), approval)
	t.publish(TaskAsking)
}

// settle takes an approval off the list, however it ended.
func (t *task) settle(id states.RequestID) {
	i := slices.IndexFunc(t.current.Approvals, func(a Approval) bool { return a.ID == id })
	if i < 0 {
		return
	}
	t.current.Approvals = slices.Concat(t.current.Approvals[:i], t.current.Approvals[i+1:])
	if len(t.current.Approvals) > 0 {
		t.publish(TaskAsking)
	} else {
		t.publish(TaskRunning)
	}
}

func (t *task) finish(answer string, parts int, tokens Tokens, err *wire.Error) {
	if !t.isAccepted() {
		return // A retry, or a message that was turned away at the door.
	}
	t.current.Approvals, t.current.Tokens, t.current.Err = nil, tokens, err
	switch {
	case err == nil:
		t.current.Answer, t.current.answerParts = answer, parts
		t.publish(TaskCompleted)
	case err.Code == wire.CodeTurnCanceled:
		t.publish(TaskCanceled)
	default:
		t.publish(TaskFailed)
	}
	t.table.retire(t.current)
}

// taskTable finds a turn by its ID. It keeps no answer and no event of one that is over.
type taskTable struct {
	mu    sync.Mutex
	open  map[wire.UUID]*Feed
	over  map[wire.UUID]Task
	order []wire.UUID
	limit int
}

func newTaskTable(limits states.Limits) *taskTable {
	return &taskTable{open: map[wire.UUID]*Feed{}, over: map[wire.UUID]Task{}, limit: limits.FinishedTurns}
}

// follow mirrors a commit of the turn's machine. Final states wait for the reply, which has the outcome.
func (table *taskTable) follow(t *task, state states.TurnState) {
	switch {
	case state == states.TurnQueued, state == states.TurnCompleted && !t.isAccepted():
		t.table = table
		t.publish(TaskQueued)
		table.mu.Lock()
		table.open[t.current.ID] = t.feed
		table.mu.Unlock()
		close(t.accepted)
	case state == states.TurnDispatched:
		t.publish(TaskRunning)
	}
}

func (table *taskTable) retire(t Task) {
	table.mu.Lock()
	defer table.mu.Unlock()
	delete(table.open, t.ID)
	if _, again := table.over[t.ID]; !again {
		table.order = append(table.order, t.ID)
	}
	t.Answer = ""
	table.over[t.ID] = t
	if len(table.order) > table.limit {
		delete(table.over, table.order[0])
		table.order = table.order[1:]
	}
}

func (table *taskTable) get(id wire.UUID) (Task, bool) {
	table.mu.Lock()
	defer table.mu.Unlock()
	if feed := table.open[id]; feed != nil {
		return feed.task(), true
	}
	t, known := table.over[id]
	return t, known
}

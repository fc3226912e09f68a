package door

import (
	"cmp"
	"context"
	"math"
	"slices"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/effects/turn"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

// records is an [a2a.Host] that reads the tasks of some sessions from the owners' records, and wakes none of them.
type records struct {
	a2a.Refusing
	door     *Door
	sessions []wire.UUID
}

func (d *Door) recordsOf(sessions ...wire.UUID) records {
	return records{a2a.Refusing{Err: errNoTask}, d, sessions}
}

func (d *Door) recordsOfUser(ctx context.Context, caller Caller) (records, error) {
	sessions, _, err := d.options.Owners.SessionsOf(ctx, caller.ID(), "", 0, math.MaxInt)
	return d.recordsOf(sessions...), err
}

func (r records) ContextID() string {
	if len(r.sessions) != 1 {
		return ""
	}
	return owners.ContextID(r.sessions[0])
}

// Task is asked only of one session's records.
func (r records) Task(ctx context.Context, _ port.Caller, id wire.UUID) (tasks.Task, error) {
	session := r.door.options.Owners.Session(ctx, r.sessions[0])
	record, err := session.Turn(id)
	task := taskOf(record)
	if err == nil {
		task, err = withTexts(session, task)
	}
	if err != nil {
		return tasks.Task{}, r.door.explain(err)
	}
	return task, nil
}

func (r records) Cancel(ctx context.Context, caller port.Caller, id wire.UUID) (tasks.Task, error) {
	task, err := r.Task(ctx, caller, id)
	if err == nil && task.State != tasks.Canceled {
		err = wire.Errorf(wire.CodeTaskNotCancelable, "the turn's outcome is already decided")
	}
	return task, err
}

// listed is a task, and where it is.
type listed struct {
	tasks.Task
	session owners.Session
}

func (r records) Tasks(ctx context.Context, _ port.Caller, query tasks.Query) (tasks.Page, error) {
	found, total, err := r.candidates(ctx, query)
	page, size := tasks.Page{Total: total}, 0
	slices.SortFunc(found, func(a, b listed) int { return a.Key().Compare(b.Key()) })
	for _, t := range found {
		if page.More = len(page.Tasks) == query.Size || size >= wire.MaxAnswerBytes; page.More || err != nil {
			break
		}
		if query.Prompts || query.Answers {
			t.Task, err = withTexts(t.session, t.Task)
		}
		page.Tasks, size = append(page.Tasks, t.Task), size+len(t.Prompt)+len(t.Answer)
	}
	if err != nil {
		return tasks.Page{}, r.door.explain(err)
	}
	return page, nil
}

func (r records) candidates(ctx context.Context, query tasks.Query) (found []listed, total int, _ error) {
	pages, err := readEach(ctx, r.door, r.sessions, func(session owners.Session) (page tasks.Page, err error) {
		page.Tasks, page.Total, err = query.Candidates(func(last int) (read []tasks.Task, _ wire.EarlierPrompts, _ error) {
			turns, earlier, err := session.LastTurns(last)
			for _, record := range turns {
				task := taskOf(record)
				if task.ContextID = owners.ContextID(session.ID()); record.Outcome == owners.TurnOpen {
					task.State, task.Err = cmp.Or(r.door.liveState(ctx, session, task.ID), tasks.Running), nil
				}
				read = append(read, task)
			}
			return read, earlier, err
		})
		return page, err
	})
	for i, page := range pages {
		for _, task := range page.Tasks {
			found = append(found, listed{task, r.door.options.Owners.Session(ctx, r.sessions[i])})
		}
		total += page.Total
	}
	return found, total, err
}

// liveState asks a host, since no record says that a turn waits for a person. It is "" if the host does not say.
func (d *Door) liveState(ctx context.Context, session owners.Session, id wire.UUID) tasks.State {
	task := peek[protocol.Task](ctx, d, session, a2a.PathREST+"/tasks/"+id.String()+"?historyLength=0")
	if task == nil || task.Status.State.Terminal() {
		return ""
	}
	return a2a.StateOf(task.Status.State)
}

// taskOf takes a turn that is open for one whose host has gone.
func taskOf(record owners.TurnRecord) tasks.Task {
	task := tasks.Task{ID: record.ID, State: tasks.Completed, UpdatedAt: record.At.Time(), Tokens: tokensOf(record.Spent)}
	if record.Outcome == owners.TurnCompleted {
		return task
	}
	task.State, task.Err = tasks.Failed, wire.Errorf(wire.CodeTurnInterrupted, "the turn began and did not complete; it is not run again")
	if ending := record.Ending; ending.Code != "" {
		task.Err = &wire.Error{Code: ending.Code, Detail: ending.Detail}
	}
	if record.Outcome == owners.TurnCanceled {
		task.State = tasks.Canceled
	}
	return task
}

// tokensOf is nil if some are estimates, since the records do not say which.
func tokensOf(spent wire.Spending) *turn.Tokens {
	if spent.Estimated > 0 {
		return nil
	}
	tokens := &turn.Tokens{Input: spent.Input, Output: spent.Output}
	if spent.Priced() {
		tokens.Cost = &spent.Cost
	}
	return tokens
}

func withTexts(session owners.Session, task tasks.Task) (tasks.Task, error) {
	texts, err := session.Texts(task.ID)
	if task.Prompt = texts.Prompt; task.State == tasks.Completed {
		task.Answer = texts.Answer
	}
	return task, err
}

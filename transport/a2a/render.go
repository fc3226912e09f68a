package a2a

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/spec/wire"
)

// AnswerID names a task's one artifact.
const AnswerID = "answer"

var taskStates = map[tasks.State]protocol.TaskState{
	tasks.Queued:    protocol.TaskStateSubmitted,
	tasks.Running:   protocol.TaskStateWorking,
	tasks.Asking:    protocol.TaskStateInputRequired,
	tasks.Completed: protocol.TaskStateCompleted,
	tasks.Failed:    protocol.TaskStateFailed,
	tasks.Canceled:  protocol.TaskStateCanceled,
}

// subject is the task that is being described.
type subject protocol.TaskInfo

func subjectOf(task tasks.Task, contextID string) subject {
	return subject{TaskID: protocol.TaskID(task.ID.String()), ContextID: cmp.Or(task.ContextID, contextID)}
}

// task never has provisional text.
func (s subject) task(task tasks.Task) *protocol.Task {
	described := &protocol.Task{ID: s.TaskID, ContextID: s.ContextID, Status: s.status(task)}
	if task.State == tasks.Completed {
		described.Artifacts = []*protocol.Artifact{answer(task.Answer)}
	}
	if note := noteOf(task); note != (Note{}) {
		described.SetMeta(Extension, note)
	}
	return described
}

// history is the message that started the task, under the task's ID: the host keeps no other.
func (s subject) history(task tasks.Task) []*protocol.Message {
	if task.Prompt == "" {
		return nil
	}
	return []*protocol.Message{{
		ID: string(s.TaskID), TaskID: s.TaskID, ContextID: s.ContextID,
		Role: protocol.MessageRoleUser, Parts: protocol.ContentParts{protocol.NewTextPart(task.Prompt)},
	}}
}

func answer(text string) *protocol.Artifact {
	return &protocol.Artifact{ID: AnswerID, Parts: protocol.ContentParts{protocol.NewTextPart(text)}}
}

// status says in words, for a client that does not know the extension, what the note says.
func (s subject) status(task tasks.Task) protocol.TaskStatus {
	status := protocol.TaskStatus{State: taskStates[task.State]}
	if !task.UpdatedAt.IsZero() {
		status.Timestamp = &task.UpdatedAt
	}
	switch {
	case task.Err != nil:
		status.Message = s.say("outcome", task.Err.Error())
	case task.Approval != nil:
		a := approvalOf(task.Approval)
		status.Message = s.say(a.ID, a.question())
	}
	return status
}

// say returns a message whose ID is the same for every reader. The key is unique within the task.
func (s subject) say(key, text string) *protocol.Message {
	return &protocol.Message{
		ID:     wire.DeriveUUID("agenthost.status.v1", string(s.TaskID), key).String(),
		TaskID: s.TaskID, ContextID: s.ContextID,
		Role: protocol.MessageRoleAgent, Parts: protocol.ContentParts{protocol.NewTextPart(text)},
	}
}

func (s subject) update(status protocol.TaskStatus) *protocol.TaskStatusUpdateEvent {
	return &protocol.TaskStatusUpdateEvent{TaskID: s.TaskID, ContextID: s.ContextID, Status: status}
}

func (s subject) event(event tasks.Event) (*protocol.TaskStatusUpdateEvent, Note) {
	status, note := s.status(*event.Task), noteOf(*event.Task)
	if event.Tool != nil {
		note.Tool = toolOf(event.Tool)
		if status.Message == nil {
			status.Message = s.say(strconv.Itoa(event.Sequence), fmt.Sprintf("%s %s: %s", note.Tool.Name, note.Tool.Phase, note.Tool.Text))
		}
	}
	if note.Retrying = event.Retrying; note.Retrying != "" && status.Message == nil {
		status.Message = s.say(strconv.Itoa(event.Sequence), "Retrying: "+note.Retrying)
	}
	note.RefusedConnection = event.RefusedConnection
	if note.Notice = event.Notice; note.Notice != "" && status.Message == nil {
		status.Message = s.say(strconv.Itoa(event.Sequence), note.Notice)
	}
	return s.update(status), note
}

func noteOf(task tasks.Task) (note Note) {
	if task.Approval != nil {
		note.Approval = approvalOf(task.Approval)
	}
	if tokens := task.Tokens; tokens != nil {
		note.Usage = &Usage{InputTokens: tokens.Input, OutputTokens: tokens.Output, UncountedRequests: tokens.Uncounted, EstimatedTokens: tokens.Estimated, Cost: tokens.Cost}
	}
	if err := task.Err; err != nil {
		note.Error = &Failure{Code: err.Code, Status: err.Code.Status(), Detail: err.Detail, Sent: err.Sent}
	}
	return note
}

func approvalOf(a *tasks.Approval) *Approval {
	var always []string
	for _, rule := range a.Always {
		always = append(always, rule.String())
	}
	return &Approval{
		ID:     fmt.Sprintf("%d-%.12s", a.ID, a.Call.InputHash),
		CallID: a.Call.ID, Tool: a.Call.Tool, Action: a.Call.Action, InputHash: a.Call.InputHash, Subject: a.Call.Subject,
		Rule: a.Rule, Always: always, ExpiresAt: a.ExpiresAt.UTC().Truncate(time.Second),
	}
}

func toolOf(progress *native.Progress) *Tool {
	tool := &Tool{CallID: progress.CallID, Name: progress.Tool, Phase: ToolSucceeded, Text: progress.Text, ExitStatus: progress.ExitStatus}
	if call := progress.Refused; call != nil {
		tool.Refused, tool.Subject = true, call.Subject
	}
	switch {
	case progress.Kind == native.ToolStarted:
		tool.Phase = ToolStarted
	case progress.Failed:
		tool.Phase = ToolFailed
	}
	return tool
}

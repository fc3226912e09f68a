package a2atest

import (
	"fmt"
	"testing"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/stack/stacktest"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

// list walks every page, and describes each task by its answer or else its state.
func (c caller) list(request protocol.ListTasksRequest) string {
	c.t.Helper()
	var tasks []string
	for {
		page := must(c.ListTasks(c.ctx, &request))(c.t)
		for _, task := range page.Tasks {
			if len(task.Artifacts) > 0 {
				tasks = append(tasks, answerOf(c.t, task))
			} else {
				tasks = append(tasks, string(task.Status.State))
			}
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			equal(c.t, "the total", page.TotalSize, len(tasks))
			return fmt.Sprint(tasks)
		}
	}
}

func historyOf(task *protocol.Task) (text string) {
	for _, message := range task.History {
		text += string(message.Role) + " " + message.Parts[0].Text()
	}
	return text
}

func TestHistoryIsReadBackOnceTheHostHasLetItGo(t *testing.T) {
	t.Parallel()
	c := connect(t, stacktest.Start(t, obey), rest)
	first := c.send(message("say first"))
	c.send(message("long")) // Its feed pushes the first one's out.
	equal(t, "the history", historyOf(c.get(first.ID)), "ROLE_USER say first")
	equal(t, "none of it", historyOf(must(c.GetTask(c.ctx, &protocol.GetTaskRequest{ID: first.ID, HistoryLength: new(0)}))(t)), "")
}

func TestTasksOutliveTheirHost(t *testing.T) {
	t.Parallel()
	s := stacktest.Start(t, obey)
	first := message("say first")
	var early view
	succeed(t, early.readUntil(connect(t, s, rest).stream(first), func() bool { return early.text.Len() > 0 }))
	succeed(t, s.Suspend(t.Context()))
	succeed(t, s.Resume(t.Context()))

	c := connect(t, s, rest)
	equal(t, "the answer after a resume", answerOf(t, c.get(early.id)), "first")
	equal(t, "the Agentweaver route's answer", s.Ask("say second"), "second")
	interrupted := c.stall()
	succeed(t, s.Replace(t.Context()))

	c = connect(t, s, rest)
	third := c.send(message("say third"))
	calls := s.Scripted.Count()
	overBoth(t, s, "after a crash", func(t *testing.T, c caller) {
		equal(t, "the answer", answerOf(t, c.get(early.id)), "first")
		equal(t, "the history", historyOf(c.get(interrupted.id)), "ROLE_USER stall")
		retry := c.send(first)
		equal(t, "the retry's history", historyOf(retry), "ROLE_USER say first")
		equal(t, "the retry's answer", answerOf(t, retry), "first")
		equal(t, "the usage is unknown", must(a2a.NoteOf(retry))(t).Usage, nil)
		equal(t, "model calls", s.Scripted.Count(), calls)
		equal(t, "the error", must(a2a.NoteOf(c.get(interrupted.id)))(t).Error.Code, wire.CodeTurnInterrupted)
		_, err := c.cancel(early.id)
		_ = refused(t, err, protocol.ErrTaskNotCancelable, wire.CodeTaskNotCancelable)

		var late view
		late.text.WriteString(early.text.String())
		succeed(t, late.read(c.subscribe(early.id, early.note.EventID)))
		equal(t, "the reader was told", late.missed, true)
		equal(t, "its text", late.text.String(), "first")
		equal(t, "its state", late.state, protocol.TaskStateCompleted)

		type query = protocol.ListTasksRequest
		equal(t, "all", c.list(query{PageSize: 3, IncludeArtifacts: true}), "[third TASK_STATE_FAILED second first]")
		equal(t, "a listing's history", historyOf(must(c.ListTasks(c.ctx, &query{}))(t).Tasks[0]), "")
		equal(t, "one that asks for it", historyOf(must(c.ListTasks(c.ctx, &query{HistoryLength: new(1)}))(t).Tasks[3]), "ROLE_USER say first")
		equal(t, "the failed", c.list(query{Status: protocol.TaskStateFailed}), "[TASK_STATE_FAILED]")
		equal(t, "the recent", c.list(query{StatusTimestampAfter: third.Status.Timestamp}), "[TASK_STATE_COMPLETED]")
		equal(t, "the working", c.list(query{Status: protocol.TaskStateWorking}), "[]")
		equal(t, "another context's", c.list(query{ContextID: "other"}), "[]")
	})
}

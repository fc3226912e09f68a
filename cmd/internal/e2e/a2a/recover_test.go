package a2a

import (
	"fmt"
	"testing"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

// list walks every page, and describes each task by its answer or else its state.
func (c caller) list(request protocol.ListTasksRequest) string {
	c.t.Helper()
	var tasks []string
	for {
		page := must.Value(c.ListTasks(c.ctx, &request))(c.t)
		for _, task := range page.Tasks {
			if len(task.Artifacts) > 0 {
				tasks = append(tasks, answerOf(c.t, task))
			} else {
				tasks = append(tasks, string(task.Status.State))
			}
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			must.Equal(c.t, "the total", page.TotalSize, len(tasks))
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
	c := connect(t, harness.Start(t, obey), rest)
	first := c.send(message("say first"))
	c.send(message("long")) // Its feed pushes the first one's out.
	must.Equal(t, "the history", historyOf(c.get(first.ID)), "ROLE_USER say first")
	must.Equal(t, "none of it", historyOf(must.Value(c.GetTask(c.ctx, &protocol.GetTaskRequest{ID: first.ID, HistoryLength: new(0)}))(t)), "")
}

func TestTasksOutliveTheirHost(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, obey)
	first := message("say first")
	var early view
	must.OK(t, early.readUntil(connect(t, s, rest).stream(first), func() bool { return early.text.Len() > 0 }))
	must.OK(t, s.Suspend(t.Context()))
	must.OK(t, s.Resume(t.Context()))

	c := connect(t, s, rest)
	must.Equal(t, "the answer after a resume", answerOf(t, c.get(early.id)), "first")
	must.Equal(t, "the Agentweaver route's answer", s.Ask("say second"), "second")
	interrupted := c.stall()
	must.OK(t, s.Replace(t.Context()))

	c = connect(t, s, rest)
	third := c.send(message("say third"))
	calls := s.Scripted.Count()
	overBoth(t, s, "after a crash", func(t *testing.T, c caller) {
		must.Equal(t, "the answer", answerOf(t, c.get(early.id)), "first")
		must.Equal(t, "the history", historyOf(c.get(interrupted.id)), "ROLE_USER stall")
		retry := c.send(first)
		must.Equal(t, "the retry's history", historyOf(retry), "ROLE_USER say first")
		must.Equal(t, "the retry's answer", answerOf(t, retry), "first")
		must.Equal(t, "the usage is unknown", must.Value(a2a.NoteOf(retry))(t).Usage, nil)
		must.Equal(t, "model calls", s.Scripted.Count(), calls)
		must.Equal(t, "the error", must.Value(a2a.NoteOf(c.get(interrupted.id)))(t).Error.Code, wire.CodeTurnInterrupted)
		_, err := c.cancel(early.id)
		_ = refused(t, err, protocol.ErrTaskNotCancelable, wire.CodeTaskNotCancelable)

		var late view
		late.text.WriteString(early.text.String())
		must.OK(t, late.read(c.subscribe(early.id, early.note.EventID)))
		must.Equal(t, "the reader was told", late.missed, true)
		must.Equal(t, "its text", late.text.String(), "first")
		must.Equal(t, "its state", late.state, protocol.TaskStateCompleted)

		type query = protocol.ListTasksRequest
		must.Equal(t, "all", c.list(query{PageSize: 3, IncludeArtifacts: true}), "[third TASK_STATE_FAILED second first]")
		must.Equal(t, "a listing's history", historyOf(must.Value(c.ListTasks(c.ctx, &query{}))(t).Tasks[0]), "")
		must.Equal(t, "one that asks for it", historyOf(must.Value(c.ListTasks(c.ctx, &query{HistoryLength: new(1)}))(t).Tasks[3]), "ROLE_USER say first")
		must.Equal(t, "the failed", c.list(query{Status: protocol.TaskStateFailed}), "[TASK_STATE_FAILED]")
		must.Equal(t, "the recent", c.list(query{StatusTimestampAfter: third.Status.Timestamp}), "[TASK_STATE_COMPLETED]")
		must.Equal(t, "the working", c.list(query{Status: protocol.TaskStateWorking}), "[]")
		must.Equal(t, "another context's", c.list(query{ContextID: "other"}), "[]")
	})
}

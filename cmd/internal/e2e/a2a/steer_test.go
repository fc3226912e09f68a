package a2a

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

// written returns a file of the workspace, or "" if there is none.
func written(s *harness.Stack, name string) string {
	text, _ := os.ReadFile(filepath.Join(s.Workspace, name))
	return string(text)
}

func TestCancel(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, obey)

	overBoth(t, s, "shell loops stop, background ones too", func(t *testing.T, c caller) {
		const loop = "exec 3>>$0; flock 3; while :; do echo x >&3; sleep 0.02; done"
		must.OK(t, os.RemoveAll(filepath.Join(s.Workspace, "front")))
		must.OK(t, os.RemoveAll(filepath.Join(s.Workspace, "back")))
		before := must.Value(s.Owners.Usage())(t).InputTokens
		task := c.send(noWait(message("run setsid nohup bash -c '" + loop + "' back >/dev/null 2>&1 & bash -c '" + loop + "' front")))
		queued := c.send(noWait(message("say never")))
		must.Eventually(t, "both loops", func() bool { return written(s, "front") != "" && written(s, "back") != "" })
		must.Equal(t, "the queued task", must.Value(c.cancel(queued.ID))(t).Status.State, protocol.TaskStateCanceled)

		asked := time.Now()
		must.Equal(t, "the running task", must.Value(c.cancel(task.ID))(t).Status.State, protocol.TaskStateCanceled)
		must.Equal(t, "input tokens", must.Value(s.Owners.Usage())(t).InputTokens, before+100)
		must.Equal(t, "canceled again", must.Value(c.cancel(task.ID))(t).Status.State, protocol.TaskStateCanceled)
		for _, name := range []string{"front", "back"} {
			must.OK(t, exec.Command("flock", "-n", filepath.Join(s.Workspace, name), "true").Run()) // The loop would hold it.
			last := must.Value(os.Stat(filepath.Join(s.Workspace, name)))(t).ModTime()
			must.Equal(t, name+" stopped writing within 2 s", last.Sub(asked) < 2*time.Second, true)
		}
		must.Equal(t, "the next answer", answerOf(t, c.send(message("say still here"))), "still here")
		for _, request := range s.Scripted.Requests() {
			must.Equal(t, "the queued turn ran", request.Prompt == "say never", false)
		}
	})

	t.Run("a race with completion has one outcome", func(t *testing.T) {
		c := connect(t, s, rest)
		for delay := range 10 {
			request := noWait(message("say quick"))
			task := c.send(request)
			time.Sleep(time.Duration(delay) * 4 * time.Millisecond)
			want := protocol.TaskStateCanceled
			if _, err := c.cancel(task.ID); err != nil {
				_ = refused(t, err, protocol.ErrTaskNotCancelable, wire.CodeTaskNotCancelable)
				want = protocol.TaskStateCompleted
			}
			request.Config = nil
			must.Equal(t, "the outcome", c.send(request).Status.State, want)
		}
	})
}

func approvalOf(t *testing.T, task *protocol.Task) a2a.Approval {
	t.Helper()
	must.Equal(t, "the state", task.Status.State, protocol.TaskStateInputRequired)
	return *must.Value(a2a.NoteOf(task))(t).Approval
}

func TestApproval(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, obey, ask(wire.CallShell, wire.CallWrite))

	overBoth(t, s, "a diff is shown, and approved by name, once", func(t *testing.T, c caller) {
		name := protocol.NewMessageID()
		task := c.send(message("create " + name))
		approval := approvalOf(t, task)
		must.Equal(t, "the subject", approval.Subject, name+"\n+one\n+two")
		must.Contain(t, task.Status.Message.Parts[0].Text(), approval.Subject)
		must.Contain(t, task.Status.Message.Parts[0].Text(), approval.Reply(wire.ConsentOnce))
		for _, vague := range []string{"yes", "approve", "approve 1-000000000000", approval.Reply(wire.ConsentOnce) + " but only if"} {
			_ = refused(t, c.trySend(replyTo(task.ID, vague)), protocol.ErrInvalidParams, wire.CodeApprovalInvalid)
		}
		must.Equal(t, "the file before", written(s, name), "")
		answerOf(t, c.send(replyTo(task.ID, approval.Reply(wire.ConsentOnce))))
		must.Equal(t, "the file after", written(s, name), "one\ntwo\n")
		_ = refused(t, c.trySend(replyTo(task.ID, approval.Reply(wire.ConsentOnce))), protocol.ErrUnsupportedOperation, wire.CodeApprovalInvalid)
	})

	overBoth(t, s, "a stream ends at the question, and the answer's goes on", func(t *testing.T, c caller) {
		var v view
		must.OK(t, v.read(c.stream(message("run echo x > denied"))))
		must.Equal(t, "the subject", v.note.Approval.Subject, "echo x > denied")
		must.OK(t, v.read(c.stream(replyTo(v.id, "No"))))
		must.Equal(t, "the tools", strings.Join(v.tools, ", "), "bash failed")
		must.Contain(t, v.text.String(), string(wire.CodeApprovalDenied))
		must.Equal(t, "the file", written(s, "denied"), "")
	})

	c := connect(t, s, rest)
	t.Run("consent to one call does not cover its twin", func(t *testing.T) {
		s.Scripted.SetScript(scripted.Steps(scripted.Together(scripted.Bash("echo x >> twins"), scripted.Bash("echo x >> twins"))))
		defer s.Scripted.SetScript(obey)
		c := connect(t, s, rest)
		task := c.send(message("go"))
		first := approvalOf(t, task)
		second := approvalOf(t, c.send(replyTo(task.ID, first.Reply(wire.ConsentOnce))))
		_ = refused(t, c.trySend(replyTo(task.ID, first.Reply(wire.ConsentOnce))), protocol.ErrInvalidParams, wire.CodeApprovalInvalid)
		answerOf(t, c.send(replyTo(task.ID, second.Reply(wire.ConsentNo))))
		must.Equal(t, "the file", written(s, "twins"), "x\n")
	})

	// A suspend does not wait for the person.
	task := c.send(message("run echo x > unanswered"))
	approvalOf(t, task)
	must.OK(t, s.Suspend(t.Context()))
	must.OK(t, s.Resume(t.Context()))
	c = connect(t, s, rest)
	must.Contain(t, answerOf(t, c.get(task.ID)), string(wire.CodeApprovalExpired))

	// Consent does not stand in for authority.
	task = c.send(message("run echo x > unanswered"))
	must.OK(t, s.Revoke(owners.Lease))
	_ = refused(t, c.trySend(replyTo(task.ID, approvalOf(t, task).Reply(wire.ConsentOnce))), protocol.ErrUnauthorized, wire.CodePlacementNotReady)
	must.Equal(t, "the file", written(s, "unanswered"), "")
}

func TestNoAnswerMeansNo(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, obey, ask(wire.CallShell), harness.Setting("Timeouts__Approval", "200ms"))
	c := connect(t, s, rpc)
	var v view
	must.OK(t, v.readUntil(c.stream(message("run echo x > unanswered")), func() bool { return true }))
	must.OK(t, v.read(c.subscribe(v.id, v.note.EventID)))
	must.Contain(t, v.text.String(), string(wire.CodeApprovalExpired))
	must.Equal(t, "the file", written(s, "unanswered"), "")
}

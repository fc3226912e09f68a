package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// onlyHost is the replica's one child.
func (r *replica) onlyHost() int {
	var children []string
	for _, list := range must.Value(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", r.process.Pid)))(r) {
		text, _ := os.ReadFile(list) // The thread may have ended.
		children = append(children, strings.Fields(string(text))...)
	}
	must.Equal(r, "the replica's children", len(children), 1)
	return must.Value(strconv.Atoi(children[0]))(r)
}

func TestMessagesAreCarriedToTheNextHostAndAStopLetsAStreamFinish(t *testing.T) {
	t.Parallel()
	r := serve(t, t.TempDir())
	u := r.user("alice")
	session := must.Value(api.Create(t.Context(), u.api, api.CreateRequest{Key: "k"}))(t)
	note := filepath.Join(r.dir, "sessions", session.ID.String(), "workspace", "note")
	send := func(request *protocol.SendMessageRequest) <-chan string {
		result := make(chan string, 1)
		go func() {
			if task, err := u.try(request); err != nil {
				result <- err.Error()
			} else {
				result <- outcome(task)
			}
		}()
		return result
	}
	running := send(message(session.ContextID, "run: echo begun >> note; sleep 60"))
	must.Eventually(t, "the command", func() bool { text, _ := os.ReadFile(note); return len(text) > 0 })
	second := message(session.ContextID, "run: echo queued >> note")
	queued := send(second)
	must.Eventually(t, "the queue", func() bool {
		_, err := u.GetTask(u.ctx, &protocol.GetTaskRequest{ID: protocol.TaskID(second.Message.ID)})
		return err == nil
	})
	must.OK(t, syscall.Kill(r.onlyHost(), syscall.SIGKILL))
	must.Contain(t, must.Receive(t, "the first reply", running), string(wire.CodeTurnInterrupted))
	must.Contain(t, must.Receive(t, "the second reply", queued), "I ran the command")
	must.Equal(t, "what ran", string(must.Value(os.ReadFile(note))(t)), "begun\nqueued\n")

	_, ended := u.begin(session.ContextID, "sleep 3") // longer than a host is given to stop
	must.OK(t, r.stop())
	must.Equal(t, "the stream's end", ended(), string(protocol.TaskStateCompleted))
}

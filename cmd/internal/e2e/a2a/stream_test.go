package a2a

import (
	"bufio"
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

const story = "Once upon a time, a naïve reader came back for the rest."

// narrate talks, runs a command, and answers with the story.
func narrate() scripted.Script {
	call := scripted.Bash("echo hi")
	call.Text = "Let me look."
	return scripted.Steps(call, scripted.Reply{Text: story, ChunkRunes: 4})
}

func (v *view) expectStory(t *testing.T) {
	t.Helper()
	must.Equal(t, "the state", v.state, protocol.TaskStateCompleted)
	must.Equal(t, "the text", v.text.String(), story)
	must.Equal(t, "the text is whole", v.whole, true)
	must.Equal(t, "the tools", strings.Join(v.tools, ", "), "bash started, bash succeeded")
	must.Equal(t, "events were missed", v.missed, false)
	must.Equal(t, "withdrawals", v.withdrawn, 0)
	must.Equal(t, "the usage", *v.note.Usage, a2a.Usage{InputTokens: 200, OutputTokens: 20})
}

func TestStream(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, narrate())

	overBoth(t, s, "dropping the connection after every event loses nothing", func(t *testing.T, c caller) {
		calls := s.Scripted.Count()
		var v view
		must.OK(t, v.readUntil(c.stream(message("go")), func() bool { return true }))
		for !v.state.Terminal() {
			next := v.events + 2 // The first is the task.
			must.OK(t, v.readUntil(c.subscribe(v.id, v.note.EventID), func() bool { return v.events == next }))
		}
		v.expectStory(t)
		must.Equal(t, "model calls", s.Scripted.Count(), calls+2)
	})

	overBoth(t, s, "a turn that finished meanwhile is replayed", func(t *testing.T, c caller) {
		request := message("go")
		var v view
		must.OK(t, v.readUntil(c.stream(request), func() bool { return true }))
		must.Equal(t, "the answer", answerOf(t, c.send(request)), story)
		must.OK(t, v.read(c.subscribe(v.id, v.note.EventID)))
		v.expectStory(t)
	})

	t.Run("text is provisional until it is durable", func(t *testing.T) { testProvisional(t, s) })

	t.Run("a provider's retry withdraws its text", func(t *testing.T) {
		seen := make(chan struct{})
		s.Scripted.SetScript(scripted.Sequence(scripted.Reply{Text: "A false start", Stall: seen, Cut: true}, scripted.Say(story)))
		var v view
		cut := sync.OnceFunc(func() { close(seen) })
		must.OK(t, v.readUntil(connect(t, s, rest).stream(message("go")), func() bool {
			if v.text.Len() > 0 {
				cut()
			}
			return false
		}))
		must.Equal(t, "the text", v.text.String(), story)
		must.Equal(t, "withdrawals", v.withdrawn, 1)
		must.Equal(t, "uncounted requests", v.note.Usage.UncountedRequests, 1)
	})

	s.Scripted.SetScript(obey)
	t.Run("a stream ends with its bearer", func(t *testing.T) {
		c := connect(t, s, rest)
		running := c.stall()
		var v view
		brief := connectAs(t, s, rest, must.Value(s.Owners.IssueBearer(2*time.Second))(t).Token)
		_ = refused(t, v.read(brief.subscribe(running.id, "")), protocol.ErrUnauthenticated, wire.CodeUnauthenticated)
		must.Equal(t, "a late reader's text", v.text.String(), stalled)
		must.Equal(t, "the state", must.Value(c.cancel(running.id))(t).Status.State, protocol.TaskStateCanceled)
	})

	t.Run("a reader that stalls holds nothing up", func(t *testing.T) {
		idle := curl(t, s, http.MethodPost, "/a2a/message:stream", rawMessage("long", "long"))
		request := message("long")
		request.Message.ID = "long"
		must.Equal(t, "the answer's length", len(answerOf(t, connect(t, s, rest).send(request))), longAnswer)
		must.Contain(t, bodyOf(t, idle), string(protocol.TaskStateCompleted))
	})
}

func testProvisional(t *testing.T, s *harness.Stack) {
	s.Scripted.SetScript(scripted.Always(scripted.Say(story)))
	held, release := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(held) })
	calls := s.Scripted.Count()
	s.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
		if call.Pattern == wire.PatternMaterial && s.Scripted.Count() > calls {
			hold()
			<-release
		}
		return nil
	})
	c := connect(t, s, rest)
	task := c.send(noWait(message("go")))
	<-held
	var v view
	err := v.readUntil(c.subscribe(task.ID, ""), func() bool { return v.text.String() == story })
	_, tooLate := c.cancel(task.ID)
	close(release)
	must.OK(t, err)
	must.Equal(t, "the state", v.state, protocol.TaskStateWorking)
	must.Equal(t, "the text is whole", v.whole, false)
	_ = refused(t, tooLate, protocol.ErrTaskNotCancelable, wire.CodeTaskNotCancelable)
	must.OK(t, v.read(c.subscribe(task.ID, v.note.EventID)))
	must.Equal(t, "the state", v.state, protocol.TaskStateCompleted)
	must.Equal(t, "the text", v.text.String(), story)
	must.Equal(t, "the text is whole", v.whole, true)
}

func TestAQuietStreamIsKeptAliveAndEndsWithTheHost(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, obey)
	response := curl(t, s, http.MethodPost, "/a2a/message:stream", rawMessage("quiet", "stall"))
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() && lines.Text() != ": keep-alive" {
		must.OK(t, lines.Err())
	}
	s.Host().Stop()
	var remainder strings.Builder
	for lines.Scan() {
		remainder.WriteString(lines.Text())
	}
	must.OK(t, lines.Err())
	must.Contain(t, remainder.String(), string(wire.CodeShuttingDown))
	must.Equal(t, "the exit code", s.Host().ExitCode(), 0)
}

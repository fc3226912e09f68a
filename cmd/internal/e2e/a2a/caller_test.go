package a2a

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
	"testing"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

const (
	rest = protocol.TransportProtocolHTTPJSON
	rpc  = protocol.TransportProtocolJSONRPC

	// longAnswer is over the size of event that the JavaScript client takes.
	longAnswer = 4<<20 + 1
	stalled    = "so far"
)

// obey is a model whose prompts are commands.
func obey(r *scripted.Request) scripted.Reply {
	switch verb, argument, _ := strings.Cut(r.Prompt, " "); {
	case r.Compaction:
		return scripted.Say(scripted.Summary)
	case r.Step > 0:
		return scripted.Report(r)
	case verb == "run":
		return scripted.Bash(argument)
	case verb == "create":
		return scripted.Create(argument, "one\ntwo\n")
	case verb == "stall":
		return scripted.Reply{Text: stalled, Stall: make(chan struct{})}
	case verb == "long":
		return scripted.Say(strings.Repeat("x", longAnswer))
	default:
		return scripted.Reply{Text: argument, ChunkRunes: 3}
	}
}

func ask(actions ...wire.CallAction) harness.Option {
	return func(o *stack.Options) {
		for _, action := range actions {
			o.Ask = append(o.Ask, string(action))
		}
	}
}

// refused asserts both A2A's error and the host's own code.
func refused(t testing.TB, err, kind error, code wire.Code) *wire.Error {
	t.Helper()
	refusal := wire.AsError(a2a.RefusalOf(err))
	if !errors.Is(err, kind) || refusal.Code != code {
		t.Fatalf("got %v, want %v with the code %s", err, kind, code)
	}
	return refusal
}

// caller is a2a-go's client, made from the host's card, with a context that carries the bearer.
type caller struct {
	*a2aclient.Client
	t   testing.TB
	ctx context.Context
}

func connect(t testing.TB, s *harness.Stack, binding protocol.TransportProtocol) caller {
	t.Helper()
	return connectAs(t, s, binding, s.Host().Endpoint().Token)
}

func connectAs(t testing.TB, s *harness.Stack, binding protocol.TransportProtocol, token wire.Secret) caller {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), must.Patience)
	t.Cleanup(cancel)
	web := &http.Client{Transport: s.Host().Client().Transport}
	card := must.Value(agentcard.NewResolver(web).Resolve(ctx, s.Host().URL))(t)
	transport := a2aclient.WithRESTTransport(web)
	if binding == rpc {
		transport = a2aclient.WithJSONRPCTransport(web)
	}
	client := must.Value(a2aclient.NewFromCard(ctx, card, a2aclient.WithDefaultsDisabled(), transport))(t)
	return caller{client, t, a2aclient.AttachServiceParams(ctx, a2aclient.ServiceParams{"Authorization": {"Bearer " + token.Reveal()}})}
}

func overBoth(t *testing.T, s *harness.Stack, name string, test func(*testing.T, caller)) {
	for _, binding := range []protocol.TransportProtocol{rest, rpc} {
		t.Run(name+" over "+string(binding), func(t *testing.T) { test(t, connect(t, s, binding)) })
	}
}

func message(text string) *protocol.SendMessageRequest {
	return &protocol.SendMessageRequest{Message: protocol.NewMessage(protocol.MessageRoleUser, protocol.NewTextPart(text))}
}

func noWait(request *protocol.SendMessageRequest) *protocol.SendMessageRequest {
	request.Config = &protocol.SendMessageConfig{ReturnImmediately: true}
	return request
}

func replyTo(task protocol.TaskID, text string) *protocol.SendMessageRequest {
	request := message(text)
	request.Message.TaskID = task
	return request
}

func (c caller) send(request *protocol.SendMessageRequest) *protocol.Task {
	c.t.Helper()
	return must.Value(c.SendMessage(c.ctx, request))(c.t).(*protocol.Task)
}

func (c caller) trySend(request *protocol.SendMessageRequest) error {
	_, err := c.SendMessage(c.ctx, request)
	return err
}

func (c caller) get(id protocol.TaskID) *protocol.Task {
	c.t.Helper()
	return must.Value(c.GetTask(c.ctx, &protocol.GetTaskRequest{ID: id}))(c.t)
}

func (c caller) cancel(id protocol.TaskID) (*protocol.Task, error) {
	return c.CancelTask(c.ctx, &protocol.CancelTaskRequest{ID: id})
}

func (c caller) stream(request *protocol.SendMessageRequest) iter.Seq2[protocol.Event, error] {
	return c.SendStreamingMessage(c.ctx, request)
}

func (c caller) subscribe(id protocol.TaskID, lastEventID string) iter.Seq2[protocol.Event, error] {
	ctx := a2aclient.AttachServiceParams(c.ctx, a2aclient.ServiceParams{a2a.HeaderLastEventID: {lastEventID}})
	return c.SubscribeToTask(ctx, &protocol.SubscribeToTaskRequest{ID: id})
}

// stall starts a turn that goes on until it is stopped, and returns once its text has come.
func (c caller) stall() *view {
	c.t.Helper()
	v := &view{}
	must.OK(c.t, v.readUntil(c.stream(message("stall")), func() bool { return v.text.Len() == len(stalled) }))
	return v
}

func answerOf(t testing.TB, task *protocol.Task) string {
	t.Helper()
	must.Equal(t, "the state", task.Status.State, protocol.TaskStateCompleted)
	return task.Artifacts[0].Parts[0].Text()
}

// view is what a reader that follows the rules for artifacts makes of its events.
type view struct {
	id                protocol.TaskID
	state             protocol.TaskState
	text              strings.Builder
	note              a2a.Note
	tools             []string
	events, withdrawn int
	missed, whole     bool
}

func (v *view) read(events iter.Seq2[protocol.Event, error]) error {
	return v.readUntil(events, func() bool { return false })
}

// readUntil drops the connection as soon as enough holds.
func (v *view) readUntil(events iter.Seq2[protocol.Event, error], enough func() bool) error {
	for event, err := range events {
		if err != nil {
			return err
		}
		if v.note, err = a2a.NoteOf(event); err != nil {
			return err
		}
		if v.add(event); enough() {
			break
		}
	}
	return nil
}

func (v *view) add(event protocol.Event) {
	v.id, v.missed = event.TaskInfo().TaskID, v.missed || v.note.Missed
	v.events++
	switch event := event.(type) {
	case *protocol.Task:
		v.state = event.Status.State
	case *protocol.TaskStatusUpdateEvent:
		v.state = event.Status.State
	case *protocol.TaskArtifactUpdateEvent:
		if !event.Append {
			v.text.Reset()
		}
		v.text.WriteString(event.Artifact.Parts[0].Text())
		v.whole = event.LastChunk
	}
	if v.note.Withdrawn {
		v.withdrawn++
	}
	if tool := v.note.Tool; tool != nil {
		v.tools = append(v.tools, tool.Name+" "+string(tool.Phase))
	}
}

// curl makes a request by hand. Headers come in pairs, and an empty value removes one.
func curl(t testing.TB, s *harness.Stack, method, path, body string, headers ...string) *http.Response {
	t.Helper()
	host := s.Host()
	request := must.Value(http.NewRequestWithContext(t.Context(), method, host.URL+path, strings.NewReader(body)))(t)
	request.Header.Set("Authorization", "Bearer "+host.Endpoint().Token.Reveal())
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			request.Header.Del(headers[i])
		}
	}
	request.Host = request.Header.Get("Host")
	response := must.Value(host.Client().Transport.RoundTrip(request))(t)
	t.Cleanup(func() { _ = response.Body.Close() })
	must.Equal(t, "Cache-Control", response.Header.Get("Cache-Control"), "no-store")
	return response
}

func bodyOf(t testing.TB, response *http.Response) string {
	t.Helper()
	return string(must.Value(io.ReadAll(response.Body))(t))
}

func rawMessage(id, text string) string {
	return `{"message":{"messageId":"` + id + `","role":"ROLE_USER","parts":[{"text":"` + text + `"}]}}`
}

func rawCall(method, params string) string {
	return `{"jsonrpc":"2.0","id":7,"method":"` + method + `","params":` + params + `}`
}

package a2a

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

func TestSend(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, obey)

	overBoth(t, s, "any string is an ID, and a retry runs nothing", func(t *testing.T, c caller) {
		request := message("say héllo")
		request.Message.ID = "any string / " + t.Name()
		task := c.send(request)
		must.Equal(t, "the answer", answerOf(t, task), "héllo")
		must.Equal(t, "the history", historyOf(task), "ROLE_USER say héllo")
		must.Equal(t, "the context", task.ContextID, s.Host().Endpoint().ContextID)
		must.Equal(t, "the usage", *must.Value(a2a.NoteOf(task))(t).Usage, a2a.Usage{InputTokens: 100, OutputTokens: 10})

		calls := s.Scripted.Count()
		request.Message.ContextID = task.ContextID
		must.Equal(t, "the retry's answer", answerOf(t, c.send(request)), "héllo")
		var replay view
		must.OK(t, replay.read(c.stream(request)))
		must.Equal(t, "the streamed retry's answer", replay.text.String(), "héllo")
		must.Equal(t, "model calls", s.Scripted.Count(), calls)

		request.Message.Parts[0] = protocol.NewTextPart("say other")
		must.Equal(t, "sent", refused(t, c.trySend(request), protocol.ErrServerError, wire.CodeA2AMessageConflict).Sent, wire.SentNo)
	})

	overBoth(t, s, "immediate work goes first", func(t *testing.T, c caller) {
		running := c.stall()
		first, urgent := noWait(message("say later")), noWait(message("say sooner"))
		urgent.Message.SetMeta(a2a.Extension, a2a.Options{DeliveryMode: wire.DeliveryImmediate})
		must.Equal(t, "the state", c.send(first).Status.State, protocol.TaskStateSubmitted)
		c.send(urgent)
		must.Equal(t, "a working task's artifacts", len(c.get(running.id).Artifacts), 0)
		must.Value(c.cancel(running.id))(t)
		first.Config = nil
		c.send(first)
		requests := s.Scripted.Requests()
		must.Equal(t, "the order", requests[len(requests)-2].Prompt+", "+requests[len(requests)-1].Prompt, "say sooner, say later")
	})

	overBoth(t, s, "a read-only turn cannot write", func(t *testing.T, c caller) {
		request := message("create never.txt")
		request.Message.SetMeta(a2a.Extension, a2a.Options{ReadOnly: true})
		must.Contain(t, answerOf(t, c.send(request)), string(wire.CodeToolReadOnly))
		_, err := os.Stat(filepath.Join(s.Workspace, "never.txt"))
		must.Equal(t, "the file is absent", os.IsNotExist(err), true)
	})

	overBoth(t, s, "refusals are the specified ones", testRefusals)
	t.Run("by hand", func(t *testing.T) { testByHand(t, s) })
}

func testRefusals(t *testing.T, c caller) {
	done := c.send(message("say done"))
	type request = protocol.SendMessageRequest
	for name, test := range map[string]struct {
		change func(*request)
		kind   error
		code   wire.Code
	}{
		"a URL":           {func(r *request) { r.Message.Parts[0] = protocol.NewFileURLPart("file:///x.png", "image/png") }, protocol.ErrUnsupportedContentType, wire.CodeRequestInvalid},
		"only images":     {func(r *request) { r.Config.AcceptedOutputModes = []string{"image/png"} }, protocol.ErrUnsupportedContentType, wire.CodeRequestInvalid},
		"push":            {func(r *request) { r.Config.PushConfig = &protocol.PushConfig{URL: "https://127.0.0.1:1"} }, protocol.ErrPushNotificationNotSupported, wire.CodeRequestInvalid},
		"another context": {func(r *request) { r.Message.ContextID = "other" }, protocol.ErrInvalidParams, wire.CodeA2AContextInvalid},
		"no ID":           {func(r *request) { r.Message.ID = "" }, protocol.ErrInvalidParams, wire.CodeA2AMessageInvalid},
		"no text":         {func(r *request) { r.Message.Parts = nil }, protocol.ErrInvalidParams, wire.CodeA2AMessageInvalid},
		"a null part":     {func(r *request) { r.Message.Parts[0] = nil }, protocol.ErrInvalidParams, wire.CodeA2AMessageInvalid},
		"the agent's":     {func(r *request) { r.Message.Role = protocol.MessageRoleAgent }, protocol.ErrInvalidParams, wire.CodeA2AMessageInvalid},
		"a misspelling":   {func(r *request) { r.SetMeta(a2a.Extension, map[string]any{"readonly": true}) }, protocol.ErrInvalidParams, wire.CodeA2AMessageInvalid},
		"a stray option":  {func(r *request) { r.Message.SetMeta("readOnlyToolsOnly", true) }, protocol.ErrInvalidParams, wire.CodeA2AMessageInvalid},
		"in another case": {func(r *request) { r.Message.SetMeta("ReadOnlyToolsOnly", true) }, protocol.ErrInvalidParams, wire.CodeA2AMessageInvalid},
		"an unknown task": {func(r *request) { r.Message.TaskID = "unknown" }, protocol.ErrTaskNotFound, wire.CodeTaskNotFound},
		"a finished task": {func(r *request) { r.Message.TaskID = done.ID }, protocol.ErrUnsupportedOperation, wire.CodeApprovalInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			r := noWait(message("say never"))
			test.change(r)
			_ = refused(t, c.trySend(r), test.kind, test.code)
			_ = refused(t, new(view).read(c.stream(r)), test.kind, test.code)
		})
	}
	_, err := c.cancel(done.ID)
	_ = refused(t, err, protocol.ErrTaskNotCancelable, wire.CodeTaskNotCancelable)
	_, err = c.cancel("unknown")
	_ = refused(t, err, protocol.ErrTaskNotFound, wire.CodeTaskNotFound)
	_ = refused(t, new(view).read(c.subscribe(done.ID, "")), protocol.ErrUnsupportedOperation, wire.CodeRequestInvalid)
	_ = refused(t, new(view).read(c.subscribe(done.ID, "nonsense")), protocol.ErrInvalidParams, wire.CodeRequestInvalid)
	_, err = c.ListTasks(c.ctx, &protocol.ListTasksRequest{PageToken: "nonsense"})
	_ = refused(t, err, protocol.ErrInvalidParams, wire.CodeRequestInvalid)
	_, err = c.ListTasks(c.ctx, &protocol.ListTasksRequest{PageSize: 101})
	_ = refused(t, err, protocol.ErrInvalidParams, wire.CodeRequestInvalid)
}

func testByHand(t *testing.T, s *harness.Stack) {
	const send = "/a2a/message:send"
	hello := rawMessage("by-hand", "say hello")
	const slashed = a2a.PathJSONRPC + "/" // where A2A's test kit posts
	twice := strings.Replace(rawMessage("twice", "say one"), `"parts"`, `"Parts":[{"text":"say two"}],"parts"`, 1)
	for _, test := range []struct {
		name, method, path, body string
		headers                  []string
		status                   int
		want                     string
	}{
		{"no version", "", send, hello, nil, 200, `"text":"hello"`},
		{"A2A's media type", "", send, hello, []string{"Content-Type", "application/a2a+json"}, 200, `"text":"hello"`},
		{"the message's ID as the task's", "GET", "/a2a/tasks/by-hand", "", nil, 200, `"text":"hello"`},
		{"JSON-RPC with a final slash", "", slashed, rawCall("SendMessage", hello), nil, 200, `"id":7,"result":{"task"`},
		{"an unknown task", "", slashed, rawCall("GetTask", `{"id":"no-such"}`), nil, 200, `"id":7,"error":{"code":-32001`},
		{"its cancellation", "", slashed, rawCall("CancelTask", `{"id":"no-such"}`), nil, 200, `"id":7,"error":{"code":-32001`},
		{"push over JSON-RPC", "", slashed, rawCall("CreateTaskPushNotificationConfig", `{"taskId":"by-hand","id":"c","url":"https://push.test"}`), nil, 200, `"code":-32003`},
		{"a later version over JSON-RPC", "", slashed, rawCall("SendMessage", hello), []string{"A2A-Version", "99.0"}, 200, `"code":-32009`},
		{"an unknown method", "", slashed, rawCall("Nothing", "{}"), nil, 200, `"code":-32601`},
		{"a stream over JSON-RPC", "", slashed, rawCall("SendStreamingMessage", rawMessage("streamed", "say hello")), nil, 200, "TASK_STATE_COMPLETED"},
		{"no bearer", "", send, hello, []string{"Authorization", ""}, 401, "runtime_unauthenticated"},
		{"no bearer for JSON-RPC", "", a2a.PathJSONRPC, rawCall("SendMessage", hello), []string{"Authorization", ""}, 401, "runtime_unauthenticated"},
		{"another Host", "", send, hello, []string{"Host", "localhost:1"}, 400, "runtime_configuration_audience_invalid"},
		{"a form", "", send, hello, []string{"Content-Type", "text/plain"}, 415, "runtime_media_type_unsupported"},
		{"too large", "", send, rawMessage("large", strings.Repeat("x", wire.MaxBodyBytes)), nil, 413, "runtime_body_too_large"},
		{"a conflict", "", send, rawMessage("by-hand", "say other"), nil, 409, `"code":409,"status":"ABORTED"`},
		{"a stream's conflict", "", "/a2a/message:stream", rawMessage("by-hand", "say other"), nil, 409, "runtime_a2a_message_conflict"},
		{"a repeated member", "", send, `{"message":{"role":"ROLE_USER","role":"ROLE_USER"}}`, nil, 400, "duplicate"},
		{"a member repeated in another case", "", send, twice, nil, 400, "duplicate"},
		{"the same over JSON-RPC", "", a2a.PathJSONRPC, rawCall("SendMessage", twice), nil, 200, `"id":7,"error":{"code":-32602`},
		{"no params", "", a2a.PathJSONRPC, ` {"jsonrpc":"2.0","id":7,"method":"ListTasks"}`, nil, 200, `"result":{"tasks":[{`},
		{"a bad page size", "GET", "/a2a/tasks?pageSize=x", "", nil, 400, "pageSize must be"},
		{"a time whose plus became a space", "GET", "/a2a/tasks?statusTimestampAfter=2026-01-31T12:00:00+01:00", "", nil, 400, "%2B"},
		{"a wrong type", "", send, `{"message":{"messageId":1}}`, nil, 400, "/message/messageId"},
		{"an unknown state", "GET", "/a2a/tasks?status=working", "", nil, 400, "TASK_STATE_WORKING"},
		{"invalid UTF-8", "", a2a.PathJSONRPC, rawCall("SendMessage", rawMessage("bad", "\xff")), nil, 200, `"id":null,"error":{"code":-32700`},
		{"a later version", "", send, hello, []string{"A2A-Version", "1.01"}, 400, "VERSION_NOT_SUPPORTED"},
		{"0.3", "", a2a.PathJSONRPC, rawCall("message/send", hello), nil, 200, `"id":7,"error":{"code":-32009`},
		{"push", "GET", "/a2a/tasks/by-hand/pushNotificationConfigs", "", nil, 400, "PUSH_NOTIFICATION_NOT_SUPPORTED"},
	} {
		t.Run(test.name, func(t *testing.T) {
			response := curl(t, s, cmp.Or(test.method, http.MethodPost), test.path, test.body, test.headers...)
			must.Contain(t, bodyOf(t, response), test.want)
			must.Equal(t, "the status", response.StatusCode, test.status)
		})
	}
	events := regexp.MustCompile(`(?m)^id: (.*)\ndata: .*"eventId":"(.*?)"`).
		FindAllStringSubmatch(bodyOf(t, curl(t, s, http.MethodPost, "/a2a/message:stream", rawMessage("sse", "say hello"))), -1)
	must.Equal(t, "a task, text and an outcome", len(events) >= 3, true)
	for _, event := range events {
		must.Equal(t, "the SSE ID", event[1], event[2])
	}
	t.Run("the card", func(t *testing.T) { testCard(t, s) })
}

func testCard(t *testing.T, s *harness.Stack) {
	get := func(known string) (status int, tag, body string) {
		request := must.Value(http.NewRequestWithContext(t.Context(), http.MethodGet, s.Host().URL+"/.well-known/agent-card.json", nil))(t)
		request.Header.Set("If-None-Match", known)
		response := must.Value(s.Host().Client().Transport.RoundTrip(request))(t)
		defer response.Body.Close()
		must.Equal(t, "Cache-Control", response.Header.Get("Cache-Control"), "public, max-age=300")
		return response.StatusCode, response.Header.Get("Etag"), bodyOf(t, response)
	}
	status, tag, body := get(`"another card"`)
	must.Equal(t, "the status with no bearer", status, http.StatusOK)
	must.Contain(t, body, a2a.Extension)
	status, _, _ = get(tag)
	must.Equal(t, "the status of a card that the caller has", status, http.StatusNotModified)
}

func TestStatusesOfTheHostReachTheCaller(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, obey, harness.Setting("Timeouts__Outage", "300ms"), func(o *stack.Options) { o.MaxPending = 1 })
	expect := func(status int, kind error, code wire.Code) {
		t.Helper()
		response := curl(t, s, http.MethodPost, "/a2a/message:send", rawMessage("refused", "say never"))
		must.Contain(t, bodyOf(t, response), string(code))
		must.Equal(t, "the status", response.StatusCode, status)
		must.Equal(t, "sent", response.Header.Get(wire.HeaderSent), "no")
		must.Equal(t, "Retry-After is set", response.Header.Get("Retry-After") != "", status != http.StatusForbidden)
		must.Equal(t, "sent", refused(t, connect(t, s, rpc).trySend(message("say never")), kind, code).Sent, wire.SentNo)
	}
	c := connect(t, s, rest)
	running, queued := c.stall(), c.send(noWait(message("say queued")))
	expect(http.StatusTooManyRequests, protocol.ErrServerError, wire.CodeA2APendingCapacityExceeded)
	must.Value(c.cancel(queued.ID))(t)
	must.Value(c.cancel(running.id))(t)

	must.OK(t, s.Owners.Outage(owners.Events, time.Hour))
	expect(http.StatusServiceUnavailable, protocol.ErrServerError, wire.CodeOwnerUnavailable)
	must.OK(t, s.Owners.Outage(owners.Events, 0))

	var lost view
	must.OK(t, lost.readUntil(c.stream(message("stall")), func() bool {
		if lost.text.Len() == len(stalled) && lost.note.Error == nil {
			must.OK(t, s.Revoke(owners.Lease))
		}
		return false
	}))
	must.Equal(t, "the state after authority is lost", lost.state, protocol.TaskStateFailed)
	must.Equal(t, "the text is whole", lost.whole, false)
	must.Equal(t, "the status", lost.note.Error.Status, http.StatusForbidden)
	must.Equal(t, "sent", lost.note.Error.Sent, wire.SentYes)
	expect(http.StatusForbidden, protocol.ErrUnauthorized, wire.CodePlacementNotReady)
	_, err := c.GetTask(c.ctx, &protocol.GetTaskRequest{ID: lost.id})
	_ = refused(t, err, protocol.ErrUnauthorized, wire.CodePlacementNotReady)
	_ = refused(t, new(view).read(c.subscribe(lost.id, lost.note.EventID)), protocol.ErrUnauthorized, wire.CodePlacementNotReady)
}

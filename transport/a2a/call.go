package a2a

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/spec/wire"
)

// Purpose is what a [Call] is about.
type Purpose int

// The purposes.
const (
	// AboutNothing is a request that every host refuses alike.
	AboutNothing Purpose = iota
	// StartsTask is a message with no taskId.
	StartsTask
	// AboutTask gets, cancels, follows or answers a task.
	AboutTask
	ListsTasks
)

// Call is a request in either binding, read just far enough for a server in front of many hosts to choose one.
type Call struct {
	Purpose Purpose
	// Task is the one that it starts or is about.
	Task      wire.UUID
	ContextID string

	request *http.Request
	rpc     bool
	body    []byte
}

// ReadCall reads a request to a path under [PathREST], and leaves its body to be read again, also by GetBody.
func ReadCall(r *http.Request) (c Call, err error) {
	c = Call{request: r, rpc: r.Method == http.MethodPost && strings.TrimSuffix(r.URL.Path, "/") == PathJSONRPC}
	if c.body, err = readBody(r); err != nil {
		return c, err
	}
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(c.body)), nil }
	r.ContentLength, r.TransferEncoding = int64(len(c.body)), nil
	switch request, refusal := (binding{rpc: c.rpc}).screen(r, c.body); {
	case refusal != nil:
	case c.rpc:
		err = c.readRPC(request)
	default:
		err = c.readREST()
	}
	return c, err
}

func (c *Call) readRPC(request envelope) error {
	var method string
	var params struct {
		ID        protocol.TaskID `json:"id"`
		ContextID string          `json:"contextId"`
	}
	// The binding names the fault of what cannot be read here.
	_, _ = json.Unmarshal(request.Method, &method), json.Unmarshal(request.Params, &params, anyCase)
	switch method {
	case "SendMessage", "SendStreamingMessage":
		return c.readSend(request.Params)
	case "GetTask", "CancelTask", "SubscribeToTask":
		c.Purpose, c.Task = AboutTask, taskID(params.ID)
	case "ListTasks":
		c.Purpose, c.ContextID = ListsTasks, params.ContextID
	}
	return nil
}

func (c *Call) readREST() error {
	route := strings.TrimPrefix(c.request.URL.Path, PathREST)
	switch id, found := strings.CutPrefix(route, "/tasks/"); {
	case c.request.Method == http.MethodPost && (route == "/message:send" || route == "/message:stream"):
		return c.readSend(c.body)
	case route == "/tasks":
		c.Purpose, c.ContextID = ListsTasks, c.request.URL.Query().Get("contextId")
	case found:
		c.Purpose, c.Task = AboutTask, taskID(protocol.TaskID(strings.TrimSuffix(strings.TrimSuffix(id, ":cancel"), ":subscribe")))
	}
	return nil
}

// readSend checks all that it can, so that a faulty message starts no session.
func (c *Call) readSend(text []byte) error {
	var request protocol.SendMessageRequest
	_ = json.Unmarshal(text, &request, anyCase) // It has been screened.
	message, err := readMessage(&request)
	switch {
	case err != nil:
		return nil
	case request.Message.TaskID != "":
		c.Purpose, c.Task = AboutTask, taskID(request.Message.TaskID)
		return nil
	default:
		c.Purpose, c.Task, c.ContextID = StartsTask, message.ID, request.Message.ContextID
		return message.Validate()
	}
}

// Serve answers the call as a host's own routes would. Like them, it returns a refusal that it has answered.
func (c Call) Serve(w http.ResponseWriter, host Host, caller port.Caller) error {
	rest, rpc := bind(host)
	c.request.Body = io.NopCloser(bytes.NewReader(c.body))
	if c.rpc {
		return rpc.serve(w, c.request, caller)
	}
	return rest.serve(w, c.request, caller)
}

// Refusing is a [Host] that has one answer to everything.
type Refusing struct{ Err error }

// ContextID is no session's.
func (Refusing) ContextID() string { return "" }

// Submit fails.
func (r Refusing) Submit(context.Context, port.Caller, effects.Message) (tasks.Task, error) {
	return tasks.Task{}, r.Err
}

// Task fails.
func (r Refusing) Task(context.Context, port.Caller, wire.UUID) (tasks.Task, error) {
	return tasks.Task{}, r.Err
}

// Tasks fails.
func (r Refusing) Tasks(context.Context, port.Caller, tasks.Query) (tasks.Page, error) {
	return tasks.Page{}, r.Err
}

// Cancel fails.
func (r Refusing) Cancel(context.Context, port.Caller, wire.UUID) (tasks.Task, error) {
	return tasks.Task{}, r.Err
}

// Decide fails.
func (r Refusing) Decide(context.Context, port.Caller, tasks.Approval, tasks.Answer) error {
	return r.Err
}

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
	"github.com/agenthost/agenthost/transport/client"
)

// replica is a built agentfleet that serves.
type replica struct {
	testing.TB
	api.Ready
	dir     string
	process *os.Process
	// wait returns once it has exited.
	wait func() error
}

func agentfleet(t testing.TB, args ...string) *exec.Cmd {
	cmd := exec.Command(must.Value(harness.Agentfleet())(t), args...)
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(must.Value(harness.Agenthost())(t))+":"+os.Getenv("PATH"))
	cmd.Stderr = t.Output()
	return cmd
}

func serve(t testing.TB, dir string, flags ...string) *replica {
	t.Helper()
	return serveWith(t, nil, dir, flags...)
}

func serveWith(t testing.TB, env []string, dir string, flags ...string) *replica {
	t.Helper()
	file := filepath.Join(dir, api.ReadyFile)
	earlier, _ := os.ReadFile(file)
	cmd := agentfleet(t, append([]string{"serve", "--dir", dir}, flags...)...)
	cmd.Env = append(cmd.Env, env...)
	must.OK(t, cmd.Start())
	r := &replica{TB: t, dir: dir, process: cmd.Process, wait: sync.OnceValue(cmd.Wait)}
	t.Cleanup(func() { _ = r.stop() })
	must.Eventually(t, api.ReadyFile, func() bool {
		text, err := os.ReadFile(file)
		r.Ready, _ = wire.DecodeRequest[api.Ready](text)
		return err == nil && !bytes.Equal(text, earlier)
	})
	return r
}

func (r *replica) stop() error {
	_ = r.process.Signal(syscall.SIGTERM)
	return r.wait()
}

// command runs another of agentfleet's commands on the folder, and returns what it printed.
func command(t testing.TB, dir string, args ...string) string {
	t.Helper()
	return strings.TrimSpace(string(must.Value(agentfleet(t, append(args, "--dir", dir)...).Output())(t)))
}

// user calls a replica with a2a-go's own client, made from the card.
type user struct {
	testing.TB
	*a2aclient.Client
	api *client.Client
	ctx context.Context
}

func (r *replica) user(name string, flags ...string) user {
	return r.bearer(command(r, r.dir, append([]string{"token", name}, flags...)...), protocol.TransportProtocolHTTPJSON)
}

func (r *replica) bearer(token string, binding protocol.TransportProtocol) user {
	own := client.New(r.URL, must.Value(client.ReadRoots(r.CAFile))(r), wire.Secret(token))
	r.Cleanup(own.Close)
	web := &http.Client{Transport: own.Transport}
	card := must.Value(agentcard.NewResolver(web).Resolve(r.Context(), r.URL))(r)
	stock := must.Value(a2aclient.NewFromCard(r.Context(), card, a2aclient.WithRESTTransport(web), a2aclient.WithJSONRPCTransport(web),
		a2aclient.WithConfig(a2aclient.Config{PreferredTransports: []protocol.TransportProtocol{binding}})))(r)
	return user{r.TB, stock, own, a2aclient.AttachServiceParams(r.Context(), a2aclient.ServiceParams{"Authorization": {"Bearer " + token}})}
}

func message(contextID, text string) *protocol.SendMessageRequest {
	m := protocol.NewMessage(protocol.MessageRoleUser, protocol.NewTextPart(text))
	m.ContextID = contextID
	return &protocol.SendMessageRequest{Message: m}
}

func (u user) try(request *protocol.SendMessageRequest) (*protocol.Task, error) {
	result, err := u.SendMessage(u.ctx, request)
	task, _ := result.(*protocol.Task)
	return task, a2a.RefusalOf(err)
}

func (u user) say(contextID, text string) *protocol.Task {
	u.Helper()
	return must.Value(u.try(message(contextID, text)))(u)
}

// begin returns once a command runs, with what waits for the end of its stream and gives the last state or the error.
func (u user) begin(contextID, shell string) (protocol.TaskInfo, func() string) {
	u.Helper()
	running, ended := make(chan protocol.TaskInfo, 1), make(chan string, 1)
	go func() {
		var last string
		var first sync.Once
		for event, err := range u.SendStreamingMessage(u.ctx, message(contextID, "run: "+shell)) {
			if update, ok := event.(*protocol.TaskStatusUpdateEvent); err != nil {
				last = a2a.RefusalOf(err).Error()
			} else if ok {
				last = string(update.Status.State)
				if note, _ := a2a.NoteOf(update); note.Tool != nil && note.Tool.Phase == a2a.ToolStarted {
					first.Do(func() { running <- update.TaskInfo() })
				}
			}
		}
		ended <- last
	}()
	return must.Receive(u, "the command's start", running), func() string { return must.Receive(u, "the stream's end", ended) }
}

func (u user) get(id protocol.TaskID) *protocol.Task {
	u.Helper()
	return must.Value(u.GetTask(u.ctx, &protocol.GetTaskRequest{ID: id}))(u)
}

func (u user) sessions() []api.Session {
	u.Helper()
	return must.Value(api.ListAll(u.ctx, u.api, api.ListQuery{}))(u)
}

// raw returns all of a response that a caller can tell from another.
func (u user) raw(method, path, body string) string {
	u.Helper()
	request := must.Value(http.NewRequestWithContext(u.ctx, method, u.api.URL+path, strings.NewReader(body)))(u)
	request.Header = http.Header{"Authorization": {"Bearer " + u.api.Token.Reveal()}, "Content-Type": {"application/json"}}
	response := must.Value(u.api.Transport.RoundTrip(request))(u)
	defer response.Body.Close()
	response.Header.Del("Date")
	return fmt.Sprintln(response.StatusCode, response.Header, string(must.Value(io.ReadAll(response.Body))(u)))
}

// outcome is a task's answer, or else what its status says.
func outcome(task *protocol.Task) string {
	switch {
	case len(task.Artifacts) > 0:
		return task.Artifacts[0].Parts[0].Text()
	case task.Status.Message != nil:
		return task.Status.Message.Parts[0].Text()
	default:
		return string(task.Status.State)
	}
}

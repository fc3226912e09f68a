// Package fleettest runs built replicas of a fleet and calls them as users do, for the fault run and the benchmarks.
package fleettest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/fleet/server"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
	"github.com/agenthost/agenthost/transport/client"
	transport "github.com/agenthost/agenthost/transport/server"
)

// Fleet is what its replicas have in common.
type Fleet struct {
	// Agentfleet and Agenthost are the binaries.
	Agentfleet, Agenthost string
	Dir, Database         string
	Flags                 []string
	// Log gets the replicas' logs.
	Log *os.File
}

// Replica is a running `agentfleet serve`.
type Replica struct {
	*os.Process
	// Exited is closed once it has ended.
	Exited chan struct{}

	anonymous *client.Client
}

// Start returns a replica that is ready. Starts must take turns, since all replicas announce themselves in one file.
func (f Fleet) Start(ctx context.Context) (*Replica, error) {
	cmd := exec.Command(f.Agentfleet, append([]string{"serve", "--dir", f.Dir}, f.Flags...)...)
	cmd.Env = append(os.Environ(), "AGENTFLEET_DATABASE="+f.Database, "PATH="+filepath.Dir(f.Agenthost)+":"+os.Getenv("PATH"))
	cmd.Stderr, cmd.SysProcAttr = f.Log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	file := filepath.Join(f.Dir, api.ReadyFile)
	_ = os.Remove(file) // There may be none.
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	r := &Replica{Process: cmd.Process, Exited: make(chan struct{})}
	ctx, exited := context.WithCancelCause(ctx)
	go func() {
		exited(fmt.Errorf("agentfleet ended: %w", cmd.Wait()))
		close(r.Exited)
	}()
	for await.For(ctx, 10*time.Millisecond) == nil {
		if text, err := os.ReadFile(file); err == nil {
			ready, badFile := wire.DecodeRequest[api.Ready](text)
			roots, err := client.ReadRoots(ready.CAFile)
			r.anonymous = client.New(ready.URL, roots, "")
			return r, errors.Join(badFile, err)
		}
	}
	r.End(syscall.SIGKILL)
	return nil, context.Cause(ctx)
}

// End sends a signal, and waits until the replica has ended.
func (r *Replica) End(signal syscall.Signal) {
	_ = r.Signal(signal) // It may have ended already.
	<-r.Exited
}

// Token signs one for a user.
func (f Fleet) Token(user string) (wire.Secret, error) {
	tokens, err := server.Tokens(f.Dir)
	if err != nil {
		return "", err
	}
	return tokens.Sign(pki.UserClaims{Subject: user, ExpiresAt: time.Now().Add(12 * time.Hour)})
}

// Caller is one user at one replica.
type Caller struct{ *client.Client }

// As calls the replica with a token.
func (r *Replica) As(token wire.Secret) Caller {
	caller := *r.anonymous
	caller.Token = token
	return Caller{&caller}
}

// Refusal is a response whose status is not 200.
type Refusal struct {
	Status int
	Code   wire.Code
	Body   string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%d %s: %s", r.Status, r.Code, r.Body) }

// Call returns the body of a response, or a [*Refusal], or why there was no response.
func (c Caller) Call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.Token.Reveal()}, "Content-Type": {"application/json"}}
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = &Refusal{response.StatusCode, wire.Code(response.Header.Get(transport.HeaderCode)), string(body)}
	}
	return body, err
}

// Send waits for a message's task to end. With no contextID it starts a session.
func (c Caller) Send(ctx context.Context, id, contextID, text string) (protocol.Task, error) {
	var reply struct {
		Task protocol.Task `json:"task"`
	}
	message := &protocol.Message{ID: id, ContextID: contextID, Role: protocol.MessageRoleUser, Parts: protocol.ContentParts{protocol.NewTextPart(text)}}
	body, err := json.Marshal(protocol.SendMessageRequest{Message: message})
	if err == nil {
		body, err = c.Call(ctx, http.MethodPost, a2a.PathREST+"/message:send", body)
	}
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	return reply.Task, err
}

// Task reads one.
func (c Caller) Task(ctx context.Context, id protocol.TaskID) (task protocol.Task, _ error) {
	body, err := c.Call(ctx, http.MethodGet, a2a.PathREST+"/tasks/"+string(id), nil)
	if err == nil {
		err = json.Unmarshal(body, &task)
	}
	return task, err
}

// Answer is that of a task which has completed, and else "".
func Answer(task protocol.Task) string {
	if task.Status.State != protocol.TaskStateCompleted || len(task.Artifacts) == 0 {
		return ""
	}
	return task.Artifacts[0].Parts[0].Text()
}

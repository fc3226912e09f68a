package a2a

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/spec/wire"
)

// endless has one turn, which runs for ever. It is asked for nothing else.
type endless struct{ Host }

func (endless) ContextID() string { return "context" }

func (endless) Task(_ context.Context, _ port.Caller, id wire.UUID) (tasks.Task, error) {
	return tasks.Task{ID: id, State: tasks.Running}, nil
}

// pipes is a listener whose connections hold nothing that has not been read, and whose deadlines run on the test's clock.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }

func (pipes) Addr() net.Addr { return &net.UnixAddr{} }

func (p pipes) request(t *testing.T, path, body string) net.Conn {
	near, far := net.Pipe()
	t.Cleanup(func() { _ = near.Close() })
	p <- far
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://host"+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	if err := request.Write(near); err != nil {
		t.Fatal(err)
	}
	return near
}

func TestStreamsAreBoundedAndStalledOnesAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, listener := &handler{host: endless{}, waiters: make(chan struct{}, maxWaiters)}, make(pipes)
		rest := binding{handler: a2asrv.NewRESTHandler(h, a2asrv.WithTransportKeepAlive(keepAlive))}
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = rest.serve(w, r, port.Caller{ExpiresAt: time.Now().Add(time.Hour)})
		})}
		go func() { _ = server.Serve(listener) }()
		defer func() { _ = server.Close() }()
		expectOpen := func(when string, want int) {
			t.Helper()
			synctest.Wait()
			if open := len(h.waiters); open != want {
				t.Fatalf("%s, %d streams are open, want %d", when, open, want)
			}
		}

		const subscribe = "/tasks/one:subscribe"
		attentive := listener.request(t, subscribe, "")
		go func() { _, _ = io.Copy(io.Discard, attentive) }()
		for range maxWaiters - 1 {
			listener.request(t, subscribe, "")
		}
		expectOpen("at first", maxWaiters)
		for path, body := range map[string]string{subscribe: "", "/message:send": "{}"} {
			refusal, _ := io.ReadAll(listener.request(t, path, body))
			if !strings.HasPrefix(string(refusal), "HTTP/1.1 429") || !strings.Contains(string(refusal), "Retry-After") {
				t.Errorf("one more at %s got %q", path, refusal)
			}
		}

		time.Sleep(stallLimit - time.Second)
		expectOpen("just before the limit", maxWaiters)
		time.Sleep(time.Second + keepAlive)
		expectOpen("after it", 1)
		time.Sleep(10 * stallLimit)
		expectOpen("much later", 1)
		_ = attentive.Close()
		expectOpen("once the last reader has left", 0)
	})
}

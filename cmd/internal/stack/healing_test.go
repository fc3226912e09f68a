package stack_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// lossy delivers requests to suspend, and loses some of the replies.
type lossy struct {
	next http.RoundTripper
	left atomic.Int64
}

func (l *lossy) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Path != wire.PathSuspend || l.left.Add(-1) < 0 {
		return nil, http.ErrSkipAltProtocol
	}
	response, err := l.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
}

func TestALostSuspendReceiptIsAskedForAgain(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, nil)
	wantEarlierTurns(t, s, 0)
	transport := s.Host().Client().Transport.(*http.Transport)
	network := &lossy{next: transport.Clone()}
	network.left.Store(1)
	transport.RegisterProtocol("https", network)

	must.OK(t, s.Suspend(t.Context()))
	must.Equal(t, "whether it asked twice", network.left.Load(), -1)
	must.Equal(t, "the state", must.Value(s.Status())(t).State, stack.Suspended)
	must.OK(t, s.Resume(t.Context()))
	wantEarlierTurns(t, s, 1)
}

func TestAHostWhoseSuspendReceiptNeverComesIsReplaced(t *testing.T) {
	t.Parallel()
	endpoints, announce := announcements()
	s := harness.Start(t, nil, announce)
	wantEarlierTurns(t, s, 0)
	ctx, hangUp := context.WithCancel(t.Context())
	var confirmed atomic.Int64
	s.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
		// The second confirmation is the last thing that a host needs in order to suspend.
		if call.Pattern == wire.PathSuspendCurrent && call.Stage == ownerstest.After && confirmed.Add(1) == 2 {
			hangUp()
		}
		return nil
	})
	must.Equal(t, "the failure", errors.Is(s.Suspend(ctx), context.Canceled), true)
	must.Equal(t, "the state", must.Value(s.Status())(t).State, stack.Starting)
	<-endpoints
	supervise(t, s)
	must.Receive(t, "the next host", endpoints)
	wantEarlierTurns(t, s, 1)
}

func TestAFrozenHostIsReplaced(t *testing.T) {
	t.Parallel()
	endpoints, announce := announcements()
	s := harness.Start(t, nil, announce, func(o *stack.Options) { o.Silence = 3 * time.Second })
	supervise(t, s)
	<-endpoints
	wantEarlierTurns(t, s, 0)
	frozen := s.Host()
	must.OK(t, frozen.Signal(syscall.SIGSTOP))
	must.Receive(t, "the next host", endpoints)
	must.Receive(t, "the frozen host's end", frozen.Exited())
	wantEarlierTurns(t, s, 1)
}

func TestAHostThatFreezesDuringASuspendIsReplaced(t *testing.T) {
	t.Parallel()
	endpoints, announce := announcements()
	s := harness.Start(t, nil, announce, func(o *stack.Options) { o.Silence = 3 * time.Second })
	supervise(t, s)
	<-endpoints
	wantEarlierTurns(t, s, 0)
	must.OK(t, s.Host().Signal(syscall.SIGSTOP))
	suspended := make(chan error, 1)
	go func() { suspended <- s.Suspend(t.Context()) }()
	must.Contain(t, fmt.Sprint(must.Receive(t, "the end of the suspend", suspended)), "has not answered")
	must.Receive(t, "the next host", endpoints)
	wantEarlierTurns(t, s, 1)
}

func TestAHostThatFreezesBeforeItIsReadyIsGivenUp(t *testing.T) {
	t.Parallel()
	s := harness.Open(t, nil, func(o *stack.Options) { o.Silence = time.Second })
	frozen := must.Value(s.Spawn())(t)
	must.OK(t, frozen.Signal(syscall.SIGSTOP))
	must.Contain(t, fmt.Sprint(frozen.Activate(t.Context())), "has not answered")
}

func TestAnEndpointThatCannotBePublishedCostsNoHost(t *testing.T) {
	t.Parallel()
	var full atomic.Bool
	published := make(chan stack.Endpoint, 10)
	s := harness.Start(t, nil, func(o *stack.Options) {
		o.OnEndpoint = func(e stack.Endpoint) error {
			if full.Swap(false) {
				return syscall.ENOSPC
			}
			published <- e
			return nil
		}
	})
	first := <-published
	full.Store(true)
	must.OK(t, s.Host().Refresh(t.Context()))
	wantEarlierTurns(t, s, 0)
	next := must.Receive(t, "the new endpoint", published)
	must.Equal(t, "the host", next.HostPID, first.HostPID)
	must.Equal(t, "the revision", next.Proof.SourceGrantRevision, first.Proof.SourceGrantRevision+1)
}

// failingOnce fails its first write, and counts all.
type failingOnce struct{ writes atomic.Int64 }

func (f *failingOnce) Write(p []byte) (int, error) {
	if f.writes.Add(1) == 1 {
		return 0, syscall.ENOSPC
	}
	return len(p), nil
}

func TestAFailedWriteToTheLogCostsOnlyThatWrite(t *testing.T) {
	t.Parallel()
	var log failingOnce
	s := harness.Start(t, nil, func(o *stack.Options) { o.HostLog = &log })
	wantEarlierTurns(t, s, 0)
	s.Host().Stop()
	must.Equal(t, "the exit status", s.Host().ExitCode(), 0)
	must.Equal(t, "whether later lines were written", log.writes.Load() > 1, true)
}

func TestAHostOutlivesTheReaderOfItsLog(t *testing.T) {
	wrapper := filepath.Join(t.TempDir(), "agenthost")
	s := harness.Start(t, nil, func(o *stack.Options) {
		must.OK(t, os.WriteFile(wrapper, []byte("#!/bin/bash\nexec 2> >(:); wait $!; exec '"+o.HostBinary+"' \"$@\"\n"), 0o700))
		o.HostBinary = wrapper
	})
	wantEarlierTurns(t, s, 0)
	must.Equal(t, "the log", s.HostLog(), "")
}

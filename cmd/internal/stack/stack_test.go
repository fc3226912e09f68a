package stack_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func wantEarlierTurns(t *testing.T, s *harness.Stack, n int) {
	t.Helper()
	if answer, want := s.Ask("hello"), fmt.Sprintf("(earlier turns: %d)", n); !strings.Contains(answer, want) {
		t.Fatalf("answer = %q, want %s", answer, want)
	}
}

// announcements delivers each endpoint that the stack announces.
func announcements() (<-chan stack.Endpoint, harness.Option) {
	endpoints := make(chan stack.Endpoint, 100)
	return endpoints, func(o *stack.Options) {
		o.OnEndpoint = func(e stack.Endpoint) error {
			endpoints <- e
			return nil
		}
	}
}

func supervise(t *testing.T, s *harness.Stack) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.Supervise(t.Context())
	}()
	t.Cleanup(func() { <-done })
}

func TestAReplacementHasANewFenceAndAnEmptyDisk(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, nil)
	wantEarlierTurns(t, s, 0)
	old := s.Host()
	must.OK(t, s.Replace(t.Context()))
	if _, err := os.Stat(old.StateDir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the old host's disk: %v", err)
	}
	if _, err := old.Send(t.Context(), stack.Message{Text: "hello"}); !errors.Is(err, orchestrate.ErrHostExited) {
		t.Errorf("sending to the old host: %v", err)
	}
	if h := s.Host(); h.Readiness().ExecutionFence != 2 || h.RecoveryMode() != wire.RecoveryNativeCache {
		t.Errorf("fence %d, recovery %s", h.Readiness().ExecutionFence, h.RecoveryMode())
	}
	wantEarlierTurns(t, s, 1)
}

func TestATurnLearnsThatItsHostDied(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, nil)
	s.Scripted.SetScript(func(*scripted.Request) scripted.Reply {
		s.Kill()
		return scripted.Say("too late")
	})
	if _, err := s.Send(t.Context(), stack.Message{Text: "hello"}); !errors.Is(err, orchestrate.ErrHostExited) {
		t.Errorf("got %v", err)
	}
}

func TestASpawnedHostIsLiveBeforeItIsReady(t *testing.T) {
	t.Parallel()
	s := harness.Open(t, nil)
	h, err := s.Spawn()
	must.OK(t, err)
	must.OK(t, h.Client().Live(t.Context()))
	if err := h.Client().Ready(t.Context()); wire.CodeOf(err) != wire.CodeHostNotReady {
		t.Fatalf("before activation: %v", err)
	}
	must.OK(t, h.Activate(t.Context()))
	wantEarlierTurns(t, s, 0)
	must.OK(t, s.Close())
	if code := h.ExitCode(); code != 0 {
		t.Errorf("the host exited with %d", code)
	}
}

func TestTurnsOutlastManyCredentials(t *testing.T) {
	t.Parallel()
	endpoints, announce := announcements()
	s := harness.Start(t, nil, announce, func(o *stack.Options) {
		o.Owners.BearerLifetime, o.Owners.GrantLifetime = 4*time.Second, 4*time.Second
	})
	first := <-endpoints
	for turn := range 3 {
		if e := <-endpoints; e.Token == first.Token || e.HostPID != first.HostPID || e.Proof.SourceGrantRevision <= first.Proof.SourceGrantRevision {
			t.Fatalf("refresh %d: host %d, revision %d", turn, e.HostPID, e.Proof.SourceGrantRevision)
		}
		wantEarlierTurns(t, s, turn)
	}
}

func TestSendsAreNotLostToRefreshes(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, nil)
	refreshed := make(chan error, 1)
	for turn := range 10 {
		go func() { refreshed <- s.Host().Refresh(t.Context()) }()
		wantEarlierTurns(t, s, turn)
		must.OK(t, <-refreshed)
	}
}

func TestSupervisionReplacesAHostEachTimeItDies(t *testing.T) {
	t.Parallel()
	endpoints, announce := announcements()
	s := harness.Start(t, nil, announce)
	supervise(t, s)
	<-endpoints
	for turn := range 2 {
		s.Kill()
		<-endpoints
		wantEarlierTurns(t, s, turn)
	}
	// A resumed host that dies before its first turn is replaced too, whatever became of the workspace.
	must.OK(t, s.Suspend(t.Context()))
	must.OK(t, s.Resume(t.Context()))
	<-endpoints
	must.OK(t, os.WriteFile(filepath.Join(s.Workspace, "new.txt"), nil, 0o600))
	s.Kill()
	select {
	case <-endpoints:
	case <-time.After(time.Minute):
		t.Fatal("the resumed host was not replaced")
	}
	wantEarlierTurns(t, s, 2)
}

// Such a host gives its observe grant back, which is no revocation.
func TestSupervisionReplacesAHostThatStoppedOrFailedToStart(t *testing.T) {
	t.Parallel()
	endpoints, announce := announcements()
	s := harness.Start(t, nil, announce)
	supervise(t, s)
	<-endpoints
	var refused atomic.Bool
	s.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
		if call.Pattern == wire.PatternSource && !refused.Swap(true) {
			return ownerstest.Refuse(http.StatusForbidden, wire.CodeOwnerDenied)
		}
		return nil
	})
	s.Host().Stop()
	select {
	case e := <-endpoints:
		if fence := e.Proof.Registration.Binding.ExecutionFence; fence != 3 {
			t.Errorf("the next ready host has fence %d, want 3", fence)
		}
	case <-time.After(time.Minute):
		t.Fatal("the host was not replaced")
	}
	wantEarlierTurns(t, s, 0)

	must.OK(t, s.Revoke(owners.Observe))
	s.Host().Stop()
	if status, err := s.Status(); err != nil || status.State != stack.Revoked {
		t.Errorf("after a drill the session is %s (%v)", status.State, err)
	}
}

func TestSupervisionReplacesAHostThatCannotBeRefreshed(t *testing.T) {
	t.Parallel()
	endpoints, announce := announcements()
	s := harness.Open(t, nil, announce, func(o *stack.Options) { o.Owners.GrantLifetime = 4 * time.Second })
	s.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
		if call.Pattern == wire.PathSourceRotate {
			return ownerstest.Refuse(http.StatusForbidden, wire.CodeCredentialUnavailable)
		}
		return nil
	})
	must.OK(t, s.Replace(t.Context()))
	supervise(t, s)
	if first, second := <-endpoints, <-endpoints; first.HostPID == second.HostPID {
		t.Errorf("host %d was kept", first.HostPID)
	}
}

func TestARefusedSuspendLeavesTheHostServing(t *testing.T) {
	t.Parallel()
	asked, release := make(chan struct{}, 2), make(chan struct{})
	s := harness.Start(t, func(*scripted.Request) scripted.Reply {
		asked <- struct{}{}
		return scripted.Reply{Text: "done", Hold: release}
	}, harness.Setting("Timeouts__Drain", "50ms"))
	sent := make(chan error, 1)
	go func() {
		_, err := s.Send(context.WithoutCancel(t.Context()), stack.Message{Text: "hello"})
		sent <- err
	}()
	<-asked
	if err := s.Suspend(t.Context()); wire.CodeOf(err) != wire.CodeDrainDeadlineExceeded {
		t.Errorf("suspending: %v", err)
	}
	close(release)
	must.OK(t, <-sent)
	s.Ask("again")
	must.OK(t, s.Suspend(t.Context()))
}

func TestAHostThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	s := harness.Open(t, nil, harness.Setting("Timeouts__Poll", "soon"))
	if err := s.Replace(t.Context()); !errors.Is(err, orchestrate.ErrHostExited) || !strings.Contains(err.Error(), "Poll") {
		t.Errorf("got %v", err)
	}
}

func TestSettingsBesideTheHostAreNotALaunchedHosts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must.OK(t, os.WriteFile(dir+"/appsettings.json", []byte(`{"AgentHost": {"NoSuchKey": 1}}`), 0o600))
	must.OK(t, exec.Command("cp", must.Value(harness.Agenthost())(t), dir+"/agenthost").Run())
	wantEarlierTurns(t, harness.Start(t, nil, func(o *stack.Options) { o.HostBinary = dir + "/agenthost" }), 0)
}

func TestTheHostInheritsOnlyWhatItNeeds(t *testing.T) {
	const key = "sk-dummy-key"
	t.Setenv("PROVIDER_KEY", key)
	t.Setenv("OTEL_COPY_OF_KEY", key)
	t.Setenv("CLOUD_PASSWORD", "unrelated")
	t.Setenv("agenthost__maximumpendingturns", "3")
	t.Setenv("AgentHost__Secrets__0", "/private")
	for _, key := range []string{"ConfigureEndpoint", "WorkingDirectory", "privatestatedirectory"} {
		t.Setenv("AgentHost__"+key, "another-hosts")
	}
	host := filepath.Join(t.TempDir(), "agenthost")
	must.OK(t, os.WriteFile(host, []byte("#!/bin/sh\nenv\n"), 0o700))
	s := harness.Open(t, nil, func(o *stack.Options) { o.HostBinary, o.Model.Key = host, key })
	h, err := s.Spawn()
	must.OK(t, err)
	<-h.Exited()
	env := s.HostLog()
	for _, want := range []string{"PATH=", "agenthost__maximumpendingturns=3", "Secrets__0=/private", "Secrets__1=" + string(s.Dir), "PWD=" + h.StateDir} {
		if !strings.Contains(env, want) {
			t.Errorf("the host lacks %s", want)
		}
	}
	for _, unwanted := range []string{key, "CLOUD_PASSWORD", "MaximumPendingTurns", "another-hosts"} {
		if strings.Contains(env, unwanted) {
			t.Errorf("the host has %s", unwanted)
		}
	}
}

package stack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// The host has shorter deadlines of its own. These are for one that hangs.
const (
	activateTimeout = 5 * time.Minute
	stopTimeout     = 2 * time.Minute
)

// Host is one agenthost process.
type Host struct {
	PID int
	// URL is its origin. It accepts connections from the moment that it is spawned.
	URL string
	// StateDir is its private state folder, which started empty.
	StateDir string

	stack     *Stack
	process   *process
	anonymous *client.Client
	session   atomic.Pointer[session] // nil until it is activated
	// refreshing is held while the proof may be changing.
	refreshing sync.Mutex
	// life ends, with the cause, when the host can serve no more.
	life context.Context
	end  context.CancelCauseFunc
}

// session is what an activation gave, as the last refresh left it.
type session struct {
	readiness wire.Readiness
	proof     wire.Proof
	token     wire.Secret
	expiresAt time.Time
}

// Spawn starts a host that has no registration yet, as in a warm pool. Earlier hosts keep running.
func (s *Stack) Spawn() (*Host, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := context.Cause(s.life); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	h := &Host{stack: s, URL: "https://" + listener.Addr().String()}
	if h.StateDir, err = os.MkdirTemp(s.Dir.hostStates(), ""); err != nil {
		return nil, err
	}
	if h.process, err = startProcess(s.options.HostBinary, h.StateDir, s.environment(h.URL, h.StateDir), listener, s.options.HostLog); err != nil {
		return nil, errors.Join(err, os.Remove(h.StateDir))
	}
	h.PID, h.anonymous = h.process.cmd.Process.Pid, client.New(h.URL, s.Owners.CAPool(), "")
	h.life, h.end = context.WithCancelCause(s.life)
	go func() { h.end(h.Wait()) }()
	s.hosts = append(s.hosts, h)
	return h, nil
}

// discard kills a host, if it still runs, and deletes its disk.
func (s *Stack) discard(h *Host) {
	s.current.CompareAndSwap(h, nil)
	h.Kill()
	h.anonymous.Close()
	_ = files.RemoveTree(h.StateDir) // What is left goes at the next Open.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hosts = slices.DeleteFunc(s.hosts, func(other *Host) bool { return other == h })
}

// Activate registers the host under the next fence, configures and activates it, and makes
// it the stack's current one. If the session is suspended, this resumes it.
func (h *Host) Activate(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, activateTimeout, fmt.Errorf("the host was not ready within %s", activateTimeout))
	defer cancel()
	ctx, leave := within(ctx, h.life)
	defer leave()
	err := h.bootstrap(ctx)
	if unanswered(err) || wire.CodeOf(err) == wire.CodeShuttingDown {
		return h.CauseOr(ctx, err)
	}
	if err != nil {
		return err
	}
	h.stack.current.Store(h)
	h.stack.wakeSupervisor()
	err = h.announce()
	if !h.stack.options.NoRefresh {
		go h.keepFresh()
	}
	return err
}

func (h *Host) bootstrap(ctx context.Context) error {
	if err := h.register(ctx); err != nil {
		return err
	}
	bootstrap, err := h.stack.Owners.Bootstrap()
	if err != nil {
		return err
	}
	caller := h.as(bootstrap.Bearer.Token)
	if _, err := caller.Configure(ctx, bootstrap.Configure); err != nil {
		return err
	}
	readiness, err := caller.Activate(ctx, bootstrap.Activate)
	if err == nil {
		h.hold(readiness, bootstrap.Activate.Registration, bootstrap.Bearer)
	}
	return err
}

func (h *Host) register(ctx context.Context) error {
	o, endpoint := h.stack.Owners, h.URL+wire.PathConfigure
	if _, err := o.Register(endpoint, image); !errors.Is(err, owners.ErrSuspended) {
		return err
	}
	request, err := o.RegisterResume(endpoint, image)
	if err != nil {
		return err
	}
	bearer, err := o.IssueBearer(0)
	if err != nil {
		return err
	}
	_, err = h.as(bearer.Token).VerifyWorkspace(ctx, request)
	return err
}

func (h *Host) hold(readiness wire.Readiness, registration wire.Registration, bearer pki.Bearer) {
	grant := readiness.SourceGrant
	h.session.Store(&session{
		readiness: readiness,
		proof:     wire.NewProof(registration, grant),
		token:     bearer.Token,
		expiresAt: slices.MinFunc([]time.Time{bearer.ExpiresAt, grant.ExpiresAt.Time()}, time.Time.Compare),
	})
}

func (h *Host) announce() error {
	if notify := h.stack.options.OnEndpoint; notify != nil && h.stack.Host() == h {
		return notify(h.Endpoint())
	}
	return nil
}

// unanswered reports whether a call to a host failed with no response at all, as when the host dies.
func unanswered(err error) bool {
	_, refused := errors.AsType[*wire.Error](err)
	return err != nil && !refused && !errors.Is(err, client.ErrBadResponse)
}

// CauseOr returns the reason that the host or ctx ended, or err if neither has.
// A dying host fails its calls a moment before it is reaped.
func (h *Host) CauseOr(ctx context.Context, err error) error {
	const reaping = 2 * time.Second
	select {
	case <-h.life.Done():
		return context.Cause(h.life)
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(reaping):
		return err
	}
}

func (h *Host) as(token wire.Secret) *client.Client {
	caller := *h.anonymous
	caller.Token = token
	return &caller
}

func (h *Host) held() session {
	if s := h.session.Load(); s != nil {
		return *s
	}
	return session{}
}

// Client calls the host with the latest bearer, which is "" before activation.
func (h *Host) Client() *client.Client { return h.as(h.held().token) }

// Proof is what requests to the host carry now.
func (h *Host) Proof() wire.Proof { return h.held().proof }

// Readiness is the receipt of the activation, with the latest observe grant.
func (h *Host) Readiness() wire.Readiness { return h.held().readiness }

// RecoveryMode tells where the host got its history, whether it was resumed or not.
func (h *Host) RecoveryMode() wire.RecoveryMode {
	switch r := h.Readiness(); {
	case r.Recovery != nil:
		return r.Recovery.RecoveryMode
	case r.ResumeCache == nil:
		return ""
	case r.ResumeCache.RecoveryMode == wire.ResumeNativeCache:
		return wire.RecoveryNativeCache
	}
	return wire.RecoveryJournalRebuild
}

// Signal sends the process a signal.
func (h *Host) Signal(signal os.Signal) error { return h.process.cmd.Process.Signal(signal) }

// Exited is closed once the process has ended.
func (h *Host) Exited() <-chan struct{} { return h.process.exited }

// Wait waits for the process to end, and says how it did in an [ErrHostExited].
func (h *Host) Wait() error {
	<-h.process.exited
	return h.process.failure
}

// ExitCode waits for the process to end. It gives -1 if a signal ended it.
func (h *Host) ExitCode() int {
	<-h.process.exited
	return h.process.cmd.ProcessState.ExitCode()
}

// Kill sends SIGKILL, and returns once the process has ended. An owners' hook may call it.
func (h *Host) Kill() {
	_ = h.Signal(syscall.SIGKILL) // It fails only if the process has ended already.
	<-h.process.exited
}

// Stop sends SIGTERM, and returns once the process has ended.
func (h *Host) Stop() {
	_ = h.Signal(syscall.SIGTERM) // As in Kill.
	_ = h.Signal(syscall.SIGCONT) // A frozen host could not obey.
	select {
	case <-h.process.exited:
	case <-time.After(stopTimeout):
		h.Kill()
	}
}

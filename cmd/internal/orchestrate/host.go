package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// activateTimeout is for a host that hangs. It has shorter deadlines of its own.
const activateTimeout = 5 * time.Minute

// Host is one agenthost, as Orchestrator sees it.
type Host struct {
	Sandbox Sandbox

	session     *Session
	anonymous   *client.Client
	credentials atomic.Pointer[credentials]
	// refreshing is held while the proof may be changing.
	refreshing sync.Mutex
	// life ends, with the cause, when the host can serve no more.
	life context.Context
	end  context.CancelCauseFunc
	// dismissal records its end.
	dismissal sync.Once
}

// credentials are what an activation gave, as the last refresh left them.
type credentials struct {
	readiness wire.Readiness
	proof     wire.Proof
	token     wire.Secret
	expiresAt time.Time
}

// Spawn starts a host that has no registration yet, as in a warm pool. Earlier hosts keep running.
func (s *Session) Spawn() (*Host, error) {
	sandbox, err := s.options.Launcher.Launch(s.life)
	if err != nil {
		return nil, err
	}
	return s.hostIn(sandbox), nil
}

func (s *Session) hostIn(sandbox Sandbox) *Host {
	h := &Host{Sandbox: sandbox, session: s, anonymous: client.New(sandbox.Origin(), s.options.Roots, "")}
	h.credentials.Store(&credentials{})
	h.life, h.end = context.WithCancelCause(context.Background())
	go func() {
		h.end(sandbox.Wait())
		h.anonymous.Close()
	}()
	return h
}

// Activate registers a spawned host under the next fence, configures and activates it, and
// makes it the session's current one. If the session is suspended, this resumes it.
func (h *Host) Activate(ctx context.Context) error { return h.session.ask(ctx, adopt, h) }

func (h *Host) bootstrap(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, activateTimeout, fmt.Errorf("the host was not ready within %s", activateTimeout))
	defer cancel()
	ctx, leave := within(ctx, h.life)
	defer leave()
	err := h.handshake(ctx)
	if wire.CodeOf(err) == wire.CodeShuttingDown {
		<-ctx.Done() // It says why only as it exits, and first gives its callers some seconds.
		return context.Cause(ctx)
	}
	if unanswered(err) {
		return h.CauseOr(ctx, err)
	}
	return err
}

func (h *Host) handshake(ctx context.Context) error {
	if err := h.register(ctx); err != nil {
		return err
	}
	bootstrap, err := h.session.options.Owners.Bootstrap()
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
	o, image, endpoint := h.session.options.Owners.Observing(h.Sandbox.Observed()), h.session.options.Image, h.Sandbox.Origin()+wire.PathConfigure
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
	h.credentials.Store(&credentials{
		readiness: readiness,
		proof:     wire.NewProof(registration, grant),
		token:     bearer.Token,
		expiresAt: slices.MinFunc([]time.Time{bearer.ExpiresAt, grant.ExpiresAt.Time()}, time.Time.Compare),
	})
}

// unanswered reports whether a call to a host failed with no response at all, as when the host dies.
func unanswered(err error) bool {
	_, refused := errors.AsType[*wire.Error](err)
	return err != nil && !refused && !errors.Is(err, client.ErrBadResponse)
}

// CauseOr returns the reason that the host or ctx ended, or err if neither has.
// A dying host fails its calls before it is reaped: by 3 s, if it waits for a caller's connection.
func (h *Host) CauseOr(ctx context.Context, err error) error {
	const reaping = 6 * time.Second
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

func (h *Host) held() credentials { return *h.credentials.Load() }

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

func (h *Host) running() bool {
	select {
	case <-h.Sandbox.Exited():
		return false
	default:
		return true
	}
}

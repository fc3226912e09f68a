// Package copilot implements the native port on the GitHub Copilot SDK and its
// runtime. It is the only importer of the SDK.
//
// The runtime is treated as part of the sandbox, since it runs the model's
// commands: it gets no key, each of its model requests and tool calls is handed
// to the turn's guard, and its log is believed only where it repeats what
// arrived over the SDK's connection.
package copilot

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agenthost/agenthost/effects/copilot/manifest"
	netgate "github.com/agenthost/agenthost/effects/gate/net"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/wire"
)

// DefaultStartBudget is the default of Options.StartBudget.
const DefaultStartBudget = 30 * time.Second

// Options configures a Runtime.
type Options struct {
	// Options names the workspace and the state directory, which are required
	// and absolute, and says what else tools may reach.
	sandbox.Options
	// AllowNet is what tools may reach through the gate of a ClosedNetwork with nobody asked.
	AllowNet netgate.Allowlist
	// MCP names the servers whose tools each session offers too.
	MCP mcp.Options
	// RuntimeDir holds the manifest and the tree that it describes. It is required.
	RuntimeDir string

	// StartBudget bounds starting the process, and opening a session on it.
	// Zero is DefaultStartBudget.
	StartBudget time.Duration
	// Logger never gets a prompt or a credential. Nil discards.
	Logger *slog.Logger
}

// Runtime starts a verified runtime process for each session.
type Runtime struct {
	options  Options
	lifetime context.Context
	end      context.CancelFunc
	first    *launch
	level    atomic.Pointer[sandbox.Level]

	mu      sync.Mutex // held throughout Open and Close
	warm    *launch    // first, until a session takes it
	session *session
}

var _ native.Runtime = (*Runtime)(nil)

// launch is a process that is being started in the background.
type launch struct {
	done    chan struct{}
	process *process
	err     error
}

// New begins to verify and start the runtime, so that it is warm for the first
// Open. It does not wait. The caller must Close the result.
func New(options Options) *Runtime {
	options.StartBudget = cmp.Or(options.StartBudget, DefaultStartBudget)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))

	r := &Runtime{options: options}
	r.lifetime, r.end = context.WithCancel(context.Background())
	r.first = r.launch()
	r.warm = r.first
	return r
}

// Verify checks the runtime's files, starts it, and stops it again once it has
// reported the pinned version.
func Verify(ctx context.Context, options Options) (native.Versions, error) {
	r := New(options)
	if err := errors.Join(r.Verified(ctx), r.Close()); err != nil {
		return native.Versions{}, err
	}
	return r.Versions(), nil
}

// Versions implements native.Runtime.
func (*Runtime) Versions() native.Versions {
	return native.Versions{SDK: manifest.SDKVersion, Runtime: manifest.RuntimeVersion}
}

// Verified waits until the first process has been verified and has reported the
// pinned version, or has failed to.
func (r *Runtime) Verified(ctx context.Context) error { return r.first.wait(ctx) }

// Isolation is the level of the latest process, or zero before the first has started.
func (r *Runtime) Isolation() sandbox.Level {
	if level := r.level.Load(); level != nil {
		return *level
	}
	return ""
}

// Open implements native.Runtime. It closes the previous session.
func (r *Runtime) Open(ctx context.Context, model native.Model, config native.Config) (native.Session, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lifetime.Err() != nil {
		return nil, wire.Errorf(wire.CodeShuttingDown, "the native runtime is closed")
	}
	p, err := r.takeProcess(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := withBudget(ctx, r.options.StartBudget, "open the session")
	defer cancel()
	defer context.AfterFunc(r.lifetime, cancel)()

	s := newSession(r.options, model, p, config.SessionID)
	if err := s.open(ctx, config); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	r.session = s
	return s, nil
}

// Close stops the runtime and everything that it started. It is idempotent.
func (r *Runtime) Close() error {
	r.end()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.warm != nil {
		<-r.warm.done
		if r.warm.err == nil {
			return r.warm.process.close()
		}
	}
	if r.session != nil {
		return r.session.Close()
	}
	return nil
}

// takeProcess returns a process that no session has used. If ctx ends first,
// the launch is kept for the next call.
func (r *Runtime) takeProcess(ctx context.Context) (*process, error) {
	if r.session != nil {
		if err := r.session.Close(); err != nil {
			r.options.Logger.Warn("the previous native session did not close cleanly", "error", err)
		}
		r.session = nil
	}
	if r.warm != nil {
		p, err := r.takeWarm(ctx)
		if err != nil || p.answers(ctx, r.options.StartBudget) {
			return p, err
		}
		r.options.Logger.Warn("the native runtime died while it waited, so it is started again", "error", p.close())
	}
	r.warm = r.launch()
	return r.takeWarm(ctx)
}

func (r *Runtime) takeWarm(ctx context.Context) (*process, error) {
	l := r.warm
	err := l.wait(ctx)
	if ctx.Err() != nil {
		return nil, interruption(ctx)
	}
	r.warm = nil
	return l.process, err
}

func (r *Runtime) launch() *launch {
	l := &launch{done: make(chan struct{})}
	go func() {
		defer close(l.done)
		if l.process, l.err = startProcess(r.lifetime, r.options); l.err == nil {
			isolation := l.process.isolation
			r.level.Store(&isolation.Level)
			r.options.Logger.Info("the native runtime has started", "isolation", isolation.Level, "obstacle", isolation.Obstacle)
		}
	}()
	return l
}

func (l *launch) wait(ctx context.Context) error {
	select {
	case <-l.done:
		return l.err
	case <-ctx.Done():
		return interruption(ctx)
	}
}

// withBudget bounds a wait for the runtime, with a cause that names the wait.
func withBudget(ctx context.Context, budget time.Duration, task string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, budget,
		wire.Errorf(wire.CodeNativeUnavailable, "the native runtime did not %s within %s", task, budget))
}

// interruption explains why ctx ended.
func interruption(ctx context.Context) *wire.Error {
	cause := context.Cause(ctx)
	if known, ok := errors.AsType[*wire.Error](cause); ok {
		return known
	}
	if errors.Is(cause, context.DeadlineExceeded) {
		return wire.Errorf(wire.CodeTurnTimeExceeded, "%w", cause)
	}
	return wire.Errorf(wire.CodeTurnCanceled, "%w", cause)
}

// unavailable explains a failed call to the runtime.
func unavailable(ctx context.Context, task string, err error) *wire.Error {
	if ctx.Err() != nil {
		return interruption(ctx)
	}
	return wire.Errorf(wire.CodeNativeUnavailable, "%s: %w", task, err)
}

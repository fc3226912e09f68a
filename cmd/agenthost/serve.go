package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/lmittmann/tint"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/agenthost/agenthost/cmd/agenthost/internal/config"
	"github.com/agenthost/agenthost/effects"
	"github.com/agenthost/agenthost/effects/audit"
	"github.com/agenthost/agenthost/effects/copilot"
	"github.com/agenthost/agenthost/effects/gate/model"
	"github.com/agenthost/agenthost/effects/gate/tool/rules"
	"github.com/agenthost/agenthost/effects/observe/telemetry"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/effects/workspace"
	"github.com/agenthost/agenthost/effects/workspace/checkpoint"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
	"github.com/agenthost/agenthost/transport/owners"
	"github.com/agenthost/agenthost/transport/server"
)

// lastResponses is how long callers get to read their responses once the host has stopped.
const lastResponses = 3 * time.Second

// serve runs the host until ctx ends, the launcher dies, or the host must end.
func serve(ctx context.Context, configFile string) (err error) {
	if err := sandbox.ProtectHost(); err != nil {
		return err
	}
	c, err := settings(configFile, config.Load)
	if err != nil {
		return err
	}
	log := newLogger(c.LogLevel)
	// A log that nobody reads any more must not end the host. Tools would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	certificate, err := server.LoadCertificate(c.CertFile, c.KeyFile, log)
	if err != nil {
		return err
	}
	workspaceDir, err := filepath.EvalSymlinks(c.Host.WorkingDirectory)
	if err != nil {
		return err
	}
	c.Host.Rules = rules.New(workspaceDir, c.Rules)
	if c.AuditLog != "" {
		if c.Host.AuditLog, err = audit.OpenLog(c.AuditLog); err != nil {
			return fmt.Errorf("AgentHost:AuditLog: %w", err)
		}
	}
	c.Host.PodUID = os.Getenv("AGENTWEAVER_HOST_POD_UID")
	// The inherited descriptors are claimed before any child could inherit them in turn.
	listeners, err := listen(c)
	if err != nil {
		return err
	}
	if ctx, err = untilParentDies(ctx, c.ParentFd, log); err != nil {
		return err
	}

	observer := telemetry.New(telemetry.Options{Metrics: c.MetricsAddress != "", Version: version(), Logger: log})
	defer observer.Close()
	c.Host.Observer, c.Owners.WrapTransport, c.Models.WrapTransport = observer, observer.OwnerTransport, telemetry.Propagate

	c.Runtime.Logger = log
	runtime := copilot.New(c.Runtime)
	defer func() { err = errors.Join(err, runtime.Close()) }()

	c.Host.Owners, c.Host.Runtime, c.Host.Workspace, c.Host.Logger = owners.New(c.Owners), model.New(runtime, c.Models), mounted(workspaceDir), log
	if dir := c.Runtime.CheckpointDir; dir != "" {
		writable := append([]string{c.Runtime.StateDir, c.Runtime.LastingDir}, c.Runtime.AllowWrite...)
		recorder := checkpoint.Recorder{Store: checkpoint.Store(dir), Workspace: workspaceDir, Writable: writable}
		c.Host.Checkpoints, c.Host.Checkout = recorder, recorder
	}
	host := effects.New(c.Host)
	if c.MetricsAddress != "" {
		listener, err := net.Listen("tcp", c.MetricsAddress)
		if err != nil {
			return fmt.Errorf("AgentHost:MetricsAddress: %w", err)
		}
		log.Info("serving metrics", "address", listener.Addr().String())
		stop := observer.ServeMetrics(listener, host.Snapshot)
		defer stop()
	}

	tokens := server.NewTokens(c.Authority, c.Audience, c.Owners.Roots, nil)
	tokens.Prefetch(log)
	if c.ParentFd == 0 { // A launcher gives its own addresses, and begins the session at once.
		go owners.Survey(ctx, c.Owners, log)
	}
	routes := server.New(server.Options{Host: host, Tokens: tokens, Endpoint: c.Endpoint, Certificate: certificate, Logger: log})
	server.Get(routes, wire.PathState, func(ctx context.Context, caller port.Caller) (wire.HostState, error) {
		state, err := host.State(ctx, caller)
		state.Isolation = string(runtime.Isolation())
		return state, err
	})
	server.MountCheckout(routes, host)
	a2a.Mount(routes, host, c.Endpoint, version())

	return supervise(ctx, host, runtime, routes, listeners, log)
}

// supervise runs the parts until one fails or ctx ends. The server outlasts the
// host's drain, so that the running turn's caller gets its answer.
func supervise(ctx context.Context, host *effects.Host, runtime *copilot.Runtime, routes *server.Server, listeners []net.Listener, log *slog.Logger) error {
	parts, ctx := errgroup.WithContext(ctx)
	go sandbox.Reap(ctx)
	for _, listener := range listeners {
		parts.Go(func() error { return routes.Serve(listener) })
		log.Info("listening", "address", listener.Addr().String(), "version", version())
	}
	parts.Go(func() error {
		if err := runtime.Verified(ctx); ctx.Err() == nil {
			return err
		}
		return nil
	})
	parts.Go(func() error {
		err := host.Run(ctx)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastResponses)
		defer cancel()
		routes.Shutdown(ctx)
		return err
	})
	return parts.Wait()
}

func newLogger(level slog.Level) *slog.Logger {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		return slog.New(tint.NewTextHandler(os.Stderr, &tint.Options{Level: level, TimeFormat: "15:04:05.000", NoColor: os.Getenv("NO_COLOR") != ""}))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

// mounted is the working directory, as the port that suspend and resume use.
type mounted string

func (dir mounted) Hash(ctx context.Context) (wire.Hash, error) {
	return dir.read(ctx, workspace.Hash)
}

func (dir mounted) Flush(ctx context.Context) (wire.Hash, error) {
	return dir.read(ctx, workspace.Flush)
}

func (dir mounted) Mount() (wire.MountEvidence, error) { return workspace.Mount(string(dir)) }

func (dir mounted) read(ctx context.Context, walk func(context.Context, string) (string, error)) (wire.Hash, error) {
	hash, err := walk(ctx, string(dir))
	// These are faults of what is in the tree, which the caller can mend. The others are the volume's.
	if errors.Is(err, workspace.ErrLimit) || errors.Is(err, workspace.ErrChanged) || errors.Is(err, workspace.ErrOtherMount) || errors.Is(err, fs.ErrPermission) {
		err = wire.Errorf(wire.CodeWorkspaceUnreadable, "%w", err)
	}
	return wire.Hash(hash), err
}

// Package server is the host's HTTPS face: it authenticates callers, decodes
// their requests strictly, and maps the host's errors to responses. It decides
// nothing about authority; the host asks the owners.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// The limits on a connection. None bounds a handler, since turns are long.
const (
	maxHeaderBytes = 32 << 10
	headerTimeout  = 10 * time.Second // covers the TLS handshake too
	bodyTimeout    = time.Minute      // for reading a request, and for writing a response
	idleTimeout    = 130 * time.Second
)

// Host is what the routes call. Requests reach it validated.
type Host interface {
	Configure(context.Context, port.Caller, wire.ConfigureRequest) (wire.DeliveryReceipt, error)
	Activate(context.Context, port.Caller, wire.ActivateRequest) (wire.Readiness, error)
	ResumeState(context.Context, port.Caller, wire.ResumeBootstrap) (wire.ResumeStateReceipt, error)
	Refresh(context.Context, port.Caller, wire.RefreshRequest) (wire.RefreshReceipt, error)
	Readiness(context.Context, port.Caller) (wire.Readiness, error)
	ReadinessEvidence(context.Context, port.Caller) (wire.ReadinessEvidence, error)
	Send(context.Context, port.Caller, wire.SendRequest) (wire.SendResponse, error)
	Suspend(context.Context, port.Caller, wire.SuspendRequest) (wire.SuspendReceipt, error)
	VerifyWorkspace(context.Context, port.Caller, wire.ResumeRequest) (wire.ResumeReceipt, error)
	ReadGuard(context.Context, port.Caller, wire.GuardReadRequest) (wire.FixedCreditDenial, error)
	ReadDenial(context.Context, port.Caller, wire.DenialReadRequest) (wire.DenialRecord, error)
	ReadLimitDenial(context.Context, port.Caller, wire.LimitDenialReadRequest) (wire.LimitDenial, error)
	// Healthy makes one authority check.
	Healthy(context.Context) error
}

// Options configures a Server. Only Logger is optional.
type Options struct {
	Host   Host
	Tokens *Tokens
	// Endpoint is the host's configure endpoint. Protected routes answer only under its host and port.
	Endpoint *url.URL
	// Certificate is asked on each TLS handshake.
	Certificate *Certificate
	// Logger gets one line for each failed request. Nil discards.
	Logger *slog.Logger
}

// Server serves a host's routes. Add further ones with [Server.Handle],
// [Server.HandleAnonymous], [Get] or [Post] before the first call of Serve.
type Server struct {
	echo      *echo.Echo
	http      *http.Server
	tokens    *Tokens
	authority string
	log       *slog.Logger
}

// New returns a server with Agentweaver's routes. It does no I/O.
func New(options Options) *Server {
	s := &Server{
		echo:      echo.New(),
		tokens:    options.Tokens,
		authority: wire.NormalHost(options.Endpoint),
		log:       cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
	}
	spares := &unused{conns: map[net.Conn]bool{}}
	s.http = &http.Server{
		ConnState:         spares.track,
		Handler:           s,
		TLSConfig:         &tls.Config{GetCertificate: options.Certificate.Current},
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		IdleTimeout:       idleTimeout,
		// What net/http reports is mostly failed handshakes, which anyone can cause.
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	s.http.RegisterOnShutdown(spares.close)
	s.echo.HTTPErrorHandler = s.refuse
	s.echo.Use(s.recovering)
	s.route(options.Host)
	return s
}

func (s *Server) route(host Host) {
	s.routeHealth(host)
	Post(s, wire.PathConfigure, host.Configure)
	Post(s, wire.PathActivate, host.Activate)
	Post(s, wire.PathResumeState, host.ResumeState)
	Post(s, wire.PathRefresh, host.Refresh)
	Get(s, wire.PathReadiness, host.Readiness)
	Get(s, wire.PathReadinessEvidence, host.ReadinessEvidence)
	Post(s, wire.PathSend, host.Send)
	Post(s, wire.PathSuspend, host.Suspend)
	Post(s, wire.PathWorkspaceResume, host.VerifyWorkspace)
	Post(s, wire.PathGuardRead, host.ReadGuard)
	Post(s, wire.PathDenialRead, host.ReadDenial)
	Post(s, wire.PathLimitDenialRead, host.ReadLimitDenial)
}

// ServeHTTP answers one request.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	s.echo.ServeHTTP(w, r)
}

// Serve speaks TLS on the listener, and returns nil after Shutdown. It may be called for several listeners.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.http.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Shutdown stops listening and lets open requests finish until ctx ends; then it drops their connections.
func (s *Server) Shutdown(ctx context.Context) {
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
}

// recovering gives a caller an error, and the log a stack, where a handler panics.
func (s *Server) recovering(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) (err error) {
		defer func() {
			switch cause := recover(); cause {
			case nil:
			case http.ErrAbortHandler:
				panic(cause)
			default:
				s.log.Error("a handler panicked", "cause", cause, "stack", string(debug.Stack()))
				err = wire.Errorf(wire.CodeExecutionFailed, "the host met an internal error").WithSent(wire.SentUnknown)
			}
		}()
		return next(c)
	}
}

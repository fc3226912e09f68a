// Package door is a fleet's front door. It signs people in, applies their limits, finds the session that a request
// is about, and passes the request on to that session's host under the host's own bearer.
package door

import (
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/labstack/echo/v4"

	"github.com/agenthost/agenthost/cmd/internal/fleet"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/httpapi"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
	"github.com/agenthost/agenthost/transport/server"
)

// storeTimeout is how long the door waits for a database that hangs, before it answers 503.
const storeTimeout = 5 * time.Second

// Options configures a door. All are required.
type Options struct {
	Replica *fleet.Replica
	Owners  *owners.Owners
	// Roots has signed the hosts' certificates.
	Roots *x509.CertPool
	// URL is the origin that people use, and Version the program's. The card gives both.
	URL, Version string
	SignIn       SignIn
	// Rate is how many requests a user may make in a minute, on this replica.
	Rate int
	// Model names the one that the sessions have.
	Model string
	// Priced says that the model has a price, without which no cost can be limited.
	Priced bool
	Logger *slog.Logger
}

// Door is an [http.Handler].
type Door struct {
	options Options
	mux     *http.ServeMux
	hosts   *http.Transport
	limits  *limits
	metrics *metrics
}

// New does no I/O.
func New(options Options) *Door {
	d := &Door{options: options, mux: http.NewServeMux(), hosts: hostTransport(options.Roots), limits: newLimits(options.Rate)}
	d.metrics = newMetrics(d)
	card := a2a.Card(options.URL, options.Version)
	card.Description = "Sandboxed coding agents. A message with no contextId starts a session, and each task is one turn of it."
	d.mux.Handle("GET "+a2asrv.WellKnownAgentCardPath, a2a.ServeCard(card))
	d.handleAnonymous("/", func(http.ResponseWriter, *http.Request) error {
		return wire.Errorf(wire.CodeRouteNotFound, "the server has no such route")
	})
	d.handle(a2a.PathREST+"/", d.serveA2A)
	d.routeHealth()
	d.routeSessions()
	d.routeReports()
	d.routeCheckout()
	d.routeAdministration()
	return d
}

// ServeHTTP answers one request.
func (d *Door) ServeHTTP(w http.ResponseWriter, r *http.Request) { d.mux.ServeHTTP(w, r) }

// Close drops the idle connections to hosts.
func (d *Door) Close() { d.hosts.CloseIdleConnections() }

// Handler answers a user who is signed in, and within their limits. An error that it returns before writing becomes
// the response: a [wire.Error] or an [owners.Refusal] as it is, and any other as a 503. It must bound what it reads.
type Handler func(w http.ResponseWriter, r *http.Request, caller Caller) error

// handle adds a route, by a pattern of [http.ServeMux].
func (d *Door) handle(pattern string, handler Handler) {
	d.handleAnonymous(pattern, func(w http.ResponseWriter, r *http.Request) error {
		caller, err := d.options.SignIn.verify(r)
		if err != nil {
			return err
		}
		leave, err := d.limits.enter(caller.ID())
		if err != nil {
			return err
		}
		defer leave()
		if err := d.admit(r.Context(), caller); err != nil {
			return err
		}
		// A host ends a stream itself when the token expires, and says why. This ends all else.
		end := caller.ExpiresAt.Add(time.Second)
		ctx, cancel := context.WithDeadline(r.Context(), end)
		defer cancel()
		_ = http.NewResponseController(w).SetWriteDeadline(end.Add(time.Second))
		return handler(w, r.WithContext(ctx), caller)
	})
}

// admit fails for a user who has been revoked, or whose token has run out, since they signed in.
func (d *Door) admit(ctx context.Context, caller Caller) error {
	if !time.Now().Before(caller.ExpiresAt) {
		return wire.Errorf(wire.CodeUnauthenticated, "the token has expired")
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	user, err := d.options.Owners.User(ctx, caller.Person)
	if user.Revoked {
		return owners.ErrUserRevoked
	}
	return err
}

func (d *Door) handleAnonymous(pattern string, handler func(http.ResponseWriter, *http.Request) error) {
	d.mux.HandleFunc(pattern, func(raw http.ResponseWriter, r *http.Request) {
		w := echo.NewResponse(raw, nil) // It tells whether anything has been written.
		defer d.metrics.begin(pattern, w)()
		if err := handler(w, r); err != nil && !w.Committed && r.Context().Err() == nil {
			refusal := d.explain(err)
			server.SetRefusalHeaders(w.Header(), refusal)
			body, _ := wire.Encode(refusal.Body()) // A code is ASCII.
			httpapi.Write(w, refusal.Code.Status(), body)
		}
	})
}

var errNoSession = wire.Errorf(wire.CodeSessionNotFound, "there is no such session")

// explain keeps the causes of the server's own failures for its log, since they name its files and addresses.
func (d *Door) explain(err error) *wire.Error {
	if errors.Is(err, owners.ErrNoSession) {
		return errNoSession
	} else if refusal, ok := errors.AsType[*owners.Refusal](err); ok {
		return &wire.Error{Code: refusal.Code, Detail: refusal.Detail}
	} else if known, ok := errors.AsType[*wire.Error](err); ok {
		return known
	} else if !errors.Is(err, context.Canceled) {
		d.options.Logger.Warn("a request failed", "error", err)
	}
	return wire.Errorf(wire.CodeOwnerUnavailable, "the fleet's database is unavailable; try again")
}

// reply sends a value as JSON, unless there is an error, which it returns.
func reply[T any](w http.ResponseWriter, value T, err error) error {
	if err != nil {
		return err
	}
	body, err := wire.Encode(value)
	if err == nil {
		httpapi.Write(w, http.StatusOK, body)
	}
	return err
}

// read decodes a request's body strictly.
func read[T any](r *http.Request) (none T, _ error) {
	r.Body = http.MaxBytesReader(nil, r.Body, wire.MaxBodyBytes)
	body, err := server.ReadJSON(r)
	if err != nil {
		return none, err
	}
	return wire.DecodeRequest[T](body)
}

func (d *Door) routeHealth() {
	d.handleAnonymous("GET "+wire.PathLive, func(w http.ResponseWriter, _ *http.Request) error {
		return reply(w, wire.Health{Status: wire.HealthLive}, nil)
	})
	d.handleAnonymous("GET "+wire.PathReady, func(w http.ResponseWriter, r *http.Request) error {
		// Whoever can be admitted can be served.
		return reply(w, wire.Health{Status: wire.HealthReady}, d.admit(r.Context(), Caller{ExpiresAt: time.Now().Add(storeTimeout)}))
	})
}

// Package httpapi puts the owners' rules on the routes that a host calls. It listens on nothing.
package httpapi

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/spec/wire"
)

// settlingGrace is how long an expired bearer can still settle: a revoked host cannot renew its own.
const settlingGrace = 10 * time.Minute

// Middleware wraps one route of an owner.
type Middleware func(owners.Owner, http.Handler) http.Handler

// Handler serves one owner's routes, each inside wrap.
func Handler(o *owners.Owners, owner owners.Owner, wrap Middleware) http.Handler {
	return serve(o, owner, routes(o)[owner], wrap)
}

// AllOwners serves the routes of all four at one origin.
func AllOwners(o *owners.Owners) http.Handler {
	all := map[string]route{}
	for _, own := range routes(o) {
		maps.Copy(all, own)
	}
	return serve(o, "the fleet", all, unwrapped)
}

func unwrapped(_ owners.Owner, h http.Handler) http.Handler { return h }

func serve(o *owners.Owners, owner owners.Owner, routes map[string]route, wrap Middleware) http.Handler {
	mux := http.NewServeMux()
	for pattern, rt := range routes {
		mux.Handle(pattern, wrap(owner, rt.on(o)))
	}
	mux.Handle("/", wrap(owner, noRoute(owner)))
	return mux
}

func (rt route) on(o *owners.Owners) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req := &request{Request: r, status: http.StatusOK, replyHeader: w.Header()}
		if reply, err := req.answer(o, rt); err != nil {
			WriteError(w, err)
		} else {
			Write(w, req.status, reply)
		}
	}
}

func noRoute(owner owners.Owner) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		WriteError(w, wire.Errorf(wire.CodeRouteNotFound, "%s has no such route", owner))
	}
}

// request is a call on its way through a handler.
type request struct {
	*http.Request
	session     owners.Session // the one that the bearer opens
	status      int            // of a successful reply
	replyHeader http.Header
}

func (r *request) answer(o *owners.Owners, rt route) ([]byte, error) {
	if rt.access == anonymous {
		return rt.handle(r)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, wire.Errorf(wire.CodeUnauthenticated, "the request has no bearer")
	}
	caller, err := o.Issuer.Verify(token)
	if err != nil {
		return nil, wire.Errorf(wire.CodeUnauthenticated, "%w", err)
	}
	if late := time.Since(caller.ExpiresAt); late >= 0 && (rt.access != settling || late >= settlingGrace) {
		return nil, wire.Errorf(wire.CodeUnauthenticated, "the bearer has expired")
	}
	if tenants := r.Header[wire.HeaderTenant]; len(tenants) > 1 || len(tenants) == 1 && tenants[0] != owners.Tenant {
		return nil, wire.Errorf(wire.CodeOwnerDenied, "the actor is not in that tenant")
	}
	if session := r.PathValue("sessionId"); session != "" && session != caller.Session.String() {
		return nil, owners.ErrNoSession
	}
	r.session = o.As(r.Context(), caller)
	return rt.handle(r)
}

// pathID reads a UUID from the path. Anything else reads as the nil UUID, which names nothing.
func (r *request) pathID(name string) wire.UUID {
	id, err := uuid.Parse(r.PathValue(name))
	if err != nil {
		return uuid.Nil
	}
	return id
}

// ReadBody reads a request's body, up to the protocol's limit.
func ReadBody(r *http.Request) ([]byte, error) {
	limit := int64(wire.MaxBodyBytes)
	if strings.HasSuffix(r.Pattern, wire.PatternAttachments) {
		limit = wire.MaxBodyWithAttachments
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, limit))
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, wire.Errorf(wire.CodeBodyTooLarge, "the body has more than %d bytes", tooLarge.Limit)
	} else if err != nil {
		return nil, wire.Errorf(wire.CodeRequestInvalid, "the body was cut short")
	}
	return body, nil
}

// Decode reads a request's body strictly.
func Decode[In any](r *http.Request) (none In, _ error) {
	body, err := ReadBody(r)
	if err != nil {
		return none, err
	}
	return wire.DecodeRequest[In](body)
}

const contentType = "application/json"

// Write sends a reply.
func Write(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has gone will ask again, or not
}

// Error is a failure that has chosen its reply.
type Error struct {
	Status int
	Code   wire.Code
	Detail string
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Detail }

var statuses = map[owners.RefusalKind]int{
	owners.Invalid: http.StatusBadRequest, owners.Denied: http.StatusForbidden,
	owners.Conflict: http.StatusConflict, owners.NotFound: http.StatusNotFound,
}

// WriteError sends the reply to an error. A host retries a 503, so damage, which lasts, gets another status.
func WriteError(w http.ResponseWriter, err error) {
	reply := Error{http.StatusServiceUnavailable, "database_unavailable", wire.AsError(err).HeaderDetail()}
	if chosen, ok := errors.AsType[*Error](err); ok {
		reply = *chosen
	} else if refusal, ok := errors.AsType[*owners.Refusal](err); ok {
		reply = Error{statuses[refusal.Kind], refusal.Code, refusal.Detail}
	} else if known, ok := errors.AsType[*wire.Error](err); ok {
		reply.Status, reply.Code = known.Code.Status(), known.Code
	} else if errors.Is(err, store.ErrDamaged) {
		reply.Status, reply.Code = http.StatusGone, "database_damaged"
	}
	w.Header().Set(wire.HeaderDetail, reply.Detail)
	body, _ := wire.Encode(wire.OwnerErrorBody{Error: reply.Code}) // a code is ASCII
	Write(w, reply.Status, body)
}

package owners

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// settlingGrace is how long an expired bearer can still settle: a revoked host cannot renew its own.
const settlingGrace = 10 * time.Minute

// refusal is an error that has its own reply.
type refusal struct {
	status int
	code   wire.Code
	detail string // never a prompt or a credential
}

func (r *refusal) Error() string { return string(r.code) + ": " + r.detail }

func invalid(detail string) error {
	return &refusal{http.StatusBadRequest, wire.CodeRequestInvalid, detail}
}

func unauthenticated(detail string) error {
	return &refusal{http.StatusUnauthorized, wire.CodeUnauthenticated, detail}
}

func denied(code wire.Code, detail string) error { return &refusal{http.StatusForbidden, code, detail} }

func conflict(code wire.Code, detail string) error {
	return &refusal{http.StatusConflict, code, detail}
}

// codeNotFound is the owners' own: a host reads this reply as "absent", and passes no code on.
const codeNotFound wire.Code = "runtime_record_not_found"

func notFound(detail string) error { return &refusal{http.StatusNotFound, codeNotFound, detail} }

// request is a call on its way through a handler.
type request struct {
	*http.Request
	body         []byte
	bearerExpiry time.Time
	status       int // of a successful reply
	replyHeader  http.Header
}

// handler returns a reply's body, which it may share with other calls.
type handler func(*request) ([]byte, error)

// access is what a route asks of a bearer.
type access int

const (
	authenticated access = iota
	settling             // see settlingGrace
	anonymous
)

type route struct {
	method, pattern string
	access          access
	handle          handler
}

// exchange makes a handler of a function from one wire type to another.
func exchange[In, Out any](handle func(*request, In) (Out, error)) handler {
	return decoded(func(r *request, in In) ([]byte, error) {
		out, err := handle(r, in)
		if err != nil {
			return nil, err
		}
		return wire.Encode(out)
	})
}

func decoded[In any](handle func(*request, In) ([]byte, error)) handler {
	return func(r *request) ([]byte, error) {
		in, err := wire.DecodeRequest[In](r.body)
		if err != nil {
			return nil, err
		}
		return handle(r, in)
	}
}

// durable is exchange for a function that uses the store. Decoding and encoding stay outside the lock.
func durable[In, Out any](s *store, handle func(*request, In) (Out, error)) handler {
	return exchange(func(r *request, in In) (Out, error) {
		return transact(s, func() (Out, error) { return handle(r, in) })
	})
}

func (o *Owners) handler(owner Owner) http.Handler {
	mux := http.NewServeMux()
	serve := func(rt route) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { o.serve(owner, rt, w, r) }
	}
	for _, rt := range o.routes(owner) {
		mux.Handle(rt.method+" "+rt.pattern, serve(rt))
	}
	mux.Handle("/", serve(route{access: anonymous, handle: func(*request) ([]byte, error) {
		return nil, wire.Errorf(wire.CodeRouteNotFound, "%s has no such route", owner)
	}}))
	return mux
}

func (o *Owners) serve(owner Owner, rt route, w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	req := &request{Request: r, status: http.StatusOK, replyHeader: header}
	call := &Call{Owner: owner, Stage: Before, Method: r.Method, Pattern: rt.pattern, Path: r.URL.Path, Header: r.Header}
	hook := *o.hook.Load()
	var err error
	if req.body, err = readBody(w, r); err == nil && hook != nil {
		call.Request = req.body
		err = hook(r.Context(), call)
	}
	if err == nil {
		call.Reply, err = o.answer(owner, rt, req)
		call.Status = req.status
		o.explain(call, header, err)
		if err = nil; hook != nil {
			call.Stage, call.Reply = After, bytes.Clone(call.Reply)
			err = hook(r.Context(), call)
		}
	}
	if errors.Is(err, ErrDrop) {
		panic(http.ErrAbortHandler)
	}
	o.explain(call, header, err)
	time.Sleep(o.opts.Latency)

	header["Cache-Control"], header["Content-Type"] = []string{"no-store"}, []string{"application/json"}
	header["Content-Length"] = []string{strconv.Itoa(len(call.Reply))}
	w.WriteHeader(call.Status)
	_, _ = w.Write(call.Reply) // a caller that has gone will ask again, or not
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.Method == http.MethodGet {
		return nil, nil
	}
	limited := http.MaxBytesReader(w, r.Body, wire.MaxBodyBytes)
	var body []byte
	var err error
	if 0 <= r.ContentLength && r.ContentLength <= wire.MaxBodyBytes {
		body = make([]byte, r.ContentLength)
		_, err = io.ReadFull(limited, body)
	} else {
		body, err = io.ReadAll(limited)
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, wire.Errorf(wire.CodeBodyTooLarge, "the body has more than %d bytes", tooLarge.Limit)
	}
	if err != nil {
		return nil, invalid("the body was cut short")
	}
	return body, nil
}

func (o *Owners) answer(owner Owner, rt route, r *request) ([]byte, error) {
	if o.services[owner].down() {
		return nil, wire.Errorf(wire.CodeOwnerUnavailable, "%s is in an outage drill", owner)
	}
	if err := o.store.failed(); err != nil {
		return nil, err
	}
	if rt.access != anonymous {
		if err := o.authenticate(r, rt.access); err != nil {
			return nil, err
		}
	}
	return rt.handle(r)
}

func (o *Owners) authenticate(r *request, need access) (err error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return unauthenticated("the request has no bearer")
	}
	if r.bearerExpiry, err = o.issuer.expiry(token); err != nil {
		return err
	}
	if late := time.Since(r.bearerExpiry); late >= 0 && (need != settling || late >= settlingGrace) {
		return unauthenticated("the bearer has expired")
	}
	if tenants := r.Header[wire.HeaderTenant]; len(tenants) > 1 || len(tenants) == 1 && tenants[0] != Tenant {
		return denied(wire.CodeOwnerDenied, "the actor is not in that tenant")
	}
	if session := r.PathValue("sessionId"); session != "" && session != o.sessionID {
		return denied(wire.CodeOwnerDenied, "the actor has no such session")
	}
	return nil
}

// explain makes an error, if there is one, the call's reply.
func (o *Owners) explain(call *Call, header http.Header, err error) {
	if err == nil {
		return
	}
	why, ok := errors.AsType[*refusal](err)
	if known, isWire := errors.AsType[*wire.Error](err); isWire {
		why = &refusal{known.Code.Status(), known.Code, known.HeaderDetail()}
	} else if !ok {
		o.opts.Logger.Error("an owner failed", "owner", call.Owner, "route", call.Pattern, "error", err)
		why = &refusal{http.StatusServiceUnavailable, wire.CodeOwnerUnavailable, wire.AsError(err).HeaderDetail()}
	}
	o.opts.Logger.Debug("an owner refused", "owner", call.Owner, "route", call.Pattern, "code", why.code, "detail", why.detail)
	header.Set(wire.HeaderDetail, why.detail)
	call.Status = why.status
	call.Reply, _ = wire.Encode(wire.OwnerErrorBody{Error: why.code}) // a code is ASCII
}

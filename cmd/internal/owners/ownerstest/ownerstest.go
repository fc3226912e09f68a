// Package ownerstest makes the owners misbehave, for tests and for agentctl's drills: it adds latency,
// outages and hooks to their routes, as middleware. The rules and the handlers know nothing of it.
package ownerstest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/httpapi"
	"github.com/agenthost/agenthost/spec/wire"
)

// Drills is what is wrong with the owners now. It is safe for concurrent use.
type Drills struct {
	latency time.Duration
	hook    atomic.Pointer[Hook]
	front   atomic.Pointer[Front]
	outages sync.Map // the time at which each owner's ends
}

// New returns drills to [Drills.Wrap] the routes in. The latency is added to every reply.
func New(latency time.Duration) *Drills {
	d := &Drills{latency: latency}
	d.Intercept(nil)
	return d
}

// Stage is the point in a call at which a [Hook] sees it.
type Stage string

// The two stages of every call.
const (
	Before Stage = "before" // the owner has done nothing yet
	After  Stage = "after"  // what the owner did is on disk, and the reply is yet to be sent
)

// Call is one request to an owner. Its bodies hold credentials and prompts.
type Call struct {
	Owner   owners.Owner
	Stage   Stage
	Method  string
	Pattern string // the route as package wire names it, such as wire.PatternMaterial
	Path    string
	Header  http.Header // the request's
	Request []byte
	Status  int    // at After; a hook may change it
	Reply   []byte // likewise
}

// Hook sees each call twice, as the same *Call, and many calls at once. It holds a call by blocking;
// ctx ends when the caller hangs up or the owners close. It may call the owners.
//
// Returning nil lets the call go on. [ErrDrop] cuts the connection, [Refuse] picks the reply,
// and any other error is a 503 like that of a failed database. A call that fails at [Before] has no effect and no [After].
type Hook func(ctx context.Context, call *Call) error

// ErrDrop from a [Hook] leaves the caller without a reply.
var ErrDrop = errors.New("drop the reply")

// Refuse returns the error with which a [Hook] makes an owner answer with a status and a code.
func Refuse(status int, code wire.Code) error {
	return &httpapi.Error{Status: status, Code: code, Detail: "a hook refused the call"}
}

// Rewrite lets a [Hook] change a successful reply. At [Before] it does nothing.
func Rewrite[Reply any](call *Call, change func(*Reply)) error {
	if call.Status != http.StatusOK {
		return nil
	}
	reply, err := wire.DecodeReply[Reply](call.Reply)
	if err == nil {
		change(&reply)
		call.Reply, err = wire.Encode(reply)
	}
	return err
}

// Intercept sets the hook for the calls that arrive from now on. Nil removes it.
func (d *Drills) Intercept(hook Hook) { d.hook.Store(&hook) }

// Outage makes an owner answer 503 from now on for a duration, in place of any earlier outage. It returns at once.
func (d *Drills) Outage(owner owners.Owner, duration time.Duration) error {
	if !slices.Contains(owners.All(), owner) {
		return fmt.Errorf("there is no owner %q: choose orchestrator, environment, identity or events", owner)
	}
	d.outages.Store(owner, time.Now().Add(duration))
	return nil
}

// Wrap is an [httpapi.Middleware].
func (d *Drills) Wrap(owner owners.Owner, route http.Handler) http.Handler {
	answer := func(w http.ResponseWriter, r *http.Request) {
		if d.down(owner) {
			httpapi.WriteError(w, wire.Errorf(wire.CodeOwnerUnavailable, "%s is in an outage drill", owner))
			return
		}
		route.ServeHTTP(w, r)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if *d.hook.Load() == nil && d.latency == 0 {
			answer(w, r)
			return
		}
		_, pattern, _ := strings.Cut(r.Pattern, " ")
		call := &Call{Owner: owner, Stage: Before, Method: r.Method, Pattern: pattern, Path: r.URL.Path, Header: r.Header}
		err := d.follow(call, w.Header(), r, answer)
		if errors.Is(err, ErrDrop) {
			panic(http.ErrAbortHandler)
		}
		time.Sleep(d.latency)
		if err != nil {
			httpapi.WriteError(w, err)
		} else {
			httpapi.Write(w, call.Status, call.Reply)
		}
	})
}

// follow takes a call through both stages, and holds its reply back.
func (d *Drills) follow(call *Call, header http.Header, r *http.Request, answer http.HandlerFunc) (err error) {
	hook := *d.hook.Load()
	if hook == nil {
		hook = func(context.Context, *Call) error { return nil }
	}
	if call.Request, err = httpapi.ReadBody(r); err != nil {
		return err
	}
	if err := hook(r.Context(), call); err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(call.Request))
	reply := httptest.NewRecorder()
	answer(reply, r)
	maps.Copy(header, reply.Header())
	call.Stage, call.Status, call.Reply = After, reply.Code, reply.Body.Bytes()
	return hook(r.Context(), call)
}

package door

import (
	"context"
	"errors"
	"net/http"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

// The same replies go to whoever names another's session or task.
var (
	errNoContext = wire.Errorf(wire.CodeA2AContextInvalid, "there is no session with that contextId; leave it out to start one")
	errNoTask    = wire.Errorf(wire.CodeTaskNotFound, "there is no such task")
)

func (d *Door) serveA2A(w http.ResponseWriter, r *http.Request, caller Caller) error {
	r.Body = http.MaxBytesReader(nil, r.Body, wire.MaxBodyWithAttachments)
	call, err := a2a.ReadCall(r)
	if err != nil && call.Purpose == a2a.AboutNothing {
		return err
	}
	var local a2a.Host
	if err == nil {
		local, err = d.route(w, r, caller, call)
	}
	if err != nil {
		refusal := d.explain(err)
		if class := refusal.Code.Class(); class == wire.ClassUnavailable || class == wire.ClassUnauthenticated {
			return refusal // JSON-RPC would hide the status, by which proxies and clients know to try again.
		}
		local = a2a.Refusing{Err: refusal}
	}
	if local == nil {
		return nil
	}
	return call.Serve(w, local, port.Caller{ExpiresAt: caller.ExpiresAt})
}

// route has the session's host answer a call, or else returns what answers it here.
func (d *Door) route(w http.ResponseWriter, r *http.Request, caller Caller, call a2a.Call) (a2a.Host, error) {
	if call.Purpose == a2a.ListsTasks && call.ContextID == "" {
		return d.recordsOfUser(r.Context(), caller)
	}
	id, err := d.find(r.Context(), caller, call)
	if err == nil {
		v := Visit{caller, d.options.Owners.Session(r.Context(), id)}
		if call.Purpose != a2a.StartsTask && hostless(v.Session) {
			return d.recordsOf(id), nil
		}
		err = d.forward(w, r, v, r.URL.Path, nil)
	}
	switch {
	case !errors.Is(err, owners.ErrNoSession):
		return nil, err
	case call.Purpose == a2a.StartsTask:
		return nil, errNoContext
	case call.Purpose == a2a.ListsTasks:
		return d.recordsOf(), nil
	default:
		return nil, errNoTask
	}
}

func (d *Door) find(ctx context.Context, caller Caller, call a2a.Call) (wire.UUID, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	switch rules := d.options.Owners; {
	case call.Purpose == a2a.StartsTask && call.ContextID == "":
		return rules.Begin(ctx, caller.Person, call.Task)
	case call.Purpose == a2a.StartsTask:
		return rules.Continue(ctx, caller.ID(), call.ContextID, call.Task)
	case call.Purpose == a2a.ListsTasks:
		return rules.SessionOfContext(ctx, caller.ID(), call.ContextID)
	default:
		return rules.SessionOfTask(ctx, caller.ID(), call.Task)
	}
}

// hostless reports whether a session sleeps, or its hosts fail to start. The records then know all that a host would.
func hostless(session owners.Session) bool {
	status, err := session.Status()
	return err == nil && (status.Keeping == nil || status.Keeping.Failures > 0 && status.Keeping.State != owners.Serving)
}

package door

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/gate/tool/rules"
	"github.com/agenthost/agenthost/spec/wire"
)

// Access is who may use a session's route. To all others the session does not exist.
type Access int

// The kinds of access.
const (
	Creator Access = iota
	CreatorOrAdmin
)

// Visit is a caller, and a session that they may use.
type Visit struct {
	Caller  Caller
	Session owners.Session
}

// handleSession adds a route whose path follows [api.SessionPath]. The handler is as for [Door.handle].
func (d *Door) handleSession(method, path string, access Access, handler func(http.ResponseWriter, *http.Request, Visit) error) {
	d.handle(method+" "+api.PathSessions+"/{session}"+path, func(w http.ResponseWriter, r *http.Request, caller Caller) error {
		id, err := uuid.Parse(r.PathValue("session"))
		if err != nil {
			return errNoSession
		}
		session := d.options.Owners.Session(r.Context(), id)
		if caller.Admin && access == CreatorOrAdmin {
			_, err = session.Listing()
		} else {
			_, err = d.options.Owners.SessionOfContext(r.Context(), caller.ID(), owners.ContextID(id))
		}
		if err != nil {
			return err
		}
		return handler(w, r, Visit{caller, session})
	})
}

func (d *Door) routeSessions() {
	d.handle("POST "+api.PathSessions, d.create)
	d.handle("GET "+api.PathSessions, d.list)
	d.handleSession(http.MethodGet, "", CreatorOrAdmin, func(w http.ResponseWriter, _ *http.Request, v Visit) error {
		listing, err := v.Session.Listing()
		return reply(w, listing, err)
	})
	d.handleSession(http.MethodGet, api.Audit, CreatorOrAdmin, audit)
	d.handleSession(http.MethodPost, api.Delete, CreatorOrAdmin, func(w http.ResponseWriter, r *http.Request, v Visit) error {
		d.options.Logger.Info("deleting a session", "session", v.Session.ID(), "by", v.Caller.Person)
		return reply(w, struct{}{}, d.options.Replica.Delete(r.Context(), v.Session.ID()))
	})
}

func (d *Door) create(w http.ResponseWriter, r *http.Request, caller Caller) error {
	request, err := read[api.CreateRequest](r)
	if err = cmp.Or(err, d.checkCreate(request)); err != nil {
		return err
	}
	id, err := d.options.Owners.Open(r.Context(), caller.Person, request.Key, request.Checkout, request.Terms)
	if err != nil {
		return err
	}
	listing, err := d.options.Owners.Session(r.Context(), id).Listing()
	return reply(w, listing, err)
}

// checkCreate refuses the terms that no host would start with.
func (d *Door) checkCreate(request api.CreateRequest) error {
	texts := slices.Concat(request.Terms.Ask, request.Terms.Deny)
	switch {
	case request.Key == "" || len(request.Key) > api.MaxKeyBytes:
		return wire.Errorf(wire.CodeRequestInvalid, "a session needs a key of 1 to %d bytes, such as a new UUID", api.MaxKeyBytes)
	case len(request.Checkout) > api.MaxCheckoutBytes:
		return wire.Errorf(wire.CodeRequestInvalid, "a checkout's name has at most %d bytes", api.MaxCheckoutBytes)
	case len(texts) > api.MaxRules || len(strings.Join(texts, "")) > api.MaxRulesBytes:
		return wire.Errorf(wire.CodeRequestInvalid, "a session has at most %d rules of its own, of %d bytes in all", api.MaxRules, api.MaxRulesBytes)
	case request.Terms.MaxCost.IsSet() && !d.options.Priced:
		return wire.Errorf(wire.CodePriceRequired, "maxCost cannot be enforced, since the operator has given the model no price")
	}
	for _, text := range texts {
		_, err := rules.ParseList(text)
		if strings.ContainsFunc(text, unicode.IsControl) {
			err = errors.New("it has a control character")
		}
		if err != nil {
			return wire.Errorf(wire.CodeRequestInvalid, "the rule %.300q: %w", text, err)
		}
	}
	return nil
}

func (d *Door) list(w http.ResponseWriter, r *http.Request, caller Caller) error {
	query := r.URL.Query()
	user, badUser := userParameter(r, caller)
	before, badBefore := strconv.ParseInt(cmp.Or(query.Get("before"), "0"), 10, 64)
	limit, badLimit := strconv.Atoi(cmp.Or(query.Get("limit"), "0"))
	switch {
	case badUser != nil:
		return badUser
	case badBefore != nil || badLimit != nil || before < 0 || limit < 0 || limit > api.MaxPageSize:
		return wire.Errorf(wire.CodeRequestInvalid, "before must be a page's next, and limit from 1 to %d", api.MaxPageSize)
	}
	ids, next, err := d.options.Owners.SessionsOf(r.Context(), user, query.Get("checkout"), before, cmp.Or(limit, api.DefaultPageSize))
	if err != nil {
		return err
	}
	if name := query.Get("name"); name != "" {
		ids = slices.DeleteFunc(ids, func(id wire.UUID) bool { return !api.IsNamed(id, name) })
	}
	sessions, err := readEach(r.Context(), d, ids, func(session owners.Session) (api.Session, error) {
		listing, err := session.Listing()
		if errors.Is(err, owners.ErrNoSession) { // It was deleted meanwhile.
			err = nil
		}
		return listing, err
	})
	sessions = slices.DeleteFunc(sessions, func(s api.Session) bool { return s.ID == uuid.Nil })
	return reply(w, api.SessionPage{Sessions: sessions, Next: next}, err)
}

// userParameter returns whom a request is about: the caller, unless an administrator names another.
func userParameter(r *http.Request, caller Caller) (wire.UUID, error) {
	switch user, err := uuid.Parse(cmp.Or(r.URL.Query().Get("user"), uuid.Nil.String())); {
	case err != nil:
		return user, wire.Errorf(wire.CodeRequestInvalid, "user must be a user's ID")
	case user == uuid.Nil || user == caller.ID():
		return caller.ID(), nil
	case !caller.Admin:
		return user, errNotAdmin
	default:
		return user, nil
	}
}

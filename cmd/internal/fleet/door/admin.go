package door

import (
	"context"
	"net/http"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

var errNotAdmin = wire.Errorf(wire.CodeAdministratorRequired, "only an administrator may do this")

func (d *Door) routeAdministration() {
	rules := d.options.Owners
	d.handle("GET "+api.PathDays, func(w http.ResponseWriter, r *http.Request, caller Caller) error {
		user, err := userParameter(r, caller)
		if err != nil {
			return err
		}
		days, err := rules.Days(r.Context(), user)
		return reply(w, days, err)
	})
	d.handle("GET "+api.PathUsers, forAdmin(func(w http.ResponseWriter, r *http.Request, _ Caller) error {
		users, err := rules.Users(r.Context())
		return reply(w, users, err)
	}))
	d.handle("GET "+api.PathMetrics, forAdmin(func(w http.ResponseWriter, r *http.Request, _ Caller) error {
		d.Metrics().ServeHTTP(w, r)
		return nil
	}))
	d.handle("POST "+api.PathRevoke, forAdmin(d.changeUser("revoked a user", rules.RevokeUser)))
	d.handle("POST "+api.PathRestore, forAdmin(d.changeUser("restored a user", rules.RestoreUser)))
}

func forAdmin(handler Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request, caller Caller) error {
		if !caller.Admin {
			return errNotAdmin
		}
		return handler(w, r, caller)
	}
}

func (d *Door) changeUser(done string, change func(context.Context, owners.Person) error) Handler {
	return func(w http.ResponseWriter, r *http.Request, caller Caller) error {
		person, err := read[owners.Person](r)
		switch {
		case err != nil:
			return err
		case person.Issuer == "" || person.Subject == "":
			return wire.Errorf(wire.CodeRequestInvalid, "a user is an issuer and a subject")
		}
		if err := change(r.Context(), person); err != nil {
			return err
		}
		d.options.Logger.Info(done, "user", person, "by", caller.Person)
		user, err := d.options.Owners.User(r.Context(), person)
		return reply(w, user, err)
	}
}

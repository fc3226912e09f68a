package ownerstest

import (
	"net/http"

	"github.com/agenthost/agenthost/cmd/internal/owners"
)

// Front answers a request in an owner's place, and may use that owner's routes to do so. Package strict has one.
type Front func(owner string, routes http.Handler, w http.ResponseWriter, r *http.Request)

// SetFront gives the calls that arrive from now on to a front.
func (d *Drills) SetFront(front Front) { d.front.Store(&front) }

// Behind puts all of an owner's routes behind the front, if there is one.
func (d *Drills) Behind(owner owners.Owner, routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if front := d.front.Load(); front != nil {
			(*front)(string(owner), routes, w, r)
		} else {
			routes.ServeHTTP(w, r)
		}
	})
}

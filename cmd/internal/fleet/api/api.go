// Package api is the paths and bodies that a fleet's front door has beside A2A. Each takes a user's bearer.
// Replies and refusals have the form of a host's, so package client can call them.
package api

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// The routes.
const (
	// PathSessions is POST CreateRequest → Session, and GET → SessionPage.
	PathSessions = "/fleet/v1/sessions"
	// Delete (POST → {}) and Audit (GET → []wire.AuditEntry) follow [SessionPath], which alone is GET → Session.
	// With ?after=N, Audit gives the page that follows N entries, which is empty at the end.
	Delete = "/delete"
	Audit  = "/audit"

	// PathUsers is GET → []owners.UserReport, and PathDays GET ?user=ID → []owners.DaySpending. All below but PathDays are for administrators.
	PathUsers = "/fleet/v1/users"
	PathDays  = PathUsers + "/days"
	// PathRevoke and PathRestore are POST owners.Person → owners.User.
	PathRevoke  = PathUsers + "/revoke"
	PathRestore = PathUsers + "/restore"
	PathMetrics = "/metrics"
)

// SessionPath is where one session's routes begin.
func SessionPath(id wire.UUID) string { return PathSessions + "/" + id.String() }

// OnHost is what follows [SessionPath] to reach a host's route for a seed or for changes, such as [wire.PathPatch].
// The others are [wire.PathSeed], [wire.PathChanges] and [wire.PathCheckpoints]. Only the session's creator may call them.
func OnHost(path string) string { return strings.TrimPrefix(path, "/runtime/v1") }

// The limits of a request.
const (
	MaxKeyBytes      = 256
	MaxCheckoutBytes = 5 << 10
	MaxRules         = 256
	MaxRulesBytes    = 32 << 10
	DefaultPageSize  = 50
	MaxPageSize      = 500
)

type (
	// Session describes one. Messages name it by its ContextID.
	Session = owners.Listing
	// Terms narrow the operator's: rules are added, the lower budget holds, and ReadOnly leaves only the tools that read files and skills.
	Terms = owners.Narrowing
)

// CreateRequest makes a session that sleeps until it is needed.
type CreateRequest struct {
	// Key is the caller's choice. A repeat with the same key and terms finds the same session.
	Key   string `json:"key"`
	Terms Terms  `json:"terms,omitzero"`
	// Checkout is the user's name for where its files will come from. With one, it takes no message until it has a seed.
	Checkout string `json:"checkout,omitzero"`
}

// SessionPage has the newest session first.
type SessionPage struct {
	Sessions []Session `json:"sessions"`
	// Next is the parameter "before" of the next page, if there is one.
	Next int64 `json:"next,omitzero"`
}

// ListQuery selects a page. It may be zero.
type ListQuery struct {
	// User is for an administrator who lists another's sessions.
	User wire.UUID
	// Checkout selects the sessions that have its files, unless it is "".
	Checkout string
	// Name leaves on the page only what [IsNamed] so, unless it is "". Such a page may be empty and still have a next.
	Name   string
	Before int64
	Limit  int
}

// ShortName is the start of a session's ID, as long as that of a local conversation.
func ShortName(id wire.UUID) string { return id.String()[:8] }

// IsNamed reports whether name is a session's [ShortName] or its context ID.
func IsNamed(id wire.UUID, name string) bool {
	return strings.EqualFold(name, ShortName(id)) || name == owners.ContextID(id)
}

// Create makes a session, or finds the one that the request made before.
func Create(ctx context.Context, c *client.Client, request CreateRequest) (Session, error) {
	return client.Post[Session](ctx, c, PathSessions, request)
}

// List reads a page of sessions.
func List(ctx context.Context, c *client.Client, q ListQuery) (SessionPage, error) {
	query := url.Values{
		"user": {q.User.String()}, "checkout": {q.Checkout}, "name": {q.Name}, "before": {strconv.FormatInt(q.Before, 10)}, "limit": {strconv.Itoa(q.Limit)},
	}
	return client.Get[SessionPage](ctx, c, PathSessions+"?"+query.Encode())
}

// ListAll reads every page of a query.
func ListAll(ctx context.Context, c *client.Client, q ListQuery) (all []Session, _ error) {
	for q.Limit = MaxPageSize; ; {
		page, err := List(ctx, c, q)
		if all, q.Before = append(all, page.Sessions...), page.Next; err != nil || page.Next == 0 {
			return all, err
		}
	}
}

// Get describes one session.
func Get(ctx context.Context, c *client.Client, id wire.UUID) (Session, error) {
	return client.Get[Session](ctx, c, SessionPath(id))
}

// Remove deletes a session, and returns once its content and its volume are gone.
func Remove(ctx context.Context, c *client.Client, id wire.UUID) error {
	_, err := client.Post[struct{}](ctx, c, SessionPath(id)+Delete, struct{}{})
	return err
}

// ReadyFile is the name of the file, in a server's folder, that has its [Ready].
const ReadyFile = "fleet.json"

// Ready tells where a server's front door is.
type Ready struct {
	Version int    `json:"version"`
	URL     string `json:"url"`
	// CAFile is left out if the door has the operator's own certificate.
	CAFile string `json:"caFile,omitzero"`
}

// Package owners is the rules of Orchestrator, Environment, Identity and Events, for people who
// have no Agentweaver installation. Each rule is a method of [Tx], a transaction on one session.
// Nothing is remembered between two transactions, so any number of processes may share a store.
//
// Package httpapi puts the rules on the routes that a host calls. The methods of [Session] are
// the control plane, which is on no route: they register hosts, make the requests that
// Orchestrator sends to them, and read the records. A host starts with [Session.Register] and [Session.Bootstrap].
//
// They are less than Agentweaver's. Orchestrator runs no workflow: it prepares a dispatch when it first sees
// the ID, and allows every known action within the limits. Identity has one tenant. Events prices only what
// Copilot reports. They lack authorize-content, pod-observation and the denials of turn and tool limits.
package owners

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/spec/wire"
)

// Owner names one of the four.
type Owner string

// The owners.
const (
	Orchestrator Owner = "orchestrator"
	Environment  Owner = "environment"
	Identity     Owner = "identity"
	Events       Owner = "events"
)

// All lists the owners.
func All() []Owner { return []Owner{Orchestrator, Environment, Identity, Events} }

// Owners is the rules, on a store. To read records, Store is enough.
type Owners struct {
	Store store.Store
	// Issuer signs the bearers.
	Issuer *pki.Issuer
	// Orchestrator is the origin at which hosts reach it.
	Orchestrator string
	Options      Options
}

// Session is one session, for the length of a request or another piece of work. It is safe for concurrent use.
type Session struct {
	owners *Owners
	ctx    context.Context
	id     wire.UUID
	caller *pki.Claims // nil for the control plane
	claim  *wire.UUID  // nil unless the session is a replica's
	// observed is the sandbox of the hosts that it registers.
	observed Observation
}

// Session returns a session for the control plane. Its methods fail once ctx has ended.
func (o *Owners) Session(ctx context.Context, id wire.UUID) Session {
	return Session{owners: o, ctx: ctx, id: id}
}

// As returns the one session that a bearer opens.
func (o *Owners) As(ctx context.Context, caller pki.Claims) Session {
	return Session{owners: o, ctx: ctx, id: caller.Session, caller: &caller}
}

// ID is the session's.
func (s Session) ID() wire.UUID { return s.id }

// Create starts a session for an actor, and returns its ID.
func (o *Owners) Create(ctx context.Context, actor wire.UUID) (wire.UUID, error) {
	id := uuid.New()
	return id, o.Store.Update(ctx, id, func(records store.Tx) error {
		tx := Tx{records: records, session: session{ID: id.String(), ActorID: actor, Lifecycle: 1}}
		tx.saveSession()
		return tx.failure
	})
}

// Sessions lists the IDs of the sessions.
func (o *Owners) Sessions(ctx context.Context) ([]wire.UUID, error) {
	all, err := o.Store.Firsts(ctx, store.Table(sessions))
	return slices.Collect(maps.Keys(all)), err
}

// IssueBearer signs a bearer for the session's actor, good at its host and at every owner.
// A lifetime of 0 is [Options.BearerLifetime]; a negative one makes an expired bearer.
func (s Session) IssueBearer(lifetime time.Duration) (pki.Bearer, error) {
	return View(s, func(tx *Tx) (pki.Bearer, error) {
		return tx.Issuer.Issue(tx.session.ActorID, s.id, cmp.Or(lifetime, tx.Options.BearerLifetime, defaultLifetime))
	})
}

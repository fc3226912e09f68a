package owners

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// session is one conversation, across all its hosts.
type session struct {
	ID             string      `json:"id"`
	ActorID        wire.UUID   `json:"actorId"`
	Fence          int64       `json:"fence"`          // of the latest instance
	Lifecycle      int64       `json:"lifecycle"`      // rises with each resume
	DataGeneration int64       `json:"dataGeneration"` // of the workspace; rises with each suspension
	Suspension     *suspension `json:"suspension,omitzero"`
	Deleted        bool        `json:"deleted,omitzero"`
	// Owned says that the actor is a [User] of a fleet.
	Owned bool `json:"owned,omitzero"`
	// Host is the current instance. It is kept here, so that an authority check reads one record.
	Host *instance `json:"host,omitzero"`
}

func (tx *Tx) saveSession() { sessions.put(tx, uuid.Nil, tx.session) }

// instance is one registered host.
type instance struct {
	Registration wire.Registration `json:"registration"`
	CreatedAt    wire.Time         `json:"createdAt"`
	Workspace    string            `json:"workspace"`
	SkillsTag    string            `json:"skillsTag"`
	Observed     Observation       `json:"observed,omitzero"`

	Revoked  []Authority        `json:"revoked,omitzero"`
	Released bool               `json:"released,omitzero"` // the host gave its observe grant back
	Changed  *wire.Registration `json:"changed,omitzero"`  // what readers see; usage is still settled under the one delivered

	Configure heldGrant        `json:"configure,omitzero"`
	Observe   heldGrant        `json:"observe,omitzero"`
	Rotated   heldGrant        `json:"rotated,omitzero"` // the observe grant's previous revision
	Model     *wire.ModelGrant `json:"model,omitzero"`

	Admitted bool                 `json:"admitted,omitzero"` // some turn was, so there may be usage
	Suspend  *wire.SuspendRequest `json:"suspend,omitzero"`
}

func (in *instance) id() wire.UUID { return in.Registration.RuntimeInstanceID }

func (in *instance) lost(a Authority) bool { return slices.Contains(in.Revoked, a) }

func (in *instance) revoke(a Authority) {
	if !in.lost(a) {
		in.Revoked = append(in.Revoked, a)
	}
}

// names reports whether a request's claims are this instance's.
func (in *instance) names(id wire.UUID, revision, fence int64) bool {
	return id == in.id() && revision == in.Registration.Revision && fence == in.Registration.Binding.ExecutionFence
}

func (tx *Tx) save(in *instance) {
	if in == tx.session.Host {
		tx.saveSession()
	} else {
		instances.put(tx, in.id(), *in)
	}
}

// retire shuts the current instance out, if there is one, and saves the session. The instance can still settle.
func (tx *Tx) retire() {
	if in := tx.session.Host; in != nil {
		tx.session.Host = nil
		in.revoke(Registration)
		tx.save(in)
	}
	tx.saveSession()
}

// published is the registration as it reads now.
func (in *instance) published() wire.Registration {
	registration := *cmp.Or(in.Changed, &in.Registration)
	if in.lost(Registration) {
		registration.State = wire.RegistrationRevoked
	}
	return registration
}

// anyInstance returns an instance even if it has been retired. One that is not found is zero.
func (tx *Tx) anyInstance(id wire.UUID) (*instance, bool) {
	if in := tx.session.Host; in != nil && in.id() == id {
		return in, true
	}
	in, found := instances.get(tx, id)
	in.revoke(Registration)
	return &in, found
}

// registered returns an instance whose registration holds.
func (tx *Tx) registered(id wire.UUID) (*instance, error) {
	in := tx.session.Host
	if in == nil || in.id() != id || in.lost(Registration) || expired(in.Registration.ExpiresAt) {
		return nil, denied(wire.CodeRegistrationUnavailable, "the registration is unknown, replaced, revoked or expired")
	}
	return in, nil
}

// authorized returns an instance that has lost no authority. In an update, that holds until it ends.
func (tx *Tx) authorized(id wire.UUID) (*instance, error) {
	in, err := tx.registered(id)
	switch {
	case err != nil:
		return nil, err
	case in.Changed != nil:
		return nil, denied(wire.CodeRegistrationStale, "the registration has changed since it was delivered")
	case len(in.Revoked) > 0:
		return nil, in.Revoked[0].refusal()
	case in.Released:
		return nil, Observe.refusal()
	}
	return in, nil
}

// serving is an instance that has registered its source.
type serving struct {
	*instance
	Source wire.SourceReceipt
}

func (tx *Tx) withSource(in *instance) (serving, error) {
	source, found := sources.get(tx, in.id())
	if !found {
		return serving{}, denied(wire.CodeUsageSourceUnavailable, "the instance has not registered its source")
	}
	return serving{in, source}, nil
}

// servingAs returns an authorized instance with its source, given a request's claims.
func (tx *Tx) servingAs(id wire.UUID, revision, fence int64) (none serving, _ error) {
	in, err := tx.authorized(id)
	switch {
	case err != nil:
		return none, err
	case !in.names(id, revision, fence):
		return none, denied(wire.CodeRegistrationStale, "the registration's revision or fence is not the current one")
	case expired(in.Observe.Grant.ExpiresAt):
		return none, denied(wire.CodeCredentialUnavailable, "the instance holds no live observe grant")
	}
	return tx.withSource(in)
}

// observer returns an authorized instance, given its current observe grant.
func (tx *Tx) observer(auth wire.Auth) (*instance, error) {
	in, err := tx.authorized(auth.RuntimeInstanceID)
	if err != nil {
		return nil, err
	}
	return in, in.Observe.check(auth)
}

// sourced is observer for the calls that need a registered source.
func (tx *Tx) sourced(auth wire.Auth) (serving, error) {
	in, err := tx.observer(auth)
	if err != nil {
		return serving{}, err
	}
	return tx.withSource(in)
}

// settler returns the instance that holds or held an observe grant, whatever has become of its authority.
func (tx *Tx) settler(auth wire.Auth) (*instance, error) {
	in, _ := tx.anyInstance(auth.RuntimeInstanceID)
	if !in.Observe.heldBy(auth) && !in.Rotated.heldBy(auth) {
		return in, errNotHeld
	}
	return in, nil
}

func now() wire.Time { return wire.NewTime(time.Now()) }

func expired(t wire.Time) bool { return !t.After(now()) }

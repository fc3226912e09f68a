package owners

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// session is the one conversation of a folder, across all its hosts.
type session struct {
	ID             string      `json:"id"`
	ActorID        wire.UUID   `json:"actorId"`
	Fence          int64       `json:"fence"`          // of the latest instance
	Lifecycle      int64       `json:"lifecycle"`      // rises with each resume
	DataGeneration int64       `json:"dataGeneration"` // of the workspace; rises with each suspension
	Suspension     *suspension `json:"suspension,omitzero"`
}

func (o *Owners) saveSession() { sessions.put(o.store, uuid.Nil, o.session) }

// instance is one registered host. Views share what it points to, so replace such members; never change them.
type instance struct {
	Registration wire.Registration `json:"registration"`
	CreatedAt    wire.Time         `json:"createdAt"`
	Revoked      []Authority       `json:"revoked,omitzero"`

	Configure heldGrant        `json:"configure,omitzero"`
	Observe   heldGrant        `json:"observe,omitzero"`
	Rotated   heldGrant        `json:"rotated,omitzero"` // the observe grant's previous revision
	Model     *wire.ModelGrant `json:"model,omitzero"`

	Source   *wire.SourceReceipt   `json:"source,omitzero"`
	Admitted bool                  `json:"admitted,omitzero"` // some turn was, so there may be usage
	Suspend  *wire.SuspendRequest  `json:"suspend,omitzero"`
	Resume   *wire.ResumeBootstrap `json:"resume,omitzero"`
}

func (in *instance) id() wire.UUID { return in.Registration.RuntimeInstanceID }

func (in *instance) lost(a Authority) bool { return slices.Contains(in.Revoked, a) }

func (in *instance) revoke(a Authority) {
	if !in.lost(a) {
		in.Revoked = append(slices.Clip(in.Revoked), a)
	}
}

// names reports whether a request's claims are this instance's.
func (in *instance) names(id wire.UUID, revision, fence int64) bool {
	return id == in.id() && revision == in.Registration.Revision && fence == in.Registration.Binding.ExecutionFence
}

// view is the current instance with the replies to an authority check, ready to send. It never changes.
// Before the first registration it is zero.
type view struct {
	instance
	replies struct{ registration, placement, observe, model []byte }
	skills  *skillsReply
}

// save stores an instance and, if it is the current one, shows it to readers.
func (o *Owners) save(in instance) {
	instances.put(o.store, in.id(), in)
	if in.id() == o.current.Load().id() {
		o.show(in)
	}
}

// show makes an instance the current one.
func (o *Owners) show(in instance) {
	old, next := o.current.Load(), &view{instance: in}
	keep := func(body []byte, err error) []byte {
		o.store.ok(err)
		return body
	}
	next.replies.registration = keep(wire.Encode(in.published()))
	next.replies.placement = keep(wire.Encode(o.readiness(&in)))
	next.replies.observe = keep(wire.Encode(in.Observe.Grant))
	next.replies.model = keep(wire.Encode(in.Model))
	next.skills = old.skills
	if old.id() != in.id() || old.lost(Skills) != in.lost(Skills) {
		body := keep(wire.Encode(o.skillSet(&in)))
		next.skills = &skillsReply{body: body, tag: `"` + uuid.NewString() + `"`}
	}
	o.current.Store(next)
}

// published is the registration as it reads now.
func (in *instance) published() wire.Registration {
	registration := in.Registration
	if in.lost(Registration) {
		registration.State = wire.RegistrationRevoked
	}
	return registration
}

// anyInstance returns an instance even if it has been replaced. It belongs inside store.do.
func (o *Owners) anyInstance(id wire.UUID) (instance, bool) {
	if v := o.current.Load(); v.id() == id {
		return v.instance, id != uuid.Nil
	}
	in, found := instances.get(o.store, id)
	in.revoke(Registration)
	return in, found
}

// registered returns the view of an instance whose registration holds.
func (o *Owners) registered(id wire.UUID) (*view, error) {
	v := o.current.Load()
	if v.id() != id || v.lost(Registration) || expired(v.Registration.ExpiresAt) {
		return nil, denied(wire.CodeRegistrationUnavailable, "the registration is unknown, replaced, revoked or expired")
	}
	return v, nil
}

// authorized returns the view of an instance that has lost no authority. Inside store.do, that holds until the step ends.
func (o *Owners) authorized(id wire.UUID) (*view, error) {
	v, err := o.registered(id)
	if err == nil && len(v.Revoked) > 0 {
		return nil, v.Revoked[0].refusal()
	}
	return v, err
}

// servingAs returns the view of an authorized instance that has registered its source, given a request's claims.
func (o *Owners) servingAs(id wire.UUID, revision, fence int64) (*view, error) {
	v, err := o.authorized(id)
	switch {
	case err != nil:
		return nil, err
	case !v.names(id, revision, fence):
		return nil, denied(wire.CodeRegistrationStale, "the registration's revision or fence is not the current one")
	case expired(v.Observe.Grant.ExpiresAt):
		return nil, denied(wire.CodeCredentialUnavailable, "the instance holds no live observe grant")
	case v.Source == nil:
		return nil, errNoSource
	}
	return v, nil
}

// observer returns the view of an authorized instance, given its current observe grant.
func (o *Owners) observer(auth wire.Auth) (*view, error) {
	v, err := o.authorized(auth.RuntimeInstanceID)
	if err != nil {
		return nil, err
	}
	return v, v.Observe.check(auth)
}

// sourced is observer for the calls that need a registered source.
func (o *Owners) sourced(auth wire.Auth) (*view, error) {
	v, err := o.observer(auth)
	if err == nil && v.Source == nil {
		return nil, errNoSource
	}
	return v, err
}

// settler returns the instance that holds or held an observe grant, whatever has become of its authority.
func (o *Owners) settler(auth wire.Auth) (instance, error) {
	in, _ := o.anyInstance(auth.RuntimeInstanceID)
	if !in.Observe.heldBy(auth) && !in.Rotated.heldBy(auth) {
		return in, errNotHeld
	}
	return in, nil
}

var errNoSource = denied(wire.CodeUsageSourceUnavailable, "the instance has not registered its source")

func now() wire.Time { return wire.NewTime(time.Now()) }

func expired(t wire.Time) bool { return !t.After(now()) }

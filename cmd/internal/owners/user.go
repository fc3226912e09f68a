package owners

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// Person is who a token says that its bearer is.
type Person struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
}

// ID names the person's partition of the store, and is the actor of their sessions.
func (p Person) ID() wire.UUID {
	return wire.DeriveUUID("agenthost.owners.user.v1", p.Issuer, p.Subject)
}

// User is what a fleet knows of a person. It has a record from their first session, or from their revocation.
type User struct {
	ID wire.UUID `json:"id"`
	Person
	// Sessions leaves out the deleted ones, and Spent does not.
	Sessions int           `json:"sessions"`
	Spent    wire.Spending `json:"spent"`
	Revoked  bool          `json:"revoked"`
}

// users has one record, under the nil UUID in the user's partition.
const users table[User] = "user"

// ErrUserRevoked is the answer to all that a revoked user asks.
var ErrUserRevoked = denied(wire.CodeUserRevoked, "an administrator has revoked this user")

// join runs a rule on another partition's records.
func (tx *Tx) join(partition wire.UUID, rule func()) {
	own := tx.records
	defer func() { tx.records = own }()
	if tx.failure == nil {
		tx.records, tx.failure = own.Join(partition)
	}
	rule()
}

// withUser runs a rule on the records of the session's user, if it has one.
func (tx *Tx) withUser(rule func(User)) {
	if tx.session.Owned {
		tx.join(tx.session.ActorID, func() {
			user, _ := users.get(tx, uuid.Nil)
			rule(user)
		})
	}
}

func (tx *Tx) userRevoked() (revoked bool) {
	tx.withUser(func(user User) { revoked = user.Revoked })
	return revoked
}

// user is for a transaction on the person's partition.
func (tx *Tx) user(p Person) User {
	user, _ := users.get(tx, uuid.Nil)
	user.ID, user.Person = p.ID(), p
	return user
}

// User returns a person's record, which is empty if they have none.
func (o *Owners) User(ctx context.Context, p Person) (user User, _ error) {
	err := o.inPartition(ctx, o.Store.View, p.ID(), func(tx *Tx) { user = tx.user(p) })
	return user, err
}

// UserReport is a user, and what they have spent today.
type UserReport struct {
	User
	Today wire.Spending `json:"today"`
}

// Users lists all who have a record, by subject.
func (o *Owners) Users(ctx context.Context) ([]UserReport, error) {
	known, err := users.firsts(ctx, o)
	if err != nil {
		return nil, err
	}
	all := make([]UserReport, 0, len(known))
	err = o.inPartition(ctx, o.Store.View, uuid.Nil, func(tx *Tx) {
		for id, user := range known {
			tx.join(id, func() { all = append(all, UserReport{user, tx.day(now()).Spending}) })
		}
	})
	slices.SortFunc(all, func(a, b UserReport) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Issuer, b.Issuer))
	})
	return all, err
}

// RestoreUser undoes [Owners.RevokeUser]. Their sessions are as they were left.
func (o *Owners) RestoreUser(ctx context.Context, p Person) error { return o.setRevoked(ctx, p, false) }

// RevokeUser shuts a person out. From its return, no host of theirs has authority, and no new one is registered.
func (o *Owners) RevokeUser(ctx context.Context, p Person) error {
	if err := o.setRevoked(ctx, p, true); err != nil {
		return err
	}
	awake, err := o.Claims(ctx)
	if err != nil {
		return err
	}
	err = o.inPartition(ctx, o.Store.View, p.ID(), func(tx *Tx) {
		maps.DeleteFunc(awake, func(id wire.UUID, _ Keeping) bool { return !tx.owns(id) })
	})
	for id := range awake {
		err = errors.Join(err, o.Session(ctx, id).change((*Tx).shutOut))
	}
	return err
}

// shutOut revokes the session's host, and ends the need for one, which its keeper notices.
func (tx *Tx) shutOut() error {
	if in := tx.session.Host; in != nil {
		in.revoke(Registration)
		tx.save(in)
	}
	if k, kept := keepings.get(tx, uuid.Nil); kept {
		k.Wanted = wire.Time{}
		keepings.put(tx, uuid.Nil, k)
	}
	return nil
}

func (o *Owners) setRevoked(ctx context.Context, p Person, revoked bool) error {
	return o.inPartition(ctx, o.Store.Update, p.ID(), func(tx *Tx) {
		user := tx.user(p)
		user.Revoked = revoked
		users.put(tx, uuid.Nil, user)
	})
}

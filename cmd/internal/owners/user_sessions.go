package owners

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// Narrowing is what a user adds to the operator's terms, for the whole life of one session.
type Narrowing struct {
	Ask  []string `json:"ask,omitempty"`
	Deny []string `json:"deny,omitempty"`
	wire.Budget
	ReadOnly bool `json:"readOnly,omitzero"`
}

func (n Narrowing) equal(other Narrowing) bool {
	return slices.Equal(n.Ask, other.Ask) && slices.Equal(n.Deny, other.Deny) && n.Budget == other.Budget && n.ReadOnly == other.ReadOnly
}

// ownedSession is a user's note of a session.
type ownedSession struct {
	ID        wire.UUID  `json:"id"`
	CreatedAt wire.Time  `json:"createdAt"`
	State     ownedState `json:"state,omitzero"`
	Checkout  string     `json:"checkout,omitzero"`
}

const (
	narrowings table[Narrowing] = "narrowing" // one record, under the nil UUID

	// These are in the user's partition.
	userSessions table[ownedSession] = "user-sessions" // by contextKey
	userTasks    table[wire.UUID]    = "user-tasks"    // the session of each, by message ID
)

// ErrOtherSession means that a message's ID is taken. A task has that ID, so it must be unique among all of a user's sessions.
var ErrOtherSession = conflict(wire.CodeA2AMessageConflict, "the message ID was used in another session, or in one that is deleted")

var errAwaitsSeed = conflict(wire.CodeSeedConflict, "the files of the session's checkout have not arrived")

func contextKey(contextID string) wire.UUID {
	return wire.DeriveUUID("agenthost.owners.context.v1", contextID)
}

// ContextID is a session's name in A2A.
func ContextID(id wire.UUID) string { return session{ID: id.String()}.contextID() }

// inContext is for a transaction on a user's partition, as is owns.
func (tx *Tx) inContext(contextID string) (id wire.UUID, found bool) {
	owned, found := userSessions.get(tx, contextKey(contextID))
	return owned.ID, found && owned.State != ownedDeleted
}

func (tx *Tx) owns(id wire.UUID) bool {
	_, found := tx.inContext(ContextID(id))
	return found
}

// noteOf is for a transaction on a session's partition.
func (tx *Tx) noteOf(user, id wire.UUID) (owned ownedSession) {
	tx.join(user, func() { owned, _ = userSessions.get(tx, contextKey(ContextID(id))) })
	return owned
}

// Open creates a session for a person, or finds the one that the same key has created.
// With a checkout, it takes no message until [Owners.Seeded].
func (o *Owners) Open(ctx context.Context, p Person, key, checkout string, narrowing Narrowing) (id wire.UUID, verdict error) {
	id = wire.DeriveUUID("agenthost.owners.session-by-key.v1", p.ID().String(), key)
	err := o.inPartition(ctx, o.Store.Update, id, func(tx *Tx) {
		earlier, found := sessions.get(tx, uuid.Nil)
		if stored, _ := narrowings.get(tx, uuid.Nil); !found {
			verdict = tx.open(id, p, checkout, narrowing)
		} else if earlier.Deleted || !stored.equal(narrowing) || tx.noteOf(p.ID(), id).Checkout != checkout {
			verdict = conflict(wire.CodeSessionConflict, "the key has made a session with other terms or another checkout, or one that is deleted")
		}
	})
	return id, cmp.Or(err, verdict)
}

// open writes nothing if it refuses.
func (tx *Tx) open(id wire.UUID, p Person, checkout string, narrowing Narrowing) (verdict error) {
	tx.session = session{ID: id.String(), ActorID: p.ID(), Lifecycle: 1, Owned: true}
	tx.join(p.ID(), func() {
		user := tx.user(p)
		if most := tx.Options.UserSessions; most != 0 && user.Sessions >= most {
			verdict = denied(wire.CodeSessionLimitReached, fmt.Sprintf("a user may have %d sessions; delete one", most))
			return
		}
		user.Sessions++
		users.put(tx, uuid.Nil, user)
		owned := ownedSession{ID: id, CreatedAt: now(), State: ownedOpen, Checkout: checkout}
		if checkout != "" {
			owned.State = ownedUnseeded
		}
		userSessions.put(tx, contextKey(ContextID(id)), owned)
	})
	if verdict == nil {
		tx.saveSession()
		narrowings.put(tx, uuid.Nil, narrowing)
	}
	return verdict
}

// disown is the user's part of a deletion.
func (tx *Tx) disown() {
	tx.withUser(func(user User) {
		key := contextKey(tx.session.contextID())
		if owned, _ := userSessions.get(tx, key); owned.take(ownedDelete) {
			owned.Checkout, user.Sessions = "", user.Sessions-1
			userSessions.put(tx, key, owned)
			users.put(tx, uuid.Nil, user)
		}
	})
}

// Seeded notes that one of a user's sessions has its files. It fails with [ErrNoSession].
func (o *Owners) Seeded(ctx context.Context, user, id wire.UUID) error {
	verdict, key := ErrNoSession, contextKey(ContextID(id))
	err := o.inPartition(ctx, o.Store.Update, user, func(tx *Tx) {
		if owned, found := userSessions.get(tx, key); found && owned.take(ownedSeed) {
			verdict = nil
			userSessions.put(tx, key, owned)
		}
	})
	return cmp.Or(err, verdict)
}

// Begin returns the session for a message that names none: the one that has its ID already, or else a new one.
func (o *Owners) Begin(ctx context.Context, p Person, message wire.UUID) (id wire.UUID, verdict error) {
	fresh := wire.DeriveUUID("agenthost.owners.session-by-message.v1", p.ID().String(), message.String())
	err := o.inPartition(ctx, o.Store.Update, fresh, func(tx *Tx) {
		var known bool
		tx.join(p.ID(), func() {
			if id, known = userTasks.get(tx, message); known && !tx.owns(id) {
				verdict = ErrOtherSession
			}
		})
		if known {
			return
		}
		if id, verdict = fresh, tx.open(fresh, p, "", Narrowing{}); verdict == nil {
			tx.join(p.ID(), func() { userTasks.put(tx, message, id) })
		}
	})
	return id, cmp.Or(err, verdict)
}

// Continue notes that a message belongs to one of a user's sessions, and returns that. It fails with [ErrNoSession].
func (o *Owners) Continue(ctx context.Context, user wire.UUID, contextID string, message wire.UUID) (id wire.UUID, verdict error) {
	err := o.inPartition(ctx, o.Store.Update, user, func(tx *Tx) {
		owned, found := userSessions.get(tx, contextKey(contextID))
		id = owned.ID
		switch earlier, known := userTasks.get(tx, message); {
		case !found || owned.State == ownedDeleted:
			verdict = ErrNoSession
		case owned.State == ownedUnseeded:
			verdict = errAwaitsSeed
		case !known:
			userTasks.put(tx, message, id)
		case earlier != id:
			verdict = ErrOtherSession
		}
	})
	return id, cmp.Or(err, verdict)
}

// SessionOfContext returns one of a user's sessions, or fails with [ErrNoSession].
func (o *Owners) SessionOfContext(ctx context.Context, user wire.UUID, contextID string) (wire.UUID, error) {
	return o.findSession(ctx, user, func(tx *Tx) (wire.UUID, bool) { return tx.inContext(contextID) })
}

// SessionOfTask does the same for a message that [Owners.Begin] or [Owners.Continue] has seen.
func (o *Owners) SessionOfTask(ctx context.Context, user, task wire.UUID) (wire.UUID, error) {
	return o.findSession(ctx, user, func(tx *Tx) (wire.UUID, bool) {
		id, known := userTasks.get(tx, task)
		return id, known && tx.owns(id)
	})
}

func (o *Owners) findSession(ctx context.Context, user wire.UUID, find func(*Tx) (wire.UUID, bool)) (id wire.UUID, _ error) {
	var found bool
	if err := o.inPartition(ctx, o.Store.View, user, func(tx *Tx) { id, found = find(tx) }); err != nil || !found {
		return uuid.Nil, cmp.Or(err, ErrNoSession)
	}
	return id, nil
}

// SessionsOf lists up to limit of a user's sessions, newest first, from before a position, or from the newest if that is 0.
// next is where to go on, or 0 at the end. A checkout other than "" selects those that have its files, and only that reads the notes of all.
func (o *Owners) SessionsOf(ctx context.Context, user wire.UUID, checkout string, before int64, limit int) (ids []wire.UUID, next int64, _ error) {
	const batch = 256
	err := o.inPartition(ctx, o.Store.View, user, func(tx *Tx) {
		end := userSessions.last(tx)
		if before > 0 {
			end = min(end, before-1)
		}
		for ; end > 0 && tx.failure == nil; end -= batch {
			start := max(end-batch, 0)
			for i, owned := range slices.Backward(userSessions.list(tx, start, int(end-start))) {
				switch {
				case owned.State == ownedDeleted, checkout != "" && (checkout != owned.Checkout || owned.State == ownedUnseeded):
				case len(ids) == limit:
					next = start + int64(i) + 2
					return
				default:
					ids = append(ids, owned.ID)
				}
			}
		}
	})
	return ids, next, err
}

// Listing describes one of a fleet's sessions.
type Listing struct {
	ID        wire.UUID `json:"id"`
	ContextID string    `json:"contextId"`
	User      wire.UUID `json:"user"`
	CreatedAt wire.Time `json:"createdAt"`
	// UsedAt is the time of the last prompt or answer, or else CreatedAt.
	UsedAt wire.Time `json:"usedAt"`
	// Awake says that a host serves it, or is being started or stopped.
	Awake bool `json:"awake"`
	Summary
	Spent     wire.Spending `json:"spent"`
	Narrowing Narrowing     `json:"terms"`
	// Checkout is the user's name for where its files came from.
	Checkout string `json:"checkout,omitzero"`
	// AwaitsSeed says that they have not arrived, so that it takes no message.
	AwaitsSeed bool `json:"awaitsSeed,omitzero"`
}

// Listing fails with [ErrNoSession] for a session that is deleted.
func (s Session) Listing() (Listing, error) {
	return View(s, func(tx *Tx) (Listing, error) {
		if tx.session.Deleted {
			return Listing{}, ErrNoSession
		}
		l := Listing{ID: s.id, ContextID: ContextID(s.id), User: tx.session.ActorID, Summary: tx.summary(), Spent: tx.Spending()}
		owned := tx.noteOf(l.User, s.id)
		l.CreatedAt, l.UsedAt, l.Checkout, l.AwaitsSeed = owned.CreatedAt, tx.lastSpoken(owned.CreatedAt), owned.Checkout, owned.State == ownedUnseeded
		_, l.Awake = keepings.get(tx, uuid.Nil)
		l.Narrowing, _ = narrowings.get(tx, uuid.Nil)
		return l, nil
	})
}

// Narrowing returns the session's own terms.
func (s Session) Narrowing() (Narrowing, error) {
	return View(s, func(tx *Tx) (Narrowing, error) {
		narrowing, _ := narrowings.get(tx, uuid.Nil)
		return narrowing, nil
	})
}

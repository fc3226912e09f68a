package owners

import (
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/spec/wire"
)

// In a fleet, one replica at a time keeps a session that is awake: it alone starts and stops the session's hosts.

// ErrNotKeeper means that another replica has the session, or that none has.
var ErrNotKeeper = errors.New("this replica does not keep the session")

// Lifecycle is a state of the orchestration's chart.
type Lifecycle string

const (
	// Serving is the one state in which a session's host takes requests.
	Serving Lifecycle = "ready"
	// Leaving is the state in which its hosts are cleared away, before the claim ends.
	Leaving Lifecycle = "leaving"
)

// Keeping is a replica's claim on a session. It is written before anything is launched, and removed after all of that is gone.
type Keeping struct {
	// ID is new whenever the session gets a keeper, so that a replica which lost it and has it again starts afresh.
	ID     wire.UUID `json:"id"`
	Keeper wire.UUID `json:"keeper"`
	State  Lifecycle `json:"state,omitzero"`
	// Wanted is when the session was last needed.
	Wanted wire.Time `json:"wanted"`
	// Failures counts the keeper's failures since a host last served, and Failure is the latest.
	Failures int    `json:"failures,omitzero"`
	Failure  string `json:"failure,omitzero"`
}

// keepings has one record, under the nil UUID, or none while the session sleeps.
const keepings table[Keeping] = "keeping"

// Under returns the session for the holder of a claim. Its methods fail with [ErrNotKeeper] once that claim has ended.
func (s Session) Under(claim Keeping) Session {
	s.claim = &claim.ID
	return s
}

func (tx *Tx) isUnder(claim wire.UUID) bool {
	k, kept := keepings.get(tx, uuid.Nil)
	return kept && k.ID == claim
}

// Claim returns it as it is stored, or nil, at the cost of one read. It fails with [ErrNoSession] for a session that is deleted.
func (tx *Tx) Claim() (claim *Keeping, _ error) {
	if tx.session.Deleted {
		return nil, ErrNoSession
	}
	if k, kept := keepings.get(tx, uuid.Nil); kept {
		claim = &k
	}
	return claim, nil
}

// keeping returns the claim, if there is one. A prompt or an answer counts as a need.
func (tx *Tx) keeping() *Keeping {
	k, found := keepings.get(tx, uuid.Nil)
	if !found {
		return nil
	}
	k.Wanted = tx.lastSpoken(k.Wanted)
	return &k
}

// lastSpoken is the time of the last prompt or answer, or since if that is later.
// A cache does not count: hosts store one after the answer, and as they go to sleep.
func (tx *Tx) lastSpoken(since wire.Time) wire.Time {
	for position := journal.last(tx); ; position-- {
		e, found := journal.at(tx, position)
		if !found || !e.OccurredAt.After(since) {
			return since
		}
		if e.kind() == wire.MaterialTurnContent {
			return e.OccurredAt
		}
	}
}

// Want notes that the session is needed now. If nobody keeps it, the replica does from here on. It returns the keeper.
func (s Session) Want(replica wire.UUID) (wire.UUID, error) {
	return Update(s, func(tx *Tx) (wire.UUID, error) {
		if tx.session.Deleted {
			return uuid.Nil, ErrNoSession
		}
		if tx.userRevoked() {
			return uuid.Nil, ErrUserRevoked
		}
		return tx.want(replica), nil
	})
}

func (tx *Tx) want(replica wire.UUID) wire.UUID {
	k, kept := keepings.get(tx, uuid.Nil)
	if k.Wanted = now(); !kept {
		k.ID, k.Keeper = uuid.New(), replica
	}
	keepings.put(tx, uuid.Nil, k)
	return k.Keeper
}

// changeKeeping is for a session that has a keeper.
func (s Session) changeKeeping(change func(*Keeping)) error {
	return s.change(func(tx *Tx) error {
		k, kept := keepings.get(tx, uuid.Nil)
		if !kept {
			return ErrNotKeeper
		}
		change(&k)
		keepings.put(tx, uuid.Nil, k)
		return nil
	})
}

// HandOver gives the claim to another replica, as it stands.
func (s Session) HandOver(to wire.UUID) error {
	return s.changeKeeping(func(k *Keeping) { k.ID, k.Keeper = uuid.New(), to })
}

// Revisit is for a replica that has lost its claim, and so may have launched something after its successor cleaned up.
// It sees to it that a whole clean-up is still to come: by the successor, or else by that replica.
func (s Session) Revisit(replica wire.UUID) error {
	return s.change(func(tx *Tx) error {
		switch k, kept := keepings.get(tx, uuid.Nil); {
		case !kept:
			keepings.put(tx, uuid.Nil, Keeping{ID: uuid.New(), Keeper: replica})
		case k.State == Leaving, tx.session.Deleted:
			k.ID = uuid.New()
			keepings.put(tx, uuid.Nil, k)
		}
		return nil
	})
}

// KeepAwake notes that the session is at work.
func (s Session) KeepAwake() error { return s.changeKeeping(func(k *Keeping) { k.Wanted = now() }) }

// RecordLifecycle stores the state that the session has reached.
func (s Session) RecordLifecycle(state Lifecycle) error {
	return s.changeKeeping(func(k *Keeping) {
		if k.State = state; state == Serving {
			k.Failures, k.Failure = 0, ""
		}
	})
}

// RecordFailure tells those who wait for the session why it does not serve.
func (s Session) RecordFailure(cause error) error {
	return s.changeKeeping(func(k *Keeping) { k.Failures, k.Failure = k.Failures+1, wire.Abridge(cause.Error()) })
}

// Release ends the claim on a session of which nothing runs, unless it still has to be erased.
func (s Session) Release() error {
	return s.change(func(tx *Tx) error {
		if tx.session.Deleted {
			return errors.New("the session was deleted meanwhile")
		}
		tx.retire()
		keepings.clear(tx)
		return nil
	})
}

// Address is where a session's host serves, and a bearer that opens it.
type Address struct {
	Origin string
	Bearer pki.Bearer
}

// Address returns that of the current host, or fails with [ErrNotActivated].
func (tx *Tx) Address(lifetime time.Duration) (Address, error) {
	proof, err := tx.session.Host.proof()
	if err != nil {
		return Address{}, err
	}
	// Replicas on one machine share a key, but each is an issuer of its own.
	b := &proof.Registration.Binding
	bearer, err := tx.Issuer.IssueAs(b.ActorIssuer, tx.session.ActorID, uuid.MustParse(tx.session.ID), lifetime)
	return Address{strings.TrimSuffix(b.ConfigureEndpoint, wire.PathConfigure), bearer}, err
}

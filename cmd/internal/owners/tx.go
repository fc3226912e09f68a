package owners

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/spec/wire"
)

// Tx is a transaction on one session. As in SQL, a read or write that fails dooms it: later ones
// do nothing, all is rolled back, and that failure replaces whatever the rule concluded.
type Tx struct {
	*Owners
	caller  *pki.Claims
	session session
	records store.Tx
	failure error
}

// Update runs a rule that may write. All that it wrote is on disk if it succeeds, and none of it is kept if it fails.
func Update[T any](s Session, rule func(*Tx) (T, error)) (T, error) {
	return transact(s.owners.Store.Update, s, rule)
}

// View runs a rule that only reads. It waits for no update.
func View[T any](s Session, rule func(*Tx) (T, error)) (T, error) {
	if open, shared := s.ctx.Value(sharedKey{s.id}).(*Tx); shared {
		return rule(open)
	}
	return transact(s.owners.Store.View, s, rule)
}

type sharedKey struct{ session wire.UUID }

// Share returns a context whose views of the same session run in tx, one at a time and before it ends.
func (tx *Tx) Share(ctx context.Context) context.Context {
	return context.WithValue(ctx, sharedKey{tx.caller.Session}, tx)
}

// transaction is a store's Update or View.
type transaction func(context.Context, uuid.UUID, func(store.Tx) error) error

func transact[T any](within transaction, s Session, rule func(*Tx) (T, error)) (result T, _ error) {
	var verdict error
	err := within(s.ctx, s.id, func(records store.Tx) error {
		tx, found := &Tx{Owners: s.owners, caller: s.caller, records: records}, false
		switch tx.session, found = sessions.get(tx, uuid.Nil); {
		case !found, s.caller != nil && s.caller.Subject != tx.session.ActorID.String():
			verdict = ErrNoSession
		case s.claim != nil && !tx.isUnder(*s.claim):
			verdict = ErrNotKeeper
		default:
			result, verdict = rule(tx)
		}
		if tx.failure != nil {
			verdict = nil // It may be that failure itself, which must still be reported.
		}
		return cmp.Or(tx.failure, verdict)
	})
	if report := s.owners.Options.OnStoreFailure; err != nil && !errors.Is(err, verdict) && s.ctx.Err() == nil && report != nil {
		report(err)
	}
	if err != nil {
		return *new(T), err
	}
	return result, nil
}

// change is [Update] for a rule with no result.
func (s Session) change(rule func(*Tx) error) error {
	_, err := Update(s, func(tx *Tx) (struct{}, error) { return struct{}{}, rule(tx) })
	return err
}

// table holds JSON records of one type. Its name and their members are part of the database's format.
type table[T any] store.Table

const (
	sessions  table[session]      = "session"   // one record, under the nil UUID
	ledgers   table[ledger]       = "ledger"    // likewise
	skills    table[[]wire.Skill] = "skills"    // likewise: those of the current instance
	instances table[instance]     = "instances" // the retired ones
	actions   table[ActionRecord] = "actions"   // by event ID
	turns     table[turn]         = "turns"     // by message ID
	receipts  table[UsageRecord]  = "usage"     // by receipt ID
	journal   table[entry]        = "journal"   // by event ID

	guards  table[wire.FixedCreditDenial] = "guards"  // by instanceKey
	denials table[wire.DenialRecord]      = "denials" // likewise

	// These are kept under an instance's ID and not in its record, which every read of an authority check decodes.
	sources table[wire.SourceReceipt]   = "sources"
	resumes table[wire.ResumeBootstrap] = "resumes"

	// material holds the bytes of the journal's entries, under the same IDs.
	material store.Table = "material"
)

// instanceKey is the ID of a record that each instance keeps for itself about a message.
func instanceKey(instance, message wire.UUID) wire.UUID {
	return wire.DeriveUUID("agenthost.owners.key.v1", instance.String(), message.String())
}

func (tx *Tx) read(t store.Table, id wire.UUID) (data []byte) {
	if tx.failure == nil {
		data, tx.failure = tx.records.Get(t, id)
	}
	return data
}

func (tx *Tx) write(t store.Table, id wire.UUID, data []byte) {
	if tx.failure == nil {
		tx.failure = tx.records.Put(t, id, data)
	}
}

func (tx *Tx) clear(t store.Table) {
	if tx.failure == nil {
		tx.failure = tx.records.Clear(t)
	}
}

func (t table[T]) clear(tx *Tx) { tx.clear(store.Table(t)) }

func (t table[T]) decode(tx *Tx, data []byte) (record T) {
	if err := json.Unmarshal(data, &record); err != nil {
		tx.failure = fmt.Errorf("%w: a record of its table %q cannot be read: %w", store.ErrDamaged, t, err)
		return *new(T)
	}
	return record
}

func (t table[T]) get(tx *Tx, id wire.UUID) (record T, found bool) {
	if data := tx.read(store.Table(t), id); data != nil {
		record = t.decode(tx, data)
		return record, tx.failure == nil
	}
	return record, false
}

func (t table[T]) put(tx *Tx, id wire.UUID, record T) {
	data, err := wire.Encode(record)
	tx.failure = cmp.Or(tx.failure, err)
	tx.write(store.Table(t), id, data)
}

// list returns up to limit records that come after a position.
func (t table[T]) list(tx *Tx, after int64, limit int) (records []T) {
	var found [][]byte
	if tx.failure == nil {
		found, tx.failure = tx.records.List(store.Table(t), after, limit)
	}
	for _, data := range found {
		records = append(records, t.decode(tx, data))
	}
	return records
}

// firsts returns the first record of each partition that has any.
func (t table[T]) firsts(ctx context.Context, o *Owners) (map[wire.UUID]T, error) {
	found, err := o.Store.Firsts(ctx, store.Table(t))
	tx, records := &Tx{failure: err}, make(map[wire.UUID]T, len(found))
	for partition, data := range found {
		records[partition] = t.decode(tx, data)
	}
	return records, tx.failure
}

// last returns the highest position, or 0. The next new record gets the one after it.
func (t table[T]) last(tx *Tx) (position int64) {
	if tx.failure == nil {
		position, tx.failure = tx.records.Last(store.Table(t))
	}
	return position
}

// Package store is what the owners need from a database: for each session, a few
// ordered tables of records, and transactions over them. It knows nothing of what a record means,
// so a user or a replica can have such a partition too.
package store

import (
	"context"
	"errors"

	"github.com/google/uuid"
)

// Failures that waiting will not mend. After any other, the next transaction may succeed.
var (
	ErrDamaged     = errors.New("the owners' database is damaged")
	ErrNewerFormat = errors.New("a newer release wrote this database")
)

// Store holds many sessions. It is safe for concurrent use, also by several processes.
type Store interface {
	// Update runs step while no other update of the session runs. It returns nil only once all
	// that step wrote is on disk, and keeps none of it if step fails or panics.
	Update(ctx context.Context, session uuid.UUID, step func(Tx) error) error
	// View runs step on a snapshot that has every update that has returned. It waits for no update, and cannot write.
	View(ctx context.Context, session uuid.UUID, step func(Tx) error) error
	// Firsts returns the first record of a table, of each session that has any. Its cost does not grow with the others.
	Firsts(ctx context.Context, table Table) (map[uuid.UUID][]byte, error)
	// Scrub removes what has been cleared or replaced from the files too, where the store has any of its own.
	Scrub(ctx context.Context) error
	Close() error
}

// Table names a kind of record. Its records have positions, from 1 and with no gaps, in the order of their first writes.
type Table string

// Tx is a transaction on the tables of one session.
type Tx interface {
	// Get returns a record, or nil if there is none.
	Get(table Table, id uuid.UUID) ([]byte, error)
	// Put adds or replaces a record, which must not be empty.
	Put(table Table, id uuid.UUID, record []byte) error
	// List returns up to limit records that come after a position.
	List(table Table, after int64, limit int) ([][]byte, error)
	// Last returns the highest position, or 0.
	Last(table Table) (int64, error)
	// Clear removes every record of a table, whose positions then begin at 1 again.
	Clear(table Table) error
	// Join extends the transaction to the tables of another partition. In an update, it waits for that partition's
	// updates as Update does. To keep two updates from waiting for each other, a session joins its user, and never the reverse.
	Join(partition uuid.UUID) (Tx, error)
}

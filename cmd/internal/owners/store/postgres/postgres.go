// Package postgres keeps the owners' store in a PostgreSQL database, which any number of replicas may share.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
)

// defaultPatience bounds the wait for a connection, and each round trip.
const defaultPatience = 10 * time.Second

// Store is a [store.Store]. Views have connections of their own, so that updates that wait cannot hold them up.
type Store struct {
	writers, readers *pgxpool.Pool
	patience         time.Duration
	queues           queues
}

// Open connects to a database, and brings it to the current format. What the address leaves out is
// read now from libpq's variables and files. No error has the password in it.
func Open(ctx context.Context, address string) (*Store, error) {
	return open(ctx, address, defaultPatience)
}

func open(ctx context.Context, address string, patience time.Duration) (*Store, error) {
	config, err := configure(address, patience)
	if err != nil {
		return nil, err
	}
	s := &Store{patience: patience, queues: queues{of: map[uuid.UUID]*queue{}}}
	if err = migrate(ctx, config.ConnConfig, migrations); err == nil {
		s.writers, err = pgxpool.NewWithConfig(ctx, forUpdates(config, patience))
	}
	if err == nil {
		s.readers, err = pgxpool.NewWithConfig(ctx, config)
	}
	if err != nil {
		return nil, explain(err)
	}
	return s, nil
}

// explain says whose failure it is, and tells damage from what may pass.
func explain(err error) error {
	const undefinedTable, dataCorrupted, indexCorrupted = "42P01", "XX001", "XX002"
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch cause.Code {
		case undefinedTable, dataCorrupted, indexCorrupted:
			err = fmt.Errorf("%w: %w", store.ErrDamaged, err)
		}
	}
	return fmt.Errorf("PostgreSQL: %w", err)
}

// Update implements [store.Store]. If the connection breaks during the commit, it fails although all may have been kept.
func (s *Store) Update(ctx context.Context, session uuid.UUID, step func(store.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	leave, err := s.queues.enter(ctx, session)
	if err != nil {
		return explain(err)
	}
	defer leave()
	// Each statement reads afresh, so it sees what the lock's last holder wrote.
	return s.run(ctx, s.writers, "BEGIN ISOLATION LEVEL READ COMMITTED", session, step)
}

// View implements [store.Store].
func (s *Store) View(ctx context.Context, session uuid.UUID, step func(store.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	return s.run(ctx, s.readers, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", session, step)
}

// run lets ctx end only the wait for a connection, since one that was interrupted cannot be used again.
func (s *Store) run(ctx context.Context, pool *pgxpool.Pool, begin string, session uuid.UUID, step func(store.Tx) error) error {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return explain(err)
	}
	t := &transaction{conn: conn.Conn(), patience: s.patience, writable: pool == s.writers, known: map[key][]byte{}}
	defer func() {
		if t.rollback(); t.conn.IsClosed() {
			pool.Reset() // The others lead to the same server, and each would fail a request of its own.
		}
		conn.Release()
	}()
	t.pending.Queue(begin)
	if err := step(t.join(session)); err != nil {
		return err
	}
	if t.writable && !t.begun() {
		_ = t.send() // Nothing may be committed before the format is known. A failure stays.
	}
	t.pending.Queue("COMMIT")
	return t.send()
}

// Firsts implements [store.Store].
func (s *Store) Firsts(ctx context.Context, table store.Table) (map[uuid.UUID][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	rows, _ := s.readers.Query(ctx, "SELECT partition, record FROM agenthost_records WHERE kind = $1 AND position = 1", string(table)) // The rows have the error.
	var partition [16]byte
	var record []byte
	firsts := map[uuid.UUID][]byte{}
	_, err := pgx.ForEachRow(rows, []any{&partition, &record}, func() error {
		firsts[partition] = record
		return nil
	})
	return firsts, explain(err)
}

// Scrub implements [store.Store]. The server's files are its operator's.
func (*Store) Scrub(context.Context) error { return nil }

// Close implements [store.Store]. It waits for the transactions that have begun.
func (s *Store) Close() error {
	s.writers.Close()
	s.readers.Close()
	return nil
}

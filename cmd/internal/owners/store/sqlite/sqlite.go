// Package sqlite keeps the owners' store in one file.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
)

// readers lets the five reads of an authority check run at once.
const readers = 5

// Store is a [store.Store]. Updates take turns on one connection; views have their own.
type Store struct {
	path           string
	writer, reader pool
}

// pool is connections, and the statements that are prepared on them.
type pool struct {
	db                   *sql.DB
	get, put, list, last *sql.Stmt
}

// Create is [Open] for a database that may not have been made yet.
func Create(ctx context.Context, path string) (*Store, error) {
	// SQLite would make the file readable by all. One that exists is left alone: closing it would drop this process's locks.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close() // nothing was written
	}
	return open(ctx, path, true)
}

// Open opens a database, and brings it to the current format. One that is missing or empty is [store.ErrDamaged].
func Open(ctx context.Context, path string) (*Store, error) {
	// SQLite would take an empty file for a new database, and delete the log beside it.
	if info, err := os.Stat(path); errors.Is(err, os.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil, fmt.Errorf("%s: %w: it is missing or empty", path, store.ErrDamaged)
	}
	return open(ctx, path, false)
}

func open(ctx context.Context, path string, create bool) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &Store{path: path}
	s.writer.db, err = connect(path, 1, "_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	if err != nil {
		return nil, err
	}
	if s.reader.db, err = connect(path, readers, "_pragma=query_only(1)"); err != nil {
		return nil, errors.Join(err, s.writer.db.Close())
	}
	if err = migrate(ctx, s.writer.db, create); err == nil {
		err = errors.Join(s.writer.prepare(ctx), s.reader.prepare(ctx))
	}
	if err != nil {
		return nil, errors.Join(s.explain(err), s.Close())
	}
	return s, nil
}

func connect(path string, connections int, settings string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=rw&_pragma=busy_timeout(10000)&" + settings}).String())
	if err == nil {
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
	}
	return db, err
}

func (p *pool) prepare(ctx context.Context) (err error) {
	const rows = " FROM records WHERE kind = ?1 AND session = ?2"
	const last = "SELECT coalesce(max(position), 0)" + rows
	for statement, query := range map[**sql.Stmt]string{
		&p.get:  "SELECT record" + rows + " AND id = ?3",
		&p.list: "SELECT record" + rows + " AND position > ?3 ORDER BY position LIMIT ?4",
		&p.last: last,
		&p.put:  "INSERT INTO records VALUES (?1, ?2, ?3, (" + last + ") + 1, ?4) ON CONFLICT (kind, session, id) DO UPDATE SET record = ?4",
	} {
		if *statement, err = p.db.PrepareContext(ctx, query); err != nil {
			return err
		}
	}
	return nil
}

// explain names the file in a failure, and tells damage from what may pass.
func (s *Store) explain(err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*sqlite.Error](err); ok {
		// The statements are fixed, so one that SQLite cannot make sense of has met a damaged schema.
		switch cause.Code() & 0xff {
		case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR:
			err = fmt.Errorf("%w: %w", store.ErrDamaged, err)
		}
	}
	return fmt.Errorf("%s: %w", s.path, err)
}

// Update implements [store.Store].
func (s *Store) Update(ctx context.Context, session uuid.UUID, step func(store.Tx) error) error {
	return s.run(ctx, &s.writer, session, step)
}

// View implements [store.Store].
func (s *Store) View(ctx context.Context, session uuid.UUID, step func(store.Tx) error) error {
	return s.run(ctx, &s.reader, session, step)
}

func (s *Store) run(ctx context.Context, p *pool, session uuid.UUID, step func(store.Tx) error) error {
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return s.explain(err)
	}
	defer conn.Close()
	// Only the wait for a connection is cut short. An interrupted connection would be thrown away.
	begun, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return s.explain(err)
	}
	defer begun.Rollback() //nolint:errcheck // It fails after a commit, and where SQLite has rolled back already.
	if err := step(tx{s, p, begun, session.String()}); err != nil {
		return err
	}
	return s.explain(begun.Commit())
}

// Holding implements [store.Store].
func (s *Store) Holding(ctx context.Context, table store.Table) ([]uuid.UUID, error) {
	sessions, err := column[uuid.UUID](s.reader.db.QueryContext(ctx, "SELECT DISTINCT session FROM records WHERE kind = ?", table))
	return sessions, s.explain(err)
}

// Close implements [store.Store]. The writer goes last, and folds the log into the file.
func (s *Store) Close() error { return errors.Join(s.reader.db.Close(), s.writer.db.Close()) }

type tx struct {
	store   *Store
	pool    *pool
	sql     *sql.Tx
	session string
}

func (t tx) Get(table store.Table, id uuid.UUID) (record []byte, _ error) {
	err := t.sql.Stmt(t.pool.get).QueryRow(table, t.session, id[:]).Scan(&record)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return record, t.store.explain(err)
}

func (t tx) Put(table store.Table, id uuid.UUID, record []byte) error {
	_, err := t.sql.Stmt(t.pool.put).Exec(table, t.session, id[:], record)
	return t.store.explain(err)
}

func (t tx) List(table store.Table, after int64, limit int) ([][]byte, error) {
	records, err := column[[]byte](t.sql.Stmt(t.pool.list).Query(table, t.session, after, limit))
	return records, t.store.explain(err)
}

func (t tx) Last(table store.Table) (position int64, _ error) {
	err := t.sql.Stmt(t.pool.last).QueryRow(table, t.session).Scan(&position)
	return position, t.store.explain(err)
}

func column[T any](rows *sql.Rows, err error) (values []T, _ error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		values = append(values, *new(T))
		if err := rows.Scan(&values[len(values)-1]); err != nil {
			return nil, err
		}
	}
	return values, rows.Err()
}

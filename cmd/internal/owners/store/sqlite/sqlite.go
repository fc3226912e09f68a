// Package sqlite keeps the owners' store in one file.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/uuid"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
)

// readers lets the five reads of an authority check run at once.
const readers = 5

// pageSize is SQLite's default, which every database of ours has.
const pageSize = 4096

// Store is a [store.Store]. Updates take turns on one connection; views have their own.
type Store struct {
	path           string
	file           os.FileInfo // what was at path when it was opened
	db             *sql.DB
	writer, reader chan *connection // the idle ones
	opened         []io.Closer      // in order of acquisition
	closing        sync.RWMutex     // read-held by each transaction
}

// connection has all its statements prepared, also those that begin and end a transaction.
// A [sql.Tx] would compile those each time, and start a goroutine for itself and for each query.
type connection struct {
	begin, commit, rollback     *sql.Stmt
	get, put, list, last, clear *sql.Stmt
}

// Create is [Open] for a database that may not have been made yet.
func Create(ctx context.Context, path string) (*Store, error) {
	// SQLite would make the file readable by all. One that exists is left alone: closing it would drop this process's locks.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close() // nothing was written
	}
	return open(ctx, path, true)
}

// Open opens a database that passes [Check], and brings it to the current format.
func Open(ctx context.Context, path string) (*Store, error) {
	if err := Check(path); err != nil {
		return nil, err
	}
	return open(ctx, path, false)
}

// Check finds the [store.ErrDamaged] that SQLite would pass over. It takes an empty file for a new database, and
// deletes the log beside it. It fills a last page that was cut with zeros, which is right only if the log has that page.
func Check(path string) error {
	info, err := os.Stat(path)
	_, noLog := os.Stat(path + "-wal")
	switch {
	case errors.Is(err, os.ErrNotExist), err == nil && info.Size() == 0:
		return fmt.Errorf("%s: %w: it is missing or empty", path, store.ErrDamaged)
	case err == nil && info.Size()%pageSize != 0 && noLog != nil:
		return fmt.Errorf("%s: %w: it ends in the middle of a page", path, store.ErrDamaged)
	}
	return err
}

func open(ctx context.Context, path string, create bool) (*Store, error) {
	const settings = "mode=rw&_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=secure_delete(ON)"
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: settings}).String())
	if err != nil {
		return nil, err
	}
	s := &Store{path: path, file: file, db: db, opened: []io.Closer{db}}
	if err = migrate(ctx, db, create); err == nil {
		s.writer, err = s.connect(ctx, 1, "PRAGMA query_only = OFF", "BEGIN IMMEDIATE")
	}
	if err == nil {
		s.reader, err = s.connect(ctx, readers, "PRAGMA query_only = ON", "BEGIN")
	}
	if err != nil {
		return nil, errors.Join(s.explain(err), s.Close())
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, connections int, setting, begin string) (chan *connection, error) {
	const rows = " FROM records WHERE kind = ?1 AND session = ?2"
	const last = "SELECT coalesce(max(position), 0)" + rows
	pool := make(chan *connection, connections)
	for range connections {
		conn, err := s.db.Conn(ctx)
		if err != nil {
			return nil, err
		}
		s.opened = append(s.opened, conn)
		if _, err := conn.ExecContext(ctx, setting); err != nil {
			return nil, err
		}
		var c connection
		for statement, query := range map[**sql.Stmt]string{
			&c.begin: begin, &c.commit: "COMMIT", &c.rollback: "ROLLBACK",
			&c.get:   "SELECT record" + rows + " AND id = ?3",
			&c.list:  "SELECT record" + rows + " AND position > ?3 ORDER BY position LIMIT ?4",
			&c.last:  last,
			&c.clear: "DELETE" + rows,
			&c.put:   "INSERT INTO records VALUES (?1, ?2, ?3, (" + last + ") + 1, ?4) ON CONFLICT (kind, session, id) DO UPDATE SET record = ?4",
		} {
			if *statement, err = conn.PrepareContext(ctx, query); err != nil {
				return nil, err
			}
			s.opened = append(s.opened, *statement)
		}
		pool <- &c
	}
	return pool, nil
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
		case sqlite3.SQLITE_IOERR:
			err = fmt.Errorf("%w, as when the disk is full", err)
		}
	}
	return fmt.Errorf("%s: %w", s.path, err)
}

// Update implements [store.Store].
func (s *Store) Update(ctx context.Context, session uuid.UUID, step func(store.Tx) error) error {
	// SQLite would go on writing to a file that has no name, and all of it would be lost.
	if now, err := os.Stat(s.path); errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(now, s.file) {
		return fmt.Errorf("%s: %w: it was deleted or replaced while in use", s.path, store.ErrDamaged)
	}
	return s.run(ctx, s.writer, session, step)
}

// View implements [store.Store].
func (s *Store) View(ctx context.Context, session uuid.UUID, step func(store.Tx) error) error {
	return s.run(ctx, s.reader, session, step)
}

// run lets ctx end only the wait for a connection, since one that was interrupted cannot be used again.
func (s *Store) run(ctx context.Context, pool chan *connection, session uuid.UUID, step func(store.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var c *connection
	select {
	case c = <-pool:
		defer func() { pool <- c }()
	case <-ctx.Done():
		return ctx.Err()
	}
	s.closing.RLock()
	defer s.closing.RUnlock()
	if _, err := c.begin.Exec(); err != nil {
		return s.explain(err)
	}
	committed := false
	defer func() {
		if !committed {
			_, _ = c.rollback.Exec() // It fails where SQLite has rolled back already.
		}
	}()
	if err := step(tx{s, c, session.String()}); err != nil {
		return err
	}
	_, err := c.commit.Exec()
	committed = err == nil
	return s.explain(err)
}

// Firsts implements [store.Store].
func (s *Store) Firsts(ctx context.Context, table store.Table) (map[uuid.UUID][]byte, error) {
	rows, err := s.db.QueryContext(ctx, "SELECT session, record FROM records WHERE kind = ? AND position = 1", table)
	if err != nil {
		return nil, s.explain(err)
	}
	defer rows.Close()
	firsts := map[uuid.UUID][]byte{}
	for err == nil && rows.Next() {
		var session uuid.UUID
		var record []byte
		err = rows.Scan(&session, &record)
		firsts[session] = record
	}
	return firsts, s.explain(errors.Join(err, rows.Err()))
}

// Scrub implements [store.Store]. SQLite has zeroed what was deleted, but only in the newest copy of each page, which is in the log.
func (s *Store) Scrub(ctx context.Context) error {
	var busy bool
	err := s.db.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, new(int), new(int))
	if err == nil && busy {
		err = errors.New("its log is in use, and cannot be emptied now")
	}
	return s.explain(err)
}

// Close implements [store.Store]. It waits for the transactions that have begun. The last connection folds the log into the file.
func (s *Store) Close() (err error) {
	s.closing.Lock()
	defer s.closing.Unlock()
	for _, resource := range slices.Backward(s.opened) {
		err = errors.Join(err, resource.Close())
	}
	s.opened = nil
	return err
}

type tx struct {
	store *Store
	*connection
	session string
}

func (t tx) Get(table store.Table, id uuid.UUID) (record []byte, _ error) {
	err := t.get.QueryRow(table, t.session, id[:]).Scan(&record)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return record, t.store.explain(err)
}

func (t tx) Put(table store.Table, id uuid.UUID, record []byte) error {
	_, err := t.put.Exec(table, t.session, id[:], record)
	return t.store.explain(err)
}

func (t tx) List(table store.Table, after int64, limit int) ([][]byte, error) {
	rows, err := t.list.Query(table, t.session, after, limit)
	if err != nil {
		return nil, t.store.explain(err)
	}
	defer rows.Close()
	var records [][]byte
	for err == nil && rows.Next() {
		records = append(records, nil)
		err = rows.Scan(&records[len(records)-1])
	}
	return records, t.store.explain(errors.Join(err, rows.Err()))
}

func (t tx) Last(table store.Table) (position int64, _ error) {
	err := t.last.QueryRow(table, t.session).Scan(&position)
	return position, t.store.explain(err)
}

func (t tx) Clear(table store.Table) error {
	_, err := t.clear.Exec(table, t.session)
	return t.store.explain(err)
}

// Join has nothing to wait for, since all updates take turns.
func (t tx) Join(partition uuid.UUID) (store.Tx, error) {
	t.session = partition.String()
	return t, nil
}

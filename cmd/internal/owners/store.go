package owners

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	databaseFile = "owners.db"
	// formatVersion is the database's user_version. It covers the tables and the JSON of their records.
	formatVersion = 1
	// maxBatch keeps a steady stream of writers from putting off the commit.
	maxBatch = 64
)

// Reasons that [Open] refuses a folder.
var (
	ErrInUse       = errors.New("another process is using this folder")
	ErrNewerFormat = errors.New("a newer release wrote this folder")
)

var errClosed = errors.New("the owners are closed")

// store is the database, on one connection that holds the file's lock.
//
// Its first failure is final, since memory may then be ahead of the disk. That
// also spares callers an error from each statement: [store.do] reports it.
type store struct {
	db      *sql.DB
	conn    *sql.Conn
	queued  atomic.Int64 // callers that wait for mu
	failure atomic.Pointer[error]

	mu         sync.Mutex
	statements map[string]*sql.Stmt
	open       *batch // nil between transactions
}

// batch is one transaction, shared by the callers that arrived together.
type batch struct {
	size int
	done chan struct{}
	err  error
}

func openStore(path string) (*store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// SQLite would make the file readable by all. One that exists is left alone: closing it would drop its lock.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close() // nothing was written
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path}).String())
	if err != nil {
		return nil, err
	}
	s := &store{db: db, statements: map[string]*sql.Stmt{}}
	if s.conn, err = db.Conn(context.Background()); err == nil {
		err = s.prepare()
	}
	if err == nil {
		return s, nil
	}
	if cause, ok := errors.AsType[*sqlite.Error](err); ok && cause.Code()&0xff == sqlite3.SQLITE_BUSY {
		err = ErrInUse
	}
	return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), s.close())
}

// prepare takes the lock, checks the format, and makes the tables of a new database.
func (s *store) prepare() error {
	ctx := context.Background()
	const settings = `PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL`
	if _, err := s.conn.ExecContext(ctx, settings); err != nil {
		return err
	}
	var version int
	if err := s.conn.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&version); err != nil {
		return err
	}
	switch {
	case version > formatVersion:
		return fmt.Errorf("%w: its format is %d, and this release reads up to %d", ErrNewerFormat, version, formatVersion)
	case version == 0:
		_, err := s.conn.ExecContext(ctx, fmt.Sprintf("BEGIN; %s PRAGMA user_version = %d; COMMIT", schema(), formatVersion))
		return err
	}
	return nil
}

// do runs step alone, and returns once all that it wrote or saw is on disk. Callers
// that queue up during a commit share the next one. Nothing is rolled back, so a
// step must make its checks before its first write.
func (s *store) do(step func() error) error {
	joined, err := s.run(step)
	if joined != nil {
		if <-joined.done; joined.err != nil {
			return joined.err
		}
	}
	return err
}

func (s *store) run(step func() error) (joined *batch, err error) {
	s.queued.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued.Add(-1)
	defer func() { // also after a panic, since others may be waiting for this caller to commit
		if joined = s.open; joined != nil {
			if joined.size++; joined.size >= maxBatch || s.queued.Load() == 0 {
				s.commit()
			}
		}
		if failure := s.failed(); failure != nil {
			err = failure
		}
	}()
	if s.failed() != nil {
		return nil, nil
	}
	return nil, step()
}

func (s *store) commit() {
	s.execute("COMMIT")
	s.open.err = s.failed()
	close(s.open.done)
	s.open = nil
}

// transact is [store.do] for a step with a result.
func transact[T any](s *store, step func() (T, error)) (result T, err error) {
	err = s.do(func() (err error) {
		result, err = step()
		return err
	})
	return result, err
}

// ok keeps the first failure, and reports whether there has been none.
func (s *store) ok(err error) bool {
	if err != nil {
		s.failure.CompareAndSwap(nil, new(fmt.Errorf("the owners' database: %w", err)))
	}
	return s.failed() == nil
}

func (s *store) failed() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// statement returns a query in prepared form, or nil after a failure.
func (s *store) statement(query string) *sql.Stmt {
	if s.failed() != nil {
		return nil
	}
	if s.statements[query] == nil {
		prepared, err := s.conn.PrepareContext(context.Background(), query)
		if !s.ok(err) {
			return nil
		}
		s.statements[query] = prepared
	}
	return s.statements[query]
}

// write runs a statement in the open transaction, which it begins if need be.
func (s *store) write(query string, args ...any) {
	if s.open == nil {
		s.open = &batch{done: make(chan struct{})}
		s.execute("BEGIN")
	}
	s.execute(query, args...)
}

func (s *store) execute(query string, args ...any) {
	if statement := s.statement(query); statement != nil {
		_, err := statement.ExecContext(context.Background(), args...)
		s.ok(err)
	}
}

// read calls each with the one column of every row. The bytes last only for that call.
func (s *store) read(each func([]byte) error, query string, args ...any) {
	statement := s.statement(query)
	if statement == nil {
		return
	}
	rows, err := statement.QueryContext(context.Background(), args...)
	if !s.ok(err) {
		return
	}
	var column sql.RawBytes
	for rows.Next() {
		if !s.ok(rows.Scan(&column)) || !s.ok(each(column)) {
			break
		}
	}
	s.ok(errors.Join(rows.Err(), rows.Close()))
}

func (s *store) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open != nil {
		s.commit()
	}
	s.failure.Store(&errClosed)
	var errs []error
	for _, statement := range s.statements {
		errs = append(errs, statement.Close())
	}
	if s.conn != nil {
		errs = append(errs, s.conn.Close())
		s.conn = nil
	}
	return errors.Join(append(errs, s.db.Close())...)
}

package postgres

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
)

const (
	ofTable   = " FROM agenthost_records WHERE partition = $1 AND kind = $2"
	inOrder   = ofTable + " AND position > 0"
	sqlLock   = "SELECT version FROM agenthost_format, pg_advisory_xact_lock($1)"
	sqlGet    = "SELECT (SELECT record" + ofTable + " AND id = $3)"
	sqlList   = "SELECT record" + inOrder + " AND position > $3 ORDER BY position LIMIT $4"
	sqlLast   = "SELECT coalesce((SELECT position" + inOrder + " ORDER BY position DESC LIMIT 1), 0)"
	sqlClear  = "DELETE" + inOrder
	sqlUpsert = "INSERT INTO agenthost_records (partition, kind, id, position, record) VALUES ($1, $2, $3, (" + sqlLast + ") + 1, $4)" +
		" ON CONFLICT (partition, id, kind) DO UPDATE SET record = excluded.record"
)

var errReadOnly = errors.New("a view cannot write")

// transaction sends what needs no answer with the next statement that does. So it costs
// one round trip for each read of something that it has not met yet, and one to commit.
type transaction struct {
	conn     *pgx.Conn
	patience time.Duration
	writable bool
	pending  pgx.Batch
	known    map[key][]byte // nil for a record that is known to be missing
	failure  error
}

type key struct {
	partition uuid.UUID
	table     store.Table
	id        uuid.UUID
}

// send makes a round trip. After one has failed, so does every later one, the commit too.
func (t *transaction) send() error {
	if t.failure == nil {
		ctx, cancel := context.WithTimeout(context.Background(), t.patience)
		defer cancel()
		t.failure = explain(t.conn.SendBatch(ctx, &t.pending).Close())
	}
	t.pending = pgx.Batch{}
	return t.failure
}

// begun reports whether the server has the transaction open.
func (t *transaction) begun() bool {
	const idle = 'I'
	return !t.conn.IsClosed() && t.conn.PgConn().TxStatus() != idle
}

// rollback ends a transaction that is still open. If it cannot, the pool drops the connection, which does.
func (t *transaction) rollback() {
	if t.begun() {
		ctx, cancel := context.WithTimeout(context.Background(), t.patience)
		defer cancel()
		_, _ = t.conn.Exec(ctx, "ROLLBACK")
	}
}

// join takes a partition's lock, which is half as long as its ID: two that share one only wait for each other.
// An update also reads the format, since a newer replica may have migrated the database meanwhile.
func (t *transaction) join(partition uuid.UUID) tx {
	if t.writable {
		lock := binary.BigEndian.Uint64(partition[:8]) ^ binary.BigEndian.Uint64(partition[8:])
		t.pending.Queue(sqlLock, int64(lock)).QueryRow(func(row pgx.Row) error {
			var found int
			err := row.Scan(&found)
			return cmp.Or(err, checkFormat(found, len(migrations)))
		})
	}
	return tx{t, partition}
}

type tx struct {
	*transaction
	partition uuid.UUID
}

func (t tx) queue(statement string, table store.Table, more ...any) *pgx.QueuedQuery {
	return t.pending.Queue(statement, append([]any{[16]byte(t.partition), string(table)}, more...)...)
}

func (t tx) Get(table store.Table, id uuid.UUID) ([]byte, error) {
	k := key{t.partition, table, id}
	record, known := t.known[k]
	if !known {
		t.queue(sqlGet, table, [16]byte(id)).QueryRow(func(row pgx.Row) error { return row.Scan(&record) })
		if err := t.send(); err != nil {
			return nil, err
		}
		t.known[k] = record
	}
	return record, t.failure
}

func (t tx) Put(table store.Table, id uuid.UUID, record []byte) error {
	if !t.writable {
		return errReadOnly
	}
	record = bytes.Clone(record)
	t.queue(sqlUpsert, table, [16]byte(id), record)
	t.known[key{t.partition, table, id}] = record
	return t.failure
}

func (t tx) List(table store.Table, after int64, limit int) (records [][]byte, _ error) {
	t.queue(sqlList, table, after, limit).Query(func(rows pgx.Rows) (err error) {
		records, err = pgx.AppendRows(records, rows, pgx.RowTo[[]byte])
		return err
	})
	err := t.send()
	return records, err
}

func (t tx) Last(table store.Table) (position int64, _ error) {
	t.queue(sqlLast, table).QueryRow(func(row pgx.Row) error { return row.Scan(&position) })
	err := t.send()
	return position, err
}

func (t tx) Clear(table store.Table) error {
	if !t.writable {
		return errReadOnly
	}
	t.queue(sqlClear, table)
	maps.DeleteFunc(t.known, func(k key, _ []byte) bool { return k.partition == t.partition && k.table == table })
	return t.failure
}

func (t tx) Join(partition uuid.UUID) (store.Tx, error) { return t.join(partition), t.failure }

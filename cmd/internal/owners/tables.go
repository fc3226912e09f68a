package owners

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/spec/wire"
)

// table holds JSON records of one type by ID, in the order of their first writes.
// Its methods belong inside [store.do].
type table[T any] string

const (
	sessions  table[session]      = "session" // one record, under the nil UUID
	ledgers   table[ledger]       = "ledger"  // likewise
	instances table[instance]     = "instances"
	actions   table[ActionRecord] = "actions" // by event ID
	turns     table[turn]         = "turns"   // by message ID
	receipts  table[UsageRecord]  = "usage"   // by receipt ID
	journal   table[entry]        = "journal" // by event ID

	guards  table[wire.FixedCreditDenial] = "guards"  // by instanceKey
	denials table[wire.DenialRecord]      = "denials" // likewise
)

// everything is a limit that SQLite reads as none.
const everything = -1

func schema() string {
	var sql strings.Builder
	for _, name := range []string{
		string(sessions), string(ledgers), string(instances), string(actions), string(turns),
		string(receipts), string(journal), string(guards), string(denials),
	} {
		fmt.Fprintf(&sql, "CREATE TABLE %s (position INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, record BLOB NOT NULL) STRICT;", name)
	}
	return sql.String() + "CREATE TABLE material (position INTEGER PRIMARY KEY, content BLOB NOT NULL) STRICT;"
}

// instanceKey is the ID of a record that each instance keeps for itself about a message.
func instanceKey(instance, message wire.UUID) wire.UUID {
	return wire.DeriveUUID("agenthost.owners.key.v1", instance.String(), message.String())
}

func (t table[T]) get(s *store, id wire.UUID) (record T, found bool) {
	s.read(func(data []byte) error {
		found = true
		return json.Unmarshal(data, &record)
	}, "SELECT record FROM "+string(t)+" WHERE id = ?", id[:])
	return record, found
}

func (t table[T]) put(s *store, id wire.UUID, record T) {
	if data, err := wire.Encode(record); s.ok(err) {
		s.write("INSERT INTO "+string(t)+" (id, record) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record", id[:], data)
	}
}

// list returns up to limit records that come after a position.
func (t table[T]) list(s *store, after int64, limit int) (records []T) {
	s.read(func(data []byte) error {
		records = append(records, *new(T))
		return json.Unmarshal(data, &records[len(records)-1])
	}, "SELECT record FROM "+string(t)+" WHERE position > ? ORDER BY position LIMIT ?", after, limit)
	return records
}

// last returns the highest position, or 0. Records are never removed, so the next one gets last + 1.
func (t table[T]) last(s *store) (position int64) {
	s.read(func(data []byte) error { return json.Unmarshal(data, &position) },
		"SELECT coalesce(max(position), 0) FROM "+string(t))
	return position
}

// putContent stores the bytes of the journal's entry at a position.
func (s *store) putContent(position int64, content []byte) {
	s.write("INSERT INTO material (position, content) VALUES (?, ?)", position, content)
}

func (s *store) content(position int64) (content []byte) {
	s.read(func(data []byte) error {
		content = bytes.Clone(data)
		return nil
	}, "SELECT content FROM material WHERE position = ?", position)
	return content
}

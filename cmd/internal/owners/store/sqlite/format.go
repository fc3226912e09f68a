package sqlite

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
)

// format is the database's user_version. It covers the schema and the JSON of the records.
const format = 3

const schema = `
CREATE TABLE records (
	kind TEXT NOT NULL, session TEXT NOT NULL, id BLOB NOT NULL, position INTEGER NOT NULL, record BLOB NOT NULL,
	UNIQUE (kind, session, id), UNIQUE (kind, session, position)
) STRICT;`

// fromFormat1 moves the tables of its one session. Their records stay as they are.
func fromFormat1() string {
	const session = `(SELECT CAST(record AS TEXT) ->> 'id' FROM session)`
	script := `INSERT INTO records SELECT 'material', ` + session + `, id, position, content FROM material JOIN journal USING (position); DROP TABLE material;`
	for _, table := range []string{"ledger", "instances", "actions", "turns", "usage", "journal", "guards", "denials", "session"} {
		script += fmt.Sprintf(`INSERT INTO records SELECT '%[1]s', %[2]s, id, position, record FROM %[1]s; DROP TABLE %[1]s;`, table, session)
	}
	return script
}

// fromFormat2 indexes the journals' prompts, whose times are in UTC and so sort as text. A damaged entry is left for its reader to report.
const fromFormat2 = `
INSERT INTO records
SELECT 'prompts', session, id, row_number() OVER so_far, CAST(json_object(
	'messageId', entry ->> '$.ack.eventId', 'occurredAt', entry ->> 'occurredAt', 'position', position,
	'latest', max(entry ->> 'occurredAt') OVER so_far) AS BLOB)
FROM (SELECT session, id, position, CAST(record AS TEXT) AS entry FROM records WHERE kind = 'journal')
WHERE iif(json_valid(entry), entry ->> 'role', '') = 'user'
WINDOW so_far AS (PARTITION BY session ORDER BY position);`

// migrate brings a database to the current format in one transaction, so that a crash leaves it as it was.
func migrate(ctx context.Context, db *sql.DB, create bool) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails after a commit.
	var found int
	if err := tx.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&found); err != nil {
		return err
	}
	script := schema
	switch {
	case found == format:
		return nil
	case found > format:
		return fmt.Errorf("%w: its format is %d, and this release reads up to %d", store.ErrNewerFormat, found, format)
	case found == 2:
		script = fromFormat2
	case found == 1:
		script += fromFormat1() + fromFormat2
	case !create:
		return fmt.Errorf("%w: it holds nothing", store.ErrDamaged)
	}
	if _, err := tx.ExecContext(ctx, fmt.Sprintf("%s PRAGMA user_version = %d", script, format)); err != nil {
		return err
	}
	return tx.Commit()
}

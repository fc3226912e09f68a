package postgres

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
)

// migrations lead from each format to the next, so their number is the current one. It covers the schema
// and the JSON of the records. One that was released never changes.
var migrations = []string{`
CREATE TABLE agenthost_records (
	kind text COLLATE "C" NOT NULL, partition uuid NOT NULL, id uuid NOT NULL, position bigint NOT NULL, record bytea NOT NULL,
	PRIMARY KEY (partition, id, kind)
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.01);
-- The conditions keep the planner from these two when it looks for an ID.
CREATE UNIQUE INDEX agenthost_positions ON agenthost_records (partition, kind, position) WHERE position > 0;
CREATE INDEX agenthost_holders ON agenthost_records (kind, partition) WHERE position = 1;`, `
-- An index of the journals' prompts, whose times are in UTC and so sort as text.
INSERT INTO agenthost_records (kind, partition, id, position, record)
SELECT 'prompts', partition, id, row_number() OVER so_far, convert_to(json_build_object(
	'messageId', id, 'occurredAt', entry ->> 'occurredAt', 'position', position,
	'latest', max((entry ->> 'occurredAt') COLLATE "C") OVER so_far)::text, 'UTF8')
-- OFFSET keeps the planner from parsing records of other kinds.
FROM (SELECT partition, id, position, convert_from(record, 'UTF8')::json AS entry FROM agenthost_records WHERE kind = 'journal' OFFSET 0) AS journal
WHERE entry ->> 'role' = 'user'
WINDOW so_far AS (PARTITION BY partition ORDER BY position);`,
}

// migrationTimeout covers the wait for another replica's migration too.
const migrationTimeout = 5 * time.Minute

// migrate brings a database to the last format in one transaction. Replicas that start together take turns.
func migrate(ctx context.Context, config *pgx.ConnConfig, steps []string) error {
	ctx, cancel := context.WithTimeout(ctx, migrationTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		// A lock of two numbers is never a partition's, which has one.
		if _, err := tx.Exec(ctx, `
			SELECT pg_advisory_xact_lock(hashtext('agenthost'), 0);
			CREATE TABLE IF NOT EXISTS agenthost_format AS SELECT 0 AS version`); err != nil {
			return err
		}
		var found int
		if err := tx.QueryRow(ctx, "SELECT version FROM agenthost_format").Scan(&found); err != nil || found >= len(steps) {
			return cmp.Or(err, checkFormat(found, len(steps)))
		}
		// Every update reads this table first: those under way end, and later ones find the new format.
		script := "LOCK agenthost_format;"
		for _, step := range steps[found:] {
			script += step
		}
		_, err := tx.Exec(ctx, fmt.Sprintf("%s; UPDATE agenthost_format SET version = %d", script, len(steps)))
		return err
	})
}

func checkFormat(found, known int) error {
	if found > known {
		return fmt.Errorf("%w: its format is %d, and this release reads up to %d", store.ErrNewerFormat, found, known)
	}
	return nil
}

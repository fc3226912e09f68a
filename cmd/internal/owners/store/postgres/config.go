package postgres

import (
	"cmp"
	"errors"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// defaultConnections is the size of each of the two pools, unless the address has pool_max_conns.
const defaultConnections = 8

// errAddress does not quote the address, nor what the parser made of it: in a malformed one, any part may be the password.
var errAddress = errors.New("the database's address must be like postgres://USER:PASSWORD@HOST:5432/NAME?sslmode=verify-full, " +
	"with any @ / : ? # or % in the password percent-encoded, and the files that it names must be readable")

func configure(address string, patience time.Duration) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(strings.TrimSpace(address))
	if err != nil {
		return nil, errAddress
	}
	c := config.ConnConfig
	if strings.Contains(c.Host+c.Database, "@") {
		return nil, errAddress
	}
	if !strings.Contains(address, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, patience)
	// A standby's snapshot may lack an update that has returned.
	c.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	// Settings that come with the connection override those of the server, the database and the role.
	maps.Copy(c.RuntimeParams, map[string]string{
		"application_name":   cmp.Or(c.RuntimeParams["application_name"], "agentfleet"),
		"synchronous_commit": "on",
		// Every statement has one index that suits it, however small the table was when it was prepared.
		"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off", "jit": "off",
		// A replica that has stopped must not hold a snapshot for good.
		"idle_in_transaction_session_timeout": milliseconds(6 * patience),
		"tcp_user_timeout":                    milliseconds(patience),
		"tcp_keepalives_idle":                 "10", "tcp_keepalives_interval": "5",
	})
	return config, nil
}

// forUpdates has the server take its locks from a replica that has stopped, before those who wait for them give up.
func forUpdates(config *pgxpool.Config, patience time.Duration) *pgxpool.Config {
	config = config.Copy()
	config.ConnConfig.RuntimeParams["idle_in_transaction_session_timeout"] = milliseconds(patience / 2)
	config.ConnConfig.RuntimeParams["lock_timeout"] = milliseconds(patience * 3 / 4)
	return config
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

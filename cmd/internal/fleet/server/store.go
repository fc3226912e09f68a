package server

import (
	"context"
	"path/filepath"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/postgres"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/sqlite"
	"github.com/agenthost/agenthost/spec/wire"
)

// OpenStore opens a fleet's store: the PostgreSQL at an address, or without one the SQLite file in its folder.
func OpenStore(ctx context.Context, dir string, database wire.Secret) (store.Store, error) {
	if database != "" {
		return postgres.Open(ctx, database.Reveal())
	}
	return sqlite.Create(ctx, filepath.Join(dir, "fleet.db"))
}

func (s *Server) openStore(ctx context.Context) error {
	db, err := OpenStore(ctx, s.options.Dir, s.options.Database)
	if err != nil {
		return err
	}
	s.Owners, s.release = &owners.Owners{Store: db, Options: s.options.ForOwners()}, append(s.release, db.Close)
	return nil
}

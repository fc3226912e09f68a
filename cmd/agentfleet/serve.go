package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/fleet/server"
	"github.com/agenthost/agenthost/cmd/internal/terms"
)

type serveCmd struct {
	Dir  string        `required:"" placeholder:"DIR" help:"Folder for the database, the keys and the sessions' files. Required."`
	Idle time.Duration `default:"10m" placeholder:"DURATION" help:"Suspend a session that has not been needed for this long (default ${default})."`
	databaseFlags
	launcherFlags
	doorFlags
	terms.Flags
}

// Validate is called by kong, so that its errors count as bad usage.
func (c *serveCmd) Validate() error {
	if c.Idle < time.Second {
		return errors.New("--idle must be at least 1s")
	}
	return errors.Join(c.checkDoor(c.Price), c.checkLauncher(&c.Flags), c.Check())
}

func (c *serveCmd) Run(ctx context.Context) error {
	given, err := c.Terms(note)
	if err != nil {
		return err
	}
	c.limitUsers(&given.Owners)
	s, err := server.Start(ctx, server.Options{
		Terms: given, Door: c.door(), Dir: c.Dir, Database: c.database(), Kubernetes: c.cluster, Idle: c.Idle,
		Logger: slog.New(slog.NewJSONHandler(os.Stderr, nil)),
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return s.Close()
}

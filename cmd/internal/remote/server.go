// Package remote is a user's side of a fleet: it finds their sessions, seeds new ones from a checkout, and reads them.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// The variables that say who calls a server, and whom they trust.
const (
	EnvToken  = "AGENTHOST_TOKEN"
	EnvCAFile = "AGENTHOST_CA_FILE"
)

// Server is a fleet's front door, as one user calls it.
type Server struct {
	client   *client.Client
	endpoint stack.Endpoint
}

// Open reads the variables, and calls nothing yet.
func Open(address string) (*Server, error) {
	e := stack.Endpoint{URL: strings.TrimSuffix(address, "/"), CAFile: os.Getenv(EnvCAFile), Token: wire.Secret(strings.TrimSpace(os.Getenv(EnvToken)))}
	if u, err := url.Parse(e.URL); err != nil || e.URL != "https://"+u.Host {
		return nil, errors.New("--server must be an https address with no path, such as https://agents.example.com:8443")
	}
	if e.Token == "" {
		return nil, fmt.Errorf("--server needs your token in %s; the server's operator says how to get one", EnvToken)
	}
	c, err := e.Client()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", EnvCAFile, err)
	}
	c.Transport = explaining{c.Transport, e.URL}
	return &Server{c, e}, nil
}

// Sessions lists the user's, the one that was used last first: those of a checkout, or all for "".
func (s *Server) Sessions(ctx context.Context, checkout string) ([]Session, error) {
	listings, err := api.ListAll(ctx, s.client, api.ListQuery{Checkout: checkout})
	slices.SortStableFunc(listings, func(a, b api.Session) int { return b.UsedAt.Time().Compare(a.UsedAt.Time()) })
	sessions := make([]Session, len(listings))
	for i, listing := range listings {
		sessions[i] = Session{listing, s}
	}
	return sessions, err
}

// Find takes a session's ID, the start of that as [Session.Name] has it, or its context ID.
func (s *Server) Find(ctx context.Context, name string) (Session, error) {
	if id, err := uuid.Parse(name); err == nil {
		listing, err := api.Get(ctx, s.client, id)
		return Session{listing, s}, err
	}
	all, err := api.ListAll(ctx, s.client, api.ListQuery{Name: name})
	switch {
	case err != nil || len(all) == 0:
		return Session{}, cmp.Or(err, error(wire.Errorf(wire.CodeSessionNotFound, "you have no session %.80q", name)))
	case len(all) > 1:
		return Session{}, fmt.Errorf("both %s and %s begin so; give the whole ID", all[0].ID, all[1].ID)
	default:
		return Session{all[0], s}, nil
	}
}

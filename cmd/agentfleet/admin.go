package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// adminFlags say which running server an administrator's command calls.
type adminFlags struct {
	Dir    string `xor:"where" required:"" placeholder:"DIR" help:"The folder of a running server. Give this or --server."`
	Server string `xor:"where" required:"" placeholder:"URL" help:"A server's address, with an administrator's token in AGENTHOST_TOKEN and any private certificate authority in AGENTHOST_CA_FILE."`
	Issuer string `placeholder:"ISSUER" help:"The user's issuer: a URL, or agentfleet for the fleet's own tokens."`
}

// operator is the user that a command with --dir acts as. No token of a person's can have that name.
const operator = "\toperator"

func (f *adminFlags) connect() (*client.Client, error) {
	ready, token := api.Ready{URL: f.Server}, wire.Secret(strings.TrimSpace(os.Getenv("AGENTHOST_TOKEN")))
	if f.Dir != "" {
		text, err := os.ReadFile(filepath.Join(f.Dir, api.ReadyFile))
		if err == nil {
			ready, err = wire.DecodeReply[api.Ready](text)
		}
		if err != nil {
			return nil, fmt.Errorf("no server runs in %s: %w", f.Dir, err)
		}
		if token, err = (&tokenCmd{Dir: f.Dir, Admin: true, Lifetime: time.Hour, User: operator}).sign(); err != nil {
			return nil, err
		}
	} else if !strings.HasPrefix(f.Server, "https://") || token == "" {
		return nil, errors.New("--server needs an https URL, and an administrator's token in AGENTHOST_TOKEN")
	}
	return client.Open(ready.URL, cmp.Or(ready.CAFile, os.Getenv("AGENTHOST_CA_FILE")), token)
}

// users returns those who have a name, or all for "".
func (f *adminFlags) users(ctx context.Context, name string) (*client.Client, []owners.UserReport, error) {
	c, err := f.connect()
	if err != nil {
		return nil, nil, err
	}
	users, err := client.Get[[]owners.UserReport](ctx, c, api.PathUsers)
	users = slices.DeleteFunc(users, func(u owners.UserReport) bool {
		return name != "" && name != u.Subject && name != u.ID.String() || f.Issuer != "" && f.Issuer != u.Issuer
	})
	switch {
	case err != nil || name == "" || len(users) == 1:
		return c, users, err
	case len(users) == 0:
		return c, nil, fmt.Errorf("%w: %q", errNoUser, name)
	default:
		return c, nil, fmt.Errorf("%q is a user of both %s and %s; choose with --issuer", name, users[0].Issuer, users[1].Issuer)
	}
}

var errNoUser = errors.New("no user of that name has had a session")

// oneUser is for a command that is about exactly one.
type oneUser struct {
	adminFlags
	User string `arg:"" help:"A subject, or a user's ID."`
}

// Validate keeps an unset shell variable from standing for everybody.
func (f *oneUser) Validate() error {
	if f.User == "" {
		return errors.New("USER is empty")
	}
	return nil
}

type (
	revokeCmd  struct{ oneUser }
	restoreCmd struct{ oneUser }
)

func (c *revokeCmd) Run(ctx context.Context) error { return c.change(ctx, api.PathRevoke, "Revoked") }
func (c *restoreCmd) Run(ctx context.Context) error {
	return c.change(ctx, api.PathRestore, "Restored")
}

func (f *oneUser) change(ctx context.Context, path, done string) error {
	person := owners.Person{Issuer: f.Issuer, Subject: f.User}
	c, users, err := f.users(ctx, f.User)
	switch {
	case err == nil:
		person = users[0].Person
	case !errors.Is(err, errNoUser):
		return err
	case f.Issuer == "":
		return fmt.Errorf("%w; if you mean it all the same, give --issuer", err)
	}
	if _, err = client.Post[owners.User](ctx, c, path, person); err == nil {
		note("%s %s of %s.", done, person.Subject, person.Issuer)
	}
	return err
}

package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/effects/workspace/checkpoint"
	"github.com/agenthost/agenthost/spec/wire"
)

// Checkout names a folder of this machine, by a path that holds no links.
func Checkout(dir string) string {
	machine, _ := os.Hostname() // The path tells most of them apart.
	return strings.ToValidUTF8(machine+":"+dir, "\uFFFD")
}

// Start makes a session from a checkout's files. If this process dies first, the server lets no turn run on it.
func (s *Server) Start(ctx context.Context, checkout string, files *checkpoint.Package, terms api.Terms) (Session, error) {
	listing, err := api.Create(ctx, s.client, api.CreateRequest{Key: uuid.NewString(), Terms: terms, Checkout: checkout})
	if err != nil {
		return Session{}, err
	}
	session := Session{listing, s}
	if err = session.seed(ctx, files); err != nil {
		const patience = 5 * time.Second
		parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		_ = session.Delete(parting) // Otherwise it is listed as having no files, and can be deleted then.
	}
	return session, err
}

// seed sends the files again if the host goes away, since the door keeps no copy.
func (s Session) seed(ctx context.Context, files *checkpoint.Package) error {
	const repeats = 4
	return backoff.Retry(func() error {
		err := s.upload(ctx, files)
		if wire.CodeOf(err) != wire.CodeOwnerUnavailable {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(backoff.WithMaxRetries(backoff.NewExponentialBackOff(), repeats), ctx))
}

func (s Session) upload(ctx context.Context, files *checkpoint.Package) error {
	archive, feed := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := files.Archive(feed)
		feed.CloseWithError(err)
		packed <- err
	}()
	path := s.onHost(wire.PathSeed, url.Values{wire.QuerySubfolder: {files.Subfolder}})
	response, err := s.server.client.Stream(ctx, http.MethodPost, path, wire.MediaTypeSeed, archive)
	_ = archive.Close()
	if cause := <-packed; err != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cmp.Or(cause, err)
	} else if err != nil {
		return err
	}
	return response.Body.Close()
}

// Package embedded runs the owners for one session in one folder: SQLite, keys that are
// new at each start, a loopback HTTPS listener for each owner, and the drills.
package embedded

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/httpapi"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/sqlite"
)

const database = "owners.db"

// Owners is the four running owners, and their session.
type Owners struct {
	owners.Session
	*ownerstest.Drills
	pki.Certificates
	Issuer *pki.Issuer

	store   store.Store
	servers map[owners.Owner]*server
}

type server struct {
	http.Server
	listener net.Listener
}

// Open starts the owners on a folder, new or used, which the caller must keep to itself.
// The host of an earlier start is retired, since its keys are gone. The latency is added to every reply.
func Open(dir string, options owners.Options, latency time.Duration) (*Owners, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// The certificates are written after the session. To start afresh where there was one would let old messages run again.
	_, err := os.Stat(pki.Folder(dir).CAFile())
	rules := &owners.Owners{Options: options}
	session, err := openSession(dir, rules, errors.Is(err, os.ErrNotExist))
	if err != nil {
		return nil, err
	}
	o := &Owners{Session: session, Drills: ownerstest.New(latency), store: rules.Store, servers: map[owners.Owner]*server{}}
	if err := o.start(dir, rules); err != nil {
		return nil, errors.Join(err, o.Close())
	}
	return o, nil
}

// Read reads a folder's session, and starts nothing.
func Read[T any](dir string, read func(owners.Session) (T, error)) (result T, _ error) {
	var rules owners.Owners
	session, err := openSession(dir, &rules, false)
	if err != nil {
		return result, err
	}
	result, err = read(session)
	return result, errors.Join(err, rules.Store.Close())
}

// Check is [sqlite.Check] for a folder that is known to have had a session.
func Check(dir string) error { return sqlite.Check(filepath.Join(dir, database)) }

// openSession gives the rules their store. It starts a session only in a fresh folder.
func openSession(dir string, rules *owners.Owners, fresh bool) (none owners.Session, err error) {
	ctx, open := context.Background(), sqlite.Open
	if fresh {
		open = sqlite.Create
	}
	if rules.Store, err = open(ctx, filepath.Join(dir, database)); err != nil {
		return none, err
	}
	ids, err := rules.Sessions(ctx)
	if err == nil && len(ids) == 0 && fresh {
		ids = make([]uuid.UUID, 1)
		ids[0], err = rules.Create(ctx, uuid.New())
	}
	if err == nil && len(ids) != 1 {
		err = fmt.Errorf("%s: %w: it holds %d sessions", dir, store.ErrDamaged, len(ids))
	}
	if err != nil {
		return none, errors.Join(err, rules.Store.Close())
	}
	return rules.Session(ctx, ids[0]), nil
}

func (o *Owners) start(dir string, rules *owners.Owners) (err error) {
	if err := o.Retire(); err != nil {
		return err
	}
	if o.Certificates, err = pki.NewCertificates(pki.Folder(dir)); err != nil {
		return fmt.Errorf("make the certificates: %w", err)
	}
	for _, owner := range owners.All() {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return fmt.Errorf("start %s: %w", owner, err)
		}
		o.servers[owner] = &server{listener: listener}
	}
	if o.Issuer, err = pki.NewIssuer(o.Origin(owners.Identity)); err != nil {
		return err
	}
	rules.Issuer, rules.Orchestrator = o.Issuer, o.Origin(owners.Orchestrator)
	check := httpapi.NewCheck(rules, o.Wrap)
	for owner, s := range o.servers {
		s.Handler, s.ReadHeaderTimeout = o.Behind(owner, o.Split(check, httpapi.Handler(rules, owner, o.Wrap))), 20*time.Second
		s.TLSConfig = &tls.Config{Certificates: []tls.Certificate{o.Owners}}
		// A killed host leaves broken handshakes behind.
		s.ErrorLog = log.New(io.Discard, "", 0)
		go s.ServeTLS(s.listener, "", "") //nolint:errcheck // It ends when Close closes it.
	}
	return nil
}

// Close cuts every connection and closes the database. All that was acknowledged is on disk already.
func (o *Owners) Close() error {
	for _, s := range o.servers {
		// Each fails only where the other has closed the listener.
		_ = s.Close()
		_ = s.listener.Close()
	}
	return o.store.Close()
}

// Origin returns an owner's address, such as https://127.0.0.1:40123.
func (o *Owners) Origin(owner owners.Owner) string {
	return "https://" + o.servers[owner].listener.Addr().String()
}

// CloseIdleConnections hangs up on callers that are between two calls.
func (o *Owners) CloseIdleConnections() {
	for _, s := range o.servers {
		s.SetKeepAlivesEnabled(false)
		s.SetKeepAlivesEnabled(true)
	}
}

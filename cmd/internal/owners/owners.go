// Package owners is Orchestrator, Environment, Identity and Events for people
// who have no Agentweaver installation. They serve one session from one folder,
// each on a loopback HTTPS listener of its own, and enforce their half of the protocol.
//
// The methods of [Owners] are the control plane: they register hosts, make the
// requests that Orchestrator sends to them, run drills and read the records.
// None of that is on the network. All are safe for concurrent use.
//
// A host starts with [Owners.Register] and [Owners.Bootstrap]. The conversation,
// the ledger and a suspension outlast [Owners.Close]; ports, keys and
// registrations do not, so every [Open] needs a new host.
package owners

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
)

// Owner names one of the four.
type Owner string

// The owners.
const (
	Orchestrator Owner = "orchestrator"
	Environment  Owner = "environment"
	Identity     Owner = "identity"
	Events       Owner = "events"
)

// All lists the owners.
func All() []Owner { return []Owner{Orchestrator, Environment, Identity, Events} }

// Owners is the four running owners.
type Owners struct {
	opts      Options
	sessionID string
	certs     certificates
	issuer    *issuer
	services  map[Owner]*service
	hook      atomic.Pointer[Hook]
	stop      context.CancelFunc // releases the calls that a hook holds
	serving   sync.WaitGroup

	// current is what authority checks read, without a lock. It is replaced only inside store.do.
	current atomic.Pointer[view]

	store   *store
	session session // these three belong to store.do
	ledger  ledger
	fault   Fault
}

// service is one owner's listener.
type service struct {
	origin    string
	listener  net.Listener
	server    http.Server
	downUntil atomic.Pointer[time.Time]
}

// Open starts the owners on a folder, new or used. It fails with [ErrInUse] while others have it open.
func Open(opts Options) (_ *Owners, err error) {
	if opts, err = opts.resolved(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the owners' folder: %w", err)
	}
	db, err := openStore(filepath.Join(opts.Dir, databaseFile))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	o := &Owners{opts: opts, store: db, stop: stop, services: map[Owner]*service{}}
	o.current.Store(&view{})
	o.Intercept(opts.Intercept)
	if err := o.start(ctx); err != nil {
		return nil, errors.Join(err, o.Close())
	}
	return o, nil
}

func (o *Owners) start(ctx context.Context) (err error) {
	if err := o.store.do(o.load); err != nil {
		return err
	}
	if o.certs, err = newCertificates(o.opts.Dir); err != nil {
		return fmt.Errorf("make the certificates: %w", err)
	}
	for _, owner := range All() {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return fmt.Errorf("start %s: %w", owner, err)
		}
		o.services[owner] = &service{origin: "https://" + listener.Addr().String(), listener: listener}
	}
	if o.issuer, err = newIssuer(o.Issuer(), o.session.ActorID); err != nil {
		return err
	}
	for owner, s := range o.services {
		s.server.Handler = o.handler(owner)
		s.server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{o.certs.owners}}
		s.server.ReadHeaderTimeout = 20 * time.Second
		s.server.BaseContext = func(net.Listener) context.Context { return ctx }
		s.server.ErrorLog = slog.NewLogLogger(o.opts.Logger.Handler(), slog.LevelDebug)
		o.serving.Go(func() {
			if err := s.server.ServeTLS(s.listener, "", ""); ctx.Err() == nil {
				o.opts.Logger.Error("an owner stopped", "owner", owner, "error", err)
			}
		})
	}
	return nil
}

// load reads the session and the ledger, or starts them.
func (o *Owners) load() error {
	var found bool
	if o.session, found = sessions.get(o.store, uuid.Nil); !found {
		o.session = session{ID: uuid.NewString(), ActorID: uuid.New(), Lifecycle: 1}
		o.saveSession()
	}
	o.sessionID = o.session.ID
	o.ledger, _ = ledgers.get(o.store, uuid.Nil)
	return nil
}

// Close cuts every connection and closes the database. All that was acknowledged is on disk already.
func (o *Owners) Close() error {
	o.stop()
	for _, s := range o.services {
		// Each fails only where the other has closed the listener.
		_ = s.server.Close()
		_ = s.listener.Close()
	}
	o.serving.Wait()
	return o.store.close()
}

// Origin returns an owner's address, such as https://127.0.0.1:40123. It is "" for an unknown owner.
func (o *Owners) Origin(owner Owner) string {
	if !slices.Contains(All(), owner) {
		return ""
	}
	return o.services[owner].origin
}

// CAFile is the PEM file of the authority that signed the owners' and the host's certificates.
func (o *Owners) CAFile() string { return filepath.Join(o.opts.Dir, caFile) }

// CAPool trusts that authority alone.
func (o *Owners) CAPool() *x509.CertPool { return o.certs.pool }

// HostCertificate returns the PEM files of a server certificate for 127.0.0.1, ::1 and localhost, and of its key.
func (o *Owners) HostCertificate() (certFile, keyFile string) {
	return filepath.Join(o.opts.Dir, hostCertFile), filepath.Join(o.opts.Dir, hostKeyFile)
}

package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime/debug"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/fleet/door"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
	transport "github.com/agenthost/agenthost/transport/server"
)

// The defaults of [DoorOptions].
const (
	DefaultListen = "127.0.0.1:0"
	DefaultRate   = 6000
)

// DoorOptions configures the front door. It may be zero.
type DoorOptions struct {
	Listen string
	// PublicURL is the origin that people use. The default is the address that is listened on.
	PublicURL string
	// CertFile and KeyFile may be renewed while the server runs. The default is a certificate from the fleet's authority.
	CertFile, KeyFile string
	// Issuer is the organisation's, whose tokens must be for Audience. IssuerCAFile is for one that has a private authority.
	Issuer, Audience, IssuerCAFile string
	// Admins are subjects of Issuer.
	Admins []string
	// Rate is how many requests a user may make in a minute.
	Rate int
	// MetricsListen is an address at which anyone can read the metrics, without TLS. The default is none.
	MetricsListen string
	// Drain is how long open requests may go on once the server stops.
	Drain time.Duration
}

func (s *Server) openDoor(context.Context) error {
	options := s.options.Door
	listener, err := net.Listen("tcp", cmp.Or(options.Listen, DefaultListen))
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	s.release = append(s.release, func() error { _ = listener.Close(); return nil }) // A server that has served has closed it.
	s.URL = cmp.Or(options.PublicURL, originOf(listener))
	ready := api.Ready{Version: 1, URL: s.URL}
	if options.CertFile == "" {
		ready.CAFile = s.CAFile()
	}
	security, tlsErr := s.doorTLS()
	signIn, err := s.signIn()
	if err = errors.Join(tlsErr, err); err != nil {
		return err
	}
	front := door.New(door.Options{
		Replica: s.Replica, Owners: s.Owners, Roots: s.authority.Pool(), URL: s.URL, Version: version(), SignIn: signIn,
		Rate: cmp.Or(options.Rate, DefaultRate), Model: s.options.Model.Name, Priced: s.options.Model.Options.Price != nil, Logger: s.options.Logger,
	})
	server := s.httpServer(front)
	server.TLSConfig = security
	go server.ServeTLS(listener, "", "") //nolint:errcheck // It ends when it is shut down.
	s.release = append(s.release, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), options.Drain)
		defer cancel()
		defer front.Close()
		_ = server.Shutdown(ctx) // What is still open is cut.
		return server.Close()
	})
	if err := s.serveMetrics(front.Metrics()); err != nil {
		return err
	}
	return s.announce(ready)
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(devel)"
}

// httpServer bounds no handler, since turns are long.
func (s *Server) httpServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, MaxHeaderBytes: 32 << 10, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 10 * time.Minute, IdleTimeout: 130 * time.Second,
		ErrorLog: slog.NewLogLogger(s.options.Logger.Handler(), slog.LevelDebug), // Anyone can cause a failed handshake.
	}
}

// originOf names the machine, for a listener on all its addresses.
func originOf(listener net.Listener) string {
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		name, _ := os.Hostname()
		host = cmp.Or(name, "localhost")
	}
	return "https://" + net.JoinHostPort(host, port)
}

func (s *Server) doorTLS() (*tls.Config, error) {
	if options := s.options.Door; options.CertFile != "" {
		certificate, err := transport.LoadCertificate(options.CertFile, options.KeyFile, s.options.Logger)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		return &tls.Config{GetCertificate: certificate.Current}, nil
	}
	public, err := url.Parse(s.URL)
	if err != nil {
		return nil, err
	}
	certificate, err := s.authority.Certify("AgentHost fleet", append(pki.Loopback(), public.Hostname())...)
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, err
}

func (s *Server) signIn() (door.SignIn, error) {
	options := s.options.Door
	own, err := pki.NewUserTokens(s.keys.UsersKey)
	signIn := door.SignIn{Fleet: own, Admins: options.Admins}
	if err != nil || options.Issuer == "" {
		return signIn, err
	}
	roots, err := client.ReadRoots(options.IssuerCAFile)
	if err != nil {
		return signIn, fmt.Errorf("--oidc-ca: %w", err)
	}
	signIn.Organisation = transport.NewTokens(options.Issuer, options.Audience, roots, http.ProxyFromEnvironment)
	signIn.Organisation.Prefetch(s.options.Logger)
	return signIn, nil
}

func (s *Server) serveMetrics(metrics http.Handler) error {
	if s.options.Door.MetricsListen == "" {
		return nil
	}
	listener, err := net.Listen("tcp", s.options.Door.MetricsListen)
	if err != nil {
		return fmt.Errorf("--metrics-listen: %w", err)
	}
	server := s.httpServer(metrics)
	go server.Serve(listener) //nolint:errcheck // It ends when it is closed.
	s.release = append(s.release, server.Close)
	return nil
}

// announce writes the file that says where the door is. At the stop it is removed, unless another replica has replaced it.
func (s *Server) announce(ready api.Ready) error {
	path := s.file(api.ReadyFile)
	text, err := wire.Encode(ready)
	if err != nil {
		return err
	}
	s.release = append(s.release, func() error {
		if current, _ := os.ReadFile(path); bytes.Equal(current, text) {
			_ = os.Remove(path)
		}
		return nil
	})
	s.options.Logger.Info("ready", "url", ready.URL, "caFile", ready.CAFile)
	return files.Replace(path, text)
}

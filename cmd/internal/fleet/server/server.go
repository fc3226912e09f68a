// Package server wires one replica of a fleet: its store and keys, the owners' listener, the sites of its sessions and the front door.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/fleet"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/httpapi"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/spec/wire"
)

// DefaultIdle is the default of [Options.Idle].
const DefaultIdle = 10 * time.Minute

// Options configures a replica. Dir and Logger are required.
type Options struct {
	// Terms are the operator's, for every session.
	terms.Terms
	// Dir is made if it is missing. Replicas that launch processes must share it.
	Dir string
	// Database is the address of a PostgreSQL. Without one, the store is a SQLite file in Dir.
	Database wire.Secret
	// Idle is how long a session stays awake unneeded.
	Idle time.Duration
	// HostBinary is the agenthost that is run as a process. The default is beside this program, or on PATH.
	HostBinary string
	// Kubernetes, if it is set, has hosts run as pods instead.
	Kubernetes *Kubernetes
	Logger     *slog.Logger
	Door       DoorOptions
}

// Server is a running replica.
type Server struct {
	*fleet.Replica
	Owners *owners.Owners
	// Scripted is the scripted model, or nil if the terms name another.
	Scripted *scripted.Server

	// URL is the front door's.
	URL string

	options   Options
	keys      pki.Keys
	authority pki.Authority
	release   []func() error // in order of acquisition
}

// Start returns a replica that is ready. Only Close ends it.
func Start(ctx context.Context, options Options) (*Server, error) {
	options.Idle = cmp.Or(options.Idle, DefaultIdle)
	s := &Server{options: options}
	for _, step := range []func(context.Context) error{s.makeDir, s.startModel, s.openStore, s.loadKeys, s.serveOwners, s.startReplica, s.openDoor} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// Close undoes the start, from its last step to its first.
func (s *Server) Close() (err error) {
	for _, release := range slices.Backward(s.release) {
		err = errors.Join(err, release())
	}
	s.release = nil
	return err
}

func (s *Server) file(names ...string) string {
	return filepath.Join(append([]string{s.options.Dir}, names...)...)
}

// CAFile has the certificate of the fleet's authority.
func (s *Server) CAFile() string { return s.file("ca.crt") }

func (s *Server) makeDir(context.Context) (err error) {
	if err = os.MkdirAll(s.options.Dir, 0o700); err == nil {
		s.options.Dir, _, err = files.Resolve(s.options.Dir)
	}
	return err
}

func (s *Server) startModel(context.Context) (err error) {
	if s.Scripted, err = s.options.Model.Start(); s.Scripted != nil {
		s.release = append(s.release, func() error { s.Scripted.Close(); return nil })
	}
	return err
}

func (s *Server) loadKeys(ctx context.Context) (err error) {
	if s.keys, err = s.shareKeys(ctx); err != nil {
		return err
	}
	if s.authority, err = s.keys.Authority(); err != nil {
		return err
	}
	return files.Replace(s.CAFile(), s.authority.PEM())
}

// serveOwners puts all four on one origin, which only hosts have bearers for.
func (s *Server) serveOwners(context.Context) error {
	address, names, origin := "127.0.0.1:0", pki.Loopback(), ""
	if k := s.options.Kubernetes; k != nil {
		address, names, origin = ":"+k.OwnersURL.Port(), []string{k.OwnersURL.Hostname()}, k.OwnersURL.String()
	}
	key, keyErr := s.keys.Parse(s.keys.HostsKey)
	certificate, err := s.authority.Certify("AgentHost owners", names...)
	if err = errors.Join(keyErr, err); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("listen for hosts: %w", err)
	}
	s.Owners.Orchestrator = cmp.Or(origin, "https://"+listener.Addr().String())
	s.Owners.Issuer, err = pki.IssuerWith(key, s.Owners.Orchestrator)
	s.serve(listener, certificate, httpapi.AllOwners(s.Owners))
	return err
}

func (s *Server) serve(listener net.Listener, certificate tls.Certificate, handler http.Handler) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 20 * time.Second, TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}},
		ErrorLog: slog.NewLogLogger(s.options.Logger.Handler(), slog.LevelDebug), // A killed host leaves broken handshakes behind.
	}
	go server.ServeTLS(listener, "", "") //nolint:errcheck // It ends when it is closed.
	s.release = append(s.release, server.Close)
}

func (s *Server) startReplica(ctx context.Context) (err error) {
	options := fleet.Options{Owners: s.Owners, Image: terms.LocalImage, Roots: s.authority.Pool(), Idle: s.options.Idle, Logger: s.options.Logger}
	if s.options.Kubernetes == nil {
		options.Site, err = s.processSites(ctx)
	} else {
		err = s.usePods(ctx, &options)
	}
	if err != nil {
		return err
	}
	if s.Replica, err = fleet.Start(ctx, options); err == nil {
		s.release = append(s.release, s.Replica.Close)
	}
	return err
}

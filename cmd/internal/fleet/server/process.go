package server

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/agenthost/agenthost/cmd/internal/fleet"
	"github.com/agenthost/agenthost/cmd/internal/orchestrate/process"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/effects/copilot/install"
)

// processSites runs each session's hosts as processes of this machine, on a folder of its own.
func (s *Server) processSites(ctx context.Context) (fleet.Sites, error) {
	// Each launch does this for its own workspace, but by then only a user would see the operator's mistake.
	if err := new(s.options.Terms).Resolve(s.file("sessions", "workspace")); err != nil {
		return nil, err
	}
	runtimeDir, err := install.DefaultDir()
	if err == nil && s.options.HostBinary == "" {
		s.options.HostBinary, err = process.FindHost()
	}
	if err == nil {
		err = install.Ensure(ctx, runtimeDir, io.Discard)
	}
	return func(_ context.Context, session owners.Session) (fleet.Site, error) {
		volume := s.file("sessions", session.ID().String())
		in := func(name string) string { return filepath.Join(volume, name) }
		place := s.placeOn(volume, s.CAFile())
		place.CertFile, place.KeyFile = pki.Folder(volume).HostCertificate()
		given, err := s.termsOf(session)
		return fleet.Site{Workspace: place.Workspace, Launcher: process.New(process.Options{
			Binary: s.options.HostBinary, Dir: in("hosts"), Volume: volume, Log: appendTo(in("host.log")),
			Prepare: func() error {
				return errors.Join(os.MkdirAll(place.Workspace, 0o700), pki.Folder(volume).Certify(s.authority), given.Resolve(place.Workspace))
			},
			Environment: func(origin, stateDir string) []string {
				place.Origin, place.State = origin, stateDir
				env := given.LocalSettings(place, runtimeDir)
				env.AddSecret(s.options.Dir) // It has the keys, and every other session.
				if key := s.options.Door.KeyFile; key != "" {
					env.AddSecret(key)
				}
				// A host whose replica has died must leave the workspace before another replica takes it over.
				env.Set("Timeouts__Shutdown", "2s")
				return env.Environ()
			},
		})}, err
	}, err
}

// appendTo is a log that holds no descriptor between two lines.
type appendTo string

func (path appendTo) Write(line []byte) (int, error) {
	file, err := os.OpenFile(string(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(line)
	return n, errors.Join(err, file.Close())
}

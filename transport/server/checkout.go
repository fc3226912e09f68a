package server

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// Checkout is a host whose workspace can be seeded, and asked what has changed.
type Checkout interface {
	Seed(ctx context.Context, caller port.Caller, archive io.Reader, subfolder string) (wire.Seed, error)
	Checkpoints(context.Context, port.Caller) ([]wire.ChangeSet, error)
	Changes(ctx context.Context, caller port.Caller, turn string) ([]wire.ChangedFile, error)
	Patch(ctx context.Context, caller port.Caller, turn string) (patch io.Reader, remarks string, err error)
}

// MountCheckout adds the routes by which code comes in and goes out.
func MountCheckout(s *Server, host Checkout) {
	Get(s, wire.PathCheckpoints, host.Checkpoints)
	s.HandleUpTo(wire.MaxSeedArchiveBytes, http.MethodPost, wire.PathSeed, func(w http.ResponseWriter, r *http.Request, caller port.Caller) error {
		if r.Header.Get("Content-Type") != wire.MediaTypeSeed {
			return wire.Errorf(wire.CodeMediaTypeUnsupported, "Content-Type must be %s", wire.MediaTypeSeed)
		}
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(wire.MaxTransferTime))
		seed, err := host.Seed(r.Context(), caller, r.Body, r.URL.Query().Get(wire.QuerySubfolder))
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, seed)
	})
	s.Handle(http.MethodGet, wire.PathChanges, func(w http.ResponseWriter, r *http.Request, caller port.Caller) error {
		files, err := host.Changes(r.Context(), caller, r.URL.Query().Get(wire.QueryTurn))
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, files)
	})
	s.Handle(http.MethodGet, wire.PathPatch, func(w http.ResponseWriter, r *http.Request, caller port.Caller) error {
		patch, remarks, err := host.Patch(r.Context(), caller, r.URL.Query().Get(wire.QueryTurn))
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", wire.MediaTypePatch)
		w.Header().Set(wire.HeaderRemarks, url.QueryEscape(remarks))
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(wire.MaxTransferTime))
		if _, err := io.Copy(w, patch); err != nil {
			panic(http.ErrAbortHandler) // Half a patch must not end like a whole one.
		}
		return nil
	})
}

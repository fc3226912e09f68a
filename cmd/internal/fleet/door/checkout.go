package door

import (
	"net/http"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/spec/wire"
)

// routeCheckout has the routes by which code comes in and goes out. Only a session's host touches its files.
func (d *Door) routeCheckout() {
	for _, path := range []string{wire.PathPatch, wire.PathChanges, wire.PathCheckpoints} {
		d.handleSession(http.MethodGet, api.OnHost(path), Creator, func(w http.ResponseWriter, r *http.Request, v Visit) error {
			return d.forward(w, r, v, path, nil)
		})
	}
	d.handleSession(http.MethodPost, api.OnHost(wire.PathSeed), Creator, func(w http.ResponseWriter, r *http.Request, v Visit) error {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(wire.MaxTransferTime))
		r.Body = http.MaxBytesReader(nil, r.Body, wire.MaxSeedArchiveBytes)
		return d.forward(w, r, v, wire.PathSeed, func(response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return nil
			}
			return d.options.Owners.Seeded(r.Context(), v.Caller.ID(), v.Session.ID())
		})
	})
}

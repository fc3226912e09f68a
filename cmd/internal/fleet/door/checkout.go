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
		d.HandleSession(http.MethodGet, api.OnHost(path), Creator, func(w http.ResponseWriter, r *http.Request, v Visit) error {
			return d.Forward(w, r, v, path)
		})
	}
	d.HandleSession(http.MethodPost, api.OnHost(wire.PathSeed), Creator, func(w http.ResponseWriter, r *http.Request, v Visit) error {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(wire.MaxTransferTime))
		r.Body = http.MaxBytesReader(nil, r.Body, wire.MaxSeedArchiveBytes)
		return d.Forward(w, r, v, wire.PathSeed)
	})
	d.HandleSession(http.MethodPost, api.Checkout, Creator, func(w http.ResponseWriter, r *http.Request, v Visit) error {
		request, err := Read[api.CheckoutRequest](r)
		if err != nil {
			return err
		} else if len(request.Checkout) > api.MaxCheckoutBytes {
			return wire.Errorf(wire.CodeRequestInvalid, "a checkout's name has at most %d bytes", api.MaxCheckoutBytes)
		}
		return Reply(w, struct{}{}, d.options.Owners.SetCheckout(r.Context(), v.Caller.ID(), v.Session.ID(), request.Checkout))
	})
}

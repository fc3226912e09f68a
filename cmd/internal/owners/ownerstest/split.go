package ownerstest

import (
	"net/http"
	"sync"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/httpapi"
	"github.com/agenthost/agenthost/spec/wire"
)

// Split takes a call to [wire.PathReads] apart while there is a hook or an outage, so
// that each read meets what is wrong with its own owner. check must be in [Drills.Wrap].
func (d *Drills) Split(check httpapi.Check, routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != wire.PathReads || *d.hook.Load() == nil && !d.down(owners.All()...) {
			routes.ServeHTTP(w, r)
		} else if body, err := answerApart(check, r); err != nil {
			httpapi.WriteError(w, err)
		} else {
			httpapi.Write(w, http.StatusOK, body)
		}
	})
}

func answerApart(check httpapi.Check, r *http.Request) ([]byte, error) {
	asked, err := httpapi.Decode[wire.Reads](r)
	if err != nil {
		return nil, err
	}
	replies := make([]wire.ReadReply, len(asked.Reads))
	var group sync.WaitGroup
	for i, read := range asked.Reads {
		group.Go(func() {
			defer func() {
				if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // That is how net/http compares it.
					replies[i].Status = http.StatusBadGateway
				} else if cause != nil {
					panic(cause)
				}
			}()
			replies[i] = check.Answer(r.Context(), r.Header, read)
		})
	}
	group.Wait()
	return wire.Encode(wire.ReadReplies{Replies: replies})
}

// down reports whether any of the owners is in an outage.
func (d *Drills) down(among ...owners.Owner) bool {
	for _, owner := range among {
		stored, _ := d.outages.Load(owner)
		if until, ok := stored.(time.Time); ok && time.Now().Before(until) {
			return true
		}
	}
	return false
}

package door

import (
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

// routeReports has what the command line and the inspector show of a session.
func (d *Door) routeReports() {
	handleRecord(d, api.Journal)
	handleRecord(d, api.Actions)
	handleRecord(d, api.Usage)
	handleRecord(d, api.Conversation)
	handleRecord(d, api.Texts)
	handleRecord(d, api.CallRun)
	handleRecord(d, api.CallTexts)
	d.handleSession(http.MethodGet, api.Status, Creator, func(w http.ResponseWriter, r *http.Request, v Visit) error {
		known, err := v.Session.Status()
		status := api.SessionStatus{Status: known, Model: d.options.Model, Awake: known.Keeping != nil}
		if status.Serving = status.Awake && known.Keeping.State == owners.Serving; status.Serving {
			status.Host = peek[wire.HostState](r.Context(), d, v.Session, wire.PathState)
		}
		return reply(w, status, err)
	})
}

func handleRecord[In, Out any](d *Door, record api.Record[In, Out]) {
	d.handleSession(http.MethodPost, record.Path, Creator, func(w http.ResponseWriter, r *http.Request, v Visit) error {
		in, err := read[In](r)
		if err != nil {
			return err
		}
		out, err := record.Stored(v.Session, in)
		return reply(w, out, err)
	})
}

// peek reads a route of a session's host, which it neither wakes nor keeps awake. It is nil if no host answers at once.
func peek[T any](ctx context.Context, d *Door, session owners.Session, path string) (value *T) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	address, err := owners.View(session, func(tx *owners.Tx) (owners.Address, error) { return tx.Address(time.Minute) })
	request, failure := http.NewRequestWithContext(ctx, http.MethodGet, path, nil)
	if err != nil || failure != nil {
		return nil
	}
	response, err := d.send(request, address)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || json.UnmarshalRead(http.MaxBytesReader(nil, response.Body, wire.MaxBodyBytes), &value) != nil {
		return nil
	}
	return value
}

package door

import (
	"net/http"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

func audit(w http.ResponseWriter, r *http.Request, v Visit) error {
	query := r.URL.Query()
	if !query.Has("after") {
		entries, err := v.Session.Audit()
		return reply(w, entries, err)
	}
	entries, err := owners.View(v.Session, func(tx *owners.Tx) ([]wire.AuditEntry, error) { return auditPage(tx, query.Get("after")) })
	return reply(w, entries, err)
}

// auditPage ends early where inputs are long, so that a client can take it.
func auditPage(tx *owners.Tx, after string) (entries []wire.AuditEntry, _ error) {
	page, err := tx.ReadCalls(after)
	size := 0
	for _, record := range page.Records {
		input := tx.CallInput(record.ID)
		entries = append(entries, wire.AuditEntry{CallRecord: record, Input: input})
		if size += len(input); size >= wire.MaxAnswerBytes {
			break
		}
	}
	return entries, err
}

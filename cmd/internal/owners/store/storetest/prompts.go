package storetest

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// IndexesPrompts tests a migration. It gives a store two sessions' journals, as the formats with no index
// of their prompts had them. migrate takes the store from such a format to the current one.
func IndexesPrompts(t *testing.T, s store.Store, migrate func()) {
	type indexed struct {
		MessageID  uuid.UUID `json:"messageId"`
		OccurredAt string    `json:"occurredAt"`
		Position   int       `json:"position"`
		Latest     string    `json:"latest"`
	}
	const early, late, later = "2030-01-01T00:00:00+00:00", "2030-01-01T00:00:00.1+00:00", "2030-01-01T00:00:00.12+00:00"
	journal := []struct{ role, at, latest string }{
		{"", later, ""}, {"user", late, late}, {"assistant", later, ""}, {"user", early, late}, {"user", later, later},
	}
	want := map[uuid.UUID][]indexed{}
	for _, session := range []uuid.UUID{uuid.New(), uuid.New()} {
		for i, e := range journal {
			id := uuid.New()
			entry := fmt.Appendf(nil, `{"ack":{"eventId":%q},"role":%q,"occurredAt":%q}`, id, e.role, e.at)
			must.OK(t, s.Update(t.Context(), session, func(tx store.Tx) error {
				return cmp.Or(tx.Put("journal", id, entry), tx.Put("material", id, []byte("\xff\x00 no JSON")))
			}))
			if e.role == "user" {
				want[session] = append(want[session], indexed{id, e.at, i + 1, e.latest})
			}
		}
	}
	migrate()
	for session, prompts := range want {
		must.OK(t, s.View(t.Context(), session, func(tx store.Tx) error {
			must.Equal(t, "the last position", must.Value(tx.Last("prompts"))(t), int64(len(prompts)))
			for i, record := range must.Value(tx.List("prompts", 0, len(journal)))(t) {
				var got indexed
				must.OK(t, json.Unmarshal(record, &got))
				must.Equal(t, "a prompt", got, prompts[i])
				must.Equal(t, "the record under its ID", must.Value(tx.Get("prompts", got.MessageID))(t), record)
			}
			return nil
		}))
	}
}

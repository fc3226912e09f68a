package e2e

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// Only the registration shows this change: the placement, the grants and the skills read as before.
func TestAHostStopsWhenItsRegistrationChanges(t *testing.T) {
	t.Parallel()
	r := start(t)
	work := r.endlessShell()
	turn := r.busy(work)
	must.Value(r.Owners.ChangeRegistration(func(b *wire.Binding) { b.MaxToolCalls = new(1) }))(r)
	r.fails(must.Receive(r, "the turn", turn), wire.CodeRegistrationStale, wire.SentYes)
	must.Receive(r, "the tool's processes to end", work.stopped)

	calls := r.record()
	r.fails(r.send(message("again")), wire.CodeRegistrationStale, wire.SentNo)
	harness.Refused(r, r.Host().Client().Ready(t.Context()), wire.CodeHostNotReady)
	must.Equal(r, "requests for admission", calls.calls(wire.PathAuthorize), 0)
	r.ledgerBalances()
	r.replace()
	r.works()
}

// Each fixture is a folder's database as `agentctl dev` of format 1 left it, beside what its
// `journal --json` printed. Never replace one: a new format adds its own.
func TestAFolderOfFormat1GoesOn(t *testing.T) {
	type folder struct {
		fixture   string
		requests  int64
		suspended bool
	}
	each(t, map[string]folder{"stopped": {"stopped", 3, false}, "suspended": {"suspended", 1, true}}, func(t *testing.T, c folder) {
		fixture := filepath.Join("testdata", "format-1", c.fixture)
		r := open(t, func(o *stack.Options) {
			packed := must.Get(gzip.NewReader(bytes.NewReader(must.Get(os.ReadFile(fixture + ".db.gz")))))
			must.OK(t, os.Mkdir(filepath.Join(o.Dir, "owners"), 0o700))
			must.OK(t, os.WriteFile(filepath.Join(o.Dir, "owners", "owners.db"), must.Get(io.ReadAll(packed)), 0o600))
		})
		var printed []owners.JournalEntry
		must.OK(r, json.Unmarshal(must.Get(os.ReadFile(fixture+".journal.json")), &printed))
		must.Equal(r, "the journal", r.journal(), printed)
		must.Equal(r, "the ledger's requests", r.usage().Requests, c.requests)
		if c.suspended {
			harness.Refused(r, r.Replace(t.Context()), wire.CodeSessionSuspended)
			must.OK(r, r.Resume(t.Context()))
		} else {
			r.replace()
		}
		must.Equal(r, "the recovery", r.Host().RecoveryMode(), wire.RecoveryNativeCache)
		old := stack.Message{ID: uuid.MustParse("11111111-1111-4111-8111-111111111111"), Text: "café?"}
		must.Contain(r, must.Value(r.Send(t.Context(), old))(r), "café? (earlier turns: 0)")
		must.Equal(r, "model requests", r.Scripted.Count(), 0)
		r.works()
		must.Contain(r, string(r.lastRequest().Body), "earlier turns: 0")
	})
}

func TestAFlippedBitInTheCacheCostsOnlyTheCache(t *testing.T) {
	t.Parallel()
	r, m := start(t), marking("first")
	r.answers(m)
	journal := r.journal()
	cache := journal[slices.IndexFunc(journal, func(e owners.JournalEntry) bool { return e.Kind == wire.MaterialSDKCache })].EventID
	db := must.Value(sql.Open("sqlite", r.Dir.File("owners/owners.db")))(r)
	defer db.Close()
	const object = " WHERE kind = 'material' AND id = ?"
	var content []byte
	must.OK(r, db.QueryRow("SELECT record FROM records"+object, cache[:]).Scan(&content))
	content[len(content)/2] ^= 1
	must.Value(db.Exec("UPDATE records SET record = ?"+object, content, cache[:]))(r)

	must.Equal(r, "the recovery", r.replace(), wire.RecoveryJournalRebuild)
	r.remembers(m.Text)
	must.Equal(r, "the next recovery", r.replace(), wire.RecoveryNativeCache)
}

package owners_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func fails(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func conversation(o owners.Session) string {
	var texts []string
	for _, entry := range must.Get(o.Journal()) {
		if entry.Kind == wire.MaterialTurnContent {
			texts = append(texts, string(entry.Role)+": "+entry.Text)
		}
	}
	return strings.Join(texts, ", ")
}

// The files are copied while the owners run, as a crash would leave them.
func TestACrashKeepsWhatWasAcknowledgedAndNoSecret(t *testing.T) {
	dir, crashed := filepath.Join(t.TempDir(), "odd ?#% name"), t.TempDir()
	h := start(t, openIn(t, dir, owners.Options{}))
	h.redeem().ok()
	h.turn(uuid.New(), "hi", "hello")
	for _, file := range must.Get(os.ReadDir(dir)) {
		content := must.Get(os.ReadFile(filepath.Join(dir, file.Name())))
		must.OK(t, os.WriteFile(filepath.Join(crashed, file.Name()), content, 0o600))
		equal(t, "mode of "+file.Name(), must.Get(file.Info()).Mode(), 0o600)
		for _, secret := range []wire.Secret{modelKey, h.bearer, h.auth.CredentialValue, h.boot.Configure.CredentialValue} {
			equal(t, "a secret in "+file.Name(), bytes.Contains(content, []byte(secret)), false)
		}
	}
	o := openIn(t, crashed, owners.Options{})
	equal(t, "conversation", conversation(o.Session), "user: hi, assistant: hello")
	equal(t, "output tokens", must.Get(o.Usage()).OutputTokens, 5)
	next := start(t, o).reg.Binding
	equal(t, "context", next.ContextID(), h.reg.Binding.ContextID())
	equal(t, "selection", next.AcceptedSelectionHash, h.reg.Binding.AcceptedSelectionHash)
	equal(t, "fence", next.ExecutionFence, 2)
}

func TestSuspendAndResume(t *testing.T) {
	dir := t.TempDir()
	o := openIn(t, dir, owners.Options{})
	h := start(t, o)
	h.turn(uuid.New(), "one", "1")
	abandoned := must.Get(o.PrepareSuspend())
	must.OK(t, o.AbandonSuspend())
	h.post(orchestrator, wire.PathSuspendCurrent, abandoned).want(403, wire.CodeSuspendAuthorityChanged)

	receipt := h.suspendReceipt(must.Get(o.PrepareSuspend()))
	wrong := receipt
	wrong.CacheAcknowledgment.Position++
	if _, err := o.RecordSuspend(wrong); err == nil {
		t.Fatal("recorded a cache that Events never acknowledged")
	}
	must.Get(o.RecordSuspend(receipt))
	h.writeCache().want(403, wire.CodeRegistrationUnavailable)

	must.OK(t, o.Close())
	o = openIn(t, dir, owners.Options{})
	_, err := o.Register(endpoint, image)
	fails(t, err, owners.ErrSuspended)
	failed := resume(t, o)
	h = resume(t, o).activate()
	failed.post(orchestrator, wire.PathResumeCurrent, failed.boot.Activate.ResumeBootstrap.Resume).want(403, wire.CodeResumeAuthorityChanged)
	failed.pending().want(403, wire.CodeRegistrationUnavailable)
	equal(t, "suspended", must.Get(o.Status()).Suspended, false)
	h.turn(uuid.New(), "two", "2")

	must.Get(o.RecordSuspend(h.suspendReceipt(must.Get(o.PrepareSuspend()))))
	failed = resume(t, o)
	must.OK(t, o.GiveUpSuspension())
	failed.pending().want(403, wire.CodeRegistrationUnavailable)
	start(t, o).turn(uuid.New(), "three", "3")
	equal(t, "conversation", conversation(o.Session), "user: one, assistant: 1, user: two, assistant: 2, user: three, assistant: 3")
}

// Each fixture is a suspended session after one hosted turn. Never replace one: a new format adds its own.
func TestEarlierFormatsOpen(t *testing.T) {
	for _, format := range []string{"format-1", "format-2"} {
		t.Run(format, func(t *testing.T) { goOnFrom(t, "testdata/"+format+".db.gz") })
	}
}

func goOnFrom(t *testing.T, file string) {
	dir, id := t.TempDir(), wire.DeriveUUID("fixture")
	fixture := must.Get(gzip.NewReader(bytes.NewReader(must.Get(os.ReadFile(file)))))
	must.OK(t, os.WriteFile(filepath.Join(dir, "owners.db"), must.Get(io.ReadAll(fixture)), 0o600))
	o := openIn(t, dir, owners.Options{})
	equal(t, "totals", must.Get(o.Usage()), owners.UsageTotals{Requests: 1, InputTokens: 10, OutputTokens: 5, Credits: wire.NewDecimal(15, 1), Priced: 1})
	equal(t, "action", must.Get(o.Actions())[0].Action.DispatchID, id)
	h := resume(t, o).activate()
	equal(t, "state", h.completion(id).State, wire.CompletionCompleted)
	first := h.lastTurn("")[0]
	equal(t, "the last turn's first event", first.EventID, id)
	h.turn(uuid.New(), "again", "yes")
	equal(t, "the prompts before the last", h.lastPrompts(1).Earlier, wire.EarlierPrompts{Count: 1, Latest: first.OccurredAt})
	equal(t, "the first prompt", h.lastPrompts(2).Prompts[0], wire.StoredPrompt{MessageID: id, OccurredAt: first.OccurredAt})
	equal(t, "conversation", conversation(o.Session), "user: café?, assistant: oui, user: again, assistant: yes")
	both := wire.Tokens{Input: 20, Output: 10}
	equal(t, "spending", must.Get(o.UsageReport()).Spending, wire.Spending{Requests: 2, Tokens: both, Unpriced: both})
}

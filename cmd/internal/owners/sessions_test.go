package owners_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/httpapi"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/sqlite"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// replicas are owners that share a database and an issuer, and nothing else. They take requests in turn.
type replicas struct {
	all  []*owners.Owners
	next atomic.Int64
}

func replicate(t *testing.T, n int) *replicas {
	path, issuer, r := filepath.Join(t.TempDir(), "owners.db"), must.Get(pki.NewIssuer("https://identity")), &replicas{}
	for range n {
		db := must.Get(sqlite.Create(t.Context(), path))
		t.Cleanup(func() { must.OK(t, db.Close()) })
		r.all = append(r.all, &owners.Owners{Store: db, Issuer: issuer, Orchestrator: "https://orchestrator", Options: terms(owners.Options{})})
	}
	return r
}

func (r *replicas) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, plain := httptest.NewRecorder(), func(_ owners.Owner, h http.Handler) http.Handler { return h }
	httpapi.Handler(r.all[r.next.Add(1)%int64(len(r.all))], owners.Owner(request.URL.Host), plain).ServeHTTP(reply, request)
	return reply.Result(), nil
}

// start returns the activated host of a new session.
func (r *replicas) start(t *testing.T, actor wire.UUID, transport http.RoundTripper) (*host, owners.Session) {
	session := r.all[0].Session(t.Context(), must.Get(r.all[0].Create(t.Context(), actor)))
	must.Get(session.Register(endpoint, image))
	origin := func(owner owners.Owner) string { return "https://" + string(owner) }
	return newHost(t, must.Get(session.Bootstrap()), origin, transport).activate(), session
}

func TestReplicasHoldNoTruth(t *testing.T) {
	r := replicate(t, 2)
	h, session := r.start(t, uuid.New(), r)
	h.turn(uuid.New(), "hi", "hello")
	id := uuid.New()
	h.authorizeTurn(id, "once").ok()
	equal(t, "begun", granted(t, 10, 409, wire.CodeTurnAlreadyRecorded, func() reply { return h.begin(id, "once") }), 1)
	must.OK(t, session.Revoke(owners.Model))
	for range r.all {
		h.verifyModel().want(403, wire.CodeModelGrantStale)
	}
}

func TestABearerOpensOnlyItsOwnSession(t *testing.T) {
	r, actor, id := replicate(t, 1), uuid.New(), uuid.New()
	a, first := r.start(t, actor, r)
	b, second := r.start(t, actor, r)
	a.turn(id, "a's", "secret")
	equal(t, "a's message in b's session", b.completion(id).State, wire.CompletionUnknown)
	b.turn(id, "b's", "own")
	equal(t, "b's conversation", conversation(second), "user: b's, assistant: own")
	equal(t, "b's requests", must.Get(second.Usage()).Requests, 1)

	own := a.bearer
	a.bearer = b.bearer
	for _, crossed := range []reply{
		a.registration(), a.get(events, wire.JournalPath(a.session(), "")), a.writeCache(), a.redeem(), a.report(a.usage()),
		a.get(events, wire.MaterialReadPath(a.session(), id, wire.MaterialTurnContent)), a.authorizeTurn(uuid.New(), "hi"),
	} {
		crossed.want(403, "")
	}
	a.bearer = must.Get(r.all[0].Issuer.Issue(uuid.New(), uuid.MustParse(a.session()), must.Patience)).Token
	a.registration().want(403, wire.CodeOwnerDenied)

	a.bearer = own
	must.OK(t, second.Revoke(owners.Registration))
	a.turn(uuid.New(), "still", "here")
	equal(t, "a's turns", must.Get(first.Status()).ModelTurns, 2)
	equal(t, "sessions", len(must.Get(r.all[0].Sessions(t.Context()))), 2)
}

// flaky fails one statement of each request, a later one each time that the request is repeated.
type flaky struct {
	store.Store
	t        *testing.T
	next     http.RoundTripper
	left     int // statements until the failure
	failures int
}

type flakyTx struct {
	store.Tx
	*flaky
}

func (f *flaky) fail() error {
	if f.left--; f.left == 0 {
		return errors.New("the connection dropped")
	}
	return nil
}

func (f *flaky) Update(ctx context.Context, id uuid.UUID, step func(store.Tx) error) error {
	return f.Store.Update(ctx, id, func(tx store.Tx) error { return errors.Join(step(flakyTx{tx, f}), f.fail()) })
}

func (f *flaky) View(ctx context.Context, id uuid.UUID, step func(store.Tx) error) error {
	return f.Store.View(ctx, id, func(tx store.Tx) error { return step(flakyTx{tx, f}) })
}

func (tx flakyTx) Get(table store.Table, id uuid.UUID) ([]byte, error) {
	if err := tx.fail(); err != nil {
		return nil, err
	}
	return tx.Tx.Get(table, id)
}

func (tx flakyTx) Put(table store.Table, id uuid.UUID, record []byte) error {
	return errors.Join(tx.Tx.Put(table, id, record), tx.fail())
}

func (f *flaky) RoundTrip(request *http.Request) (*http.Response, error) {
	for n := 1; ; n++ {
		f.left, request.Body = n, must.Get(request.GetBody())
		response, err := f.next.RoundTrip(request)
		if f.left > 0 {
			f.left = 0
			return response, err
		}
		f.failures++
		equal(f.t, "the status of "+request.URL.Path, response.StatusCode, http.StatusServiceUnavailable)
	}
}

func TestAFailureOfAnyStatementIsNoVerdictAndLeavesNothing(t *testing.T) {
	r, told := replicate(t, 1), 0
	f := &flaky{Store: r.all[0].Store, t: t, next: r}
	r.all[0].Store, r.all[0].Options.OnStoreFailure = f, func(error) { told++ }
	h, session := r.start(t, uuid.New(), f)
	h.turn(uuid.New(), "hi", "hello")
	h.post(orchestrator, wire.PathAuthorize, h.tool(wire.ActionToolRead)).ok()

	status := must.Get(session.Status())
	equal(t, "turns, tool calls and events", [...]int{status.ModelTurns, status.ToolCalls, int(status.JournalPosition)}, [...]int{1, 1, 4})
	equal(t, "totals", must.Get(session.Usage()), owners.UsageTotals{Requests: 1, InputTokens: 10, OutputTokens: 5})
	equal(t, "failures reported", told, f.failures)
	equal(t, "whether many failed", f.failures > 50, true)
}

func TestMaterialThatRottedIsNeverServed(t *testing.T) {
	r := replicate(t, 1)
	h, session := r.start(t, uuid.New(), r)
	var reported error
	r.all[0].Options.OnStoreFailure = func(err error) { reported = err }
	rot := func(stored reply, kind wire.MaterialKind) reply {
		id := as[wire.Ack](stored).EventID
		must.OK(t, r.all[0].Store.Update(t.Context(), uuid.MustParse(h.session()), func(tx store.Tx) error {
			return tx.Put("material", id, []byte("h\xff"))
		}))
		return h.get(events, wire.MaterialReadPath(h.session(), id, kind))
	}
	rot(h.writeCache(), wire.MaterialSDKCache).want(404, "")
	must.OK(t, reported)
	rot(h.writePrompt(uuid.New(), "hi"), wire.MaterialTurnContent).want(410, "database_damaged")
	equal(t, "whether the operator is told", errors.Is(reported, store.ErrDamaged), true)
	prompt := must.Get(session.Journal())[2]
	equal(t, "what the journal shows", prompt.Damaged && prompt.Text == "h\uFFFD", true)
}

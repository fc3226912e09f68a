package door_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/fleet/door"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/sqlite"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
	"github.com/agenthost/agenthost/transport/client"
)

// rig is a door with no replica behind it, for what needs no host.
type rig struct {
	*testing.T
	store.Store
	out        atomic.Bool
	unreadable atomic.Pointer[uuid.UUID]
	rules      *owners.Owners
	tokens     pki.UserTokens
	site       *httptest.Server
}

func (r *rig) View(ctx context.Context, id uuid.UUID, step func(store.Tx) error) error {
	if unreadable := r.unreadable.Load(); r.out.Load() || unreadable != nil && *unreadable == id {
		return errors.New("dial db.internal: refused")
	}
	return r.Store.View(ctx, id, step)
}

func newRig(t *testing.T, rate int) *rig {
	r := &rig{T: t, Store: must.Value(sqlite.Create(t.Context(), filepath.Join(t.TempDir(), "db")))(t)}
	r.rules, r.tokens = &owners.Owners{Store: r}, must.Value(pki.NewUserTokens(must.Value(pki.NewUsersKey())(t)))(t)
	r.site = httptest.NewServer(door.New(door.Options{Owners: r.rules, SignIn: door.SignIn{Fleet: r.tokens}, Rate: rate, Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { r.site.Close(); must.OK(t, r.Close()) })
	return r
}

func (r *rig) as(name string) *client.Client {
	token := must.Value(r.tokens.Sign(pki.UserClaims{Subject: name, ExpiresAt: time.Now().Add(time.Hour)}))(r)
	return &client.Client{URL: r.site.URL, Token: token, Transport: r.site.Client().Transport}
}

func TestPagesHaveEverySessionOnceAndNoneThatIsDeleted(t *testing.T) {
	r := newRig(t, 1000)
	alice := r.as("alice")
	var want []wire.UUID
	for i := range 300 {
		id := must.Value(api.Create(t.Context(), alice, api.CreateRequest{Key: fmt.Sprint(i)}))(t).ID
		if i%7 == 0 {
			want = slices.Insert(want, 0, id)
		} else {
			must.Value(r.rules.Session(t.Context(), id).Delete(uuid.New()))(t)
		}
	}
	for _, limit := range []int{1, 6, len(want), api.MaxPageSize} {
		var got []wire.UUID
		for query, more := (api.ListQuery{Limit: limit}), true; more; more = query.Before != 0 {
			page := must.Value(api.List(t.Context(), alice, query))(t)
			must.Equal(t, "a page's size", len(page.Sessions), min(limit, len(want)-len(got)))
			for _, session := range page.Sessions {
				got = append(got, session.ID)
			}
			query.Before = page.Next
		}
		must.Equal(t, "the sessions", fmt.Sprint(got), fmt.Sprint(want))
	}
	_, err := api.List(t.Context(), r.as("bob"), api.ListQuery{User: owners.Person{Issuer: pki.FleetIssuer, Subject: "alice"}.ID()})
	must.Equal(t, "another user's list", wire.CodeOf(err), wire.CodeAdministratorRequired)
}

func TestANamedSessionIsFoundWithoutReadingTheOthers(t *testing.T) {
	r := newRig(t, 1000)
	alice := r.as("alice")
	wanted := must.Value(api.Create(t.Context(), alice, api.CreateRequest{Key: "wanted"}))(t)
	other := must.Value(api.Create(t.Context(), alice, api.CreateRequest{Key: "other"}))(t)
	r.unreadable.Store(&other.ID)
	for _, name := range []string{strings.ToUpper(api.ShortName(wanted.ID)), wanted.ContextID} {
		found := must.Value(api.ListAll(t.Context(), alice, api.ListQuery{Name: name}))(t)
		must.Equal(t, "the sessions", len(found), 1)
		must.Equal(t, "the session", found[0].ID, wanted.ID)
		must.Equal(t, "another user's", len(must.Value(api.ListAll(t.Context(), r.as("bob"), api.ListQuery{Name: name}))(t)), 0)
	}
	_, err := api.ListAll(t.Context(), alice, api.ListQuery{})
	must.Equal(t, "a page with a session that cannot be read", wire.CodeOf(err), wire.CodeOwnerUnavailable)
}

func TestFaultyTermsMakeNoSession(t *testing.T) {
	alice := newRig(t, 1000).as("alice")
	must.Value(api.Create(t.Context(), alice, api.CreateRequest{Key: "used"}))(t)
	for cause, request := range map[string]api.CreateRequest{
		"needs a key":       {},
		"other terms":       {Key: "used", Terms: api.Terms{ReadOnly: true}},
		"another checkout":  {Key: "used", Checkout: "here"},
		"name has at most":  {Key: "k", Checkout: strings.Repeat("x", api.MaxCheckoutBytes+1)},
		"ACTION is one of":  {Key: "k", Terms: api.Terms{Deny: []string{"shell"}}},
		"control character": {Key: "k", Terms: api.Terms{Ask: []string{"mcp.call(a\x00)"}}},
		"at most 256 rules": {Key: "k", Terms: api.Terms{Ask: slices.Repeat([]string{"mcp.call"}, api.MaxRules+1)}},
		"no price":          {Key: "k", Terms: api.Terms{Budget: wire.Budget{MaxCost: wire.CostLimit{Decimal: wire.NewDecimal(1, 0)}}}},
	} {
		_, err := api.Create(t.Context(), alice, request)
		must.Contain(t, fmt.Sprint(err), cause)
	}
	_, err := client.Post[api.Session](t.Context(), alice, api.PathSessions, jsontext.Value(`{"key":"k","terms":{"allowNet":["*"]}}`))
	must.Equal(t, "a term that widens", wire.CodeOf(err), wire.CodeRequestInvalid)
	must.Equal(t, "the sessions", len(must.Value(api.ListAll(t.Context(), alice, api.ListQuery{}))(t)), 1)
}

func TestTheRateIsEachUsersOwn(t *testing.T) {
	r := newRig(t, 2)
	var codes []wire.Code
	for _, name := range []string{"alice", "alice", "alice", "bob"} {
		_, err := api.List(t.Context(), r.as(name), api.ListQuery{})
		codes = append(codes, wire.CodeOf(err))
	}
	must.Equal(t, "the replies", [4]wire.Code(codes), [4]wire.Code{2: wire.CodeRateLimitExceeded})
}

func TestAnOutageOfTheDatabaseGives503AndHeals(t *testing.T) {
	r := newRig(t, 1000)
	alice := r.as("alice")
	list := func() string {
		request := httptest.NewRequest(http.MethodPost, a2a.PathJSONRPC, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ListTasks"}`))
		request.Header = http.Header{"Authorization": {"Bearer " + alice.Token.Reveal()}, "Content-Type": {"application/json"}}
		reply := httptest.NewRecorder()
		r.site.Config.Handler.ServeHTTP(reply, request)
		return fmt.Sprint(reply.Code, reply.Header(), reply.Body)
	}
	r.out.Store(true)
	must.Contain(t, list(), "503 ", "Retry-After")
	must.Equal(t, "the reply names the database", strings.Contains(list(), "db.internal"), false)
	must.Equal(t, "readiness", wire.CodeOf(alice.Ready(t.Context())), wire.CodeHostNotReady)
	must.OK(t, alice.Live(t.Context()))
	r.out.Store(false)
	must.Contain(t, list(), "200 ", `"result"`)
	must.OK(t, alice.Ready(t.Context()))
}

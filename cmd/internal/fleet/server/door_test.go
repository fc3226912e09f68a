package server_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/fleet/server"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// visitor is an administrator with one session that is awake, and both ways to its host.
type visitor struct {
	*server.Server
	session    api.Session
	door, host stack.Endpoint
}

func visit(t testing.TB) visitor {
	dir := t.TempDir()
	s := must.Value(server.Start(t.Context(), server.Options{Dir: dir, HostBinary: must.Value(harness.Agenthost())(t), Logger: slog.New(slog.DiscardHandler)}))(t)
	t.Cleanup(func() { must.OK(t, s.Close()) })
	token := must.Value(must.Value(server.Tokens(dir))(t).Sign(pki.UserClaims{Subject: "alice", Admin: true, ExpiresAt: time.Now().Add(time.Hour)}))(t)
	v := visitor{Server: s, door: stack.Endpoint{URL: s.URL, CAFile: s.CAFile(), Token: token}}
	v.session = must.Value(api.Create(t.Context(), must.Value(v.door.Client())(t), api.CreateRequest{Key: "k"}))(t)
	address := must.Value(s.Reach(t.Context(), v.session.ID, time.Hour))(t)
	v.host = stack.Endpoint{URL: address.Origin, CAFile: s.CAFile(), Token: address.Bearer.Token}
	return v
}

func TestALongAuditTrailComesWholeInPagesThatAClientCanTake(t *testing.T) {
	t.Parallel()
	v := visit(t)
	replica{t, v.Server}.ask(v.session.ID, "hello")
	session := v.Owners.Session(t.Context(), v.session.ID)
	host := must.Value(session.Proof())(t).Registration.RuntimeInstanceID
	input := []byte(`"` + strings.Repeat("x", 1<<20) + `"`)
	var want, got []wire.UUID
	must.Value(owners.Update(session, func(tx *owners.Tx) (ack wire.CallRecordAck, err error) {
		for len(want) < 10 && err == nil {
			record := wire.CallRecord{ID: uuid.New(), Turn: uuid.New(), InputHash: wire.HashBytes(input), Outcome: wire.CallSucceeded}
			ack, err = tx.RecordCall(wire.CallRecordWrite{ContractVersion: wire.ContractVersion, RuntimeInstanceID: host, Record: record, Input: input})
			want = append(want, record.ID)
		}
		return ack, err
	}))(t)
	door := must.Value(v.door.Client())(t)
	first := must.Value(client.Get[[]wire.AuditEntry](t.Context(), door, api.SessionPath(v.session.ID)+api.Audit+"?after=0"))(t)
	must.Equal(t, "the first page's entries", len(first), wire.MaxAnswerBytes>>20)
	for _, entry := range must.Value(api.ReadAudit(t.Context(), door, v.session.ID))(t) {
		must.Equal(t, "the input's length", len(entry.Input), len(input))
		got = append(got, entry.ID)
	}
	must.Equal(t, "the entries", fmt.Sprint(got), fmt.Sprint(want))
}

func TestALongJournalComesWholeInPages(t *testing.T) {
	t.Parallel()
	v := visit(t)
	for range wire.MaxMaterialBytes / wire.MaxPromptBytes {
		replica{t, v.Server}.ask(v.session.ID, strings.Repeat("x", wire.MaxPromptBytes))
	}
	door, want := must.Value(v.door.Client())(t), must.Value(v.Owners.Session(t.Context(), v.session.ID).Journal())(t)
	if first := must.Value(api.Journal.Read(t.Context(), door, v.session.ID, 0))(t); len(first) >= len(want) {
		t.Errorf("the first page has all %d events", len(want))
	}
	must.Equal(t, "the journal's hash", wire.HashBytes(must.Value(wire.Encode(must.Value(api.ReadJournal(t.Context(), door, v.session.ID))(t)))(t)),
		wire.HashBytes(must.Value(wire.Encode(want))(t)))
}

func TestEachTokenOpensOnlyItsOwnDoor(t *testing.T) {
	t.Parallel()
	v := visit(t)
	get := func(origin, path string, token wire.Secret) string {
		_, err := client.Get[struct{}](t.Context(), must.Value(stack.Endpoint{URL: origin, CAFile: v.CAFile(), Token: token}.Client())(t), path)
		return fmt.Sprint(err)
	}
	must.Contain(t, get(v.host.URL, wire.PathReadiness, v.door.Token), string(wire.CodeUnauthenticated))
	must.Contain(t, get(v.URL, api.PathSessions, v.host.Token), string(wire.CodeUnauthenticated))
	must.Contain(t, get(v.URL, wire.PathReadiness, v.door.Token), string(wire.CodeRouteNotFound))
	registration := wire.RegistrationPath(must.Value(v.Owners.Session(t.Context(), v.session.ID).Proof())(t).Registration.RuntimeInstanceID)
	must.Contain(t, get(v.Owners.Orchestrator, registration, v.door.Token), "status 401")

	other := must.Value(api.Create(t.Context(), must.Value(v.door.Client())(t), api.CreateRequest{Key: "other"}))(t)
	sibling := must.Value(v.Reach(t.Context(), other.ID, time.Hour))(t).Bearer.Token
	must.Contain(t, get(v.Owners.Orchestrator, registration, sibling), "status 403")
	for _, path := range []string{wire.PathReadiness, wire.PathState, wire.PathPatch, wire.PathCheckpoints, "/a2a/tasks"} {
		request := must.Value(http.NewRequestWithContext(t.Context(), http.MethodGet, v.host.URL+path, nil))(t)
		for token, want := range map[wire.Secret]int{sibling: http.StatusForbidden, v.host.Token: http.StatusOK} {
			request.Header.Set("Authorization", "Bearer "+token.Reveal())
			response, err := must.Value(v.host.Client())(t).Transport.RoundTrip(request)
			must.OK(t, err)
			must.OK(t, response.Body.Close())
			must.Equal(t, path, response.StatusCode, want)
		}
	}
}

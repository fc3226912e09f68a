package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
	"github.com/agenthost/agenthost/transport/client"
)

func (u user) create(key string, terms api.Terms) (api.Session, error) {
	return api.Create(u.ctx, u.api, api.CreateRequest{Key: key, Terms: terms})
}

func TestAUserOnlyNarrowsAndAnAdministratorShutsThemOut(t *testing.T) {
	t.Parallel()
	// The operator's own proxy stands for the internet, so the addresses below are never dialled.
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer proxy.Close()
	dir, env := t.TempDir(), []string{"HTTP_PROXY=" + proxy.URL, "http_proxy=" + proxy.URL}
	flags := []string{"--deny", "exec.shell(whoami)", "--allow-net", "203.0.113.7:1", "--user-sessions", "2"}
	a, b := serveWith(t, env, dir, flags...), serveWith(t, env, dir, flags...)
	alice, admin := a.user("alice"), b.user("root", "--admin")

	narrow := api.Terms{Deny: []string{"exec.shell(uname)"}, Ask: []string{"exec.shell(date)"}}
	session := must.Value(alice.create("narrow", narrow))(t)
	must.Equal(t, "a repeat", must.Value(alice.create("narrow", narrow))(t).ID, session.ID)
	must.Contain(t, outcome(alice.say(session.ContextID, "run: whoami")), "denies exec.shell(whoami)")
	must.Contain(t, outcome(alice.say(session.ContextID, "run: uname")), "denies exec.shell(uname)")
	// Neither the default nor her own rule gets her a question, to which she could say yes.
	fetcher := must.Value(alice.create("fetcher", api.Terms{Ask: []string{"net.connect(*:3)"}}))(t)
	must.Contain(t, outcome(alice.say(fetcher.ContextID, `run: for port in 1 2 3; do exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; `+
		`printf 'GET http://203.0.113.7:%d/ HTTP/1.0\r\n\r\n' $port >&3; read -r _ status _ <&3; echo $status; done`)), "200\n403\n403\n")
	must.OK(t, api.Remove(t.Context(), alice.api, fetcher.ID))
	asking := alice.say(session.ContextID, "run: date")
	must.Equal(t, "those that ask", must.Value(alice.ListTasks(alice.ctx, &protocol.ListTasksRequest{Status: protocol.TaskStateInputRequired}))(t).TotalSize, 1)
	answer := message("", must.Value(a2a.NoteOf(asking))(t).Approval.Reply(wire.ConsentOnce))
	answer.Message.TaskID = asking.ID
	must.Contain(t, outcome(must.Value(b.user("alice").try(answer))(t)), "exit code 0")

	reader := must.Value(alice.create("reader", api.Terms{ReadOnly: true}))(t)
	must.Contain(t, outcome(alice.say(reader.ContextID, "create a file")), "denies tool.write", "denies exec.shell")
	_, err := alice.try(message("", "one too many"))
	must.Equal(t, "a third session", wire.CodeOf(err), wire.CodeSessionLimitReached)
	must.OK(t, api.Remove(t.Context(), admin.api, reader.ID))
	must.Value(alice.create("in its place", api.Terms{}))(t)

	_, ended := alice.begin(session.ContextID, "sleep 60")
	must.Contain(t, alice.raw(http.MethodPost, api.PathRevoke, `{"issuer":"agentfleet","subject":"root"}`), "403 ", string(wire.CodeAdministratorRequired))
	command(t, dir, "revoke", "alice") // fleet.json names the replica that does not keep the session
	must.Contain(t, ended(), string(protocol.TaskStateFailed))
	_, err = api.Get(t.Context(), alice.api, session.ID)
	must.Equal(t, "her next request", wire.CodeOf(err), wire.CodeUserRevoked)
	must.Eventually(t, "her host to stop", func() bool { return !must.Value(api.Get(t.Context(), admin.api, session.ID))(t).Awake })

	id := session.User.String()
	must.Contain(t, command(t, dir, "users"), "alice  agentfleet  "+id+"  2 ", "yes")
	must.Contain(t, command(t, dir, "sessions"), session.ID.String(), "run: whoami")
	must.Contain(t, command(t, dir, "audit", id), `{"session":"`+session.ID.String(), "uname")
	must.Contain(t, admin.raw(http.MethodGet, api.PathMetrics, ""), `agentfleet_user_revoked{user="`+id+`"} 1`, `agentfleet_user_sessions{user="`+id+`"} 2`)
	command(t, dir, "restore", "alice")
	must.Contain(t, outcome(alice.say(session.ContextID, "run: uname")), "denies exec.shell(uname)")
}

func TestTheDailyLimitHoldsAcrossSessionsAndReplicasAndWithinATurn(t *testing.T) {
	t.Parallel()
	var asked atomic.Int64
	model := must.Value(scripted.Start(scripted.Options{Script: func(*scripted.Request) scripted.Reply {
		asked.Add(1)
		reply := scripted.Bash("true") // for ever
		reply.Usage = &scripted.Usage{Input: 4000, Output: 10}
		return reply
	}}))(t)
	defer model.Close()
	const limit = 60000
	dir := t.TempDir()
	flags := []string{"--model-url", model.BaseURL(), "--model", scripted.Name, "--max-output-tokens", "1000", "--user-daily-tokens", fmt.Sprint(limit)}
	a, b := serve(t, dir, flags...), serve(t, dir, flags...)
	here, there := a.user("alice"), b.user("alice")
	_, first := here.begin("", "true")
	second := there.say("", "go")
	must.Equal(t, "the first turn", first(), string(protocol.TaskStateFailed))
	must.Contain(t, outcome(second), string(wire.CodeDailyLimitExhausted))
	must.OK(t, api.Remove(t.Context(), here.api, here.sessions()[0].ID))
	must.Contain(t, outcome(here.say("", "go on")), string(wire.CodeDailyLimitExhausted))

	var spent int64
	days := must.Value(client.Get[[]owners.DaySpending](t.Context(), here.api, api.PathDays))(t)
	for _, day := range days { // There are two if midnight came between.
		spent += day.Total()
		must.Equal(t, fmt.Sprintf("%d tokens are within the limit", day.Total()), day.Total() <= limit, true)
	}
	must.Equal(t, "what was charged", spent, asked.Load()*4010)
	must.Equal(t, fmt.Sprintf("%d tokens are most of the limit", spent), spent > limit/2, true)
	must.Contain(t, strings.Join(strings.Fields(command(t, dir, "usage", "alice")), " "), fmt.Sprint(days[0].Day, " ", days[0].Requests, " ", days[0].Input))
}

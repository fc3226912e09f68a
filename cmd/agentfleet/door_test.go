package main

import (
	"database/sql"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

func TestASessionIsOneAndItsCreatorsAloneOnAnyReplica(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new")
	token := command(t, dir, "token", "alice") // before any server has run
	a, b := serve(t, dir, "--idle", "2s"), serve(t, dir, "--idle", "2s")
	rest, rpc, bob := a.bearer(token, protocol.TransportProtocolHTTPJSON), b.bearer(token, protocol.TransportProtocolJSONRPC), a.user("bob")

	_, err := rest.try(message("", " "))
	must.Equal(t, "the sessions after "+err.Error(), len(rest.sessions()), 0)
	first := message("", "run: echo once >> note")
	var copies [4]*protocol.Task
	var failures [4]error
	var sending sync.WaitGroup
	for i, u := range []user{rest, rpc, rest, rpc} {
		sending.Go(func() { copies[i], failures[i] = u.try(first) })
	}
	sending.Wait()
	must.OK(t, errors.Join(failures[:]...))
	task, sessions := copies[0], rest.sessions()
	for _, other := range copies {
		must.Equal(t, "a copy", other.ContextID+string(other.ID)+outcome(other), sessions[0].ContextID+string(task.ID)+outcome(task))
	}
	must.Equal(t, "the sessions, and their turns", [2]int{len(sessions), sessions[0].Turns}, [2]int{1, 1})

	usage := *must.Value(a2a.NoteOf(rest.get(task.ID)))(t).Usage

	open, ended := rpc.begin(task.ContextID, "sleep 60")
	must.Equal(t, "the tasks at work", must.Value(rest.ListTasks(rest.ctx, &protocol.ListTasksRequest{Status: protocol.TaskStateWorking}))(t).TotalSize, 1)
	nothingShows(t, bob, sessions[0].ID, open.TaskID)
	must.Value(rest.CancelTask(rest.ctx, &protocol.CancelTaskRequest{ID: open.TaskID}))(t)
	must.Equal(t, "the stream's end", ended(), string(protocol.TaskStateCanceled))

	must.Eventually(t, "the session to sleep", func() bool { return !rest.sessions()[0].Awake })
	for _, u := range []user{rest, rpc} {
		read := u.get(task.ID)
		must.Equal(t, "the task", read.ContextID+outcome(read)+read.History[0].Parts[0].Text(), task.ContextID+outcome(task)+"run: echo once >> note")
		must.Equal(t, "its usage", *must.Value(a2a.NoteOf(read))(t).Usage, usage)
		must.Equal(t, "the canceled task", u.get(open.TaskID).Status.State, protocol.TaskStateCanceled)
		_, err = u.CancelTask(u.ctx, &protocol.CancelTaskRequest{ID: task.ID})
		must.Equal(t, "it is too late to cancel", errors.Is(err, protocol.ErrTaskNotCancelable), true)
		page := must.Value(u.ListTasks(u.ctx, &protocol.ListTasksRequest{ContextID: task.ContextID, PageSize: 1}))(t)
		must.Equal(t, "the latest task", page.Tasks[0].ID, open.TaskID)
		page = must.Value(u.ListTasks(u.ctx, &protocol.ListTasksRequest{PageToken: page.NextPageToken, IncludeArtifacts: true}))(t)
		must.Equal(t, "the last page", outcome(page.Tasks[0])+page.NextPageToken, outcome(task))
	}
	nothingShows(t, bob, sessions[0].ID, task.ID)
	must.Equal(t, "reading woke it", rest.sessions()[0].Awake, false)
	must.Contain(t, outcome(rpc.say(task.ContextID, "run: echo lines=$(wc -l < note)")), "lines=1")

	first.Message.ContextID = must.Value(api.Create(t.Context(), rest.api, api.CreateRequest{Key: "other"}))(t).ContextID
	_, err = rest.try(first)
	must.Equal(t, "the same ID in another session", wire.CodeOf(err), wire.CodeA2AMessageConflict)

	must.Contain(t, tablesWith(t, dir, "echo once"), "material")
	must.OK(t, api.Remove(t.Context(), rest.api, sessions[0].ID))
	must.Equal(t, "the tables that keep its words", tablesWith(t, dir, "echo once"), "")
	nothingShows(t, rest, sessions[0].ID, task.ID)
	first.Message.ContextID = ""
	_, err = rpc.try(first)
	must.Equal(t, "a repeat after the deletion", wire.CodeOf(err), wire.CodeA2AMessageConflict)
	must.OK(t, b.stop())
	_, err = os.Stat(filepath.Join(dir, api.ReadyFile))
	must.Equal(t, "the last replica's file is gone", errors.Is(err, os.ErrNotExist), true)
}

func tablesWith(t *testing.T, dir, text string) (tables string) {
	db := must.Value(sql.Open("sqlite", filepath.Join(dir, "fleet.db")))(t)
	defer db.Close()
	must.OK(t, db.QueryRow("SELECT coalesce(group_concat(kind), '') FROM records WHERE instr(CAST(record AS TEXT), ?)", text).Scan(&tables))
	return tables
}

var timestamps = regexp.MustCompile(`"timestamp":"[^"]*"|Content-Length:\[\d+\]`)

// nothingShows demands, on every route, the very reply that IDs get which never existed.
func nothingShows(t *testing.T, u user, session wire.UUID, task protocol.TaskID) {
	t.Helper()
	const send = `{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"deny"}],`
	rpc := func(method, params string) [3]string {
		return [3]string{http.MethodPost, a2a.PathJSONRPC, `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + "}"}
	}
	for _, request := range [][3]string{
		{http.MethodGet, "/a2a/tasks/TASK"}, {http.MethodPost, "/a2a/tasks/TASK:cancel"}, {http.MethodGet, "/a2a/tasks/TASK:subscribe"},
		{http.MethodGet, "/a2a/tasks?contextId=CONTEXT"},
		{http.MethodPost, "/a2a/message:send", send + `"contextId":"CONTEXT"}}`}, {http.MethodPost, "/a2a/message:stream", send + `"taskId":"TASK"}}`},
		rpc("GetTask", `{"id":"TASK"}`), rpc("CancelTask", `{"id":"TASK"}`), rpc("SubscribeToTask", `{"id":"TASK"}`), rpc("ListTasks", `{"contextId":"CONTEXT"}`),
		rpc("SendMessage", send+`"taskId":"TASK"}}`), rpc("SendStreamingMessage", send+`"contextId":"CONTEXT"}}`),
		{http.MethodGet, "SESSION"}, {http.MethodGet, "SESSION" + api.Audit}, {http.MethodPost, "SESSION" + api.Delete},
		{http.MethodGet, "SESSION" + api.Status}, {http.MethodPost, "SESSION" + api.Journal.Path, "0"},
		{http.MethodGet, "SESSION" + api.OnHost(wire.PathPatch)}, {http.MethodPost, "SESSION" + api.OnHost(wire.PathSeed)},
	} {
		ask := func(session wire.UUID, task string) string {
			fill := strings.NewReplacer("SESSION", api.SessionPath(session), "CONTEXT", owners.ContextID(session), "TASK", task)
			reply := u.raw(request[0], fill.Replace(request[1]), fill.Replace(request[2]))
			return timestamps.ReplaceAllString(strings.ReplaceAll(reply, task, "TASK"), "")
		}
		must.Equal(t, strings.Join(request[:], " "), ask(session, string(task)), ask(uuid.New(), uuid.NewString()))
	}
	must.Equal(t, "the tasks in all", must.Value(u.ListTasks(u.ctx, &protocol.ListTasksRequest{}))(t).TotalSize, 0)
}

package mcp

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/tool/mcp/mcptest"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestAServerThatMayWriteTheWorkspaceDoesNotRunBetweenTurns(t *testing.T) {
	r := prepare(t)
	r.start(`"writer": {%s, "allowWrite": ["."]}, "other": {%[1]s, "allowWrite": [%q]}`, stdio, t.TempDir())
	writer, other := r.servers.all[0], r.servers.all[1]
	first, kept := writer.standing.Load().link.peer.(*local).confined, other.standing.Load().link
	r.rest()
	select {
	case <-first.Done():
	default:
		t.Error("the server outlived its turn")
	}
	must.Equal(t, "what the next turn is told", r.turn(), "")
	must.Equal(t, "its state until it is called", writer.standing.Load().state, resting)
	r.gives("writer__write", r.inWorkspace("a"), "written")
	must.Equal(t, "what the turn after that is told", r.turn(), "")
	must.Equal(t, "whether the other one ran on", other.standing.Load().link == kept, true)
}

func TestAServerThatMayWriteTheWorkspaceDoesNotGoOnStartingBetweenTurns(t *testing.T) {
	r := prepare(t)
	r.start(`"s": {"command": "flock", "args": [%q, "sleep", "600"], "allowWrite": ["."], "startWait": "1ms"}`, r.tools.Workspace)
	must.Contain(t, r.told(), "is still starting")
	dir := must.Value(os.Open(r.tools.Workspace))(t)
	defer dir.Close()
	runs := func() bool {
		defer func() { must.Do(syscall.Flock(int(dir.Fd()), syscall.LOCK_UN)) }()
		return syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
	}
	must.Eventually(t, "the program to run", runs)
	r.rest()
	must.Equal(t, "whether it outlived its turn", runs(), false)
	must.Contain(t, r.turn(), "is still starting")
}

func TestAuthorityIsCheckedAfterAServersRestart(t *testing.T) {
	r := prepare(t).start(`"s": {%s, "allowWrite": ["."]}`, stdio)
	r.rest()
	turn, server := turnWithRoom(maxOfferedBytes), r.servers.all[0]
	turn.Recheck = func(context.Context) error {
		if server.standing.Load().state == serving {
			return errors.New("revoked meanwhile")
		}
		return nil
	}
	r.offer = must.Value(r.servers.Offer(t.Context(), turn))(t)
	r.fails("s__write", r.inWorkspace("a"), "was not sent: revoked meanwhile")
	must.Equal(t, "whether it ran", isFile(r.inWorkspace("a")), false)
}

func TestAConnectionBetweenTurnsWaitsForTheNext(t *testing.T) {
	r := prepare(t)
	var requests atomic.Int64
	url := mcptest.Listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	r.start(`"s": {%s, "allowNet": [%q]}`, stdio, strings.TrimPrefix(url, "http://")).rest()
	get, done := r.tool("s__get"), make(chan Result, 1)
	go func() { done <- get.Call(t.Context(), map[string]any{"text": url}) }()
	r.gives("s__echo", "meanwhile", "meanwhile")

	turn, admitted := turnWithRoom(maxOfferedBytes), make(chan native.Connection, 1)
	turn.Admit = func(_ context.Context, connection native.Connection) error {
		must.Equal(t, "requests before it is admitted", requests.Load(), 0)
		admitted <- connection
		return nil
	}
	must.Value(r.servers.Offer(t.Context(), turn))(t)
	must.Equal(t, "whose it is", must.Receive(t, "the connection", admitted).Server, "s")
	must.Equal(t, "whether the call failed", must.Receive(t, "the result", done).Failed, false)
}

func TestWhatAServerPrintedIsNotKeptOnceItRests(t *testing.T) {
	r := prepare(t)
	r.start(`"s": {"command": "sh", "args": ["-c", "echo ready >&2; exec \"$0\" \"$1\"", %q, %q], "allowWrite": ["."]}`, must.Get(os.Executable()), mcptest.Role)
	for range 2 {
		r.gives("s__echo", "hello", "hello")
		r.turn()
		must.OK(t, r.servers.all[0].standing.Load().failure)
	}
}

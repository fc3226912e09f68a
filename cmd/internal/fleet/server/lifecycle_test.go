package server_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/fleet/server"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

type replica struct {
	*testing.T
	*server.Server
}

func start(t *testing.T, dir string, idle time.Duration) replica {
	s := must.Value(server.Start(t.Context(), server.Options{Dir: dir, Idle: idle, HostBinary: must.Value(harness.Agenthost())(t), Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}))(t)
	t.Cleanup(func() { must.OK(t, s.Close()) })
	return replica{t, s}
}

func (r replica) session(id wire.UUID) owners.Session {
	return r.Owners.Session(context.Background(), id)
}

// ask runs a turn, and repeats it where a host was just going to sleep, or had gone with its replica.
func (r replica) ask(id wire.UUID, text string) string {
	r.Helper()
	for message := (stack.Message{ID: uuid.New(), Text: text}); ; {
		address := must.Value(r.Reach(r.Context(), id, time.Minute))(r)
		host := must.Value(stack.Endpoint{URL: address.Origin, CAFile: r.CAFile(), Token: address.Bearer.Token}.Client())(r)
		proof, err := r.session(id).Proof()
		if errors.Is(err, owners.ErrNotActivated) {
			continue
		}
		response, err := host.Send(r.Context(), message.Request(proof))
		if wire.CodeOf(err) != wire.CodeSessionSuspended && !errors.Is(err, syscall.ECONNREFUSED) {
			must.OK(r, err)
			return response.Text()
		}
	}
}

func TestASessionSleepsWakesOnAnyReplicaAndIsDeleted(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	a, b := start(t, dir, time.Second), start(t, dir, time.Hour)
	id, other := must.Value(a.Owners.Create(t.Context(), uuid.New()))(t), must.Value(a.Owners.Create(t.Context(), uuid.New()))(t)
	a.ask(id, "run: sleep 3; echo a-private-word > note")
	must.Equal(t, "what another session reads of the fleet's folder", strings.Contains(
		b.ask(other, "run: cat "+dir+"/ca.crt "+dir+"/sessions/*/host.key "+dir+"/sessions/*/workspace/note | tr a-z A-Z | grep -c -e BEGIN -e WORD"), "\n0\n"), true)
	must.Eventually(t, "the session to sleep", func() bool { return a.Kept() == 0 })
	must.Equal(t, "suspended", must.Value(a.session(id).Status())(t).Suspended, true)

	must.Contain(t, b.ask(id, "run: cat note"), "a-private-word")
	must.Contain(t, a.ask(id, "hello"), "(earlier turns: 2)")
	must.Equal(t, "the fence", must.Value(a.session(id).Status())(t).Fence, 2)

	must.OK(t, a.Delete(t.Context(), id))
	_, err := os.Stat(filepath.Join(dir, "sessions", id.String()))
	must.Equal(t, "the volume is gone", errors.Is(err, os.ErrNotExist), true)
	must.Equal(t, "the journal and the trail", len(must.Value(a.session(id).Journal())(t))+len(must.Value(a.session(id).Audit())(t)), 0)
	must.Equal(t, "the ledger's requests", must.Value(a.session(id).Usage())(t).Requests, 5)
	_, err = b.Reach(t.Context(), id, time.Minute)
	must.Equal(t, "it is no session any more", errors.Is(err, owners.ErrNoSession), true)

	must.OK(t, b.Close())
	must.Eventually(t, "the takeover", func() bool { return a.Kept() == 1 })
	must.Contain(t, a.ask(other, "hello"), "(earlier turns: 1)")
}

// The claim goes and comes back between two looks of its keeper, as it may for a replica that was frozen.
func TestAReplicaThatHasASessionAgainStartsAfresh(t *testing.T) {
	t.Parallel()
	r := start(t, t.TempDir(), time.Hour)
	id := must.Value(r.Owners.Create(t.Context(), uuid.New()))(t)
	r.ask(id, "hello")
	must.OK(t, r.session(id).Release())
	must.Contain(t, r.ask(id, "hello"), "(earlier turns: 1)")
}

func TestASessionWhoseVolumeCannotBeWrittenSaysSoAndCanBeDeleted(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := start(t, dir, time.Hour)
	ctx, cancel := context.WithTimeout(t.Context(), must.Patience)
	defer cancel()
	id := must.Value(r.Owners.Create(ctx, uuid.New()))(t)
	volume := filepath.Join(dir, "sessions", id.String())
	must.OK(t, os.MkdirAll(filepath.Join(volume, "host.key"), 0o700)) // The write fails, as on a full disk.
	_, err := r.Reach(ctx, id, time.Minute)
	must.Contain(t, fmt.Sprint(err), "does not start", "host.key")
	must.OK(t, r.Delete(ctx, id))
	_, err = os.Stat(volume)
	must.Equal(t, "the volume is gone", errors.Is(err, os.ErrNotExist), true)
}

func TestTermsThatNoHostCouldHaveAreRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	missing := filepath.Join(t.TempDir(), "missing")
	options := server.Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	options.MCP = missing
	_, err := server.Start(t.Context(), options)
	must.Contain(t, fmt.Sprint(err), "--mcp", missing)
}

func TestASessionWakesThoughItsHostTakesLongerToStartThanItMayBeIdle(t *testing.T) {
	t.Parallel()
	dir, slow := t.TempDir(), filepath.Join(t.TempDir(), "agenthost")
	must.OK(t, os.WriteFile(slow, []byte("#!/bin/sh\nsleep 2\nexec "+must.Value(harness.Agenthost())(t)+" \"$@\"\n"), 0o700))
	s := must.Value(server.Start(t.Context(), server.Options{Dir: dir, Idle: time.Second, HostBinary: slow, Logger: slog.New(slog.DiscardHandler)}))(t)
	t.Cleanup(func() { must.OK(t, s.Close()) })
	ctx, cancel := context.WithTimeout(t.Context(), must.Patience)
	defer cancel()
	must.Value(s.Reach(ctx, must.Value(s.Owners.Create(ctx, uuid.New()))(t), time.Minute))(t)
}

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/postgres/pgtest"
	"github.com/agenthost/agenthost/cmd/internal/remote"
	"github.com/agenthost/agenthost/transport/a2a"
)

// withFleet runs use in a new folder, as the user who has a fleet's sessions. $SERVER is its address.
func (t *trial) withFleet(ctx context.Context, sessions int, use func(f *fleet, dir string) error) (err error) {
	f := &fleet{}
	if f.database, err = pgtest.Start(ctx); err != nil {
		return err
	}
	defer func() {
		f.stop()
		err = errors.Join(err, f.database.Close())
	}()
	dir, err := os.MkdirTemp(t.root, "")
	if err := errors.Join(err, f.fill(ctx, t.lab, sessions)); err != nil {
		return err
	}
	if err := f.start(ctx, time.Hour); err != nil {
		return err
	}
	t.env = []string{"SERVER=" + f.user.URL, remote.EnvToken + "=" + f.user.Token.Reveal(), remote.EnvCAFile + "=" + filepath.Join(f.Dir, "ca.crt")}
	return use(f, dir)
}

func (t *trial) onServer(ctx context.Context, dir, command, args string, times int, text string) func() error {
	return t.shell(ctx, "`agentctl "+command+" --server`", dir, "agentctl "+command+" --server $SERVER "+args, times, text)
}

func (t *trial) fleetSessions(ctx context.Context) error {
	return t.withFleet(ctx, t.size, func(f *fleet, dir string) error {
		return repeatedly(
			t.onServer(ctx, dir, "sessions", "", t.size, textTurn.prompt),
			t.onServer(ctx, dir, "journal", "--session "+api.ShortName(f.first.ID), 1, textTurn.prompt),
			func() error {
				return t.time("A2A's `ListTasks`, a page of all sessions'", nil, func() error {
					page, err := f.user.Call(ctx, http.MethodGet, a2a.PathREST+"/tasks", nil)
					if err == nil && !bytes.Contains(page, fmt.Appendf(nil, `"totalSize":%d`, t.size)) {
						err = fmt.Errorf("the page does not count every session's task: %.500s", page)
					}
					return err
				})
			},
		)
	})
}

func (t *trial) fleetAudit(ctx context.Context) error {
	return t.withFleet(ctx, 1, func(f *fleet, dir string) error {
		if err := os.WriteFile(filepath.Join(dir, viewedFile), []byte(viewedText), 0o600); err != nil {
			return err
		}
		for left := t.size; left > 0; left -= callsInTurn {
			if err := t.command(ctx, t.binary("agentctl"), "run", "--server", f.user.URL, "--workspace", dir, viewTurn(min(left, callsInTurn)).prompt).Run(); err != nil {
				return err
			}
		}
		return repeatedly(t.onServer(ctx, dir, "audit", "", t.size, viewedText))
	})
}

func (t *trial) fleetSeed(ctx context.Context) error {
	return t.withFleet(ctx, 1, func(_ *fleet, dir string) error {
		if err := makeRepository(ctx, dir, t.size); err != nil {
			return err
		}
		edit := "'" + shellTurn("echo added >> 0/0").prompt + "'"
		return repeatedly(
			t.onServer(ctx, dir, "run --new", edit, 1, textTurn.answer),
			t.onServer(ctx, dir, "run", edit, 1, textTurn.answer),
			t.onServer(ctx, dir, "diff", "", 2, "\n+added"),
			t.onServer(ctx, dir, "delete", "", 1, "deleted"),
			t.shell(ctx, "`git clone`, and `sync`", dir, `git clone -q --no-local . "$(mktemp -dp ..)" && sync -f .`, 0, "\n"),
		)
	})
}

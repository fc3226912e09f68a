package fleet

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/sqlite"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// options has real owners, with one session, and no site.
func options(t *testing.T) (Options, owners.Session) {
	t.Parallel()
	db := must.Value(sqlite.Create(t.Context(), filepath.Join(t.TempDir(), "fleet.db")))(t)
	t.Cleanup(func() { must.OK(t, db.Close()) })
	o := &owners.Owners{Store: db}
	return Options{Owners: o, Idle: time.Hour, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))},
		o.Session(t.Context(), must.Value(o.Create(t.Context(), uuid.New()))(t))
}

// lateLauncher is held up in its launch, which then leaves a host and a volume.
type lateLauncher struct {
	orchestrate.Launcher
	began, goOn, launched chan struct{}
	host, volume          atomic.Bool
}

func (l *lateLauncher) Launch(context.Context) (orchestrate.Sandbox, error) {
	close(l.began)
	<-l.goOn
	l.host.Store(true)
	l.volume.Store(true)
	close(l.launched)
	return nil, errors.New("the host does not answer")
}

func (l *lateLauncher) Clear(context.Context) error {
	l.host.Store(false)
	return nil
}

func (l *lateLauncher) Erase(ctx context.Context) error {
	l.volume.Store(false)
	return l.Clear(ctx)
}

func (*lateLauncher) Close() {}

func TestWhatAKeeperLaunchesAfterItsSuccessorsCleanUpIsRemoved(t *testing.T) {
	for name, c := range map[string]struct {
		deleted bool
		// ending is the successor's last step, which may come after the launch.
		ending func(owners.Session) error
		late   bool
	}{
		"asleep":         {false, owners.Session.Release, false},
		"falling asleep": {false, owners.Session.Release, true},
		"erased":         {true, owners.Session.Erase, false},
		"all but erased": {true, owners.Session.Erase, true},
	} {
		t.Run(name, func(t *testing.T) {
			o, session := options(t)
			l := &lateLauncher{began: make(chan struct{}), goOn: make(chan struct{}), launched: make(chan struct{})}
			o.Site = func(context.Context, owners.Session) (Site, error) { return Site{Launcher: l}, nil }
			r, successor := must.Value(Start(t.Context(), o))(t), uuid.New()
			t.Cleanup(func() { must.OK(t, r.Close()) })
			claim := func() *owners.Keeping { return must.Value(session.Status())(t).Keeping }
			must.OK(t, r.follow(session.ID())(session.Want(r.id)))
			must.Receive(t, "the launch", l.began)

			must.OK(t, errors.Join(o.Owners.Beat(t.Context(), successor), session.HandOver(successor)))
			if c.deleted {
				must.Value(session.Delete(successor))(t)
			} else {
				must.OK(t, session.RecordLifecycle(owners.Leaving))
			}
			cleaned := session.Under(*claim())
			if !c.late {
				must.OK(t, c.ending(cleaned))
			}
			close(l.goOn)
			must.Receive(t, "the launch's end", l.launched)
			if c.late {
				must.Eventually(t, "the first keeper's end", func() bool { return r.Kept() == 0 })
				must.Equal(t, "the successor must begin again", errors.Is(c.ending(cleaned), owners.ErrNotKeeper), true)
				return
			}
			must.Eventually(t, "the clean-up", func() bool { return !l.host.Load() && r.Kept() == 0 && claim() == nil })
			must.Equal(t, "the volume is there", l.volume.Load(), !c.deleted)
		})
	}
}

func TestAHostThatADeadReplicaLeftWithoutAClaimIsRemoved(t *testing.T) {
	for name, deleted := range map[string]bool{"asleep": false, "erased": true} {
		t.Run(name, func(t *testing.T) {
			o, session := options(t)
			if deleted {
				must.Value(session.Delete(uuid.New()))(t)
				must.OK(t, session.Erase())
			}
			kept := o.Owners.Session(t.Context(), must.Value(o.Owners.Create(t.Context(), uuid.New()))(t))
			keeper := must.Value(kept.Want(uuid.New()))(t)
			must.OK(t, errors.Join(o.Owners.Beat(t.Context(), keeper), kept.RecordLifecycle(owners.Leaving)))
			claim := must.Value(kept.Status())(t).Keeping.ID

			l, anotherFleets := &lateLauncher{}, uuid.New()
			l.host.Store(true)
			l.volume.Store(true)
			o.Hosted = func(context.Context) ([]uuid.UUID, error) {
				return []uuid.UUID{anotherFleets, kept.ID(), session.ID()}, nil
			}
			o.Site = func(_ context.Context, s owners.Session) (Site, error) {
				if s.ID() != session.ID() {
					t.Error("a host that is no orphan was taken up")
				}
				return Site{Launcher: l}, nil
			}
			r := must.Value(Start(t.Context(), o))(t)
			t.Cleanup(func() { must.OK(t, r.Close()) })
			must.Eventually(t, "the clean-up", func() bool {
				must.OK(t, o.Owners.Beat(t.Context(), keeper))
				return !l.host.Load() && must.Value(session.Status())(t).Keeping == nil
			})
			must.Equal(t, "the volume is there", l.volume.Load(), !deleted)
			must.Equal(t, "the other keeper's claim", must.Value(kept.Status())(t).Keeping.ID, claim)
		})
	}
}

func TestAReplicaIsTakenForDeadOnlyWhileOthersCanWrite(t *testing.T) {
	o, _ := options(t)
	other := uuid.New()
	s := &sweeper{Replica: &Replica{options: o, id: uuid.New(), life: t.Context()}, seen: map[uuid.UUID]sighting{}}
	lives := func(looks int, beating ...uuid.UUID) (found bool) {
		for range looks {
			for _, replica := range beating {
				must.OK(t, o.Owners.Beat(t.Context(), replica))
			}
			_, found = must.Value(s.living())(t)[other]
		}
		return found
	}
	must.Equal(t, "while both beat", lives(2*missedBeats, s.id, other), true)
	must.Equal(t, "while no commit gets through", lives(2*missedBeats), true)
	must.Equal(t, "after a few beats of one", lives(missedBeats-1, s.id), true)
	must.Equal(t, "after one more", lives(1, s.id), false)
}

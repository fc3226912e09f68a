package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// pulse is how often a host shows that its open turn is alive.
	pulse = 100 * time.Millisecond
	// snapshotLimit bounds the time of one snapshot.
	snapshotLimit = 10 * time.Minute
)

// Recorder takes a host's checkpoints.
type Recorder struct {
	Store Store
	// Workspace holds no links. Writable lists what else tools can change.
	Workspace string
	Writable  []string
}

// openTurn is stored from a turn's first snapshot until its changes are.
type openTurn struct {
	ID   wire.UUID
	Site site
	// Host is the process that runs the turn.
	Host int
}

// Attend is [Store.Attend], unless the workspace has part of a seed.
func (r Recorder) Attend(ctx context.Context, rebuiltAt int64) (string, func(heard bool), error) {
	if r.Store.partlySeeded() {
		return "", nil, errPartial
	}
	return r.Store.Attend(ctx, rebuiltAt)
}

// Begin makes the workspace's state durable, and keeps other conversations and undos from
// it until end has recorded what the turn changed. tell takes notices for the person.
func (r Recorder) Begin(ctx context.Context, id wire.UUID, tell func(string)) (end func(context.Context) error, err error) {
	at, err := newSite(r.Workspace, r.Writable)
	if err != nil {
		return nil, err
	}
	if err := r.Store.create(); err != nil {
		return nil, err
	}
	waiting := time.AfterFunc(time.Second, func() { tell("Waiting for other changes to this workspace to end.") })
	held, err := lock(ctx, at.Workspace, r.Store.writing())
	if waiting.Stop(); err != nil {
		return nil, err
	}
	open := openTurn{id, at, os.Getpid()}
	omitted, err := r.Store.begin(ctx, open)
	if err != nil {
		held.release()
		return nil, err
	}
	if len(omitted) > 0 {
		tell("The checkpoint leaves out, so undo cannot restore: " + strings.Join(some(omitted), ", "))
	}
	alive, die := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		for await.For(alive, pulse) == nil {
			r.Store.touch()
		}
	}()
	return func(ctx context.Context) error {
		defer held.release()
		die()
		r.Store.touch()
		return r.Store.end(ctx, open, time.Time{})
	}, nil
}

func (s Store) begin(ctx context.Context, open openTurn) (omitted []string, _ error) {
	if err := s.endAbandoned(ctx, lastBreath); err != nil {
		return nil, err
	}
	ctx, cancel := withSnapshotLimit(ctx)
	defer cancel()
	var last snapshot
	if read(s.path(snapshotName), &last) != nil {
		last = snapshot{} // It only saves work.
	}
	before, differs, err := s.take(ctx, open.Site, &last, false)
	if err == nil && (differs || last.Taken.IsZero()) {
		err = write(s.path(snapshotName), before)
	}
	if err != nil {
		return nil, err
	}
	before.Root.each("", func(dir string, n *node) {
		if n.Omitted != "" && n.Omitted != ignored {
			omitted = append(omitted, fmt.Sprintf("%s (%s)", show(dir+n.Name), n.Omitted))
		}
	})
	return omitted, write(s.path(openName), open)
}

func withSnapshotLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, snapshotLimit, fmt.Errorf("reading the workspace took more than %s", snapshotLimit))
}

// end records what an open turn has changed. What is newer than lastAlive, unless that is zero, is in doubt.
func (s Store) end(ctx context.Context, open openTurn, lastAlive time.Time) error {
	ctx, cancel := withSnapshotLimit(ctx)
	defer cancel()
	all, err := s.list()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(all, func(c Checkpoint) bool { return c.ID == open.ID }) { // An earlier try got that far.
		return os.Remove(s.path(openName))
	}
	var before snapshot
	if err := read(s.path(snapshotName), &before); err != nil {
		return errors.Join(err, os.Remove(s.path(openName))) // No later try could do better.
	}
	after, differs, err := s.take(ctx, open.Site, &before, true)
	if err != nil {
		return err
	}
	if found := compare(open.Site, &before, after, lastAlive); len(found.Changes)+len(found.Lost) > 0 {
		c := Checkpoint{ID: open.ID, At: cmp.Or(lastAlive, after.Taken), serial: nextSerial(all), detail: found}
		if err := s.save(&c); err != nil {
			return err
		}
	}
	if err := cmp.Or(os.Remove(s.path(openName)), flush(s.path())); err != nil || !differs {
		return err
	}
	if err := write(s.path(snapshotName), after); err != nil {
		return err
	}
	return s.prune(ctx, open.Site, after)
}

// touch leaves the time to the kernel, whose clock also dates the workspace's files.
func (s Store) touch() { _ = os.Chmod(s.path(openName), 0o600) } // An older time only puts more in doubt.

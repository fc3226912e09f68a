// Package fleet runs many sessions on one store, as one of any number of replicas. A replica holds no truth:
// the store says which sessions are awake and who keeps each, and package orchestrate does the keeping.
package fleet

import (
	"context"
	"crypto/x509"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

// Site is where one session's hosts run.
type Site struct {
	orchestrate.Launcher
	// Workspace is the path at which its hosts find their files.
	Workspace string
}

// Sites gives a session's, for as long as ctx lasts and the replica has the claim.
type Sites func(ctx context.Context, session owners.Session) (Site, error)

// Options configures a replica. All but Hosted are required.
type Options struct {
	// Owners have every term but the workspace, which is the site's.
	Owners *owners.Owners
	Site   Sites
	// Hosted lists the sessions that have a host, whoever launched it. It is nil if hosts end with their replica.
	Hosted func(context.Context) ([]wire.UUID, error)
	// Image is what the sites run, and Roots has signed their certificates.
	Image wire.Image
	Roots *x509.CertPool
	// Idle is how long a session stays awake unneeded.
	Idle   time.Duration
	Logger *slog.Logger
}

// Replica is one process's part of a fleet. Its methods are safe for concurrent use.
type Replica struct {
	options Options
	id      wire.UUID
	life    context.Context
	end     context.CancelFunc
	working sync.WaitGroup

	mu sync.Mutex
	// kept has the nudges of each session for which a keeper runs here.
	kept map[wire.UUID]chan struct{}
}

// Start announces a replica, and begins to take over the sessions of those that are gone. Only Close ends it.
func Start(ctx context.Context, options Options) (*Replica, error) {
	r := &Replica{options: options, id: uuid.New(), kept: map[wire.UUID]chan struct{}{}}
	if err := options.Owners.Beat(ctx, r.id); err != nil {
		return nil, err
	}
	r.life, r.end = context.WithCancel(context.WithoutCancel(ctx))
	r.working.Go(r.beat)
	r.working.Go(r.sweep)
	if options.Hosted != nil {
		r.working.Go(r.seekOrphans)
	}
	return r, nil
}

// Close stops the hosts that cannot outlast this process, and frees its sessions for the other replicas.
func (r *Replica) Close() error {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	r.working.Wait()
	// If the store is out, the others notice by the heartbeat.
	ctx, cancel := context.WithTimeout(context.Background(), missedBeats*pulse)
	defer cancel()
	return r.options.Owners.Forget(ctx, r.id)
}

// Kept counts the sessions that this replica keeps.
func (r *Replica) Kept() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.kept)
}

func (r *Replica) keeps(session wire.UUID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.kept[session] != nil
}

// nudge has the keepers of some sessions look at them now.
func (r *Replica) nudge(changed func(session wire.UUID) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for session, nudges := range r.kept {
		if len(nudges) == 0 && changed(session) {
			nudges <- struct{}{}
		}
	}
}

// keep sees to it that a keeper looks at a session on which this replica has the claim.
func (r *Replica) keep(session wire.UUID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if nudges, running := r.kept[session]; running && len(nudges) == 0 {
		nudges <- struct{}{}
	} else if !running && r.life.Err() == nil {
		nudges = make(chan struct{}, 1)
		r.kept[session] = nudges
		r.working.Go(func() {
			for r.run(session, nudges) { // A nudge that ended one keeper may have been for the next claim.
			}
			r.mu.Lock()
			delete(r.kept, session)
			r.mu.Unlock()
			if len(nudges) > 0 { // It was claimed again as this keeper ended.
				r.keep(session)
			}
		})
	}
}

// run keeps a session for the length of this replica's claim, and reports whether it did. If not, the next sweep tries again.
func (r *Replica) run(id wire.UUID, nudges <-chan struct{}) bool {
	log := r.options.Logger.With("session", id)
	life, end := context.WithCancel(r.life)
	defer end()
	rules := *r.options.Owners
	known, _ := rules.Session(life, id).Status()
	if known.Keeping == nil || known.Keeping.Keeper != r.id || life.Err() != nil {
		return false // Without the claim, a site would clear away another keeper's host.
	}
	session := rules.Session(life, id).Under(*known.Keeping)
	site, err := r.options.Site(life, session)
	if err != nil {
		log.Error("the session has nowhere to run", "error", err)
		_ = session.RecordFailure(err)
		return false
	}
	rules.Options.Workspace = site.Workspace
	lost := orchestrate.New(life, orchestrate.Options{
		Owners: session, Launcher: site, Image: r.options.Image, Roots: r.options.Roots, Idle: r.options.Idle,
		OnChange: func() {}, Report: func(format string, args ...any) { log.Warn(fmt.Sprintf(format, args...)) },
	}).Keep(nudges)
	end()
	site.Close()
	if lost { // Nobody else knows of the need, so this waits out an outage, for as long as the replica lives.
		_ = backoff.Retry(func() error { return rules.Session(r.life, id).Revisit(r.id) }, backoff.WithContext(backoff.NewConstantBackOff(pulse), r.life))
	}
	return true
}

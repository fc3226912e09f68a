package fleet

import (
	"errors"
	"maps"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	pulse = time.Second
	// A replica is taken for dead once this many looks in a row have found its heartbeat unchanged. Looks are counted, and
	// not time, so that no clocks need agree and an outage of the store kills nobody. A mistake costs a turn at most: the claim fences.
	missedBeats = 5
)

func (r *Replica) beat() {
	for await.For(r.life, pulse) == nil {
		if err := r.options.Owners.Beat(r.life, r.id); err != nil && r.life.Err() == nil {
			r.options.Logger.Warn("the database fails", "error", err)
		}
	}
}

// sighting is a replica's heartbeat, and how many looks have found it so.
type sighting struct {
	beats int64
	looks int
}

// sweeper reads all claims and all heartbeats once in a pulse, in two queries however many there are.
type sweeper struct {
	*Replica
	seen   map[wire.UUID]sighting
	claims map[wire.UUID]owners.Keeping
}

func (r *Replica) sweep() {
	s := &sweeper{Replica: r, seen: map[wire.UUID]sighting{}}
	for {
		if err := s.look(); err != nil {
			clear(s.seen) // The heartbeat reports the failure.
		}
		if await.For(r.life, pulse) != nil {
			return
		}
	}
}

// look tells this replica's keepers what others have done to their claims, and takes every session whose keeper has no heartbeat.
func (s *sweeper) look() error {
	// A keeper is read before the heartbeats, and has had one since before its claim.
	claims, err := s.options.Owners.Claims(s.life)
	if err != nil {
		return err
	}
	s.nudge(func(id wire.UUID) bool {
		return claims[id].ID != s.claims[id].ID || claims[id].Wanted != s.claims[id].Wanted
	})
	s.claims = claims
	living, err := s.living()
	if err != nil {
		return err
	}
	for id, claim := range claims {
		_, lives := living[claim.Keeper]
		if mine := claim.Keeper == s.id; mine && !s.keeps(id) || !mine && !lives && s.options.Owners.Session(s.life, id).Under(claim).HandOver(s.id) == nil {
			s.keep(id)
		}
	}
	return nil
}

// living returns the heartbeats, but for those that have stopped, which it forgets.
func (s *sweeper) living() (map[wire.UUID]int64, error) {
	living, err := s.options.Owners.Heartbeats(s.life)
	if living[s.id] == s.seen[s.id].beats {
		return living, err // The store may answer reads while it holds up every commit.
	}
	maps.DeleteFunc(s.seen, func(replica wire.UUID, was sighting) bool { return living[replica] != was.beats })
	for replica, beats := range living {
		if s.seen[replica] = (sighting{beats, s.seen[replica].looks + 1}); s.seen[replica].looks > missedBeats {
			s.options.Logger.Warn("a replica has no heartbeat; its sessions are taken over", "replica", replica)
			delete(living, replica)
			err = errors.Join(err, s.options.Owners.Forget(s.life, replica))
		}
	}
	return living, err
}

package fleet

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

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

func (r *Replica) sweep() {
	seen := map[wire.UUID]sighting{}
	for {
		if err := r.look(seen); err != nil {
			clear(seen) // The heartbeat reports the failure.
		}
		if await.For(r.life, pulse) != nil {
			return
		}
	}
}

// look forgets the replicas that are dead, and takes every session whose keeper has no heartbeat.
func (r *Replica) look(seen map[wire.UUID]sighting) error {
	rules := r.options.Owners
	awake, err := rules.Awake(r.life)
	if err != nil {
		return err
	}
	// A keeper is read before the heartbeats, and has had one since before its claim.
	keepers := map[wire.UUID]wire.UUID{}
	for _, id := range slices.DeleteFunc(awake, r.keeps) {
		if keepers[id], err = owners.View(rules.Session(r.life, id), (*owners.Tx).Keeper); err != nil {
			return err
		}
	}
	living, err := rules.Heartbeats(r.life)
	if err != nil {
		return err
	}
	maps.DeleteFunc(seen, func(replica wire.UUID, was sighting) bool { return living[replica] != was.beats })
	for replica, beats := range living {
		if seen[replica] = (sighting{beats, seen[replica].looks + 1}); seen[replica].looks > missedBeats && replica != r.id {
			delete(living, replica)
			err = errors.Join(err, rules.Forget(r.life, replica))
		}
	}
	for id, keeper := range keepers {
		if _, lives := living[keeper]; keeper == r.id || keeper != uuid.Nil && !lives && rules.Session(r.life, id).KeptBy(keeper).HandOver(r.id) == nil {
			r.keep(id)
		}
	}
	return err
}

package fleet

import (
	"errors"
	"fmt"
	"time"

	"github.com/agenthost/agenthost/effects/await"
)

// An orphan is a host of a session that nobody keeps. A replica that has lost its claim may still launch one, and die before it can say so.

const orphanSearchPause = 5 * time.Minute

func (r *Replica) seekOrphans() {
	for {
		if err := r.claimOrphans(); err != nil && r.life.Err() == nil {
			r.options.Logger.Warn("hosts that nobody keeps may be left running", "error", err)
		}
		if await.For(r.life, orphanSearchPause) != nil {
			return
		}
	}
}

// claimOrphans removes nothing itself: a session's keeper does, under its claim. So the
// host of a session that this database never had, which may be another fleet's, stays.
func (r *Replica) claimOrphans() error {
	// Hosts are read before claims, since a claim is written before its host starts.
	hosted, err := r.options.Hosted(r.life)
	if err != nil {
		return err
	}
	claims, err := r.options.Owners.Claims(r.life)
	if err != nil {
		return err
	}
	for _, id := range hosted {
		if _, kept := claims[id]; kept {
			continue
		}
		if failure := r.options.Owners.Session(r.life, id).Revisit(r.id); failure != nil {
			err = errors.Join(err, fmt.Errorf("session %s: %w", id, failure))
		}
	}
	return err
}

package owners

import (
	"context"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/spec/wire"
)

// heartbeats has one record, under the nil UUID, in a partition that is named after its replica.
const heartbeats table[int64] = "heartbeat"

// inPartition runs a rule on records that are no session's.
func (o *Owners) inPartition(ctx context.Context, within transaction, partition wire.UUID, rule func(*Tx)) error {
	return within(ctx, partition, func(records store.Tx) error {
		tx := &Tx{Owners: o, records: records}
		rule(tx)
		return tx.failure
	})
}

// Beat shows that a replica lives.
func (o *Owners) Beat(ctx context.Context, replica wire.UUID) error {
	return o.inPartition(ctx, o.Store.Update, replica, func(tx *Tx) {
		beats, _ := heartbeats.get(tx, uuid.Nil)
		heartbeats.put(tx, uuid.Nil, beats+1)
	})
}

// Forget removes a replica's heartbeat, which frees its sessions for the others.
func (o *Owners) Forget(ctx context.Context, replica wire.UUID) error {
	return o.inPartition(ctx, o.Store.Update, replica, heartbeats.clear)
}

// Heartbeats returns the count of each replica that has one.
func (o *Owners) Heartbeats(ctx context.Context) (map[wire.UUID]int64, error) {
	return heartbeats.firsts(ctx, o)
}

// Claims returns that of each session which has a keeper. Its cost does not grow with those that sleep.
func (o *Owners) Claims(ctx context.Context) (map[wire.UUID]Keeping, error) {
	return keepings.firsts(ctx, o)
}

// fleetKeys has one record, under the nil UUID in the partition of that name.
const fleetKeys table[pki.Keys] = "keys"

// FleetKeys returns the keys that all replicas share. The first to ask makes them, around its key for users' tokens.
func (o *Owners) FleetKeys(ctx context.Context, usersKey []byte) (keys pki.Keys, _ error) {
	err := o.inPartition(ctx, o.Store.Update, uuid.Nil, func(tx *Tx) {
		var found bool
		if keys, found = fleetKeys.get(tx, uuid.Nil); !found && tx.failure == nil {
			keys, tx.failure = pki.NewKeys(usersKey)
			fleetKeys.put(tx, uuid.Nil, keys)
		}
	})
	return keys, err
}

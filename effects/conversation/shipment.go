package conversation

import (
	"context"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/effects/conversation/cache"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// shipment is one cache write. It is kept, because a retry must send the same bytes under the same IDs.
type shipment struct {
	head, covers wire.UUID
	// materials are those that Events has not acknowledged.
	materials []port.Material
	// next and length say what the chain is, and how much of the log is shipped, once Events has it all.
	next   cache.Chain
	length int
	ack    wire.Ack
}

// StoreCache ships what the log has gained in a turn. A log that cannot be
// used does not fail the turn, whose own evidence came from the SDK.
func (c *Conversation) StoreCache(ctx context.Context, message wire.UUID) (fsm.Signal, error) {
	if err := c.pack(ctx, c.cacheID(message, 0)); err != nil {
		return c.giveUpLog(ctx, err), nil
	}
	return "", c.ship(ctx)
}

// CatchUpCache is StoreCache for a turn that ended without it.
func (c *Conversation) CatchUpCache(ctx context.Context) (fsm.Signal, error) {
	if c.cached == c.lastPrompt {
		return "", nil
	}
	return c.StoreCache(ctx, c.lastPrompt)
}

// StoreLastCache ships whatever no cache has, before the process exits.
func (c *Conversation) StoreLastCache(ctx context.Context) (fsm.Signal, error) {
	if err := c.readLog(ctx); err != nil {
		return c.giveUpLog(ctx, err), nil
	}
	if len(c.unshipped) == 0 && c.cached == c.lastPrompt {
		return "", nil
	}
	return c.StoreCache(ctx, uuid.Nil)
}

// StoreSuspendedCache ships the log under the ID of a suspension's manifest, which cannot do without it.
func (c *Conversation) StoreSuspendedCache(ctx context.Context, manifest wire.UUID) (fsm.Signal, error) {
	if err := c.pack(ctx, manifest); err != nil {
		return c.giveUpLog(ctx, err), err
	}
	return "", c.ship(ctx)
}

// LastCache returns Events' acknowledgment of the last cache that was stored.
func (c *Conversation) LastCache() wire.Ack { return c.shipment.ack }

func (c *Conversation) cacheID(after wire.UUID, part int) wire.UUID {
	return wire.CacheEventID(c.authority.Registration.RuntimeInstanceID, after, part)
}

func (c *Conversation) readLog(ctx context.Context) error {
	delta, err := c.Session().ReadLog(ctx)
	c.unshipped = append(c.unshipped, delta...)
	return err
}

func (c *Conversation) pack(ctx context.Context, head wire.UUID) error {
	if c.shipment.head == head && c.shipment.covers == c.lastPrompt {
		return nil
	}
	if err := c.readLog(ctx); err != nil {
		return err
	}
	next, objects, err := c.chain.Append(c.unshipped, c.lastPrompt, func(part int) wire.UUID {
		if part == 0 {
			return head
		}
		return c.cacheID(head, part)
	})
	if err != nil {
		return err
	}
	c.shipment = shipment{head: head, covers: c.lastPrompt, next: next, length: len(c.unshipped)}
	for _, object := range objects {
		c.shipment.materials = append(c.shipment.materials, port.Material{ID: object.ID, Kind: wire.MaterialSDKCache, Bytes: object.Bytes})
	}
	return nil
}

func (c *Conversation) ship(ctx context.Context) error {
	s := &c.shipment
	acks, err := await.Each(ctx, s.materials, c.write)
	if err == nil && len(acks) > 0 {
		c.chain, c.cached, c.unshipped = s.next, s.covers, append([]byte(nil), c.unshipped[s.length:]...)
		s.ack, s.materials = acks[0], nil
	}
	return err
}

// giveUpLog has a session replaced whose log was tampered with, or has outgrown the cache.
func (c *Conversation) giveUpLog(ctx context.Context, reason error) fsm.Signal {
	c.options.Logger.WarnContext(ctx, "no cache is stored from the native log; the journal will take over", "reason", reason)
	return states.SessionLost
}

package effects

import (
	"context"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/agenthost/agenthost/effects/conversation/cache"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// concurrentTransfers bounds the reads or writes of material that one job has out.
const concurrentTransfers = 16

// shipment is one cache write. It is kept, because a retry must send the same bytes under the same IDs.
type shipment struct {
	head, covers wire.UUID
	materials    []Material
	// next and length say what the chain is, and how much of the log is shipped, once Events has it all.
	next   cache.Chain
	length int
	ack    *wire.Ack
}

// storeCache serves a turn, a suspension and the shutdown.
func (j *job) storeCache(ctx context.Context) error {
	c := &j.conversation
	head := j.cacheHead()
	if c.shipment == nil || c.shipment.head != head || c.shipment.covers != c.lastPrompt {
		if proceed, err := j.prepareShipment(ctx, head); !proceed {
			return err
		}
	}
	s := c.shipment
	if s.ack == nil {
		acks, err := j.writeAll(ctx, s.materials)
		if err != nil {
			return err
		}
		c.chain, c.unshipped = s.next, append([]byte(nil), c.unshipped[s.length:]...)
		s.ack, s.materials = &acks[0], nil
	}
	if j.call != nil && j.call.suspension != nil {
		j.held.update(func(held *standing) { held.suspended = *s.ack })
	}
	return nil
}

func (j *job) cacheHead() wire.UUID {
	instance := j.held.now().registration().RuntimeInstanceID
	switch {
	case j.call == nil:
		return wire.CacheEventID(instance, uuid.Nil, 0)
	case j.call.suspension != nil:
		return j.call.suspension.request.ManifestID
	default:
		return wire.CacheEventID(instance, j.call.turn.id(), 0)
	}
}

func (j *job) prepareShipment(ctx context.Context, head wire.UUID) (proceed bool, err error) {
	c, held := &j.conversation, j.held.now()
	delta, err := held.session.ReadLog(ctx)
	if err != nil {
		return false, j.giveUpLog(ctx, err)
	}
	c.unshipped = append(c.unshipped, delta...)
	if j.call == nil && len(c.unshipped) == 0 {
		return false, nil
	}
	next, objects, err := c.chain.Append(c.unshipped, c.lastPrompt, func(part int) wire.UUID {
		if part == 0 {
			return head
		}
		return wire.CacheEventID(held.registration().RuntimeInstanceID, head, part)
	})
	if err != nil {
		return false, j.giveUpLog(ctx, err)
	}
	c.shipment = &shipment{head: head, covers: c.lastPrompt, next: next, length: len(c.unshipped)}
	for _, object := range objects {
		c.shipment.materials = append(c.shipment.materials, Material{ID: object.ID, Kind: wire.MaterialSDKCache, Bytes: object.Bytes})
	}
	return true, nil
}

// giveUpLog replaces a session whose log was tampered with, or has outgrown the cache.
// Only a suspension fails for that: a turn's own evidence came from the SDK.
func (j *job) giveUpLog(ctx context.Context, reason error) error {
	j.signal = states.SessionLost
	j.options.Logger.WarnContext(ctx, "no cache is stored from the native log; the journal will take over", "reason", reason)
	if j.call != nil && j.call.suspension != nil {
		return reason
	}
	return nil
}

func (h *Host) write(ctx context.Context, material Material) (wire.Ack, error) {
	return h.options.Owners.Events.Write(ctx, h.held.now().scope(), material)
}

func (h *Host) writeAll(ctx context.Context, materials []Material) ([]wire.Ack, error) {
	return mapConcurrently(ctx, materials, h.write)
}

// mapConcurrently keeps the order, and stops at the first error.
func mapConcurrently[In, Out any](ctx context.Context, inputs []In, f func(context.Context, In) (Out, error)) ([]Out, error) {
	outputs := make([]Out, len(inputs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentTransfers)
	for i, input := range inputs {
		group.Go(func() (err error) {
			outputs[i], err = f(ctx, input)
			return err
		})
	}
	return outputs, group.Wait()
}

package conversation

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/conversation/cache"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// history is what a session is opened from.
type history struct {
	authority.Recovery
	lastPrompt wire.UUID
	log        []byte
	chain      cache.Chain
	exchanges  []native.Exchange
	// miss is why a rebuild was needed. carried is the cache of another model, which adds to it what the journal lacks.
	miss    string
	carried *carried
}

type carried struct {
	id  wire.UUID
	log []byte
}

// rejection is a cache that a session could not be opened from. A portable one may still be carried over.
type rejection struct {
	id       wire.UUID
	reason   string
	portable bool
}

// cacheMiss is a reason to use the journal. Any other error fails the recovery:
// an owner that is down, or that returns other bytes than it acknowledged, proves nothing about the cache.
type cacheMiss string

const errBehind cacheMiss = "the cache is behind the journal"

func (m cacheMiss) Error() string { return string(m) }

// ReadHistory finds what the next session is opened from. saved is the manifest of a resume, or nil.
func (c *Conversation) ReadHistory(ctx context.Context, saved *wire.Manifest) (fsm.Signal, error) {
	lastPrompt, newestCache, err := c.End(ctx)
	c.history = history{Recovery: authority.Recovery{Mode: wire.RecoveryFresh}, lastPrompt: lastPrompt}
	past := &c.history
	if err != nil || past.lastPrompt == uuid.Nil && saved == nil {
		return "", err
	}
	if saved != nil {
		newestCache = saved.CacheAcknowledgment.EventID
	}
	// The predecessor may have stored another cache as it stopped.
	if c.authority.Continues(past.lastPrompt) {
		newestCache = c.authority.Replacement().Completion.CacheMaterial.EventID
	}
	err = c.loadCache(ctx, past, newestCache, saved)
	if miss, ok := errors.AsType[cacheMiss](err); ok {
		c.options.Logger.WarnContext(ctx, "the cache cannot be used; rebuilding from the journal", "reason", string(miss))
		past.miss = string(miss)
		err = c.rebuild(ctx, past, saved)
	}
	if err != nil || past.lastPrompt == uuid.Nil {
		return "", err
	}
	return states.Found, nil
}

func (c *Conversation) loadCache(ctx context.Context, past *history, newest wire.UUID, saved *wire.Manifest) error {
	if newest == uuid.Nil {
		return errBehind
	}
	var ack wire.Ack
	loaded, err := cache.Load(ctx, newest, func(ctx context.Context, id wire.UUID) ([]byte, error) {
		read, err := c.readCacheObject(ctx, id, saved)
		if err != nil {
			return nil, err
		}
		if id == newest {
			ack = read.Material
		}
		return read.Bytes, nil
	})
	switch {
	case errors.Is(err, cache.ErrUnusable):
		return cacheMiss(err.Error())
	case err != nil:
		return err
	case loaded.Covers != past.lastPrompt:
		return errBehind
	}
	if reason := c.otherModel(&ack); reason != "" {
		past.carried = &carried{newest, loaded.Log}
		return cacheMiss(reason)
	}
	past.Mode, past.Cache, past.log, past.chain = wire.RecoveryNativeCache, &ack, loaded.Log, loaded.Chain
	return nil
}

func (c *Conversation) readCacheObject(ctx context.Context, id wire.UUID, saved *wire.Manifest) (*wire.MaterialRead, error) {
	if rejected := c.rejected; id == rejected.id && !rejected.portable {
		return nil, cacheMiss(rejected.reason)
	}
	read, err := c.read(ctx, id, wire.MaterialSDKCache)
	switch {
	case err != nil:
		return nil, err
	case read == nil:
		return nil, cache.ErrMissing
	case saved != nil && id == saved.CacheAcknowledgment.EventID && !wire.Same(read.Material, saved.CacheAcknowledgment):
		return nil, wire.Errorf(wire.CodeMaterialReadInvalid, "the saved cache is not the one in the suspension's manifest")
	}
	if field := c.cacheDifference(&read.Material); field != "" {
		return nil, cacheMiss(field + " differs")
	}
	return read, nil
}

// cacheDifference names the first field that makes a cache of no use to this session, or is "".
func (c *Conversation) cacheDifference(ack *wire.Ack) string {
	binding, made, versions := &c.authority.Registration.Binding, &ack.Reference.Material, c.options.Runtime.Versions()
	switch {
	case ack.Identity != binding.Identity():
		return "identity"
	case made.TenantID != binding.TenantID:
		return "tenantId"
	case made.SDKVersion != versions.SDK:
		return "sdkVersion"
	case made.RuntimeVersion != versions.Runtime:
		return "runtimeVersion"
	default:
		return ""
	}
}

// otherModel says how a cache was made for another model than this session's, or is "". Such
// a cache is never resumed. Prompt capacity is compared when the session opens.
func (c *Conversation) otherModel(ack *wire.Ack) string {
	binding, made := &c.authority.Registration.Binding, &ack.Reference.Material
	switch {
	case made.ModelSelectionReference != binding.ModelSelectionReference:
		return "modelSelectionReference differs"
	case made.ModelID != c.model.ID:
		return "modelId differs"
	case made.AcceptedSelectionHash != binding.AcceptedSelectionHash:
		return "acceptedSelectionHash differs"
	case made.ReasoningEffort != "" && made.ReasoningEffort != binding.Effort():
		return "reasoningEffort differs"
	case made.ResolvedModelBindingPin != nil && !made.ResolvedModelBindingPin.Equal(&c.model.pin):
		return "resolvedModelBindingPin differs"
	case ack.EventID == c.rejected.id:
		return c.rejected.reason
	default:
		return ""
	}
}

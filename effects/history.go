package effects

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/conversation/cache"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// recovery is the evidence of where a session's history came from.
type recovery struct {
	mode    wire.RecoveryMode
	cache   *wire.Ack
	journal *wire.JournalEvidence
}

// history is what a session is opened from.
type history struct {
	recovery
	lastPrompt wire.UUID
	log        []byte
	chain      cache.Chain
	exchanges  []native.Exchange
}

// cacheMiss is a reason to use the journal. Any other error fails the recovery:
// an owner that is down, or that returns other bytes than it acknowledged, proves nothing about the cache.
type cacheMiss string

func (m cacheMiss) Error() string { return string(m) }

func (j *job) readHistory(ctx context.Context) error {
	past := &history{recovery: recovery{mode: wire.RecoveryFresh}}
	var newestCache wire.UUID
	err := j.walkJournal(ctx, func(e *entry) {
		if e.isPrompt() {
			past.lastPrompt = e.EventID
		} else if e.payload.Kind == wire.PayloadCache {
			newestCache = e.EventID
		}
	})
	if err != nil {
		return err
	}
	j.conversation.history = past
	saved := j.held.now().resuming()
	if saved != nil {
		newestCache = saved.CacheAcknowledgment.EventID
	}
	if past.lastPrompt == uuid.Nil && saved == nil {
		return nil
	}
	err = j.loadCache(ctx, past, newestCache, saved)
	if miss, ok := errors.AsType[cacheMiss](err); ok {
		j.options.Logger.WarnContext(ctx, "the cache cannot be used; rebuilding from the journal", "reason", string(miss))
		err = j.rebuild(ctx, past, saved)
	}
	if err == nil && past.lastPrompt != uuid.Nil {
		j.signal = states.Found
	}
	return err
}

// resuming returns the manifest while the bootstrap of a resume is in progress.
func (s *standing) resuming() *wire.Manifest {
	if resume := s.activation.request.ResumeBootstrap; resume != nil && s.readyAt.IsZero() {
		return &resume.Resume.SourceManifest
	}
	return nil
}

func (j *job) loadCache(ctx context.Context, past *history, newest wire.UUID, saved *wire.Manifest) error {
	if newest == uuid.Nil {
		return cacheMiss("no cache is stored")
	}
	var ack wire.Ack
	loaded, err := cache.Load(ctx, newest, func(ctx context.Context, id wire.UUID) ([]byte, error) {
		read, err := j.readCacheObject(ctx, id, saved)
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
		return cacheMiss("the cache is behind the journal")
	}
	past.mode, past.cache, past.log, past.chain = wire.RecoveryNativeCache, &ack, loaded.Log, loaded.Chain
	return nil
}

func (j *job) readCacheObject(ctx context.Context, id wire.UUID, saved *wire.Manifest) (*wire.MaterialRead, error) {
	if rejected := j.conversation.rejected; id == rejected.id {
		return nil, cacheMiss(rejected.reason)
	}
	held := j.held.now()
	read, err := j.options.Owners.Events.Read(ctx, held.scope(), id, wire.MaterialSDKCache)
	switch {
	case err != nil:
		return nil, err
	case read == nil:
		return nil, cache.ErrMissing
	case saved != nil && id == saved.CacheAcknowledgment.EventID && !wire.Same(read.Material, saved.CacheAcknowledgment):
		return nil, wire.Errorf(wire.CodeMaterialReadInvalid, "the saved cache is not the one in the suspension's manifest")
	}
	if field := held.cacheDifference(&read.Material, j.options.Runtime.Versions()); field != "" {
		return nil, cacheMiss(field + " differs")
	}
	return read, nil
}

// cacheDifference names the first field in which a cache was made for another
// session than this one, or is "". Prompt capacity is compared when the session opens.
func (s *standing) cacheDifference(ack *wire.Ack, versions native.Versions) string {
	binding, made := &s.registration().Binding, &ack.Reference.Material
	switch {
	case ack.Identity != binding.Identity():
		return "identity"
	case made.TenantID != binding.TenantID:
		return "tenantId"
	case made.ModelSelectionReference != binding.ModelSelectionReference:
		return "modelSelectionReference"
	case made.ModelID != s.activation.model.ID:
		return "modelId"
	case made.AcceptedSelectionHash != binding.AcceptedSelectionHash:
		return "acceptedSelectionHash"
	case made.SDKVersion != versions.SDK:
		return "sdkVersion"
	case made.RuntimeVersion != versions.Runtime:
		return "runtimeVersion"
	default:
		return ""
	}
}

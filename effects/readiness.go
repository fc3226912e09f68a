package effects

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// noRetry is shorter than any pause: a probe reports how things stand now.
const noRetry = time.Nanosecond

// Readiness returns a current receipt. It holds no credential and starts nothing.
func (h *Host) Readiness(ctx context.Context, caller Caller) (wire.Readiness, error) {
	c := h.newCall(ctx, caller, states.Request{Kind: states.Vouch})
	c.patience = noRetry
	if err := h.ask(ctx, c); err != nil {
		return wire.Readiness{}, err
	}
	return h.readiness(), nil
}

// Healthy reports whether the host could take a turn now. It authorises none.
func (h *Host) Healthy(ctx context.Context) error {
	c := h.newCall(ctx, Caller{}, states.Request{Kind: states.Health})
	c.patience = noRetry
	return h.ask(ctx, c)
}

func (h *Host) readiness() wire.Readiness {
	held := h.held.now()
	registration := held.registration()
	receipt := wire.Readiness{
		ContractVersion:      wire.ContractVersion,
		RuntimeInstanceID:    registration.RuntimeInstanceID,
		RegistrationRevision: registration.Revision,
		ExecutionFence:       registration.Binding.ExecutionFence,
		Image:                h.options.Image,
		StartupPhases:        allPhases(held.phases, held.delivery.at, held.readyAt),
		SourceGrant:          held.observe.Grant,
	}
	if resume := held.activation.request.ResumeBootstrap; resume != nil {
		receipt.ResumeCache = held.resumeCache(resume)
		return receipt
	}
	receipt.Recovery = &wire.Recovery{
		ContractVersion:           wire.ContractVersion,
		RuntimeInstanceID:         receipt.RuntimeInstanceID,
		RegistrationRevision:      receipt.RegistrationRevision,
		ExecutionFence:            receipt.ExecutionFence,
		RecoveryMode:              held.recovery.mode,
		Source:                    *held.source,
		NativeCacheAcknowledgment: held.recovery.cache,
		Journal:                   held.recovery.journal,
	}
	return receipt
}

func (s *standing) resumeCache(resume *wire.ResumeBootstrap) *wire.ResumeCache {
	manifest := &resume.Resume.SourceManifest
	evidence := &wire.ResumeCache{
		ContractVersion:     wire.ContractVersion,
		OperationID:         resume.Resume.OperationID,
		SourceManifestID:    manifest.ManifestID,
		Registration:        resume.Registration,
		CacheAcknowledgment: manifest.CacheAcknowledgment,
		Source:              *s.source,
		RecoveryMode:        wire.ResumeNativeCache,
	}
	if journal := s.recovery.journal; journal != nil {
		evidence.RecoveryMode = wire.ResumeJournalRebuild
		evidence.JournalRebuild = &wire.JournalRebuild{
			Checkpoint:       manifest.Checkpoint,
			ThroughPosition:  journal.ThroughPosition,
			JournalSHA256:    journal.JournalSHA256,
			ResumeAttemptID:  resume.ResumeAttemptID,
			NativeCacheState: wire.NativeCachePending,
		}
	}
	return evidence
}

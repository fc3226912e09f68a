package authority

import (
	"github.com/agenthost/agenthost/spec/wire"
)

// Recovery is the evidence of where a session's history came from.
type Recovery struct {
	Mode    wire.RecoveryMode
	Cache   *wire.Ack
	Journal *wire.JournalEvidence
	// Interval and Calls are set on a replacement.
	Interval *wire.EmptyInterval
	Calls    *wire.CallSequence
}

// Readiness returns the receipt of a ready host. It holds no credential.
func (a *Authority) Readiness(recovery Recovery) wire.Readiness {
	held, registration := a.held(), &a.Registration
	receipt := wire.Readiness{
		ContractVersion:      wire.ContractVersion,
		RuntimeInstanceID:    registration.RuntimeInstanceID,
		RegistrationRevision: registration.Revision,
		ExecutionFence:       registration.Binding.ExecutionFence,
		Image:                a.Image,
		StartupPhases:        allPhases(held.phases, a.at, held.readyAt),
		SourceGrant:          held.observe,
	}
	if resume := a.activation.ResumeBootstrap; resume != nil {
		receipt.ResumeCache = resumeCache(resume, held.source, recovery.Journal)
		return receipt
	}
	if a.PredatesEfforts() {
		return receipt
	}
	receipt.Recovery = &wire.Recovery{
		ContractVersion:           wire.ContractVersion,
		RuntimeInstanceID:         receipt.RuntimeInstanceID,
		RegistrationRevision:      receipt.RegistrationRevision,
		ExecutionFence:            receipt.ExecutionFence,
		RecoveryMode:              recovery.Mode,
		Source:                    *held.source,
		NativeCacheAcknowledgment: recovery.Cache,
		Journal:                   recovery.Journal,

		ReplacementReconstructionInterval: recovery.Interval,
		ReplacementCallSequence:           recovery.Calls,
	}
	return receipt
}

func resumeCache(resume *wire.ResumeBootstrap, source *wire.Facts, journal *wire.JournalEvidence) *wire.ResumeCache {
	manifest := &resume.Resume.SourceManifest
	evidence := &wire.ResumeCache{
		ContractVersion:     wire.ContractVersion,
		OperationID:         resume.Resume.OperationID,
		SourceManifestID:    manifest.ManifestID,
		Registration:        resume.Registration,
		CacheAcknowledgment: manifest.CacheAcknowledgment,
		Source:              *source,
		RecoveryMode:        wire.ResumeNativeCache,
	}
	if journal != nil {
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

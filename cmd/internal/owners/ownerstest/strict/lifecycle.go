package strict

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/uuid"
)

// The records of a suspend and a resume, in RuntimeHostContracts.cs, StorageContracts.cs,
// SessionSuspendResumeContracts.cs, RuntimeWorkspaceResumeHttpClient.cs and RuntimeResumeBootstrap*.cs.
type (
	suspendRequest struct {
		proven
		ManifestID     uuid.UUID    `json:"manifestId"`
		PhaseVersion   int64        `json:"phaseVersion"`
		WorkspaceFlush flushRequest `json:"workspaceFlush"`
	}
	flushRequest struct {
		Spec               raw   `json:"spec"`
		ResourceGeneration int64 `json:"resourceGeneration"`
		flushTarget
		ProviderBinding raw `json:"providerBinding"`
	}
	flushTarget struct {
		EnvironmentFence       raw    `json:"environmentFence"`
		Resource               raw    `json:"resource"`
		ExpectedDataGeneration int64  `json:"expectedDataGeneration"`
		IdempotencyKey         string `json:"idempotencyKey"`
	}
	suspendReceipt struct {
		version
		OperationID    uuid.UUID     `json:"operationId"`
		ManifestID     uuid.UUID     `json:"manifestId"`
		Registration   registration  `json:"registration"`
		SourceGrant    grant         `json:"sourceGrant"`
		NativeTurn     *recordedTurn `json:"nativeTurn"`
		Cache          ack           `json:"cacheAcknowledgment"`
		WorkspaceFlush struct {
			version
			flushTarget
			Volume               raw     `json:"volume"`
			DataGeneration       int64   `json:"dataGeneration"`
			TreeSHA256           string  `json:"treeSha256"`
			ProviderCheckpointID *string `json:"providerCheckpointId"`
		} `json:"workspaceFlush"`
		Configuration ack `json:"configurationAcknowledgment"`
	}
	resumeRequest struct {
		version
		OperationID    uuid.UUID `json:"operationId"`
		PhaseVersion   int64     `json:"phaseVersion"`
		SourceManifest raw       `json:"sourceManifest"`
		SourceRelease  struct {
			HostReceipt             suspendReceipt `json:"hostReceipt"`
			FlushTransitionRevision int64          `json:"flushTransitionRevision"`
		} `json:"sourceRelease"`
		RestoredWorkspace raw `json:"restoredWorkspace"`
	}
	// resumed starts each of a resumed host's receipts.
	resumed struct {
		version
		OperationID      uuid.UUID `json:"operationId"`
		SourceManifestID uuid.UUID `json:"sourceManifestId"`
	}
	workspaceReceipt struct {
		resumed
		Workspace        raw    `json:"workspace"`
		ActualTreeSHA256 string `json:"actualTreeSha256"`
	}
	resumeBootstrap struct {
		version
		Resume               resumeRequest `json:"resume"`
		Registration         registration  `json:"registration"`
		BootstrapOperationID uuid.UUID     `json:"bootstrapOperationId"`
		ConsumeOperationID   uuid.UUID     `json:"consumeOperationId"`
		ExchangeOperationID  uuid.UUID     `json:"exchangeOperationId"`
		ResumeAttemptID      uuid.UUID     `json:"resumeAttemptId"`
	}
	resumeState struct {
		resumed
		Registration    registration `json:"registration"`
		ResumeAttemptID uuid.UUID    `json:"resumeAttemptId"`
		State           string       `json:"state" enum:"unspecified,bootstrapPresent,activated,missing"`
	}
	resumeCache struct {
		resumed
		Registration   registration `json:"registration"`
		Cache          ack          `json:"cacheAcknowledgment"`
		Source         facts        `json:"source"`
		RecoveryMode   string       `json:"recoveryMode"`
		JournalRebuild *struct {
			Checkpoint       raw       `json:"checkpoint"`
			ThroughPosition  int64     `json:"throughPosition"`
			JournalSHA256    string    `json:"journalSha256"`
			ResumeAttemptID  uuid.UUID `json:"resumeAttemptId"`
			NativeCacheState string    `json:"nativeCacheState"`
		} `json:"journalRebuild,omitzero"`
	}
)

// echo confirms the step of a suspend or a resume that Orchestrator is at, and no other.
func echo[Request any](u *Upstream) route {
	return typed(func(_ *call, asked Request) (Request, error) {
		return asked, require("SessionSuspendResumeCoordinator RequireCurrent…Async", "suspend_resume_operation_stale", holds{
			"the request that was sent": encode(web, asked) == u.lifecycle,
		})
	})
}

// enter makes a request the one that Orchestrator confirms, and returns its JSON.
func enter[Request any](u *Upstream, request Request) string {
	text := encode(web, request)
	u.locked(func() { u.lifecycle = text })
	return text
}

// Suspend is SessionSuspendResumeCoordinator SuspendAsync. It returns the host's receipt, for the embedded owners to keep.
func (h *Host) Suspend(ctx context.Context, preparedJSON []byte) ([]byte, error) {
	prepared, errPrepared := decode[suspendRequest](preparedJSON)
	proof, errProof := h.proof(ctx)
	if err := cmp.Or(errPrepared, errProof); err != nil {
		return nil, err
	}
	u, r, asked := h.Owners, h.registration, suspendRequest{proven{proof, prepared.OperationID}, prepared.ManifestID, 1, prepared.WorkspaceFlush}
	got, err := ask[suspendReceipt](ctx, h, "suspend", enter(u, asked))
	turn, flush := *cmp.Or(got.NativeTurn, &recordedTurn{}), got.WorkspaceFlush
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.toEmbedded([]byte(encode(web, got))), cmp.Or(err,
		require("RuntimeWorkspaceSuspendHttpClient.cs ValidateHostReceipt", "runtime_suspend_receipt_invalid", holds{
			"the request":        got.version == v1 && got.OperationID == asked.OperationID && got.ManifestID == asked.ManifestID && same(got.Registration, r),
			"the proof's grant":  got.SourceGrant.observes(r) && got.SourceGrant.GrantID == proof.SourceGrantID && got.SourceGrant.Revision == proof.SourceGrantRevision,
			"the flush":          flush.version == v1 && same(flush.flushTarget, asked.WorkspaceFlush.flushTarget) && flush.DataGeneration == flush.ExpectedDataGeneration+1,
			"a tree's hash only": areHashes(flush.TreeSHA256) && flush.ProviderCheckpointID == nil,
		}),
		require("RuntimeWorkspaceSuspendHttpClient.cs ValidateRecordedHostReceipt", "runtime_suspend_receipt_invalid", holds{
			"the cache under the manifest's ID": u.wrote(r, sdkCache, got.Cache) && got.Cache.EventID == asked.ManifestID,
			"a recorded turn of this host":      same(turn.Admission.Registration, r) && same(turn, u.dispatch(turn.Admission.MessageID).recordedTurn),
		}),
		require("RuntimeResumeBootstrapContracts.cs RequireConfigurationAcknowledgment", "runtime_resume_configuration_changed", holds{
			"the grant's configuration": u.wrote(r, configuration, got.Configuration) && got.Configuration.Reference.Material.SHA256 == got.SourceGrant.ConfigurationHash,
			"before the cache":          got.Configuration.Position < got.Cache.Position,
		}))
}

func (r resumeRequest) resumed() resumed {
	return resumed{v1, r.OperationID, r.SourceRelease.HostReceipt.ManifestID}
}

// VerifyWorkspace is the step of a resume that comes before [Host.Activate].
func (h *Host) VerifyWorkspace(ctx context.Context, requestJSON []byte) error {
	asked, err := decode[resumeRequest](h.Owners.toUpstream(requestJSON))
	if err != nil {
		return err
	}
	got, err := ask[workspaceReceipt](ctx, h, "workspace/resume", enter(h.Owners, asked))
	return cmp.Or(err, require("RuntimeWorkspaceResumeHttpClient.cs RuntimeHostWorkspaceResumeReceipt.ValidateFor", "runtime_resume_content_receipt_invalid", holds{
		"the request":      got.resumed == asked.resumed() && same(got.Workspace, asked.RestoredWorkspace),
		"the flushed tree": got.ActualTreeSHA256 == asked.SourceRelease.HostReceipt.WorkspaceFlush.TreeSHA256,
	}))
}

// beginResume is EnvironmentRuntimeBootstrapDelivery RequireHostStateAsync, with the IDs of RuntimeResumeAttemptIdentity.cs.
func (h *Host) beginResume(ctx context.Context, a *activation) error {
	b := a.ResumeBootstrap
	effect := func(purpose string) uuid.UUID {
		return derive("agentweaver.runtime.resume.v1", purpose, b.Resume.OperationID.String(), b.ResumeAttemptID.String(), "0")
	}
	b.BootstrapOperationID, b.ConsumeOperationID, b.ExchangeOperationID = effect("bootstrap"), effect("consume"), effect("exchange")
	a.ConsumeOperationID, a.ExchangeOperationID, a.Configuration = b.ConsumeOperationID, b.ExchangeOperationID, nil
	got, err := ask[resumeState](ctx, h, "configure/resume-state", enter(h.Owners, *b))
	return cmp.Or(err, require("RuntimeResumeBootstrapOutcome.cs RuntimeResumeHostStateReceipt.ValidateFor", "runtime_resume_host_state_invalid", holds{
		"the attempt":  got.resumed == b.Resume.resumed() && same(got.Registration, b.Registration) && got.ResumeAttemptID == b.ResumeAttemptID,
		"the delivery": got.State == "bootstrapPresent",
	}))
}

func (h *Host) validateResumed(b resumeBootstrap, ready readiness) error {
	got, saved := *cmp.Or(ready.ResumeCache, &resumeCache{}), b.Resume.SourceRelease.HostReceipt
	h.Recovery = strings.ReplaceAll(got.RecoveryMode, "-", "")
	rebuilt := got.JournalRebuild
	return cmp.Or(require("RuntimeResumeBootstrapContracts.cs RuntimeHostResumeCacheReceipt.ValidateFor", "runtime_resume_cache_receipt_invalid", holds{
		"the request and its cache": got.resumed == b.Resume.resumed() && same(got.Registration, b.Registration) && same(got.Cache, saved.Cache),
		"the saved configuration":   ready.SourceGrant.ConfigurationHash == saved.Configuration.Reference.Material.SHA256,
		"a cache of this source":    rebuilt != nil || got.RecoveryMode == "native-cache" && got.Source.madeWith() == saved.Cache.Reference.Material.madeWith,
		"the journal up to the cache": rebuilt == nil || got.RecoveryMode == "journal-rebuild" && rebuilt.ThroughPosition == saved.Cache.Position &&
			rebuilt.ResumeAttemptID == b.ResumeAttemptID && rebuilt.NativeCacheState == "pendingUntilAuthorizedTurn" && areHashes(rebuilt.JournalSHA256),
	}), got.Source.validate(b.Registration))
}

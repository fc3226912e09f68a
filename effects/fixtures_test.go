package effects_test

import (
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

const (
	endpoint = "https://host.test/runtime/v1/configure"
	observe  = "https://orchestrator.test/internal/runtime/observations"
	// registrationLife also dates the lease's creation, and with it the startup evidence.
	registrationLife = 1000 * time.Hour
)

var (
	configuration = []byte("{}")
	image         = wire.Image{Digest: "sha256:" + string(wire.HashText("image")), Platform: "linux/amd64", CompressedPullBytes: 1}
	bindings      = wire.ModelBindings{"coding": {ModelID: "m", SourceMode: wire.SourceHosted}}
)

func newRegistration(workflow bool) wire.Registration {
	binding := wire.Binding{
		ActorIssuer: "https://id.test/", ActorID: wire.DeriveUUID("actor"), TenantID: "t", ProjectID: "p", RunID: "r", SessionID: "s",
		AgentID: "a", TurnID: "u", ProjectRevision: 1, ProjectConfigurationRevision: 1, PlatformRuntimeRevision: 1, ContextRevision: "c",
		AcceptedSelectionHash: wire.HashText("selection"), ExecutionFence: 1, EnvironmentID: "e", PlacementUID: "box", PlacementGeneration: 1,
		ProfileID: "std", ConfigureEndpoint: endpoint, ObservationEndpoint: observe, EnvironmentCurrentFencingGeneration: 1,
		EnvironmentProviderFencingGeneration: 1, ModelSelectionReference: "coding", ModelSourceMode: wire.SourceHosted,
		ModelConnectionID: wire.DeriveUUID("connection"), ModelConnectionScope: wire.ScopeProject, PlacementProviderID: "sbx",
		EnvironmentLifecycleGeneration: 1, EnvironmentLeaseRevision: 1, Image: &image,
	}
	if workflow {
		binding.WorkflowStepID = "step"
	}
	return wire.Registration{
		RuntimeInstanceID: uuid.New(), Revision: 1, Binding: binding, State: wire.RegistrationActive,
		ExpiresAt: wire.NewTime(time.Now().Add(registrationLife)),
	}
}

func placementOf(r wire.Registration) wire.PlacementReadiness {
	b, created := r.Binding, wire.NewTime(r.ExpiresAt.Time().Add(-registrationLife))
	const budget = 3600
	return wire.PlacementReadiness{
		Placement: wire.Placement{
			TenantID: b.TenantID, ProjectID: b.ProjectID, RunID: b.RunID, EnvironmentID: b.EnvironmentID, ProfileID: b.ProfileID,
			LifecycleGeneration: 1, CurrentFencingGeneration: 1, ProviderFencingGeneration: 1, LeaseRevision: 1, LeaseExpiresAt: r.ExpiresAt,
			Resource: b.Sandbox(), ConfigureEndpoint: endpoint, ObservationEndpoint: observe, RuntimeOwnerContext: new(b.OwnerContext()), Image: &image,
		},
		LeaseCreatedAt: created,
		Observation: wire.SandboxObservation{
			Resource: b.Sandbox(), State: wire.SandboxReady, FencingGeneration: 1, VMIsolationVerified: true,
			WorkspaceAttachmentVerified: true, VerifiedNetworkGeneration: new(int64(1)),
			StartupPhases: []wire.Phase{
				{Phase: wire.PhaseScheduled, ObservedAt: created},
				{Phase: wire.PhaseImageReady, ObservedAt: created, ImageDigest: &image.Digest, CompressedPullBytes: &image.CompressedPullBytes},
				{Phase: wire.PhaseStarted, ObservedAt: created},
			},
		},
		StartupBudgets: wire.StartupBudgets{
			ScheduledSeconds: budget, ImageReadySeconds: budget, StartedSeconds: budget, ConfiguredSeconds: budget, ReadySeconds: budget, TotalSeconds: budget,
		},
	}
}

func resumeOf(receipt *wire.SuspendReceipt, r wire.Registration) wire.ResumeRequest {
	return wire.ResumeRequest{
		SourceManifest: wire.Manifest{
			CacheAcknowledgment: receipt.CacheAcknowledgment, FlushedJournalPosition: receipt.CacheAcknowledgment.Position,
			WorkspaceTreeSHA256: &receipt.WorkspaceFlush.TreeSHA256,
		},
		RestoredWorkspace: &wire.RestoredWorkspace{Placement: placementOf(r).Placement},
	}
}

package owners

import (
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// PhaseBudget is the time that each phase of a start may take. It is generous, since
// a local host may start under a debugger or on a busy machine.
const PhaseBudget = time.Hour

func placement(r wire.Registration) wire.Placement {
	b := r.Binding
	return wire.Placement{
		ContractVersion: wire.ContractVersion,
		TenantID:        b.TenantID, ProjectID: b.ProjectID, RunID: b.RunID, EnvironmentID: b.EnvironmentID, ProfileID: b.ProfileID,

		LifecycleGeneration:       b.EnvironmentLifecycleGeneration,
		CurrentFencingGeneration:  b.EnvironmentCurrentFencingGeneration,
		ProviderFencingGeneration: b.EnvironmentProviderFencingGeneration,
		LeaseRevision:             b.EnvironmentLeaseRevision,
		LeaseExpiresAt:            r.ExpiresAt,
		Resource:                  b.Sandbox(),
		Endpoint:                  wire.Handle{Value: b.PlacementUID},
		Placement:                 wire.Handle{Value: providerID},
		ConfigureEndpoint:         b.ConfigureEndpoint,
		ObservationEndpoint:       b.ObservationEndpoint,
		RuntimeOwnerContext:       new(b.OwnerContext()),
		Image:                     new(*b.Image),
	}
}

// readiness is Environment's report on an instance. There is no sandbox to observe
// here, so it vouches for the local process, as started when it was registered.
func (in *instance) readiness() wire.PlacementReadiness {
	p, seconds := placement(in.Registration), int(PhaseBudget/time.Second)
	phase := func(name wire.PhaseName) wire.Phase {
		return wire.Phase{Phase: name, ContractVersion: wire.ContractVersion, ObservedAt: in.CreatedAt}
	}
	pulled := phase(wire.PhaseImageReady)
	pulled.ImageDigest, pulled.CompressedPullBytes = new(p.Image.Digest), new(p.Image.CompressedPullBytes)
	r := wire.PlacementReadiness{
		ContractVersion: wire.ContractVersion, Placement: p, LeaseCreatedAt: in.CreatedAt, WorkspaceMountPath: in.Workspace,
		Observation: wire.SandboxObservation{
			Resource: p.Resource, State: wire.SandboxReady, FencingGeneration: p.ProviderFencingGeneration,
			VMIsolationVerified: true, WorkspaceAttachmentVerified: true, VerifiedNetworkGeneration: new(int64(1)),
			StartupPhases: []wire.Phase{phase(wire.PhaseScheduled), pulled, phase(wire.PhaseStarted)},
		},
		StartupBudgets: wire.StartupBudgets{
			ScheduledSeconds: seconds, ImageReadySeconds: seconds, StartedSeconds: seconds,
			ConfiguredSeconds: seconds, ReadySeconds: seconds, TotalSeconds: 5 * seconds,
		},
	}
	if in.lost(Lease) {
		r.Placement.LeaseRevision++
		r.Placement.CurrentFencingGeneration++
		r.Observation.State = wire.SandboxAbsent
	}
	return r
}

// ReadPlacement shows an environment's current lease, also to a host that it has left.
func (tx *Tx) ReadPlacement(project, run, environment, profile string) (wire.PlacementReadiness, error) {
	in := tx.session.Host
	if in == nil || project != projectID || run != runID || environment != environmentID || profile != profileID {
		return wire.PlacementReadiness{}, denied(wire.CodePlacementNotReady, "there is no such lease")
	}
	return in.readiness(), nil
}

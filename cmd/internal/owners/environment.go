package owners

import (
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// phaseBudget is generous, since a local host may start under a debugger or on a busy machine.
const phaseBudget = time.Hour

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
func (o *Owners) readiness(in *instance) wire.PlacementReadiness {
	p, seconds := placement(in.Registration), int(phaseBudget/time.Second)
	phase := func(name wire.PhaseName) wire.Phase {
		return wire.Phase{Phase: name, ContractVersion: wire.ContractVersion, ObservedAt: in.CreatedAt}
	}
	pulled := phase(wire.PhaseImageReady)
	pulled.ImageDigest, pulled.CompressedPullBytes = new(p.Image.Digest), new(p.Image.CompressedPullBytes)
	r := wire.PlacementReadiness{
		ContractVersion: wire.ContractVersion, Placement: p, LeaseCreatedAt: in.CreatedAt, WorkspaceMountPath: o.opts.Workspace,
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
	if o.fault != NoFault {
		flaws[o.fault].apply(&r)
	}
	return r
}

// readPlacement shows the environment's current lease, also to a host that it has left.
func (o *Owners) readPlacement(r *request) ([]byte, error) {
	v := o.current.Load()
	b := &v.Registration.Binding
	if r.PathValue("projectId") != b.ProjectID || r.PathValue("runId") != b.RunID ||
		r.PathValue("environmentId") != b.EnvironmentID || r.PathValue("profileId") != b.ProfileID {
		return nil, denied(wire.CodePlacementNotReady, "there is no such lease")
	}
	return v.replies.placement, nil
}

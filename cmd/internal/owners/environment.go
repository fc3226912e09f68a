package owners

import (
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// PhaseBudget is the time that each phase of a start may take. It is generous, since
// a local host may start under a debugger or on a busy machine.
const PhaseBudget = time.Hour

// Observation is what a launcher saw of a host's sandbox once it ran.
type Observation struct {
	Provider    string    `json:"provider"`
	UID         string    `json:"uid"`
	ImageDigest string    `json:"imageDigest"`
	CreatedAt   wire.Time `json:"createdAt"`
	ScheduledAt wire.Time `json:"scheduledAt"`
	StartedAt   wire.Time `json:"startedAt"`
	// Confined says that it has the isolation that the operator asked for. The protocol calls that a VM's, whatever it is.
	Confined bool `json:"confined"`
	// Attached says that it mounts the session's volume.
	Attached bool `json:"attached"`
	// NetworkGeneration is the revision of its network policy.
	NetworkGeneration int64 `json:"networkGeneration"`
}

// Observing returns the session for registering a host in that sandbox.
func (s Session) Observing(sandbox Observation) Session {
	s.observed = sandbox
	return s
}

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
		Placement:                 wire.Handle{Value: b.PlacementProviderID},
		ConfigureEndpoint:         b.ConfigureEndpoint,
		ObservationEndpoint:       b.ObservationEndpoint,
		RuntimeOwnerContext:       new(b.OwnerContext()),
		Image:                     new(*b.Image),
	}
}

// observation is what was seen of the instance's sandbox. A local process confines its tools itself, and nothing
// outside it can be observed, so it is vouched for, as started when it was registered.
func (in *instance) observation() Observation {
	if in.Observed.Provider != "" {
		return in.Observed
	}
	return Observation{
		ImageDigest: in.Registration.Binding.Image.Digest, CreatedAt: in.CreatedAt, ScheduledAt: in.CreatedAt, StartedAt: in.CreatedAt,
		Confined: true, Attached: true, NetworkGeneration: 1,
	}
}

// readiness is Environment's report on an instance.
func (in *instance) readiness() wire.PlacementReadiness {
	p, seen, seconds := placement(in.Registration), in.observation(), int(PhaseBudget/time.Second)
	phase := func(name wire.PhaseName, at wire.Time) wire.Phase {
		return wire.Phase{Phase: name, ContractVersion: wire.ContractVersion, ObservedAt: at}
	}
	pulled := phase(wire.PhaseImageReady, seen.StartedAt) // No launcher learns of it sooner.
	pulled.ImageDigest, pulled.CompressedPullBytes = &seen.ImageDigest, new(p.Image.CompressedPullBytes)
	r := wire.PlacementReadiness{
		ContractVersion: wire.ContractVersion, Placement: p, LeaseCreatedAt: seen.CreatedAt, WorkspaceMountPath: in.Workspace,
		Observation: wire.SandboxObservation{
			Resource: p.Resource, State: wire.SandboxReady, FencingGeneration: p.ProviderFencingGeneration,
			VMIsolationVerified: seen.Confined, WorkspaceAttachmentVerified: seen.Attached, VerifiedNetworkGeneration: &seen.NetworkGeneration,
			StartupPhases: []wire.Phase{phase(wire.PhaseScheduled, seen.ScheduledAt), pulled, phase(wire.PhaseStarted, seen.StartedAt)},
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

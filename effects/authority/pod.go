package authority

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// Evidence joins a readiness receipt to the pod that Environment sees, and to the mount that the
// kernel shows. The pod is read before and after the mount, so that both are of one moment.
func (a *Authority) Evidence(ctx context.Context, readiness wire.Readiness, workspace port.Workspace) (none wire.ReadinessEvidence, _ error) {
	if a.PodUID == "" {
		return none, wire.Errorf(wire.CodeHostPodIdentityUnavailable, "AGENTWEAVER_HOST_POD_UID is not set")
	}
	before, err := a.readPod(ctx)
	if err != nil {
		return none, err
	}
	mount, err := workspace.Mount()
	if err != nil {
		return none, err
	}
	if mount.ReadOnly != before.WorkspaceAttachment.ReadOnly {
		return none, wire.Errorf(wire.CodeWorkspaceMountMismatch, "the mount and the pod disagree on whether the workspace is read-only")
	}
	mount.ContractVersion, mount.ObservedAt, mount.PodUID = wire.ContractVersion, wire.NewTime(time.Now()), a.PodUID
	pod, err := a.readPod(ctx)
	if err != nil {
		return none, err
	}
	if before.ObservedAt = pod.ObservedAt; !wire.Same(before, pod) {
		return none, wire.Errorf(wire.CodePodObservationMismatch, "the pod changed while the mount was read")
	}
	return wire.ReadinessEvidence{
		ContractVersion: wire.ContractVersion, ObservedAt: wire.NewTime(time.Now()), Readiness: readiness,
		EnvironmentPodObservation: pod, EnvironmentPodObservationHash: pod.Hash(), WorkspaceMount: mount,
		RegistrationHash: a.Registration.Hash(), SourceHash: wire.SourceHash(a.Registration, *a.Source()),
		NativeSessionHash: wire.HashText(a.Source().SDKSessionID),
	}, nil
}

func (a *Authority) readPod(ctx context.Context) (wire.PodObservation, error) {
	pod, err := a.Owners.Environment.Pod(ctx, a.Scope())
	var fault string
	switch volume := pod.WorkspaceAttachment; {
	case err != nil:
		return pod, err
	case pod.PodUID != a.PodUID:
		fault = "another pod than this one holds the sandbox"
	case pod.PodPhase != wire.PodRunning || !pod.IsolationConfigurationVerified:
		fault = "the pod is not running, or its isolation is not verified"
	case volume == nil || volume.Namespace != pod.Namespace || volume.MountPath != a.WorkingDirectory:
		fault = "the pod mounts no claim of its own as the working directory"
	default:
		return pod, nil
	}
	return pod, wire.Errorf(wire.CodePodObservationMismatch, "Environment reports that %s", fault)
}

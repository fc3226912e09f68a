package kubernetes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

// hopeless are the reasons to wait for a container that time alone will hardly cure.
var hopeless = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerError"}

// The cluster may add containers and conditions of its own, so ours are found by name.

func hostState(pod *corev1.Pod) corev1.ContainerState {
	return first(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == appName }).State
}

func hostContainer(pod *corev1.Pod) corev1.Container {
	return first(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == appName })
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	return first(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
}

// first is zero if nothing matches.
func first[T any](items []T, matches func(T) bool) (found T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		found = items[i]
	}
	return found
}

func running(pod *corev1.Pod) bool { return hostState(pod).Running != nil && pod.Status.PodIP != "" }

// failure says how a pod's host has ended, or why it will not start. It is nil until then.
func failure(pod *corev1.Pod) error {
	switch state := hostState(pod); {
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "": // The node evicted or refused it.
		return fmt.Errorf("%w (%s: %s)", orchestrate.ErrHostExited, pod.Status.Reason, pod.Status.Message)
	case state.Terminated != nil:
		err := fmt.Errorf("%w (exit status %d, %s)", orchestrate.ErrHostExited, state.Terminated.ExitCode, state.Terminated.Reason)
		if state.Terminated.Message != "" {
			err = fmt.Errorf("%w: %w", err, orchestrate.Farewell(state.Terminated.Message))
		}
		return err
	case pod.Status.Phase == corev1.PodFailed:
		return fmt.Errorf("%w (its pod failed: %s)", orchestrate.ErrHostExited, condition(pod, corev1.DisruptionTarget).Message)
	case state.Waiting != nil && slices.Contains(hopeless, state.Waiting.Reason):
		return fmt.Errorf("the pod %s cannot start: %s: %s", pod.Name, state.Waiting.Reason, state.Waiting.Message)
	}
	return nil
}

// obstacle says what a pod that has not started is waiting for.
func obstacle(pod *corev1.Pod) string {
	if scheduled := condition(pod, corev1.PodScheduled); scheduled.Status != corev1.ConditionTrue {
		return "it has no node: " + cmp.Or(scheduled.Message, "the scheduler has not answered, or its volume is not provisioned yet")
	}
	waiting := cmp.Or(hostState(pod).Waiting, &corev1.ContainerStateWaiting{Reason: "no word yet"})
	return fmt.Sprintf("the node %s reports: %s; the namespace's events say more", pod.Spec.NodeName, strings.TrimSpace(waiting.Reason+" "+waiting.Message))
}

// observe reads a running pod as the cluster has it, which is after any webhook has changed it.
func (l *Launcher) observe(pod *corev1.Pod, policyGeneration int64) owners.Observation {
	host, class := hostContainer(pod), cmp.Or(pod.Spec.RuntimeClassName, new(""))
	mount := first(host.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == VolumeDir })
	claim := first(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }).PersistentVolumeClaim
	return owners.Observation{
		Provider: "kubernetes", UID: string(pod.UID), ImageDigest: Image(host.Image).Wire().Digest,
		CreatedAt:         wire.NewTime(pod.CreationTimestamp.Time),
		ScheduledAt:       wire.NewTime(condition(pod, corev1.PodScheduled).LastTransitionTime.Time),
		StartedAt:         wire.NewTime(hostState(pod).Running.StartedAt.Time),
		Confined:          restricted(pod) && (l.options.RuntimeClass == "" || *class == l.options.RuntimeClass),
		Attached:          claim != nil && claim.ClaimName == l.name && !mount.ReadOnly,
		NetworkGeneration: policyGeneration,
	}
}

// restricted reports whether the host still has the confinement that was asked for. The cluster may have added to it.
func restricted(pod *corev1.Pod) bool {
	outer := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	inner := cmp.Or(hostContainer(pod).SecurityContext, &corev1.SecurityContext{})
	is := func(setting *bool, value bool) bool { return setting != nil && *setting == value }
	seccomp, capabilities := cmp.Or(inner.SeccompProfile, outer.SeccompProfile), inner.Capabilities
	return !pod.Spec.HostNetwork && !pod.Spec.HostPID && !pod.Spec.HostIPC &&
		!slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil }) &&
		is(cmp.Or(inner.RunAsNonRoot, outer.RunAsNonRoot), true) && is(inner.AllowPrivilegeEscalation, false) &&
		seccomp != nil && seccomp.Type != corev1.SeccompProfileTypeUnconfined &&
		capabilities != nil && len(capabilities.Add) == 0 && slices.Contains(capabilities.Drop, "ALL")
}

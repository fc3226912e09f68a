package authority

import (
	"context"
	"testing"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// sandbox is a pod with its workspace, as Environment and the kernel show them.
type sandbox struct {
	port.Environment
	port.Workspace
	pod     wire.PodObservation
	mount   wire.MountEvidence
	onMount func()
}

func (s *sandbox) Pod(context.Context, port.Scope) (wire.PodObservation, error) { return s.pod, nil }

func (s *sandbox) Mount() (wire.MountEvidence, error) {
	s.onMount()
	return s.mount, nil
}

func TestEvidenceIsOfOnePodThatMountsTheWorkspace(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*sandbox)
		code   wire.Code
	}{
		"as it should be":   {func(*sandbox) {}, ""},
		"another pod":       {func(s *sandbox) { s.pod.PodUID = "other" }, wire.CodePodObservationMismatch},
		"not running":       {func(s *sandbox) { s.pod.PodPhase = "Pending" }, wire.CodePodObservationMismatch},
		"no volume":         {func(s *sandbox) { s.pod.WorkspaceAttachment = nil }, wire.CodePodObservationMismatch},
		"mounted elsewhere": {func(s *sandbox) { s.pod.WorkspaceAttachment.MountPath = "/other" }, wire.CodePodObservationMismatch},
		"changed meanwhile": {func(s *sandbox) { s.onMount = func() { s.pod.PodGeneration++ } }, wire.CodePodObservationMismatch},
		"mounted read-only": {func(s *sandbox) { s.mount.ReadOnly = true }, wire.CodeWorkspaceMountMismatch},
	} {
		s := &sandbox{onMount: func() {}, pod: wire.PodObservation{
			PodUID: "pod", PodPhase: wire.PodRunning, IsolationConfigurationVerified: true, WorkspaceAttachment: &wire.PodVolume{MountPath: "/workspace"},
		}}
		c.change(s)
		a := &Authority{Delivery: &Delivery{Site: new(Site)}}
		a.Owners.Environment, a.PodUID, a.WorkingDirectory = s, "pod", "/workspace"
		a.current.Store(&holdings{source: new(wire.Facts)})
		evidence, err := a.Evidence(t.Context(), wire.Readiness{}, s)
		must.Equal(t, name, wire.CodeOf(err), c.code)
		if err == nil {
			must.Equal(t, "the pod's hash", evidence.EnvironmentPodObservationHash, s.pod.Hash())
			must.Equal(t, "the mount's pod", evidence.WorkspaceMount.PodUID, "pod")
		}
	}
}

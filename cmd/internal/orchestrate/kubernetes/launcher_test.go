package kubernetes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	token   = "$(HOME) is a server's token"
	serving = "1 pods, 1 secrets, 1 claims"
	asleep  = "0 pods, 0 secrets, 1 claims"
)

var digest = "sha256:" + strings.Repeat("b", 64)

// rig is one session in a cluster of its own.
type rig struct {
	*testing.T
	*api
	*Launcher
}

func newRig(t *testing.T) rig {
	t.Parallel()
	a := newAPI(t)
	cluster := must.Value(Connect(t.Context(), &rest.Config{Host: a.URL}, Options{
		Namespace: "sessions", Image: Image("agenthost@" + digest), RuntimeClass: "kata", VolumeSize: resource.MustParse("1Gi"),
		StartTimeout: must.Patience, Authority: must.Value(pki.NewAuthority())(t),
	}))(t)
	cluster.dial = func(context.Context, string, string) (net.Conn, error) {
		connection, _ := net.Pipe()
		return connection, nil
	}
	return rig{t, a, cluster.Launcher(uuid.New(), func(string) Config { return Config{Environ: []string{"TOKEN=" + token}} })}
}

func (r rig) launch() orchestrate.Sandbox {
	r.Helper()
	return must.Value(r.Launch(r.Context()))(r)
}

func (r rig) has(census string) {
	r.Helper()
	must.Equal(r, "the cluster's objects", r.census(), census)
}

func TestASessionsLifeTakesJustTheShippedRights(t *testing.T) {
	r := newRig(t)
	first := r.launch()
	volume := r.all(claims)[0].GetUID()
	found := must.Value(r.Find(t.Context(), first.Origin()+wire.PathConfigure))(t)
	must.Equal(t, "the host that another keeper finds", found.Origin(), first.Origin())
	found.Stop()
	must.Equal(t, "the first keeper sees its end", errors.Is(first.Wait(), orchestrate.ErrHostExited), true)

	second := r.launch()
	first.Discard() // It is late, and must not hit the next host.
	r.has(serving)
	must.Equal(t, "a host at the old address", must.Value(r.Find(t.Context(), first.Origin()+wire.PathConfigure))(t), nil)
	must.Equal(t, "the volume", r.all(claims)[0].GetUID(), volume)
	second.Discard()
	r.has(asleep)

	other := uuid.New()
	must.Value(r.Launcher.Cluster.Launcher(other, r.configure).Launch(t.Context()))(t)
	r.launch()
	must.OK(t, errors.Join(r.Erase(t.Context()), r.Erase(t.Context())))
	r.has(serving) // the other session's
	must.Equal(t, "the sessions that have a pod", must.Value(r.Sessions(t.Context()))(t), []wire.UUID{other})
	r.do(func() { must.Equal(t, "the rights", slices.Sorted(maps.Keys(r.used)), granted(t)) })
}

func TestAPodIsConfinedAndHasACertificateOfItsOwn(t *testing.T) {
	r := newRig(t)
	earlier, host := r.launch(), r.launch()
	pod, secret := r.all(pods)[0].(*corev1.Pod), r.all(secrets)[0].(*corev1.Secret)
	must.Equal(t, "what was observed", host.Observed(), owners.Observation{
		Provider: "kubernetes", UID: string(pod.UID), ImageDigest: digest, Confined: true, Attached: true, NetworkGeneration: 7,
		CreatedAt: wire.NewTime(time.Unix(1, 0)), ScheduledAt: wire.NewTime(time.Unix(2, 0)), StartedAt: wire.NewTime(time.Unix(3, 0)),
	})
	must.Equal(t, "the runtime class", *pod.Spec.RuntimeClassName, "kata")
	must.Equal(t, "it gets a service account's token", *pod.Spec.AutomountServiceAccountToken, false)
	must.Equal(t, "the pod's record shows a setting", strings.Contains(pod.String(), token), false)
	must.Equal(t, "the setting", string(secret.Data[hostContainer(pod).Env[0].ValueFrom.SecretKeyRef.Key]), token)

	certificate := must.Value(tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"]))(t)
	for sandbox, valid := range map[orchestrate.Sandbox]bool{host: true, earlier: false} {
		_, err := certificate.Leaf.Verify(x509.VerifyOptions{Roots: r.options.Authority.Pool(), DNSName: must.Value(url.Parse(sandbox.Origin()))(t).Hostname()})
		must.Equal(t, "the certificate is good for "+sandbox.Origin(), err == nil, valid)
	}
}

func TestWhatAWebhookWeakensIsNotVouchedFor(t *testing.T) {
	for name, weaken := range map[string]func(*corev1.PodSpec){
		"class":   func(p *corev1.PodSpec) { p.RuntimeClassName = nil },
		"network": func(p *corev1.PodSpec) { p.HostNetwork = true },
		"root":    func(p *corev1.PodSpec) { p.Containers[0].SecurityContext.RunAsNonRoot = new(false) },
		"seccomp": func(p *corev1.PodSpec) { p.SecurityContext.SeccompProfile.Type = corev1.SeccompProfileTypeUnconfined },
		"capability": func(p *corev1.PodSpec) {
			p.Containers[0].SecurityContext.Capabilities.Add = []corev1.Capability{"SYS_ADMIN"}
		},
		"volume": func(p *corev1.PodSpec) { p.Volumes[0].PersistentVolumeClaim.ClaimName = "another" },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.node = func(pod *corev1.Pod) { start(pod); weaken(&pod.Spec) }
			seen := r.launch().Observed()
			must.Equal(t, "confined and attached", [2]bool{seen.Confined, seen.Attached}, [2]bool{name == "volume", name != "volume"})
		})
	}
}

func TestTheNextKeeperCleansUpAfterACrashAtAnyStep(t *testing.T) {
	const steps = 8 // of a launch over an earlier host, and of an erasure
	for cut := range steps + 1 {
		t.Run(fmt.Sprint(cut), func(t *testing.T) {
			r := newRig(t)
			r.launch()
			r.do(func() { r.writes = cut })
			_, err := r.Launch(t.Context())
			if err == nil {
				err = r.Erase(t.Context())
			}
			must.Contain(t, fmt.Sprint(err), "an outage")
			r.do(func() { r.writes = -1 })
			must.OK(t, r.Clear(t.Context()))
			must.Contain(t, r.census(), "0 pods, 0 secrets")
			r.launch()
			r.has(serving)
			must.OK(t, r.Erase(t.Context()))
			r.has("0 pods, 0 secrets, 0 claims")
		})
	}
}

func TestNoHostStartsWhileTheLastMayStillWrite(t *testing.T) {
	r := newRig(t)
	old := r.launch()
	r.do(func() { r.stuck = true })
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := r.Launch(ctx)
	must.Equal(t, "the launch waited to the end", errors.Is(err, context.DeadlineExceeded), true)
	must.Equal(t, "the only Secret", r.all(secrets)[0].GetName(), old.String())
}

func TestAHostOnOtherTermsIsNotTakenOver(t *testing.T) {
	r := newRig(t)
	endpoint := r.launch().Origin() + wire.PathConfigure
	r.configure = func(string) Config { return Config{Environ: []string{"AgentHost__Deny__0=exec.shell"}} }
	_, err := r.Find(t.Context(), endpoint)
	must.Contain(t, fmt.Sprint(err), "other settings")
}

func TestAPodThatFailsSaysWhy(t *testing.T) {
	crash := func(pod *corev1.Pod) {
		setState(pod, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "{}\nagenthost: no Landlock\n"}})
	}
	for want, node := range map[string]func(*corev1.Pod){
		"it has no node: Insufficient cpu": func(pod *corev1.Pod) {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "Insufficient cpu"}}
		},
		"ErrImagePull: not found": func(pod *corev1.Pod) {
			setState(pod, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "not found"}})
		},
		"): no Landlock":                  crash,
		"cannot be reached: no such host": start,
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			r.node, r.options.StartTimeout = node, 2*time.Second
			r.dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no such host") }
			_, err := r.Launch(t.Context())
			must.Contain(t, fmt.Sprint(err), want)
		})
	}
	t.Run("later", func(t *testing.T) {
		r := newRig(t)
		host := r.launch()
		r.edit(watch.Modified, func(pod *corev1.Pod) { pod.Status.Phase, pod.Status.Reason = corev1.PodFailed, "Evicted" })
		must.Contain(t, host.Wait().Error(), "Evicted")
	})
}

func TestNoHostStartsWithoutItsNetworkPolicy(t *testing.T) {
	r := newRig(t)
	r.do(func() { clear(r.objects) })
	_, err := r.Launch(t.Context())
	must.Contain(t, fmt.Sprint(err), "network policy in the namespace sessions", "not found")
	r.has("0 pods, 0 secrets, 0 claims")
}

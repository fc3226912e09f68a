package deploy

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agenthost/agenthost/cmd/agenthost/internal/config"
	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/embedded"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// The other tests read the plain Pod, and hold for the pool through this one.
func TestThePoolRunsThePlainPod(t *testing.T) {
	type whole struct{ Spec map[string]any }
	must.Equal(t, "the pool's pod", pooledPod[whole](t), plainPod[whole](t))
}

func TestSelectorsFindTheirPods(t *testing.T) {
	plain := plainPod[pod](t)
	selects := func(what string, selector map[string]string, p pod) {
		must.Equal(t, what+" selects by label", len(selector) > 0, true)
		for key, value := range selector {
			must.Equal(t, what+": "+key, p.Metadata.Labels[key], value)
		}
	}
	policy := shipped[struct {
		Spec struct {
			Selector struct {
				Labels map[string]string `yaml:"matchLabels"`
			} `yaml:"podSelector"`
		}
	}](t, "network-policy.yaml", "NetworkPolicy")
	selects("the policy, of the plain pod", policy.Spec.Selector.Labels, plain)
	selects("the policy, of the pool's pod", policy.Spec.Selector.Labels, pooledPod[pod](t))

	service := shipped[struct {
		Metadata struct{ Name string }
		Spec     struct {
			Selector map[string]string
			Stopping bool `yaml:"publishNotReadyAddresses"`
			Ports    []struct{ Name, Port string }
		}
	}](t, "pod.yaml", "Service")
	selects("the service", service.Spec.Selector, plain)
	must.Equal(t, "the service's name", service.Metadata.Name, plain.Metadata.Name)
	must.Equal(t, "it lists a host that is stopping", service.Spec.Stopping, true)
	must.Equal(t, "its ports", len(service.Spec.Ports), len(plain.Spec.Containers[0].Ports))
	for _, port := range service.Spec.Ports {
		must.Equal(t, "its port "+port.Name, ":"+port.Port, plain.Spec.Containers[0].address(port.Name))
	}
}

// Settings that were changed in place would never reach the hosts that wait in a pool.
func TestNewSettingsTakeANewPod(t *testing.T) {
	settings := shipped[struct {
		Metadata  struct{ Name string }
		Immutable bool
	}](t, "settings.yaml", "ConfigMap")
	must.Equal(t, "the settings are immutable", settings.Immutable, true)
	mounted := map[string]string{}
	for _, volume := range plainPod[pod](t).Spec.Volumes {
		mounted[volume.Name] = volume.ConfigMap.Name
	}
	must.Equal(t, "the pod's settings", mounted["settings"], settings.Metadata.Name)
}

func TestTheShippedSettingsLoadAndFitThePod(t *testing.T) {
	o, err := embedded.Open(t.TempDir(), owners.Options{}, 0)
	succeed(t, err)
	defer func() { succeed(t, o.Close()) }()
	p := plainPod[pod](t)
	host := p.Spec.Containers[0]
	certFile, keyFile := o.HostCertificate()
	// Only what the pod mounts is elsewhere. The tests behind the tag "image" use the real paths.
	c, err := config.Load(config.Sources{
		File: filepath.Join(writeSettings(t), filepath.Base(host.Args[len(host.Args)-1])),
		Environ: append(p.environ(),
			"AgentHost__PrivateStateDirectory="+t.TempDir(), "AgentHost__WorkingDirectory="+t.TempDir(), "AgentHost__OwnerCaFile="+o.CAFile(),
			"Kestrel__Certificates__Default__Path="+certFile, "Kestrel__Certificates__Default__KeyPath="+keyFile),
	})
	succeed(t, err)

	must.Equal(t, "the endpoint", c.Endpoint.Host, "host-1.agenthost.svc.cluster.local"+host.address("https"))
	must.Equal(t, "the metrics' port", c.MetricsAddress, host.address("metrics"))
	for name, probe := range host.probes() {
		must.Equal(t, "the port of the "+name+" probe", []string{host.address(probe.Get.Port)}, c.Listen)
	}
	_, digest, _ := strings.Cut(host.Image, "@")
	must.Equal(t, "the image's digest", c.Host.Image.Digest, digest)
	must.Equal(t, "the image's user", dockerfile(t)["USER"], []string{fmt.Sprintf("%d:%d", p.Spec.Security.User, p.Spec.Security.Group)})
	must.Equal(t, "the root is read-only", host.Security.ReadOnlyRoot, true)
	const parting = 30 * time.Second // for settling, saving and revoking, which each wait a few seconds for an owner
	if grace, needed := time.Duration(p.Spec.GraceSeconds)*time.Second, c.Host.Timeouts.Shutdown+parting; grace < needed {
		t.Errorf("the pod is killed after %s, but draining and settling may take %s", grace, needed)
	}
}

func (c container) probes() map[string]probe {
	return map[string]probe{"startup": c.Startup, "readiness": c.Readiness, "liveness": c.Liveness}
}

// passes probes as the kubelet does: with no token, and not by the host's own name.
func (p probe) passes(t *testing.T, s *harness.Stack, origin string) bool {
	t.Helper()
	url := strings.ToLower(p.Get.Scheme) + strings.TrimPrefix(origin, "https") + p.Get.Path
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	succeed(t, err)
	request.Host, request.Close = "the-pods-address:8443", true
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: s.Owners.CAPool()}}).RoundTrip(request)
	succeed(t, err)
	succeed(t, response.Body.Close())
	return response.StatusCode < http.StatusBadRequest
}

func TestProbesNeedNeitherConfigurationNorOwners(t *testing.T) {
	s := harness.Open(t, nil)
	outage := func(length time.Duration) {
		for _, owner := range owners.All() {
			succeed(t, s.Owners.Outage(owner, length))
		}
	}
	outage(time.Hour)
	host, err := s.Spawn()
	succeed(t, err)
	probes := plainPod[pod](t).Spec.Containers[0].probes()
	naive := probes["readiness"]
	naive.Get.Path = wire.PathReady
	expect := func(when string, ready bool) {
		for _, name := range slices.Sorted(maps.Keys(probes)) {
			must.Equal(t, when+", the "+name+" probe passes", probes[name].passes(t, s, host.URL), true)
		}
		must.Equal(t, when+", a probe of "+wire.PathReady+" would pass", naive.passes(t, s, host.URL), ready)
	}

	expect("started in an outage", false)
	outage(0)
	expect("unconfigured", false)
	succeed(t, host.Activate(t.Context()))
	expect("serving", true)
	outage(time.Hour)
	expect("in an outage", false)
	outage(0)
	s.Ask("Still there?") // Nothing in this stack would replace a host that had ended.
}

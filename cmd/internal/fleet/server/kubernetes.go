package server

import (
	"context"
	"fmt"
	"net/url"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/agenthost/agenthost/cmd/internal/fleet"
	"github.com/agenthost/agenthost/cmd/internal/orchestrate/kubernetes"
	"github.com/agenthost/agenthost/cmd/internal/owners"
)

// Kubernetes has hosts run as pods, in the cluster of $KUBECONFIG or ~/.kube/config, or else in this pod's own.
type Kubernetes struct {
	// Options needs no keys, which are the fleet's.
	kubernetes.Options
	// OwnersURL is where pods reach any replica's owners. Each replica listens on its port.
	OwnersURL *url.URL
}

// usePods runs each session's hosts in a pod, on a volume of its own.
func (s *Server) usePods(ctx context.Context, replica *fleet.Options) error {
	const mcpFile = kubernetes.FilesDir + "mcp.json"
	servers, err := s.options.ResolveForPod(kubernetes.Workspace)
	if err != nil {
		return err
	}
	cluster, err := s.connect(ctx)
	replica.Image, replica.Hosted = s.options.Kubernetes.Image.Wire(), cluster.Sessions
	replica.Site = func(_ context.Context, session owners.Session) (fleet.Site, error) {
		given, err := s.termsOf(session)
		return fleet.Site{Workspace: kubernetes.Workspace, Launcher: cluster.Launcher(session.ID(), func(origin string) kubernetes.Config {
			place := s.placeOn(kubernetes.VolumeDir, kubernetes.CAFile)
			place.Origin, place.CertFile, place.KeyFile = origin, kubernetes.CertFile, kubernetes.KeyFile
			place.Image, place.State = s.options.Kubernetes.Image.Wire(), kubernetes.StateDir
			env := given.PodSettings(place, mcpFile)
			env.AddSecret(kubernetes.FilesDir)
			return kubernetes.Config{Environ: env.Environ(), Files: map[string][]byte{mcpFile: servers}}
		})}, err
	}
	return err
}

func (s *Server) connect(ctx context.Context) (*kubernetes.Cluster, error) {
	klog.SetSlogLogger(s.options.Logger)
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("--launcher kubernetes needs to run in a pod, or a kubeconfig: %w", err)
	}
	options := s.options.Kubernetes.Options
	options.Authority, options.RevisionKey = s.authority, s.keys.HostsKey
	return kubernetes.Connect(ctx, config, options)
}

package main

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/agenthost/agenthost/cmd/internal/fleet/server"
	"github.com/agenthost/agenthost/cmd/internal/orchestrate/kubernetes"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/effects/sandbox"
)

// launcherFlags say where hosts run.
type launcherFlags struct {
	Launcher     string        `enum:"process,kubernetes" default:"process" placeholder:"KIND" help:"Where hosts run: process (default) or kubernetes."`
	Image        string        `group:"Kubernetes" placeholder:"NAME@DIGEST" help:"The hosts' image. Required."`
	OwnersURL    string        `group:"Kubernetes" placeholder:"URL" help:"Where pods reach the replicas, as https://SERVICE:PORT. Each replica listens on that port. Required."`
	Namespace    string        `group:"Kubernetes" default:"agentfleet-sessions" placeholder:"NAME" help:"Where the pods and volumes are made (default ${default})."`
	RuntimeClass string        `group:"Kubernetes" placeholder:"NAME" help:"The pods' runtime class, such as one for Kata."`
	StorageClass string        `group:"Kubernetes" placeholder:"NAME" help:"The volumes' storage class. Default: the cluster's."`
	VolumeSize   string        `group:"Kubernetes" default:"10Gi" placeholder:"SIZE" help:"The size of a new session's volume (default ${default})."`
	StartTimeout time.Duration `group:"Kubernetes" default:"5m" placeholder:"DURATION" help:"How long a pod may wait for a node, its volume and its image (default ${default})."`

	// cluster is what they come to, once they are checked. It is nil for processes.
	cluster *server.Kubernetes
}

func (f *launcherFlags) checkLauncher(given *terms.Flags) error {
	if f.Launcher == "process" {
		if f.Image+f.OwnersURL+f.RuntimeClass+f.StorageClass != "" {
			return errors.New("--image, --owners-url, --runtime-class and --storage-class need --launcher kubernetes")
		}
		return nil
	}
	image := kubernetes.Image(f.Image)
	origin, urlErr := url.Parse(f.OwnersURL)
	size, sizeErr := resource.ParseQuantity(f.VolumeSize)
	switch {
	case !image.Valid():
		return errors.New("--image must be NAME@sha256:DIGEST, since a host is told its digest before it starts")
	case urlErr != nil || origin.Hostname() == "" || !validPort(origin.Port()) || f.OwnersURL != "https://"+origin.Host:
		return errors.New("--owners-url must be https://SERVICE:PORT, with no path")
	case sizeErr != nil || size.Sign() <= 0:
		return errors.New("--volume-size must be a size above zero, such as 10Gi")
	case given.Isolation != nil && *given.Isolation == sandbox.Full && f.RuntimeClass == "":
		return errors.New("--isolation full needs user namespaces, which a restricted pod cannot make")
	case f.StartTimeout < time.Second || f.StartTimeout > owners.PhaseBudget:
		return fmt.Errorf("--start-timeout must be from 1s to %s", owners.PhaseBudget)
	}
	f.cluster = &server.Kubernetes{OwnersURL: origin, Options: kubernetes.Options{
		Namespace: f.Namespace, Image: image, RuntimeClass: f.RuntimeClass, StorageClass: f.StorageClass, VolumeSize: size, StartTimeout: f.StartTimeout,
	}}
	return given.CheckForPod()
}

func validPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

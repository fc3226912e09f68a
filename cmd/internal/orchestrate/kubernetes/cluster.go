// Package kubernetes launches hosts as pods. A session has one volume claim and at most one pod, both under
// the session's name, so the API server itself keeps a second host off the volume.
package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/spec/wire"
)

// The resources that a session has.
const (
	pods    = "pods"
	secrets = "secrets"
	claims  = "persistentvolumeclaims"
)

const (
	// requestTimeout bounds each call but a watch.
	requestTimeout = 30 * time.Second
	dialTimeout    = 5 * time.Second
)

// Options holds for every session. The classes may be "", which leaves them to the cluster.
type Options struct {
	// Namespace has the headless Service and the NetworkPolicy that are both called "agenthost".
	Namespace                  string
	Image                      Image
	RuntimeClass, StorageClass string
	VolumeSize                 resource.Quantity
	// StartTimeout bounds a launch, from the end of the last pod to the first connection.
	StartTimeout time.Duration
	// Authority signs each pod's certificate, and has signed the owners'.
	Authority pki.Authority
	// RevisionKey is any secret that all replicas share.
	RevisionKey []byte
}

// Cluster is where sessions run. It is safe for concurrent use.
type Cluster struct {
	options Options
	// core is the plain client, since the typed one links every API group.
	core *rest.RESTClient
	dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Connect returns a cluster once it has seen that the namespace is set up.
func Connect(ctx context.Context, config *rest.Config, options Options) (*Cluster, error) {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent, config.QPS = "agentfleet", -1 // The API server does the limiting.
	core, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Cluster{options, core, (&net.Dialer{Timeout: dialTimeout}).DialContext}
	_, err = c.policyGeneration(ctx)
	return c, err
}

func (c *Cluster) request(verb, resource string) *rest.Request {
	return c.core.Verb(verb).Namespace(c.options.Namespace).Resource(resource).Timeout(requestTimeout)
}

// policyGeneration fails if there is no NetworkPolicy for the hosts.
func (c *Cluster) policyGeneration(ctx context.Context) (int64, error) {
	var policy struct {
		Metadata struct {
			Generation int64 `json:"generation"`
		} `json:"metadata"`
	}
	result := c.request("GET", "networkpolicies").AbsPath("/apis/networking.k8s.io/v1").Name(appName).Do(ctx)
	body, _ := result.Raw() // Error has the server's own words.
	if err := cmp.Or(result.Error(), json.Unmarshal(body, &policy)); err != nil {
		return 0, fmt.Errorf("read the hosts' network policy in the namespace %s (see docs/fleet.md): %w", c.options.Namespace, err)
	}
	return policy.Metadata.Generation, nil
}

// Sessions lists those that have a pod.
func (c *Cluster) Sessions(ctx context.Context) (sessions []wire.UUID, _ error) {
	var list corev1.PodList
	if err := c.request("GET", pods).Param("labelSelector", sessionLabel).Do(ctx).Into(&list); err != nil {
		return nil, err
	}
	for _, pod := range list.Items {
		if id, err := uuid.Parse(pod.Labels[sessionLabel]); err == nil {
			sessions = append(sessions, id)
		}
	}
	return sessions, nil
}

// follow shows each state of a pod to enough, until that is content or the pod is gone. It outlasts an outage of the API server.
func (c *Cluster) follow(ctx context.Context, name string, uid types.UID, enough func(*corev1.Pod) bool) (gone bool, err error) {
	named := cache.NewFilteredListWatchFromClient(c.core, pods, c.options.Namespace, func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
		if options.ResourceVersion == "0" { // That allows an old list, in which a new pod would seem to be gone.
			options.ResourceVersion = ""
		}
	})
	_, err = watchtools.UntilWithSync(ctx, named, &corev1.Pod{},
		func(found cache.Store) (bool, error) {
			gone = len(found.List()) == 0
			return gone, nil
		},
		func(event watch.Event) (bool, error) {
			pod := event.Object.(*corev1.Pod)
			if pod.UID == uid && enough(pod) {
				gone = false
				return true, nil
			}
			gone = pod.UID != uid || event.Type == watch.Deleted
			return gone, nil
		})
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return gone, err
}

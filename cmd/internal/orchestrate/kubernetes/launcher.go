package kubernetes

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/spec/wire"
)

// goneTimeout is how long a node gets to report that a pod has ended, once its grace is over.
const goneTimeout = 30 * time.Second

// Launcher is an [orchestrate.Launcher]. All that it knows is in the cluster, under the session's label.
type Launcher struct {
	*Cluster
	session, name string
	configure     func(origin string) Config
}

// Launcher returns a session's. Configure must give the same for the same origin, as long as the operator's terms stand.
func (c *Cluster) Launcher(session wire.UUID, configure func(origin string) Config) *Launcher {
	return &Launcher{Cluster: c, session: session.String(), name: "session-" + session.String(), configure: configure}
}

func (l *Launcher) dnsName(host string) string {
	return host + "." + appName + "." + l.options.Namespace + ".svc"
}

func (l *Launcher) address(host string) string { return net.JoinHostPort(l.dnsName(host), port) }

func (l *Launcher) origin(host string) string { return "https://" + l.address(host) }

// revision stands for all that a host is started with. It is keyed, since more people may read a pod than its Secret.
func (l *Launcher) revision(host string) string {
	sum := hmac.New(sha256.New, l.options.RevisionKey)
	fmt.Fprintf(sum, "%q %q %q", l.options.Image, l.options.RuntimeClass, l.configure(l.origin(host)))
	return hex.EncodeToString(sum.Sum(nil))
}

// Launch implements [orchestrate.Launcher]. A pod that does not start stays until the next Launch or Clear.
func (l *Launcher) Launch(ctx context.Context) (orchestrate.Sandbox, error) {
	generation, err := l.policyGeneration(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.Clear(ctx); err != nil {
		return nil, err
	}
	pod, err := l.create(ctx, "host-"+uuid.NewString())
	if err != nil {
		return nil, err
	}
	starting, cancel := context.WithTimeoutCause(ctx, l.options.StartTimeout, fmt.Errorf("the pod %s did not start within %s", l.name, l.options.StartTimeout))
	defer cancel()
	switch gone, err := l.follow(starting, pod.Name, pod.UID, func(now *corev1.Pod) bool {
		pod = now
		return running(pod) || failure(pod) != nil
	}); {
	case err != nil:
		return nil, fmt.Errorf("%w: %s", err, obstacle(pod))
	case gone:
		return nil, errDeleted
	case failure(pod) != nil:
		return nil, failure(pod)
	}
	sandbox := l.watch(ctx, pod, generation)
	if err := sandbox.reach(starting); err != nil {
		sandbox.Discard()
		return nil, err
	}
	return sandbox, nil
}

func (l *Launcher) create(ctx context.Context, host string) (*corev1.Pod, error) {
	certificate, key, err := l.options.Authority.CertifyHost(l.dnsName(host))
	if err != nil {
		return nil, err
	}
	config := l.configure(l.origin(host))
	files := map[string][]byte{CertFile: certificate, KeyFile: key, CAFile: l.options.Authority.PEM()}
	maps.Copy(files, config.Files)
	pod, secret := l.hostObjects(host, Config{config.Environ, files})
	post := func(resource string, object runtime.Object) error {
		return l.request("POST", resource).Body(object).Do(ctx).Into(object)
	}
	if err := post(claims, l.claim()); err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	if err := post(secrets, secret); err != nil {
		return nil, err
	}
	return pod, post(pods, pod)
}

// Find implements [orchestrate.Launcher]. It refuses a host on other terms, which would keep old rules in force.
func (l *Launcher) Find(ctx context.Context, endpoint string) (orchestrate.Sandbox, error) {
	pod := &corev1.Pod{}
	switch err := l.request("GET", pods).Name(l.name).Do(ctx).Into(pod); {
	case err != nil:
		return nil, unlessGone(err)
	case !running(pod) || pod.DeletionTimestamp != nil || l.origin(pod.Spec.Hostname)+wire.PathConfigure != endpoint:
		return nil, nil
	case pod.Annotations[revisionAnnotation] != l.revision(pod.Spec.Hostname):
		return nil, errors.New("the host was started with other settings, and will be replaced")
	}
	return l.watch(ctx, pod, 0), nil // It is registered already.
}

// Clear implements [orchestrate.Launcher]. It never forces a pod out: on a node that is cut off, the host may still write.
func (l *Launcher) Clear(ctx context.Context) error {
	pod := &corev1.Pod{}
	err := l.request("DELETE", pods).Name(l.name).Do(ctx).Into(pod)
	if err == nil {
		ending, cancel := context.WithTimeoutCause(ctx, stopGrace+goneTimeout,
			fmt.Errorf("the pod %s is deleted, but its node %s has not reported its end", l.name, pod.Spec.NodeName))
		defer cancel()
		_, err = l.follow(ending, pod.Name, pod.UID, func(*corev1.Pod) bool { return false })
	}
	if unlessGone(err) != nil {
		return err
	}
	return l.deleteSecrets(ctx, sessionLabel, l.session)
}

func (l *Launcher) deleteSecrets(ctx context.Context, label, value string) error {
	return l.request("DELETE", secrets).Param("labelSelector", label+"="+value).Do(ctx).Error()
}

// Erase implements [orchestrate.Launcher].
func (l *Launcher) Erase(ctx context.Context) error {
	if err := l.Clear(ctx); err != nil {
		return err
	}
	return unlessGone(l.request("DELETE", claims).Name(l.name).Do(ctx).Error())
}

// Close leaves the pod to the session's next keeper.
func (*Launcher) Close() {}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

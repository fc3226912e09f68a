package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/await"
)

var errDeleted = fmt.Errorf("%w (its pod was deleted)", orchestrate.ErrHostExited)

// sandbox is a pod that has started, and an [orchestrate.Sandbox].
type sandbox struct {
	launcher *Launcher
	host     string
	uid      types.UID
	observed owners.Observation
	// keeping ends when the replica leaves the pod to another. After that, nothing here touches it.
	keeping context.Context
	life    context.Context
	end     context.CancelCauseFunc
}

func (l *Launcher) watch(ctx context.Context, pod *corev1.Pod, policyGeneration int64) *sandbox {
	s := &sandbox{launcher: l, host: pod.Spec.Hostname, uid: pod.UID, observed: l.observe(pod, policyGeneration), keeping: ctx}
	s.life, s.end = context.WithCancelCause(ctx)
	go func() {
		var ending error
		_, err := l.follow(s.life, l.name, s.uid, func(now *corev1.Pod) bool {
			ending = failure(now)
			return ending != nil
		})
		s.end(cmp.Or(err, ending, errDeleted))
	}()
	return s
}

// reach waits until the host's name is in DNS and it listens. The API server knows of neither.
func (s *sandbox) reach(ctx context.Context) (err error) {
	const pause = 100 * time.Millisecond
	// The pause comes first, since a name that is asked for too early is remembered as missing.
	for await.For(s.life, pause) == nil {
		if ctx.Err() != nil {
			return fmt.Errorf("%w: it runs, but cannot be reached: %w", context.Cause(ctx), cmp.Or(err, ctx.Err()))
		}
		var connection net.Conn
		if connection, err = s.launcher.dial(s.life, "tcp", s.launcher.address(s.host)); err == nil {
			return connection.Close()
		}
	}
	return s.Wait()
}

func (s *sandbox) String() string               { return s.host }
func (s *sandbox) Origin() string               { return s.launcher.origin(s.host) }
func (s *sandbox) Observed() owners.Observation { return s.observed }
func (s *sandbox) Exited() <-chan struct{}      { return s.life.Done() }
func (s *sandbox) Stop()                        { s.remove(stopGrace) }
func (s *sandbox) Kill()                        { s.remove(killGrace) }

func (s *sandbox) Wait() error {
	<-s.life.Done()
	return context.Cause(s.life)
}

func (s *sandbox) Discard() {
	s.Kill()
	_ = s.launcher.deleteSecrets(s.keeping, hostLabel, s.host) // What is left goes with the next Launch or Clear.
}

// remove gives up on a pod that cannot be ended. The next Launch or Clear then waits for it.
func (s *sandbox) remove(grace time.Duration) {
	options := &metav1.DeleteOptions{GracePeriodSeconds: seconds(grace), Preconditions: &metav1.Preconditions{UID: &s.uid}}
	if s.launcher.request("DELETE", pods).Name(s.launcher.name).Body(options).Do(s.keeping).Error() == nil {
		_ = await.For(s.life, grace+goneTimeout)
	}
	s.end(errDeleted)
}

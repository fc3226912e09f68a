package kubernetes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// api stands in for an API server and its node. `make node-test` uses real ones.
type api struct {
	*httptest.Server

	mu      sync.Mutex
	objects map[string]metav1.Object // by RESOURCE/NAME
	// events is the history of all pods, in which an index is a resource version.
	events  []watch.Event
	changed chan struct{}
	// used has each right that was needed, as VERB RESOURCE.
	used map[string]bool

	// node does to a new pod what a cluster would.
	node func(*corev1.Pod)
	// stuck is a node that never reports the end of a pod.
	stuck bool
	// writes is how many more are made. The reply to the last is lost.
	writes int
}

func newAPI(t *testing.T) *api {
	a := &api{objects: map[string]metav1.Object{}, changed: make(chan struct{}), used: map[string]bool{}, node: start, writes: -1}
	a.objects["networkpolicies/"+appName] = &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Generation: 7}}
	routes := http.NewServeMux()
	routes.Handle("/api/v1/namespaces/sessions/{resource}", a)
	routes.Handle("/api/v1/namespaces/sessions/{resource}/{name}", a)
	routes.Handle("/apis/networking.k8s.io/v1/namespaces/sessions/{resource}/{name}", a)
	a.Server = httptest.NewServer(routes)
	t.Cleanup(a.Close)
	return a
}

func start(pod *corev1.Pod) {
	pod.Spec.NodeName, pod.Status.PodIP = "node-1", "192.0.2.1"
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Unix(2, 0)}}
	setState(pod, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Unix(3, 0)}})
}

func setState(pod *corev1.Pod, state corev1.ContainerState) {
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "a-sidecar"}, {Name: appName, State: state}}
}

func (a *api) do(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

// all returns the objects of a resource.
func (a *api) all(resource string) (found []metav1.Object) {
	a.do(func() {
		for key, object := range a.objects {
			if strings.HasPrefix(key, resource+"/") {
				found = append(found, object)
			}
		}
	})
	return found
}

func (a *api) census() string {
	return fmt.Sprintf("%d pods, %d secrets, %d claims", len(a.all(pods)), len(a.all(secrets)), len(a.all(claims)))
}

// edit changes the only pod.
func (a *api) edit(kind watch.EventType, change func(*corev1.Pod)) {
	pod := a.all(pods)[0].(*corev1.Pod).DeepCopy()
	change(pod)
	a.do(func() { a.publish(kind, pod) })
}

func (a *api) publish(kind watch.EventType, pod *corev1.Pod) {
	pod.ResourceVersion = fmt.Sprint(len(a.events) + 1)
	if a.objects["pods/"+pod.Name] = pod; kind == watch.Deleted {
		delete(a.objects, "pods/"+pod.Name)
	}
	a.events = append(a.events, watch.Event{Type: kind, Object: pod})
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if query := r.URL.Query(); query.Has("watch") && !query.Has("sendInitialEvents") {
		a.watch(w, r)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	outage, writing := apierrors.NewServiceUnavailable("an outage"), r.Method != http.MethodGet
	reply, refusal := any(nil), outage
	if !writing || a.writes != 0 {
		reply, refusal = a.answer(r)
	}
	if writing && a.writes > 0 {
		if a.writes--; a.writes == 0 {
			refusal = outage
		}
	}
	if refusal != nil {
		refusal.ErrStatus.APIVersion, refusal.ErrStatus.Kind = "v1", "Status"
		w.WriteHeader(int(refusal.ErrStatus.Code))
		reply = refusal.ErrStatus
	}
	_ = json.NewEncoder(w).Encode(reply)
}

func (a *api) answer(r *http.Request) (any, *apierrors.StatusError) {
	resource, name, query := r.PathValue("resource"), r.PathValue("name"), r.URL.Query()
	verb := map[string]string{"POST true": "create", "GET true": "list", "GET false": "get", "DELETE true": "deletecollection", "DELETE false": "delete"}[fmt.Sprint(r.Method, " ", name == "")]
	a.used[verb+" "+resource] = true
	object, group := a.objects[resource+"/"+name], schema.GroupResource{Resource: resource}
	pod, _ := object.(*corev1.Pod)
	selector := must.Get(labels.Parse(query.Get("labelSelector")))
	switch {
	case query.Has("watch"):
		return nil, apierrors.NewBadRequest("list first")
	case verb == "create":
		return a.create(r, group)
	case verb == "list":
		list := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: metav1.ListMeta{ResourceVersion: fmt.Sprint(len(a.events))}}
		for _, object := range a.objects {
			if pod, is := object.(*corev1.Pod); is && selector.Matches(labels.Set(pod.Labels)) && cmp.Or(watched(r), pod.Name) == pod.Name {
				list.Items = append(list.Items, *pod)
			}
		}
		return list, nil
	case verb == "deletecollection":
		maps.DeleteFunc(a.objects, func(key string, object metav1.Object) bool {
			return strings.HasPrefix(key, resource+"/") && selector.Matches(labels.Set(object.GetLabels()))
		})
		return struct{}{}, nil
	case object == nil:
		return nil, apierrors.NewNotFound(group, name)
	case verb == "delete" && pod == nil:
		delete(a.objects, resource+"/"+name)
	case verb == "delete":
		var options metav1.DeleteOptions
		if _ = json.NewDecoder(r.Body).Decode(&options); options.Preconditions != nil && *options.Preconditions.UID != pod.UID {
			return nil, apierrors.NewConflict(group, name, os.ErrInvalid)
		}
		if !a.stuck {
			a.publish(watch.Deleted, pod.DeepCopy())
		}
	}
	return object, nil
}

func (a *api) create(r *http.Request, group schema.GroupResource) (any, *apierrors.StatusError) {
	object := map[string]metav1.Object{pods: &corev1.Pod{}, secrets: &corev1.Secret{}, claims: &corev1.PersistentVolumeClaim{}}[group.Resource]
	must.Do(json.NewDecoder(r.Body).Decode(object))
	key := group.Resource + "/" + object.GetName()
	if a.objects[key] != nil {
		return nil, apierrors.NewAlreadyExists(group, object.GetName())
	}
	object.SetUID(types.UID(uuid.NewString()))
	object.SetCreationTimestamp(metav1.Unix(1, 0))
	a.objects[key] = object
	if pod, is := object.(*corev1.Pod); is {
		pod = pod.DeepCopy()
		a.node(pod)
		a.publish(watch.Added, pod)
	}
	return object, nil
}

func watched(r *http.Request) string {
	return strings.TrimPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name=")
}

func (a *api) watch(w http.ResponseWriter, r *http.Request) {
	var seen int
	_, _ = fmt.Sscan(r.URL.Query().Get("resourceVersion"), &seen)
	for r.Context().Err() == nil {
		a.mu.Lock()
		events, changed := a.events[seen:], a.changed
		seen, a.used["watch pods"] = len(a.events), true
		a.mu.Unlock()
		for _, event := range events {
			if event.Object.(*corev1.Pod).Name == watched(r) {
				_ = json.NewEncoder(w).Encode(map[string]any{"type": event.Type, "object": event.Object})
			}
		}
		w.(http.Flusher).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
		}
	}
}

// granted lists the rights in the shipped Role, each as VERB RESOURCE.
func granted(t *testing.T) (rights []string) {
	file := must.Value(os.Open("../../../agentfleet/deploy/kubernetes/rbac.yaml"))(t)
	defer file.Close()
	var role struct {
		Rules []struct{ Resources, Verbs []string }
	}
	for documents := yaml.NewYAMLToJSONDecoder(file); role.Rules == nil; {
		must.OK(t, documents.Decode(&role))
	}
	for _, rule := range role.Rules {
		for _, verb := range rule.Verbs {
			rights = append(rights, verb+" "+strings.Join(rule.Resources, ","))
		}
	}
	slices.Sort(rights)
	return rights
}

package kubernetes

import (
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The folders of a pod.
const (
	// VolumeDir outlasts the pod, and holds Workspace.
	VolumeDir = "/session"
	Workspace = VolumeDir + "/workspace"
	StateDir  = "/state"
	// FilesDir has the [Config]'s files, beside the next three.
	FilesDir = "/run/agenthost/"
	CertFile = FilesDir + "tls.crt"
	KeyFile  = FilesDir + "tls.key"
	CAFile   = FilesDir + "ca.crt"
)

const (
	// appName is also that of the container, the Service and the NetworkPolicy.
	appName = "agenthost"
	port    = "8443"
	user    = 65532

	sessionLabel       = "agentfleet/session"
	hostLabel          = "agentfleet/host"
	revisionAnnotation = "agentfleet/revision"

	// stopGrace is for a host to finish or abort its turn, and then to settle.
	stopGrace = 45 * time.Second
	// killGrace is not 0, which would drop the pod's record while its processes may still run.
	killGrace = time.Second
)

// Config is what one host is given. All of it goes in a Secret.
type Config struct {
	// Environ has variables, each as NAME=value.
	Environ []string
	// Files are named by their paths in [FilesDir].
	Files map[string][]byte
}

func (l *Launcher) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/name": appName, sessionLabel: l.session}}
}

func (l *Launcher) claim() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: l.meta(l.name), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		StorageClassName: unlessEmpty(l.options.StorageClass),
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: l.options.VolumeSize}},
	}}
}

// hostObjects makes a host's pod, and the Secret that goes with it. No two hosts ever have one name, nor so one address.
func (l *Launcher) hostObjects(host string, config Config) (*corev1.Pod, *corev1.Secret) {
	secret := &corev1.Secret{ObjectMeta: l.meta(host), Immutable: new(true), Data: map[string][]byte{}}
	secret.Labels[hostLabel] = host
	var (
		env   []corev1.EnvVar
		files []corev1.KeyToPath
	)
	for _, variable := range config.Environ {
		name, value, _ := strings.Cut(variable, "=")
		key := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: host}, Key: "env." + name}
		secret.Data[key.Key], env = []byte(value), append(env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: key}})
	}
	for _, path := range slices.Sorted(maps.Keys(config.Files)) {
		name := strings.TrimPrefix(path, FilesDir)
		secret.Data[name], files = config.Files[path], append(files, corev1.KeyToPath{Key: name, Path: name})
	}

	scratch := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	pod := &corev1.Pod{ObjectMeta: l.meta(l.name), Spec: corev1.PodSpec{
		Hostname: host, Subdomain: appName,
		RestartPolicy:                 corev1.RestartPolicyNever, // A new host needs a new fence.
		TerminationGracePeriodSeconds: seconds(stopGrace),
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		RuntimeClassName:              unlessEmpty(l.options.RuntimeClass),
		NodeSelector:                  map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH},
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(user)), RunAsGroup: new(int64(user)), FSGroup: new(int64(user)),
			// Otherwise each wake would change the mode of every file.
			FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
			SeccompProfile:      &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		// It has no probes, since its keeper watches it, and takes its resources from the namespace's LimitRange.
		Containers: []corev1.Container{{
			Name: appName, Image: string(l.options.Image), Env: env,
			// A folder that the kubelet made would be root's, which Git distrusts.
			Command:                  []string{"sh", "-c", "mkdir -p " + Workspace + " && exec /app/agenthost serve"},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
				Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
			VolumeMounts: []corev1.VolumeMount{
				{Name: "session", MountPath: VolumeDir}, {Name: "state", MountPath: StateDir}, {Name: "tmp", MountPath: "/tmp"},
				{Name: "files", MountPath: FilesDir, ReadOnly: true},
			},
		}},
		Volumes: []corev1.Volume{
			{Name: "session", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: l.name}}},
			{Name: "state", VolumeSource: scratch}, {Name: "tmp", VolumeSource: scratch},
			{Name: "files", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: host, Items: files, DefaultMode: new(int32(0o440))}}},
		},
	}}
	pod.Annotations = map[string]string{revisionAnnotation: l.revision(host)}
	return pod, secret
}

func seconds(d time.Duration) *int64 { return new(int64(d / time.Second)) }

func unlessEmpty(name string) *string {
	if name == "" {
		return nil
	}
	return &name
}

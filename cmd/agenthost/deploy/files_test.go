package deploy

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// pod has the parts of a Pod, or of a template's, that the tests read.
type pod struct {
	Metadata struct {
		Name, Namespace string
		Labels          map[string]string
	}
	Spec struct {
		GraceSeconds int `yaml:"terminationGracePeriodSeconds"`
		Security     struct {
			User  int `yaml:"runAsUser"`
			Group int `yaml:"runAsGroup"`
		} `yaml:"securityContext"`
		Containers [1]container
		Volumes    []struct {
			Name      string
			ConfigMap struct{ Name string } `yaml:"configMap"`
		}
	}
}

type container struct {
	Image string
	Args  []string
	Env   []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number string `yaml:"containerPort"`
	}
	Startup   probe `yaml:"startupProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Security  struct {
		ReadOnlyRoot bool `yaml:"readOnlyRootFilesystem"`
	} `yaml:"securityContext"`
	Mounts []struct {
		Name     string
		Path     string `yaml:"mountPath"`
		ReadOnly bool   `yaml:"readOnly"`
	} `yaml:"volumeMounts"`
}

type probe struct {
	Get struct{ Scheme, Port, Path string } `yaml:"httpGet"`
}

// shipped decodes the object of that kind in one of the Kubernetes files.
func shipped[T any](t *testing.T, file, kind string) (object T) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("kubernetes", file))
	succeed(t, err)
	for documents := yaml.NewDecoder(strings.NewReader(string(text))); ; {
		var document yaml.Node
		var header struct{ Kind string }
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			t.Fatalf("%s has no %s", file, kind)
		} else {
			succeed(t, err, document.Decode(&header))
		}
		if header.Kind == kind {
			succeed(t, document.Decode(&object))
			return object
		}
	}
}

func plainPod[T any](t *testing.T) T { return shipped[T](t, "pod.yaml", "Pod") }

func pooledPod[T any](t *testing.T) T {
	return shipped[struct {
		Spec struct {
			Pod T `yaml:"podTemplate"`
		}
	}](t, "warm-pool.yaml", "SandboxTemplate").Spec.Pod
}

// writeSettings does what the kubelet does with the ConfigMap.
func writeSettings(t *testing.T) (dir string) {
	dir = t.TempDir()
	for name, text := range shipped[struct{ Data map[string]string }](t, "settings.yaml", "ConfigMap").Data {
		succeed(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

// environ returns the container's variables as the kubelet expands them.
func (p pod) environ() (environ []string) {
	fields := map[string]string{"metadata.name": p.Metadata.Name, "metadata.namespace": p.Metadata.Namespace}
	var earlier []string
	for _, variable := range p.Spec.Containers[0].Env {
		value := strings.NewReplacer(earlier...).Replace(variable.Value) + fields[variable.ValueFrom.FieldRef.Path]
		earlier = append(earlier, "$("+variable.Name+")", value)
		environ = append(environ, variable.Name+"="+value)
	}
	return environ
}

// address is where the container must listen for the port of that name.
func (c container) address(name string) string {
	for _, port := range c.Ports {
		if port.Name == name {
			return ":" + port.Number
		}
	}
	return "no port named " + name
}

// dockerfile returns the arguments of each instruction of the last stage.
func dockerfile(t *testing.T) map[string][]string {
	text, err := os.ReadFile("Dockerfile")
	succeed(t, err)
	stage := map[string][]string{}
	for line := range strings.Lines(string(text)) {
		instruction, argument, _ := strings.Cut(strings.TrimSpace(line), " ")
		if instruction == "FROM" {
			clear(stage)
		}
		stage[instruction] = append(stage[instruction], argument)
	}
	return stage
}

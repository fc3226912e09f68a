//go:build node

package main

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/postgres/pgtest"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// installation is the shipped manifests at work, with a real PostgreSQL and the scripted model on the node.
type installation struct {
	fleet, sessions namespace
	model           *scripted.Server
	// modelAt and databaseAt are where pods reach them.
	modelAt, databaseAt string
	door                api.Ready
	alice               user
}

func install(t *testing.T) installation {
	const key = "the-models-key"
	in := installation{fleet: inNamespace(t, "agentfleet"), sessions: inNamespace(t, "agentfleet-sessions")}
	in.model = must.Value(scripted.Start(scripted.Options{Key: key}))(t)
	t.Cleanup(in.model.Close)
	postgres := must.Value(pgtest.Start(t.Context()))(t)
	t.Cleanup(func() { must.OK(t, postgres.Close()) })
	database := must.Value(url.Parse(must.Value(postgres.Create(t.Context()))(t)))(t)
	in.modelAt, in.databaseAt = relay(t, nodeAddress+":0", strings.TrimPrefix(in.model.URL(), "http://")), relay(t, nodeAddress+":0", database.Host)
	database.Host = in.databaseAt

	overlay := t.TempDir()
	must.OK(t, os.CopyFS(overlay, os.DirFS("testdata/overlay")))
	must.OK(t, os.CopyFS(filepath.Join(overlay, "shipped"), os.DirFS("deploy/kubernetes")))
	write(t, overlay, "fleet.env", fmt.Sprintf("HOST_IMAGE=localhost/agenthost@%s\nMODEL=%s\nMODEL_URL=http://%s/v1\nALLOW_NET=%[3]s\n", digestOf(t, "agenthost"), scripted.Name, in.modelAt))
	namespace{t, ""}.kubectl("apply", "--warnings-as-errors", "-k", overlay)
	in.fleet.kubectl("create", "secret", "generic", "agentfleet",
		"--from-literal=AGENTFLEET_DATABASE="+database.String(), "--from-literal=MODEL_KEY="+key, "--from-literal=GREETING=a-secret-greeting")
	in.fleet.kubectl("rollout", "status", "deployment/agentfleet", "--timeout=3m")
	in.sessions.addVolumes(3)

	inReplica := func(command ...string) string {
		return in.fleet.kubectl(append([]string{"exec", "deployment/agentfleet", "--"}, command...)...)
	}
	service := in.fleet.field("service/agentfleet", ".spec.clusterIP") + ":8443"
	must.Eventually(t, "kube-proxy to route the Service", func() bool {
		connection, err := net.DialTimeout("tcp", service, time.Second)
		return err == nil && connection.Close() == nil
	})
	relay(t, "127.0.0.1:8443", service)
	in.door = api.Ready{URL: "https://localhost:8443", CAFile: write(t, overlay, "ca.crt", inReplica("cat", "/run/agentfleet/dir/ca.crt"))}
	in.alice = (&replica{TB: t, Ready: in.door}).bearer(inReplica("agentfleet", "token", "--dir=/run/agentfleet/dir", "alice"), protocol.TransportProtocolHTTPJSON)
	return in
}

func TestNodeRunsAFleet(t *testing.T) {
	const awake, asleep = "Pod Secret PersistentVolumeClaim", "PersistentVolumeClaim"
	in := install(t)
	alice, sessions := in.alice, in.sessions
	session := must.Value(alice.create("first", api.Terms{Deny: []string{"exec.shell(uname)"}}))(t)
	pod := "pod/session-" + session.ID.String()
	uid := func() string { return sessions.field(pod, ".metadata.uid") }
	run := func(shell string) string { return outcome(alice.say(session.ContextID, "run: "+shell)) }

	t.Log("A turn with a tool")
	const files = "cat note; stat -c %a note; git log --format=%s"
	const intact = "\nkept\n600\nfirst\n"
	must.Contain(t, run("echo kept > note; chmod 600 note; git init -q; git add note; git -c user.name=a -c user.email=a@b commit -qm first; "+files), intact)
	must.Contain(t, run("id -u; cat /run/agenthost/tls.key"), "\n65532\n", "Permission denied")
	must.Equal(t, "the pod's volumes", sessions.field(pod, ".spec.volumes[*].name"), "session state tmp files")

	t.Log("The operator's terms, and the user's")
	must.Contain(t, run("whoami"), "denies exec.shell(whoami)")
	must.Contain(t, run("uname"), "denies exec.shell(uname)")
	must.Contain(t, run(fmt.Sprintf(`for to in %s %s; do exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; `+
		`printf 'GET http://%%s/ HTTP/1.0\r\n\r\n' $to >&3; read -r _ status _ <&3; echo $status; done`, in.modelAt, in.databaseAt)), "\n401\n403\n")
	in.model.SetScript(scripted.Steps(scripted.Call("greeter__greet", scripted.Args{})))
	must.Contain(t, outcome(alice.say(session.ContextID, "Greet me.")), "a greeting of 17 letters")
	in.model.SetScript(scripted.Demo)

	t.Log("What the pod can reach, and a tool cannot")
	var reach string
	for _, attempt := range []string{
		"cat /run/agenthost/mcp.json", "ls /state", "ls /session/checkpoints", "touch /session/planted",
		"grep -q 'secret-greetin[g]' /proc/*/environ", "true 3<>/dev/tcp/" + strings.Replace(in.databaseAt, ":", "/", 1),
	} {
		reach += attempt + " &>/dev/null && echo yes || echo no; "
	}
	must.Contain(t, run("{ "+reach+"} 2>/dev/null"), strings.Repeat("no\n", 6))
	must.Equal(t, "the pod's successes", strings.Count(sessions.kubectl("exec", pod, "--", "bash", "-c", reach), "yes"), 6)

	t.Log("A deleted pod")
	first := uid()
	sessions.kubectl("delete", pod)
	must.Contain(t, run(files), intact)
	second := uid()
	must.Equal(t, "it is another pod", second != first, true)

	t.Log("New replicas, during a turn")
	task, _ := alice.begin(session.ContextID, "until [ -e go ]; do sleep 0.2; done; echo went on")
	old := strings.Fields(in.fleet.kubectl("get", "pods", "--output=name"))
	in.fleet.kubectl("rollout", "restart", "deployment/agentfleet")
	in.fleet.kubectl(append([]string{"wait", "--for=delete", "--timeout=3m"}, old...)...)
	must.Equal(t, "the pod that they took over", uid(), second)
	sessions.kubectl("exec", pod, "--", "touch", "/session/workspace/go")
	alice.api.Close() // Its connections led to the old ones.
	must.Eventually(t, "the turn's end", func() bool { return alice.get(task.TaskID).Status.State.Terminal() })
	must.Contain(t, outcome(alice.get(task.TaskID)), "\nwent on\n")

	t.Log("An idle suspend, and a wake")
	sessions.await("the suspend", session.ID, asleep)
	must.Contain(t, run(files), intact)
	must.Contain(t, outcome(alice.say(session.ContextID, "Still there?")), "(earlier turns: 10)")
	must.Contain(t, sessions.kubectl("logs", pod), `"to":"resumed"`)
	sessions.await("the wake", session.ID, awake)

	t.Log("Another session, with a budget")
	poor := must.Value(alice.create("poor", api.Terms{Budget: wire.Budget{MaxTokens: 1}}))(t)
	must.Contain(t, outcome(alice.say(poor.ContextID, "Hello.")), string(wire.CodeTokenLimitExhausted))

	t.Log("Code in and out")
	checkout, home := t.TempDir(), t.TempDir()
	write(t, checkout, "sent", "from here\n")
	agentctl := func(args ...string) string {
		cmd := exec.Command(must.Value(harness.Agentctl())(t), append(args, "--server", in.door.URL)...)
		cmd.Dir, cmd.Stderr = checkout, t.Output()
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "AGENTHOST_CA_FILE=" + in.door.CAFile, "AGENTHOST_TOKEN=" + alice.api.Token.Reveal()}
		return string(must.Value(cmd.Output())(t))
	}
	agentctl("run", "run: tr a-z A-Z < sent > made")
	must.Contain(t, agentctl("diff"), "+FROM HERE")

	t.Log("Deletion")
	for _, session := range alice.sessions() {
		must.OK(t, api.Remove(t.Context(), alice.api, session.ID))
		sessions.await("the deletion", session.ID, "")
	}
	must.Equal(t, "what is left", sessions.kubectl("get", "pods,secrets,pvc", "--output=name"), "")
}

// This is for the files of agenthost itself, whose owners are nowhere in this cluster.
func TestNodeRunsALoneHost(t *testing.T) {
	hosts, dir := inNamespace(t, "agenthost"), t.TempDir()
	shipped := strings.NewReplacer("registry.example/", "localhost/", "sha256:"+strings.Repeat("0", 64), digestOf(t, "agenthost"))
	apply := func(file string) {
		hosts.kubectl("apply", "-f", write(t, dir, file, shipped.Replace(string(must.Value(os.ReadFile("../agenthost/deploy/kubernetes/"+file))(t)))))
	}
	apply("namespace.yaml")
	apply("settings.yaml")
	hosts.prepareForHosts()
	apply("pod.yaml")
	hosts.kubectl("wait", "--for=condition=Ready", "pod/host-1", "--timeout=2m")

	must.Contain(t, hosts.kubectl("exec", "host-1", "--", "sh", "-c",
		"/app/agenthost --probe-isolation && /app/agenthost --verify-native-runtime && cd /workspace && git init -q && git status"), "basic", "runtimeVersion", "No commits yet")
	must.Contain(t, hosts.kubectl("logs", "host-1"), "an owner cannot be reached", "keys cannot be fetched")
	hosts.runsACommand("host-1")
	hosts.kubectl("delete", "pod/host-1")
}

func TestNodeRunsAHostInAgentweaversPod(t *testing.T) {
	hosts := inNamespace(t, "agentweaver")
	hosts.kubectl("create", "namespace", hosts.name)
	hosts.prepareForHosts()
	pod := strings.ReplaceAll(string(must.Value(os.ReadFile("testdata/agentweaver.yaml"))(t)), "DIGEST", digestOf(t, "agenthost"))
	hosts.kubectl("apply", "-f", write(t, t.TempDir(), "pod.yaml", pod))
	hosts.kubectl("wait", "--for=condition=Ready", "pod/host", "--timeout=1m")
	hosts.runsACommand("host")
	hosts.kubectl("delete", "pod/host")
}

func (n namespace) prepareForHosts() {
	n.kubectl("create", "secret", "tls", "agenthost-tls", "--cert=/run/kubernetes/apiserver.crt", "--key=/run/kubernetes/apiserver.key") // Any will do.
	n.kubectl("create", "configmap", "service-backend-ca", "--from-file=/run/kubernetes/ca.crt")
	n.kubectl("wait", "--for=create", "serviceaccount/default")
}

// runsACommand brings owners of its own into the pod, since the pod's host has none.
func (n namespace) runsACommand(pod string) {
	n.kubectl("cp", must.Value(harness.Agentctl())(n), pod+":/state/agentctl")
	must.Contain(n, n.kubectl("exec", pod, "--", "sh", "-c",
		"cd $AgentHost__WorkingDirectory && PATH=$PATH:/app HOME=/state TMPDIR=/state AGENTHOST_RUNTIME_DIR=/app /state/agentctl doctor"), "a host ran a shell command")
}

//go:build image

package deploy

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// image is the Dockerfile's last stage, with this machine's system standing in for Debian.
func image(t *testing.T) bundle {
	agenthost, hostErr := harness.Agenthost()
	agentctl, ctlErr := harness.Agentctl()
	root, stage := t.TempDir(), dockerfile(t)
	b := bundle{Root: root, Dir: stage["WORKDIR"][0], Env: stage["ENV"]}
	_, userErr := fmt.Sscanf(stage["USER"][0], "%d:%d", &b.User, &b.Group)
	succeed(t, hostErr, ctlErr, userErr, json.Unmarshal([]byte(stage["ENTRYPOINT"][0]), &b.Command))
	if said, err := exec.CommandContext(t.Context(), "sh", "layout.sh", agenthost, agentctl, root).CombinedOutput(); err != nil {
		t.Fatalf("layout.sh: %v\n%s", err, said)
	}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc", "/dev"} {
		if _, err := os.Stat(dir); err == nil {
			b.mount(t, mount{Source: dir, Target: dir})
		}
	}
	// The machine's /usr hides the layout's, so that part is mounted from elsewhere.
	links := filepath.Join(t.TempDir(), "bin")
	succeed(t, os.Rename(filepath.Join(root, "usr/local/bin"), links), os.Mkdir(filepath.Join(root, "proc"), 0o755))
	b.mount(t, mount{Source: links, Target: "/usr/local/bin"})
	return b
}

func (b *bundle) mount(t *testing.T, m mount) {
	succeed(t, os.MkdirAll(filepath.Join(b.Root, m.Target), 0o755))
	b.Mounts = append(slices.Clip(b.Mounts), m)
}

// startPod runs the shipped Pod. The stack still names the owners, the model and the listening socket.
func startPod(t *testing.T, b bundle, script scripted.Script) *harness.Stack {
	var program string
	s := harness.Open(t, script, harness.Setting("MetricsAddress", "127.0.0.1:0"), harness.Setting("Timeouts__Shutdown", "15s"),
		func(o *stack.Options) {
			program = filepath.Join(t.TempDir(), "pod")
			o.HostBinary, o.Model.Scripted.Record, o.Model.Scripted.SkipHistory = program, false, true
		})
	certFile, keyFile := s.Owners.HostCertificate()
	tls, ca := t.TempDir(), t.TempDir()
	succeed(t, os.Link(certFile, filepath.Join(tls, "tls.crt")), os.Link(keyFile, filepath.Join(tls, "tls.key")),
		os.Link(s.Owners.CAFile(), filepath.Join(ca, "ca.crt")))
	volumes := map[string]string{"state": t.TempDir(), "workspace": s.Workspace, "settings": writeSettings(t), "tls": tls, "owner-ca": ca}

	p := plainPod[pod](t)
	for _, m := range p.Spec.Containers[0].Mounts {
		b.mount(t, mount{volumes[m.Name], m.Path, !m.ReadOnly})
	}
	// The embedded Environment knows the workspace by its path outside, so that must lead there too.
	b.mount(t, mount{s.Workspace, s.Workspace, true})
	b.Command, b.Env = slices.Concat(b.Command, p.Spec.Containers[0].Args), slices.Concat(b.Env, p.environ())
	b.Withheld = []string{"PATH=", "HOME=", "ASPNETCORE_", "AgentHost__OwnerCaFile", "AgentHost__PrivateStateDirectory", "AgentHost__NativeRuntimeDirectory", "AgentHost__Secrets",
		"AgentHost__ToolsDirectory", "AgentHost__GitDirectory", "AgentHost__CheckpointDirectory"}
	b.Orphan = []string{"true"}
	written := b.write(t)
	succeed(t, os.Rename(written+".json", program+".json"), os.Rename(written, program), s.Replace(t.Context()))
	return s
}

// descendants lists each process below pid as "PID (name)" or "PID (name, a zombie)".
func descendants(pid string) (found []string) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children") // The pattern is well formed.
	for _, list := range lists {
		children, _ := os.ReadFile(list) // What has just ended is rightly left out.
		for child := range strings.FieldsSeq(string(children)) {
			if stat, err := os.ReadFile("/proc/" + child + "/stat"); err == nil {
				process, rest, _ := strings.Cut(string(stat), ") ")
				if rest[0] == 'Z' {
					process += ", a zombie"
				}
				found = append(append(found, process+")"), descendants(child)...)
			}
		}
	}
	slices.Sort(found)
	return found
}

func TestTheImage(t *testing.T) {
	b := image(t)
	for name, test := range map[string]func(*testing.T, bundle){
		"is readable by a user who owns none of it": testModes,
		"runs its modes under the pinned command":   testPinnedCommand,
		"serves unprivileged on a read-only root":   testPrivileges,
		"leaves no process behind in 200 turns":     testProcesses,
		"finishes its turn on SIGTERM":              testSIGTERM,
	} {
		t.Run(name, func(t *testing.T) { test(t, b) })
	}
}

// In the tests' one-user namespace the host owns every file, so no run would show this.
func testModes(t *testing.T, b bundle) {
	succeed(t, fs.WalkDir(os.DirFS(b.Root), "app", func(path string, entry fs.DirEntry, err error) error {
		succeed(t, err)
		info, err := entry.Info()
		if err == nil && info.Mode()&0o007 != info.Mode()>>6&0o005 {
			t.Errorf("/%s has the mode %s", path, info.Mode())
		}
		return err
	}))
}

func testPinnedCommand(t *testing.T, b bundle) {
	workspace := t.TempDir()
	succeed(t, os.WriteFile(filepath.Join(workspace, "out.txt"), []byte("built"), 0o600))
	b.mount(t, mount{t.TempDir(), "/state", true})
	b.mount(t, mount{workspace, "/workspace", false})
	run := func(args ...string) string {
		b.Command = append([]string{"dotnet", "Agentweaver.AgentHost.dll"}, args...)
		cmd := exec.CommandContext(t.Context(), b.write(t))
		cmd.Env = []string{"AGENTWEAVER_COLLECTOR_POD_UID=6f1f6e0c-3f0b-4a53-9d5e-0d6a3c1b2e4f", "AGENTHOST_COLLECTOR_EXPLAIN=1"}
		said, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", args[0], err, said)
		}
		return string(said)
	}
	must.Contain(t, run("--verify-native-runtime"), `"nativeDistribution":"/app/native"`)

	request := fmt.Appendf(nil, `{"operationId":"0b9d1c52-7a43-4c1e-8f6a-5e2d9b7c3a10","immutableHash":"sha256:%[1]s","requestFingerprint":"f",
		"checkpoint":{"projectId":"p","runId":"r","sessionId":"s","checkpointId":"c","workPlanId":"w","stepId":"s",
			"acceptedSelectionHash":"%[1]s","checkpointRevision":1,"decisionStateVersion":1,"executionFence":1},
		"workspaceMountPath":"/workspace","maximumTotalBytes":100,
		"outputs":[{"name":"out","relativePath":"out.txt","required":true,"maximumBytes":100}]}`, wire.HashText(""))
	must.Contain(t, run("--build-test-output-collector-v1", base64.RawURLEncoding.EncodeToString(request)), string(wire.HashText("built")))
}

func testPrivileges(t *testing.T, b bundle) {
	// A restricted pod's seccomp profile forbids namespaces, and this engine has none.
	b.Env = append(slices.Clip(b.Env), "AgentHost__Isolation=basic")
	s := startPod(t, b, nil)
	must.Contain(t, s.Ask(`run: grep -E '^(Name|Uid|CapEff|NoNewPrivs):' /proc/1/status | tr '\t' ' '`),
		"Name: agenthost", "Uid: 65532 65532", "CapEff: 0000000000000000", "NoNewPrivs: 1")
	must.Contain(t, s.Ask(`run: touch /app/x; touch /x`), "'/app/x': Read-only file system", "'/x': Read-only file system")
	must.Contain(t, s.Ask(`run: cat /run/agenthost-tls/tls.key /run/agenthost-settings/appsettings.json`),
		"tls.key: Permission denied", "appsettings.json: Permission denied")
	must.Contain(t, s.Ask(`run: git init -q && echo text > file && git add file && git commit -qm First && git log --format=%s%x21`), "First!")
}

func testProcesses(t *testing.T, b bundle) {
	s := startPod(t, b, nil)
	engine := fmt.Sprint(s.Host().PID)
	var idle []string
	must.Eventually(t, "PID 1 has reaped the orphan that it was started with", func() bool {
		idle = descendants(engine)
		return !strings.Contains(fmt.Sprint(idle), "(true")
	})
	must.Contain(t, fmt.Sprint(idle), "(agenthost)")
	strays := []string{"sleep 600 &", "(sleep 600 &);", "setsid -f sleep 600;", "(true &);", "(trap '' TERM HUP; sleep 600) &"}
	for turn := range 200 {
		must.Contain(t, s.Ask(fmt.Sprintf("run: { %s } >/dev/null 2>&1; echo turn $((%d))", strays[turn%len(strays)], turn)), fmt.Sprint("turn ", turn))
		if now := descendants(engine); strings.Contains(fmt.Sprint(now), "(sleep)") {
			t.Fatalf("after turn %d, these run: %v", turn, now)
		}
	}
	defer func() { must.Equal(t, "the container's processes", descendants(engine), idle) }()
	must.Eventually(t, "the last are reaped", func() bool { return slices.Equal(descendants(engine), idle) })
}

func testSIGTERM(t *testing.T, b bundle) {
	asked, release := make(chan struct{}), make(chan struct{})
	s := startPod(t, b, func(*scripted.Request) scripted.Reply {
		close(asked)
		return scripted.Reply{Text: "finished", Hold: release}
	})
	host := s.Host()
	go func() {
		defer close(release)
		<-asked
		_ = host.Signal(syscall.SIGTERM) // The exit status tells.
		for t.Context().Err() == nil && host.Client().Ready(t.Context()) == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	must.Equal(t, "the answer", s.Ask("Take your time."), "finished")
	must.Equal(t, "the exit status", host.ExitCode(), 0)
	usage, err := s.Owners.Usage()
	succeed(t, err)
	must.Equal(t, "the acknowledged output tokens", fmt.Sprint(usage.OutputTokens), fmt.Sprint(scripted.DefaultUsage.Output))
}

package collect_test

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"
)

const (
	podBanner = "AWPODIO2 pod-1 print1\n"
	sealedDir = "buildtest/sealed-00000000-0000-4000-8000-000000000001"
)

var podRepository = "buildtest-" + sha256Hex("t1\x00p1\x00r1\x00ws1")[:32] + "/repository"

func (p *pod) git(dir string, args ...string) string {
	p.Helper()
	cmd := exec.CommandContext(p.Context(), "git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "core.compression=0"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// treeOf asks Git for the tree of a working directory.
func (p *pod) treeOf(dir string) string {
	p.git(dir, "add", "--all")
	return p.git(dir, "write-tree")
}

// podSeed is a seed in parts, so that a test can spoil one.
type podSeed struct {
	origin, base, tree, branch string
	manifest, bundle, pack     string
	outputs                    []string
}

// newSeed commits some files and then edits others, as an agent would have.
func (p *pod) newSeed(committed, edited map[string]string) podSeed {
	s := podSeed{origin: p.TempDir(), branch: "agent/work", outputs: []string{
		outputJSON("app", "bin/app", true, 16<<20), outputJSON("log", "build.log", false, 10),
	}}
	files := map[string]string{}
	edit := func(edits map[string]string) string {
		for name, content := range edits {
			p.write(filepath.Join(s.origin, name), content)
			if strings.HasSuffix(name, ".sh") {
				p.must(os.Chmod(filepath.Join(s.origin, name), 0o755))
			}
			files[name] = content
		}
		return p.treeOf(s.origin)
	}
	p.git(s.origin, "init", "--quiet")
	edit(committed)
	p.git(s.origin, "commit", "--quiet", "--allow-empty", "--message", "Base")
	s.base, s.tree = p.git(s.origin, "rev-parse", "HEAD"), edit(edited)
	p.git(s.origin, "-c", fmt.Sprint("pack.compression=", p.bundleCompression), "bundle", "create", "--quiet", ".git/bundle", "HEAD")
	bundle, err := os.ReadFile(filepath.Join(s.origin, ".git/bundle"))
	p.must(err)
	s.bundle = string(bundle)
	s.manifest, s.pack = s.describe(s.tree, files, slices.Sort)
	return s
}

// describe returns the manifest and the package of a tree.
func (s podSeed) describe(tree string, files map[string]string, order func([]string)) (manifest, pack string) {
	names := slices.Collect(maps.Keys(files))
	order(names)
	var list []string
	b := binary.BigEndian.AppendUint32([]byte("AWSCAP01"), uint32(len(files)))
	for _, name := range names {
		mode, content := "100644", files[name]
		if strings.HasSuffix(name, ".sh") {
			mode = "100755"
		}
		list = append(list, fmt.Sprintf(`{"path":%s,"mode":%q,"sha256":%q,"byteLength":%d}`,
			strings.ReplaceAll(fmt.Sprintf("%q", name), `\"`, `\u0022`), mode, sha256Hex(content), len(content)))
		b = append(binary.BigEndian.AppendUint64(b, uint64(len(content))), content...)
	}
	return fmt.Sprintf(`{"contractVersion":2,"workspaceId":"ws1","runId":"r1","repositoryId":"repo1","resourceGeneration":1,`+
		`"workspaceIncarnationId":"i1","branchName":%q,"baseSha":%q,"outputTreeSha":%q,"files":[%s]}`,
		s.branch, s.base, tree, strings.Join(list, ",")), string(b)
}

func (s podSeed) bytes() string {
	b := []byte("AWSEED02")
	for _, part := range []string{s.manifest, s.bundle, s.pack} {
		b = binary.BigEndian.AppendUint32(b, uint32(len(part)))
	}
	return string(b) + s.manifest + s.bundle + s.pack
}

func (p *pod) workspaceRequest(s podSeed, preparing bool) string {
	seed := s.bytes()
	return requestArg(fmt.Sprintf(`{%s,"workspaceMountPath":%q,"outputs":[%s],"preparingWorkspace":%t,"source":{"contractVersion":2,`+
		`"identity":{"projectId":"p1","runId":"r1","sessionId":"s1"},"tenantId":"t1","actorIssuer":"https://id.test/","actorSubject":"me",`+
		`"sourceControlPinId":"pin1","acceptedSelectionHash":"abc","sourceControlResource":{"seam":11,"providerId":"git","resourceId":"repo1","generation":1},`+
		`"workspaceId":"ws1","workspaceIncarnationId":"i1","branchName":%q,"baseSha":%q,"baselineTreeSha":%q,"seedReference":"seed1",`+
		`"seedSha256":%q,"seedByteLength":%d,"bundleSha256":%q,"bundleByteLength":%d,"baselineManifestSha256":%q,"baselineManifestByteLength":%d}}`,
		operationJSON, p.workspace, strings.Join(s.outputs, ","), preparing, s.branch, s.base, s.tree,
		sha256Hex(seed), len(seed), sha256Hex(s.bundle), len(s.bundle), sha256Hex(s.manifest), len(s.manifest)))
}

func (p *pod) step(s podSeed, step string) *modeRun {
	return p.run(s.bytes(), workspaceMode, p.workspaceRequest(s, step == "prepare"), step)
}

func (p *pod) inRepo(name string) string { return p.path(filepath.Join(podRepository, name)) }

func (p *pod) smallSeed() podSeed {
	return p.newSeed(map[string]string{"src/main.c": "int main;\n", "run.sh": "true\n"}, nil)
}

func (p *pod) testWorkspaceCycle() {
	const odd = "odd/a \"b\"\n\\c: -d"
	files := map[string]string{"src/main.c": "old\r\n", "run.sh": "true\n", "build.log": "stale", odd: "\n", "empty": ""}
	s := p.newSeed(files, map[string]string{"src/main.c": "new\r\n"})
	head := fmt.Sprintf(`{%s,"podUid":"pod-1","repositoryRelativePath":%q,"seedSha256":%q,`, operationJSON, podRepository, sha256Hex(s.bytes()))

	hold := p.command(nil, workspaceMode, p.workspaceRequest(s, true), "hold")
	idle := p.command(nil, workspaceMode, p.workspaceRequest(s, false), "hold")
	p.must(hold.Start())
	p.must(idle.Start())
	prepared := head + `"baselineTreeSha":"` + s.tree + "\"}\n"
	p.equal("prepare", p.succeeded(p.run(s.bytes(), workspaceMode, p.workspaceRequest(s, true))), podBanner+prepared)
	p.equal("prepare again", p.succeeded(p.step(s, "prepare")), podBanner+prepared)
	p.must(hold.Wait())
	p.equal("hold", p.succeeded(hold), prepared)
	p.equal("git status", p.git(p.inRepo(""), "status", "--short", "--branch"), "## agent/work\nM  src/main.c")
	p.equal("refs", p.git(p.inRepo(""), "show-ref"), s.base+" refs/heads/agent/work")

	files["src/main.c"], files["bin/app"] = "new\r\n", "\x00\x01binary"
	delete(files, "build.log")
	p.write(p.inRepo("bin/app"), files["bin/app"])
	p.must(os.Remove(p.inRepo("build.log")))
	tree := p.treeOf(p.inRepo(""))
	p.write(p.inRepo(".git/config"), "[ Git would refuse this, were it run here")
	captured := p.succeeded(p.step(s, "capture"))

	p.write(p.inRepo("bin/app"), "too late")
	p.equal("capture again", p.succeeded(p.step(s, "capture")), captured)
	document := strings.TrimPrefix(p.succeeded(p.step(s, "export")), podBanner)
	manifest, pack := s.describe(tree, files, slices.Sort)
	patch := strings.TrimSuffix(strings.TrimPrefix(document[24:], manifest), pack)
	lengths := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(manifest))), uint32(len(patch)))
	p.equal("document", document, "AWSCAPT2"+string(binary.BigEndian.AppendUint64(lengths, uint64(len(pack))))+manifest+patch+pack)

	const by = `{"collectorPodUid":"pod-1","collectorContainerName":"buildtest-workspace-collector",`
	want := head + `"outputTreeSha":"` + tree + `","outputs":[` +
		by + strings.Trim(s.outputs[0], "{}") + `,"exists":true,"capturedBytes":8,"capturedSha256":"` + sha256Hex(files["bin/app"]) + `"},` +
		by + strings.Trim(s.outputs[1], "{}") + `,"exists":false,"capturedBytes":0,"capturedSha256":null}]`
	for _, part := range [][2]string{{"document", document}, {"manifest", manifest}, {"patch", patch}, {"package", pack}} {
		want += fmt.Sprintf(`,"%[1]sSha256":%[2]q,"%[1]sByteLength":%[3]d`, part[0], sha256Hex(part[1]), len(part[1]))
	}
	p.equal("capture", captured, podBanner+want+"}\n")

	p.write(filepath.Join(s.origin, ".git/patch"), patch)
	p.git(s.origin, "read-tree", "HEAD")
	p.git(s.origin, "apply", "--cached", ".git/patch")
	p.equal("the base with the patch", p.git(s.origin, "write-tree"), tree)

	var ended unix.Siginfo
	p.must(unix.Waitid(unix.P_PID, idle.Process.Pid, &ended, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil))
	if ended.Signo != 0 {
		p.Error("hold ended by itself when not preparing")
	}
	p.must(idle.Process.Signal(unix.SIGTERM))
	p.must(idle.Wait())
}

func (p *pod) testEmptyBaseline() {
	s := p.newSeed(nil, nil)
	s.outputs = s.outputs[1:]
	p.succeeded(p.step(s, "prepare"))
	if receipt := p.succeeded(p.step(s, "capture")); !strings.Contains(receipt, `"patchByteLength":0,`) {
		p.Errorf("capture printed %s", receipt)
	}
}

func (p *pod) testFullWorkspace() {
	zeros := string(make([]byte, 16<<20))
	s := p.newSeed(map[string]string{"1": zeros, "2": zeros, "3": zeros}, nil)
	p.succeeded(p.step(s, "prepare"))
	p.sparse(p.inRepo("bin/app"), 16<<20)
	p.write(p.inRepo("build.log"), "x")
	p.refused(p.step(s, "capture"), 4, "collector_workspace_invalid", "67108864 bytes in all")

	p.must(os.Remove(p.inRepo("build.log")))
	var receipt struct {
		Bytes int `json:"documentByteLength"`
	}
	p.must(json.Unmarshal([]byte(strings.TrimPrefix(p.succeeded(p.step(s, "capture")), podBanner)), &receipt))
	if got := len(p.succeeded(p.step(s, "export"))) - len(podBanner); got != receipt.Bytes || got < 64<<20 {
		p.Errorf("export printed %d bytes, and the receipt says %d", got, receipt.Bytes)
	}
}

func (p *pod) testCrowdedWorkspace() {
	files := map[string]string{}
	for i := range 10_000 {
		files[fmt.Sprint(i)] = ""
	}
	s := p.newSeed(files, nil)
	p.succeeded(p.step(s, "prepare"))
	p.write(p.inRepo("bin/app"), "app")
	p.refused(p.step(s, "capture"), 4, "collector_workspace_invalid", "more than 10000 files")
}

func (p *pod) testHostileRepositories() {
	s := p.smallSeed()
	for name, spoil := range map[string]struct {
		cause string
		do    func(*pod)
	}{
		"edit":    {"not a declared output", func(p *pod) { p.write(p.inRepo("src/main.c"), "int evil;\n") }},
		"mode":    {"not a declared output", func(p *pod) { p.must(os.Chmod(p.inRepo("run.sh"), 0o644)) }},
		"add":     {"not a declared output", func(p *pod) { p.write(p.inRepo("src/.git/\xff\n"), "") }},
		"remove":  {"was removed", func(p *pod) { p.must(os.RemoveAll(p.inRepo("src"))) }},
		"missing": {"required output", func(p *pod) { p.must(os.Remove(p.inRepo("bin/app"))) }},
		"link":    {"not a regular file", func(p *pod) { p.must(os.Symlink("run.sh", p.inRepo("build.log"))) }},
		"fifo":    {"not a regular file", func(p *pod) { p.must(unix.Mkfifo(p.inRepo("build.log"), 0o600)) }},
		"large":   {"its limit is 10", func(p *pod) { p.sparse(p.inRepo("build.log"), 11) }},
		"huge":    {"over a limit", func(p *pod) { p.sparse(p.inRepo("bin/app"), 1<<40) }},
		"patch":   {"the patch is over", func(p *pod) { p.write(p.inRepo("bin/app"), strings.Repeat(strings.Repeat("x", 1023)+"\n", 8<<10)) }},
		"long names": {"not a declared output", func(p *pod) {
			repo, err := os.OpenRoot(p.inRepo(""))
			p.must(err)
			deep := strings.Repeat(strings.Repeat("d", 250)+"/", 60)
			p.must(repo.MkdirAll(deep, 0o755))
			dir, err := repo.OpenRoot(deep)
			p.must(err)
			for i := range 9_990 {
				p.must(dir.WriteFile(fmt.Sprint(i), nil, 0o644))
			}
			p.must(errors.Join(dir.Close(), repo.Close()))
		}},
		"linked repository": {"is a link", func(p *pod) {
			p.must(os.Rename(p.inRepo(""), p.path("moved")))
			p.must(os.Symlink(p.path("moved"), p.inRepo("")))
		}},
	} {
		p.fresh(name, func(p *pod) {
			p.succeeded(p.step(s, "prepare"))
			p.write(p.inRepo("bin/app"), "app")
			spoil.do(p)
			p.refused(p.step(s, "capture"), 4, "collector_workspace_invalid", spoil.cause)
			p.refused(p.step(s, "export"), 4, "collector_workspace_invalid", "nothing has been captured")
		})
	}
}

func (p *pod) testBadSeeds() {
	good := p.smallSeed()
	// Capture is given a repository that is in order, so only the seed can be at fault.
	built := newPod(p.TB, p.binary)
	built.succeeded(built.step(good, "prepare"))
	built.write(built.inRepo("bin/app"), "app")
	replace := func(s *podSeed, field *string, with string) {
		s.manifest, *field = strings.Replace(s.manifest, *field, with, 1), with
	}
	inManifest := func(old, with string) func(*podSeed) {
		return func(s *podSeed) { s.manifest = strings.Replace(s.manifest, old, with, 1) }
	}
	for cause, spoil := range map[string]func(*podSeed){
		`"../run.sh" is repeated, or is no path`:   inManifest("run.sh", "../run.sh"),
		`".Git/config" is repeated, or is no path`: inManifest("run.sh", ".Git/config"),
		"not a regular file's":                     inManifest("100755", "120000"),
		"more than 10000 files":                    inManifest(`"files":[`, `"files":[`+strings.Repeat("{},", 1_000_000)),
		"both a file and a directory":              inManifest("run.sh", "src"),
		"bytes in a path":                          inManifest("run.sh", strings.Repeat("a", 16<<10+1)),
		"1024 levels":                              inManifest("run.sh", strings.Repeat("a/", 1025)+"b"),
		"a file's length":                          func(s *podSeed) { s.pack = strings.Replace(s.pack, "\x05true", "\x06true", 1) },
		"not the source's":                         inManifest("ws1", "ws2"),
		"does not match the manifest":              func(s *podSeed) { s.pack = strings.Replace(s.pack, "true", "evil", 1) },
		"its files need":                           func(s *podSeed) { s.pack += "x" },
		"git bundle":                               func(s *podSeed) { s.bundle = s.bundle[:len(s.bundle)-30] },
		"not baselineTreeSha":                      func(s *podSeed) { replace(s, &s.tree, strings.Repeat("1", 40)) },
		"nonexistent object":                       func(s *podSeed) { replace(s, &s.base, strings.Repeat("1", 40)) },
		"bad name":                                 func(s *podSeed) { replace(s, &s.branch, "../../x") },
	} {
		s := good
		spoil(&s)
		p.refused(p.step(s, "prepare"), 2, "collector_request_invalid", cause)
		built.refused(built.step(s, "capture"), 2, "collector_request_invalid", cause)
	}
	seed, request := good.bytes(), p.workspaceRequest(good, true)
	for stdin, cause := range map[string]string{"": "header", seed[:len(seed)-1]: "ends inside", seed[:len(seed)-1] + "x": "seedSha256"} {
		p.refused(p.run(stdin, workspaceMode, request), 2, "collector_request_invalid", cause)
	}
	for pin, cause := range map[string]string{sha256Hex(good.bundle): "bundleSha256", sha256Hex(good.manifest): "baselineManifestSha256"} {
		text, err := base64.RawURLEncoding.DecodeString(request)
		p.must(err)
		p.refused(p.run(seed, workspaceMode, requestArg(strings.Replace(string(text), pin, sha256Hex(""), 1))), 2, "collector_request_invalid", cause)
	}
	for _, dir := range []string{p.workspace, filepath.Join(p.state, "buildtest")} {
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			p.Errorf("refusals left %v in %s (%v)", left, dir, err)
		}
	}
}

func (p *pod) testStepRefusals() {
	s := p.smallSeed()
	p.refused(p.run("", workspaceMode, p.workspaceRequest(s, false), "prepare"), 2, "collector_request_invalid", "no step")
	p.refused(p.run("", workspaceMode, p.workspaceRequest(s, true), "capture"), 2, "collector_request_invalid", "no step")
	p.must(os.Symlink(p.state, p.inRepo("..")))
	p.refused(p.step(s, "prepare"), 4, "collector_workspace_invalid", "in the workspace already")
	p.must(os.Remove(p.inRepo("..")))

	p.env = []string{"PATH=" + p.state}
	p.refused(p.step(s, "prepare"), 3, "collector_native_capability_missing", "git")
	p.wrapGit(`case "$*" in *unbundle*) echo "fatal: write error: No space left on device" >&2; exit 128; esac`)
	p.refused(p.step(s, "prepare"), 4, "collector_read_failed", "No space left")
	p.env = nil
	p.succeeded(p.step(s, "prepare"))
	p.write(p.inRepo("bin/app"), "app")
	p.succeeded(p.step(s, "capture"))

	other := s
	other.outputs = s.outputs[:1]
	p.refused(p.step(other, "export"), 2, "collector_request_invalid", "another request")
	stored := filepath.Join(p.state, sealedDir, "document")
	p.must(os.Remove(stored))
	p.write(stored, strings.Repeat("damaged", 100))
	p.refused(p.step(s, "export"), 4, "collector_read_failed", "does not match its receipt")
}

// testStop plays Environment, which sends the seed after the banner and keeps
// standard input open.
func (p *pod) testStop() {
	s := p.smallSeed()
	start := func() (*modeRun, io.Writer) {
		r := p.command(nil, workspaceMode, p.workspaceRequest(s, true))
		r.Stdout = nil
		stdin, err := r.StdinPipe()
		p.must(err)
		stdout, err := r.StdoutPipe()
		p.must(err)
		p.must(r.Start())
		banner, err := bufio.NewReader(stdout).ReadString('\n')
		p.must(err)
		p.equal("banner", banner, podBanner)
		return r, stdin
	}
	stalled, _ := start()
	p.must(stalled.Process.Signal(unix.SIGTERM))
	if err := stalled.Wait(); stalled.ProcessState.ExitCode() != 4 {
		p.Errorf("SIGTERM while waiting for the seed: %v", err)
	}
	if left, err := os.ReadDir(filepath.Join(p.state, "buildtest")); err != nil || len(left) > 0 {
		p.Errorf("SIGTERM left %v (%v)", left, err)
	}
	fed, stdin := start()
	_, err := io.WriteString(stdin, s.bytes())
	p.must(err)
	p.must(fed.Wait())
}

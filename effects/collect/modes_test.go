package collect_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	outputMode    = "--build-test-output-collector-v1"
	workspaceMode = "--build-test-workspace-collector-v2"
	flushMode     = "--flush-workspace"

	// modeMemoryKiB caps the writable memory of every run. The Go runtime maps
	// over half of it at start, so a 64 MiB file cannot be held.
	modeMemoryKiB = 128 << 10

	operationJSON = `"operationId":"00000000-0000-4000-8000-000000000001",` +
		`"immutableHash":"sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa","requestFingerprint":"print1",` +
		`"checkpoint":{"projectId":"p1","runId":"r1","sessionId":"s1","checkpointId":"c1","workPlanId":"w1","stepId":"step1",` +
		`"checkpointRevision":1,"decisionStateVersion":2,"executionFence":3,"acceptedSelectionHash":"abc"}`
)

// TestModes runs the trusted modes of the built binary.
func TestModes(t *testing.T) {
	binary := buildForModes(t)
	for name, test := range map[string]func(*pod){
		"flush":              (*pod).testFlush,
		"outputs/receipt":    (*pod).testOutputReceipt,
		"outputs/requests":   (*pod).testOutputRequests,
		"outputs/hostile":    (*pod).testHostileOutputs,
		"outputs/swap":       (*pod).testSwapDuringRead,
		"workspace/cycle":    (*pod).testWorkspaceCycle,
		"workspace/empty":    (*pod).testEmptyBaseline,
		"workspace/limit":    (*pod).testFullWorkspace,
		"workspace/crowd":    (*pod).testCrowdedWorkspace,
		"workspace/hostile":  (*pod).testHostileRepositories,
		"workspace/seeds":    (*pod).testBadSeeds,
		"workspace/refusals": (*pod).testStepRefusals,
		"workspace/same":     (*pod).testSameDocument,
		"workspace/next pod": (*pod).testNextPod,
		"workspace/order":    (*pod).testSeedOrder,
		"workspace/stored":   (*pod).testStoredResult,
		"workspace/stop":     (*pod).testStop,
	} {
		t.Run(name, func(t *testing.T) { test(newPod(t, binary)) })
	}
}

func buildForModes(t testing.TB) string {
	t.Helper()
	const command = "../../cmd/agenthost"
	// The go command notes what a test reads, so a change to the wiring runs these tests again.
	if _, err := os.ReadDir(command); err != nil {
		t.Fatal(err)
	}
	binary := filepath.Join(t.TempDir(), "agenthost")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, command).CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	return binary
}

// pod is a workspace and a state directory, and the binary to run on them.
type pod struct {
	testing.TB
	binary, workspace, state string
	env                      []string
	// bundleCompression is a zlib level. Tests are quicker with none.
	bundleCompression int
}

func newPod(t testing.TB, binary string) *pod {
	return &pod{TB: t, binary: binary, workspace: t.TempDir(), state: t.TempDir()}
}

func (p *pod) fresh(name string, test func(*pod)) {
	p.TB.(*testing.T).Run(name, func(t *testing.T) { test(newPod(t, p.binary)) })
}

func (p *pod) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *pod) path(name string) string { return filepath.Join(p.workspace, name) }

func (p *pod) write(path, content string) {
	p.Helper()
	p.must(os.MkdirAll(filepath.Dir(path), 0o755))
	p.must(os.WriteFile(path, []byte(content), 0o644))
}

func (p *pod) sparse(path string, size int64) {
	p.Helper()
	p.write(path, "")
	p.must(os.Truncate(path, size))
}

// modeRun is a process of the binary.
type modeRun struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func (p *pod) command(stdin io.Reader, args ...string) *modeRun {
	ctx, cancel := context.WithTimeout(p.Context(), time.Minute)
	p.Cleanup(cancel)
	capped := fmt.Sprintf(`ulimit -s 512 && ulimit -d %d && exec "$0" "$@"`, modeMemoryKiB)
	r := &modeRun{Cmd: exec.CommandContext(ctx, "sh", append([]string{"-c", capped, p.binary}, args...)...)}
	r.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "GOMAXPROCS=2", "AGENTHOST_COLLECTOR_EXPLAIN=1",
		"AGENTWEAVER_COLLECTOR_POD_UID=pod-1", "AgentHost__PrivateStateDirectory=" + p.state,
	}, p.env...)
	r.Stdin, r.Stdout, r.Stderr = stdin, &r.stdout, &r.stderr
	return r
}

func (p *pod) run(stdin string, args ...string) *modeRun {
	p.Helper()
	r := p.command(strings.NewReader(stdin), args...)
	if err := r.Run(); r.ProcessState == nil {
		p.Fatal(err)
	}
	return r
}

func (p *pod) succeeded(r *modeRun) string {
	p.Helper()
	if !r.ProcessState.Success() || r.stderr.Len() > 0 {
		p.Fatalf("%v: %.2000s", r.ProcessState, &r.stderr)
	}
	return r.stdout.String()
}

// refused wants a failure with this code and cause, and no receipt.
func (p *pod) refused(r *modeRun, status int, code, cause string) {
	p.Helper()
	first, rest, _ := strings.Cut(r.stderr.String(), "\n")
	if r.ProcessState.ExitCode() != status || first != code || !strings.Contains(rest, cause) {
		p.Errorf("%v: %.500s\nwant status %d, %s, %s", r.ProcessState, &r.stderr, status, code, cause)
	}
	if out := strings.TrimPrefix(r.stdout.String(), podBanner); out != "" {
		p.Errorf("a refusal printed %.200q", out)
	}
}

func (p *pod) equal(what, got, want string) {
	p.Helper()
	if got != want {
		p.Errorf("%s:\n got %.2000q\nwant %.2000q", what, got, want)
	}
}

func requestArg(json string) string { return base64.RawURLEncoding.EncodeToString([]byte(json)) }

func sha256Hex(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func outputJSON(name, path string, required bool, limit int) string {
	return fmt.Sprintf(`{"name":%q,"relativePath":%q,"required":%t,"maximumBytes":%d}`, name, path, required, limit)
}

func (p *pod) outputRequest(total int, outputs ...string) string {
	return fmt.Sprintf(`{%s,"workspaceMountPath":%q,"maximumTotalBytes":%d,"outputs":[%s]}`,
		operationJSON, p.workspace, total, strings.Join(outputs, ","))
}

func (p *pod) collect(request string) *modeRun { return p.run("", outputMode, requestArg(request)) }

func (p *pod) testFlush() {
	const empty = "f4683ebb89991faab25854e75527bc030831e7d394f8f558b5fd1e73babafc80\n"
	p.equal("empty tree", p.succeeded(p.run("", flushMode, p.workspace)), empty)

	outside := filepath.Join(p.state, "outside")
	p.write(outside, "one")
	p.must(os.Symlink(outside, p.path("link")))
	p.must(unix.Mkfifo(p.path("pipe"), 0o600))
	p.write(p.path("-\n\xff\x1b[2J"), "odd")
	p.sparse(p.path("larger than memory"), 2*modeMemoryKiB<<10)
	first := p.succeeded(p.run("", flushMode, p.workspace))
	p.write(outside, "two")
	p.equal("after a change behind a link", p.succeeded(p.run("", flushMode, p.workspace)), first)
	if first == empty {
		p.Error("the hash ignores the tree")
	}

	p.sparse(p.path("huge"), 1<<40)
	if r := p.run("", flushMode, p.workspace); r.ProcessState.ExitCode() != 1 || !strings.Contains(r.stderr.String(), `"huge": is over a limit`) {
		p.Errorf("with a sparse terabyte: %v: %s", r.ProcessState, &r.stderr)
	}
	if r := p.run("", flushMode); r.ProcessState.ExitCode() != 2 {
		p.Errorf("with no directory: %v", r.ProcessState)
	}
}

func (p *pod) testOutputReceipt() {
	const odd = `out/é "+" <😀>&'.txt`
	p.write(p.path(odd), "hello")
	got := p.succeeded(p.collect(p.outputRequest(10, outputJSON(`a\u1b`, odd, true, 5), outputJSON("b", "no/such", true, 10))))

	const by = `"collectorPodUid":"pod-1","collectorContainerName":"buildtest-collector",`
	receipt := func(each string) string {
		return `{"contractVersion":1,` + operationJSON + `,` + by + `"outputs":[{` + each + `"name":"a\\u1b",` +
			`"relativePath":"out/\u00E9 \u0022\u002B\u0022 \u003C\uD83D\uDE00\u003E\u0026\u0027.txt","required":true,"maximumBytes":5,` +
			`"exists":true,"capturedBytes":5,"capturedSha256":"` + sha256Hex("hello") + `"},{` + each +
			`"name":"b","relativePath":"no/such","required":true,"maximumBytes":10,"exists":false,"capturedBytes":0,"capturedSha256":null}]`
	}
	p.equal("receipt", got, receipt(by)+`,"manifestSha256":"`+sha256Hex(receipt("")+"}")+"\"}\n")
}

func (p *pod) testOutputRequests() {
	one := outputJSON("a", "a", true, 1)
	good := p.outputRequest(10, one)
	withPath := func(path string) string { return p.outputRequest(10, outputJSON("a", path, true, 1)) }
	for _, bad := range []struct{ request, cause string }{
		{strings.Replace(good, `{`, `{"extra":1,`, 1), "extra"},
		{strings.Replace(good, `"outputs"`, `"Outputs"`, 1), "unknown"},
		{strings.Replace(good, "sha256:", "", 1), "immutableHash"},
		{strings.Replace(good, p.workspace, "relative", 1), "workspaceMountPath"},
		{good + strings.Repeat(" ", 65_536), "limit is 65536"},
		{"null", "outputs"},
		{p.outputRequest(64<<20+1, one), "maximumTotalBytes"},
		{p.outputRequest(10, outputJSON("a", "a", true, 11)), "maximumBytes"},
		{p.outputRequest(10, one, outputJSON("b", "a", true, 1)), "repeats"},
		{p.outputRequest(10, strings.Repeat(one+",", 32)+one), "1 to 32"},
		{withPath("../a"), "relativePath"}, {withPath("/a"), "relativePath"}, {withPath("a//b"), "relativePath"},
		{withPath(`a\b`), "relativePath"}, {withPath("c:a"), "relativePath"}, {withPath("a\nb"), "relativePath"},
		{withPath(strings.Repeat("😀", 257)), "relativePath"},
	} {
		p.refused(p.collect(bad.request), 2, "collector_request_invalid", bad.cause)
	}
	p.refused(p.run("", outputMode, "not base64"), 2, "collector_request_invalid", "base64url")
	p.refused(p.run("", outputMode), 2, "collector_request_invalid", "usage")

	var long []string
	for i := range 32 {
		long = append(long, outputJSON(fmt.Sprint(i), fmt.Sprint("d", i, "/", strings.Repeat("+", 500)), false, 1))
	}
	p.refused(p.collect(p.outputRequest(10, long...)), 4, "collector_receipt_too_large", "limit")

	p.env = []string{"AGENTWEAVER_COLLECTOR_POD_UID=", "AGENTHOST_COLLECTOR_EXPLAIN="}
	p.equal("stderr with no pod UID", p.collect(good).stderr.String(), "collector_request_invalid\n")
}

func (p *pod) testHostileOutputs() {
	p.write(filepath.Join(p.state, "secret"), "secret")
	p.must(os.Symlink(filepath.Join(p.state, "secret"), p.path("link")))
	p.must(os.Symlink(p.state, p.path("dirlink")))
	p.must(os.Symlink("nowhere", p.path("dangling")))
	p.must(unix.Mkfifo(p.path("pipe"), 0o600))
	p.write(p.path("dir/six"), "123456")
	p.write(p.path("dir/five"), "12345")
	p.sparse(p.path("huge"), 1<<40)
	for path, cause := range map[string]string{
		"link": "is a link", "dirlink/secret": "is a link", "dangling": "is a link",
		"pipe": "not a regular file", "dir": "not a regular file", "huge": "over a limit",
	} {
		p.refused(p.collect(p.outputRequest(10, outputJSON("a", path, false, 10))), 4, "collector_read_failed", cause)
	}
	five, six := outputJSON("a", "dir/five", true, 10), outputJSON("b", "dir/six", true, 10)
	p.succeeded(p.collect(p.outputRequest(11, five, six)))
	p.refused(p.collect(p.outputRequest(10, five, six)), 4, "collector_read_failed", "over a limit")

	p.workspace = p.path("dirlink")
	p.refused(p.collect(p.outputRequest(10, outputJSON("a", "secret", true, 10))), 4, "collector_read_failed", "is a link")
}

func (p *pod) testSwapDuringRead() {
	const size = 64 << 20
	file, twin := p.path("file"), filepath.Join(p.state, "twin")
	p.sparse(file, size)
	p.sparse(twin, size)
	request := p.outputRequest(size, outputJSON("a", "file", true, size))
	p.succeeded(p.collect(request))

	ctx, stop := context.WithCancel(p.Context())
	var swapper sync.WaitGroup
	defer swapper.Wait()
	defer stop()
	swapper.Go(func() {
		for ctx.Err() == nil && unix.Renameat2(unix.AT_FDCWD, file, unix.AT_FDCWD, twin, unix.RENAME_EXCHANGE) == nil {
			time.Sleep(time.Millisecond)
		}
	})
	// On a busy machine, a whole read can fall between two swaps.
	r := p.collect(request)
	for try := 0; try < 20 && r.ProcessState.Success(); try++ {
		r = p.collect(request)
	}
	p.refused(r, 4, "collector_read_failed", "changed while it was read")
}

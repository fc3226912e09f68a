package sandbox

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// hostVariable makes the test binary play a host that is about to be killed.
const hostVariable = "WORKSPACE_TEST_HOST"

func TestMain(m *testing.M) {
	Init()
	if dir := os.Getenv(hostVariable); dir != "" {
		playHost(dir)
		return
	}
	if name := os.Getenv(toolVariable); name != "" {
		playTool(name)
	}
	os.Exit(m.Run())
}

func playHost(dir string) {
	jail := must.Get(NewJail(Options{Workspace: dir + "/work", StateDir: dir + "/state", Isolation: Level(os.Args[1])}))
	process := must.Get(jail.Launch(Program{Path: "/bin/bash", Args: []string{"-c", "setsid sleep 600 & echo started; sleep 600"}}))
	cmd := command(process)
	cmd.Stdout = os.Stdout
	panic(cmd.Run())
}

func command(p *Process) *exec.Cmd {
	cmd := exec.Command(p.Path, p.Args...)
	cmd.Env = p.Env
	return cmd
}

// layout makes a workspace and a state directory side by side in root.
func layout(t testing.TB) (root string, options Options) {
	root = t.TempDir()
	options = Options{Workspace: root + "/work", StateDir: root + "/state"}
	must.OK(t, os.Mkdir(options.Workspace, 0o700))
	must.OK(t, os.Mkdir(options.StateDir, 0o700))
	return root, options
}

// atEachLevel runs a test in a layout for each level.
func atEachLevel(t *testing.T, test func(t *testing.T, root string, options Options)) {
	for _, level := range []Level{Full, Basic} {
		t.Run(string(level), func(t *testing.T) {
			root, options := layout(t)
			options.Isolation = level
			test(t, root, options)
		})
	}
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	must.OK(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must.OK(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

// shell is a confined bash that stands where the runtime would.
type shell struct {
	*Process
	t   testing.TB
	cmd *exec.Cmd
	in  io.Writer
	out *bufio.Reader
}

func startShell(t testing.TB, options Options, program Program) *shell {
	t.Helper()
	jail, err := NewJail(options)
	must.OK(t, err)
	program.Path = "/bin/bash"
	process, err := jail.Launch(program)
	must.OK(t, err)
	cmd := command(process)
	cmd.Stderr = os.Stderr
	s := &shell{Process: process, t: t, cmd: cmd, in: must.Get(cmd.StdinPipe()), out: bufio.NewReader(must.Get(cmd.StdoutPipe()))}
	must.OK(t, cmd.Start())
	t.Cleanup(func() {
		must.OK(t, process.Close())
		_ = cmd.Wait() // It reports the kill.
	})
	// Job control gives each command a process group, as the runtime does.
	s.succeeds("set -m")
	return s
}

// run returns what a script printed, and whether it succeeded.
func (s *shell) run(script string) (string, bool) {
	s.t.Helper()
	_, err := fmt.Fprintf(s.in, "{ %s\n} 2>&1 </dev/null; printf '\\0%%d\\0' $?\n", script)
	must.OK(s.t, err)
	output, err := s.out.ReadString(0)
	must.OK(s.t, err)
	status, err := s.out.ReadString(0)
	must.OK(s.t, err)
	return strings.TrimSpace(strings.TrimSuffix(output, "\x00")), status == "0\x00"
}

func (s *shell) succeeds(script string) string {
	s.t.Helper()
	output, ok := s.run(script)
	if !ok {
		s.t.Errorf("%s failed: %s", script, output)
	}
	return output
}

// denial is how either level refuses. At Full, what is not granted is not there.
var denial = regexp.MustCompile(`(?i)permission denied|not permitted|cross-device|read-only file|no such (file|process)|nonexistent|refused`)

func (s *shell) isDenied(script string) {
	s.t.Helper()
	output, ok := s.run("(export LC_ALL=C; " + script + ")")
	if ok || !denial.MatchString(output) {
		s.t.Errorf("%s was not denied: %s", script, output)
	}
}

func (s *shell) sweep() []string {
	s.t.Helper()
	return must.Value(s.Sweep(s.t.Context()))(s.t)
}

// descendants lists the processes below one, by the IDs that the host sees.
func descendants(pid int) (all []int) {
	pids, _ := children(pid) // One that has ended has none.
	for _, child := range pids {
		all = append(append(all, child), descendants(child)...)
	}
	return all
}

package gitdir_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	if len(os.Args) == 5 && (crash(os.Args[1]) == hostAlone || crash(os.Args[1]) == everything) {
		crash(os.Args[1]).after(os.Args[2], sandbox.Level(os.Args[3]), os.Args[4])
	}
	os.Exit(m.Run())
}

// aPerson has a name, an ignore file, and a repository with two commits.
const aPerson = `
mkdir -p ../home ../state src; echo .env >~/.ignore
printf '[user]\nname=Dev\nemail=dev@example.invalid\n[core]\nexcludesFile=~/.ignore\n[init]\ndefaultBranch=main\n[protocol "file"]\nallow=always\n' >~/.gitconfig
git init -q --template= $INIT; mkdir .git/hooks
echo a >src/a; echo top >top; git add -A; git commit -qm first; echo b >src/b; git add -A; git commit -qm second`

// helpers are shell functions for both sides. A payload leaves ../ran.
const helpers = `
payload() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch %s/ran\n' "$ROOT" >"$1"; chmod +x "$1"; }
commit() { echo "$1" >"$1"; git add -A; git commit -qm "$1"; }
is() { test "$1" = "$2" || { echo "got '$1', want '$2'"; return 1; }; }
subject() { git log -1 --format=%s "$@"; }
clean() { is "$(git status --porcelain)" ""; }
submodule() { git init -q "$ROOT/lib"; (cd "$ROOT/lib"; commit lib); git submodule -q add "$ROOT/lib" libs/sub; git commit -qm sub; }
`

// searchPath is read before any test changes the host's.
var searchPath = "PATH=" + os.Getenv("PATH")

// world is a person's machine.
type world struct {
	testing.TB
	root  string
	level sandbox.Level
}

func newWorld(t testing.TB, level sandbox.Level, setup string) world {
	w := world{t, must.Value(filepath.EvalSymlinks(t.TempDir()))(t), level}
	t.Setenv("HOME", w.root+"/home")
	t.Setenv("XDG_CONFIG_HOME", "")
	must.OK(t, os.Mkdir(w.root+"/repo", 0o755))
	t.Cleanup(func() { must.OK(t, files.RemoveTree(w.root)) })
	w.person(aPerson)
	w.person(setup)
	return w
}

func atEachLevel(t *testing.T, setup string, test func(w world)) {
	for _, level := range []sandbox.Level{sandbox.Full, sandbox.Basic} {
		t.Run(string(level), func(t *testing.T) { test(newWorld(t, level, setup)) })
	}
}

// person runs a script in the repository, outside the sandbox. All of it must succeed.
func (w world) person(script string) {
	w.Helper()
	cmd := exec.Command("/bin/bash", "-ec", helpers+script)
	cmd.Dir, cmd.Env = w.root+"/repo", []string{searchPath, "HOME=" + w.root + "/home", "ROOT=" + w.root, "GIT_EDITOR=true"}
	if out, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("the person ran: %s\n%v: %s", script, err, out)
	}
}

// agent is a sandbox with a shell where the runtime would be.
type agent struct {
	world
	process *sandbox.Process
	in      io.Writer
	out     *bufio.Reader
}

func launch(root, workspace string, level sandbox.Level) (*agent, *exec.Cmd) {
	jail := must.Get(sandbox.NewJail(sandbox.Options{Workspace: filepath.Join(root, "repo", workspace), StateDir: root + "/state", Isolation: level}))
	process := must.Get(jail.Launch(sandbox.Program{Path: "/bin/bash", Env: []string{"ROOT=" + root, "GIT_EDITOR=true", searchPath}}))
	cmd := exec.Command(process.Path, process.Args...)
	cmd.Env, cmd.Stderr = process.Env, os.Stderr
	a := &agent{process: process, in: must.Get(cmd.StdinPipe()), out: bufio.NewReader(must.Get(cmd.StdoutPipe()))}
	must.Do(cmd.Start())
	must.Get(process.Started())
	return a, cmd
}

func (w world) start(workspace string) *agent {
	a, cmd := launch(w.root, cmp.Or(workspace, "."), w.level)
	a.world = w
	w.Cleanup(func() {
		must.OK(w, a.process.Close())
		_ = cmd.Wait() // It reports the kill.
	})
	return a
}

func (a *agent) shell(script string) (output string, ok bool) {
	must.Get(fmt.Fprintf(a.in, "(%s%s\n) 2>&1 </dev/null; printf '\\0%%d\\0' $?\n", helpers, script))
	return must.Get(a.out.ReadString(0)), must.Get(a.out.ReadString(0)) == "0\x00"
}

// tries runs a tool, which may fail.
func (a *agent) tries(script string) (output string, ok bool) {
	a.Helper()
	must.OK(a, a.process.BeforeWrite(a.Context(), func(notice string) { a.Errorf("it waited: %s", notice) }))
	return a.shell(script)
}

// runs runs a tool, all of which must succeed.
func (a *agent) runs(script string) *agent {
	a.Helper()
	if output, ok := a.tries("set -e\n" + script); !ok {
		a.Fatalf("the agent ran: %s\n%s", script, output)
	}
	return a
}

// ends ends the turn, and returns what the person is told.
func (a *agent) ends() string {
	a.Helper()
	must.Value(a.process.Sweep(a.Context()))(a)
	return strings.Join(must.Value(a.process.AfterTurn())(a), "\n")
}

func (a *agent) endsQuietly() {
	a.Helper()
	must.Equal(a, "the notices", a.ends(), "")
}

// crash says what dies: the host, or its supervisor too, as when the power fails.
type crash string

const (
	hostAlone  crash = "crash-host"
	everything crash = "crash-everything"
)

// crashes has a host of its own run a tool, and die before the turn ends.
func (w world) crashes(c crash, script string) {
	w.Helper()
	cmd := exec.Command("/proc/self/exe", string(c), w.root, string(w.level), script)
	if out, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("%v: %s", err, out)
	}
}

func (c crash) after(root string, level sandbox.Level, script string) {
	a, supervisor := launch(root, ".", level)
	must.Do(a.process.BeforeWrite(context.Background(), nil))
	a.shell(script)
	if c == everything {
		must.Do(supervisor.Process.Kill())
	}
	os.Exit(0)
}

package sandbox

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// strays detaches processes in every way that a shell can.
const strays = `set +m; exec 3>&1
	sleep 600 &
	(sleep 600 &)
	echo $(setsid -f sh -c 'exec sleep 600 >&3')
	echo $(bash -c 'trap "" TERM HUP; exec >&3; (sleep 600; :); :' &)
	sleep 600 & kill -STOP $!
	disown -a 2>/dev/null`

// startStrays returns a shell, and all the processes that it has started.
func startStrays(t *testing.T, options Options) (*shell, []int) {
	sh := startShell(t, options, Program{})
	sh.succeeds(strays)
	program := sh.PID()
	pids := slices.DeleteFunc(descendants(firstChild(sh.cmd.Process.Pid)), func(pid int) bool { return pid == program })
	if len(pids) < 5 {
		t.Fatalf("started %v", pids)
	}
	return sh, pids
}

func wantDead(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if !dead(pid) {
			t.Errorf("process %d lives", pid)
		}
	}
}

func TestSweepKillsAllButTheProgram(t *testing.T) {
	atEachLevel(t, func(t *testing.T, _ string, options Options) {
		sh, pids := startStrays(t, options)
		must.Contain(t, strings.Join(sh.sweep(), " "), "sleep")
		wantDead(t, pids...)
		must.Equal(t, "the warden's children", must.Get(children(firstChild(sh.cmd.Process.Pid))), []int{sh.PID()})
		must.Equal(t, "what a second sweep finds", len(sh.sweep()), 0)
		sh.succeeds("true")
	})
}

func TestSweepOutrunsForks(t *testing.T) {
	atEachLevel(t, func(t *testing.T, _ string, options Options) {
		sh := startShell(t, options, Program{})
		for range 10 {
			// Each process forks its successor, in a new session or not, and exits. All
			// inherit the lock, so it is free only when the last is gone.
			for _, hop := range []string{"", "setsid;"} {
				sh.succeeds(`flock -s lock perl -MPOSIX -e 'for (1..20000) { exit if fork; ` + hop + ` }'`)
			}
			sh.sweep()
			sh.succeeds("flock -n lock true")
		}
	})
}

func TestEverythingEndsWithTheProgram(t *testing.T) {
	atEachLevel(t, func(t *testing.T, _ string, options Options) {
		sh, pids := startStrays(t, options)
		_, err := io.WriteString(sh.in, "exit 7\n")
		must.OK(t, err)
		<-sh.Done()
		wantDead(t, pids...)
		if _, err := sh.Sweep(t.Context()); !errors.Is(err, ErrEnded) {
			t.Errorf("Sweep: %v", err)
		}
		if err := sh.cmd.Wait(); sh.cmd.ProcessState.ExitCode() != 7 {
			t.Errorf("got %v, want the program's status", err)
		}
	})
}

func TestCloseKillsEverything(t *testing.T) {
	atEachLevel(t, func(t *testing.T, _ string, options Options) {
		sh, pids := startStrays(t, options)
		pids = append(pids, sh.PID())
		must.OK(t, unix.Kill(sh.PID(), unix.SIGSTOP))
		must.OK(t, sh.Close())
		wantDead(t, pids...)
		must.Equal(t, "whether TMPDIR is gone", unix.Access(sh.Temp(), unix.F_OK), error(unix.ENOENT))
	})
}

func TestEverythingEndsWithAKilledHost(t *testing.T) {
	atEachLevel(t, func(t *testing.T, root string, options Options) {
		host := exec.Command(self, string(options.Isolation))
		host.Env = append(os.Environ(), hostVariable+"="+root)
		host.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		out := bufio.NewReader(must.Get(host.StdoutPipe()))
		must.OK(t, host.Start())
		if line := must.Get(out.ReadString('\n')); line != "started\n" {
			t.Fatalf("the tool said %q", line)
		}
		must.OK(t, unix.Kill(-host.Process.Pid, unix.SIGKILL))
		// Every tool holds this pipe, so it ends only when all of them have.
		late := time.AfterFunc(time.Minute, func() { panic("tools outlived the host") })
		defer late.Stop()
		must.Get(io.ReadAll(out))
		_ = host.Wait() // It reports the kill.
	})
}

func TestEverythingEndsWithAKilledSupervisor(t *testing.T) {
	atEachLevel(t, func(t *testing.T, _ string, options Options) {
		sh, pids := startStrays(t, options)
		must.OK(t, sh.cmd.Process.Kill())
		must.Receive(t, "the end", sh.Done())
		must.Eventually(t, "all are dead", func() bool { return !slices.ContainsFunc(pids, func(pid int) bool { return !dead(pid) }) })
	})
}

func TestEverythingEndsWithAKilledWarden(t *testing.T) {
	atEachLevel(t, func(t *testing.T, _ string, options Options) {
		sh, pids := startStrays(t, options)
		must.OK(t, unix.Kill(firstChild(sh.cmd.Process.Pid), unix.SIGKILL))
		must.Receive(t, "the end", sh.Done())
		wantDead(t, pids...)
	})
}

func TestChildrenAreFoundWithoutTheKernelsList(t *testing.T) {
	_, options := layout(t)
	sh, _ := startStrays(t, options)
	for _, pid := range []int{firstChild(sh.cmd.Process.Pid), sh.PID()} {
		must.Equal(t, "the children", must.Get(searchChildren(pid)), slices.Sorted(slices.Values(must.Get(children(pid)))))
	}
}

func TestAProgramThatCannotStartSaysWhy(t *testing.T) {
	root, options := layout(t)
	process := must.Get(must.Get(NewJail(options)).Launch(Program{Path: write(t, root+"/broken", "not a program")}))
	output, err := command(process).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "exec format error") {
		t.Errorf("got %v: %s", err, output)
	}
	must.OK(t, process.Close())
}

func TestAProcessThatNeverStarts(t *testing.T) {
	_, options := layout(t)
	process := must.Get(must.Get(NewJail(options)).Launch(Program{Path: "/bin/true"}))
	// A caller that is not a child of the host is told nothing.
	stranger := must.Get(net.Dial("unix", process.Args[1]))
	if told := must.Get(io.ReadAll(stranger)); len(told) != 0 {
		t.Errorf("a stranger was told %s", told)
	}
	must.OK(t, stranger.Close())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := process.Sweep(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Sweep: %v", err)
	}
	must.OK(t, process.Close())
	must.OK(t, process.Close())
}

func TestOrphansAreReapedButCommandsKeepTheirStatus(t *testing.T) {
	// A subreaper is handed orphans just as PID 1 is.
	must.OK(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	defer func() { must.OK(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)) }()
	go reapOrphans(t.Context(), 200*time.Millisecond)
	for range 20 {
		must.OK(t, exec.Command("sh", "-c", "true &").Run())
	}
	for deadline := time.Now().Add(time.Minute); len(must.Get(children(os.Getpid()))) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("zombies remain")
		}
	}
}

func TestAProgramThatIsNotVerifiedDoesNotRun(t *testing.T) {
	_, options := layout(t)
	process := must.Get(must.Get(NewJail(options)).Launch(Program{Path: "/bin/echo", Verified: func() error { return io.ErrNoProgress }}))
	output, _ := command(process).Output()
	must.OK(t, process.Close())
	_, err := process.Started()
	must.Equal(t, "the cause", err, io.ErrNoProgress)
	must.Equal(t, "the output", string(output), "")
}

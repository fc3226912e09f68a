//go:build browser

package observe

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestThePageTellsOfACrash(t *testing.T) {
	const long = "Run the long job"
	s := harness.Start(t, plans(map[string][]scripted.Reply{long: {scripted.Bash("touch begun; sleep 600")}}))
	p := open(t, s)
	s.Ask("Say hello")
	message := stack.Message{ID: uuid.New(), Text: long}
	s.Begin(message)
	p.await(newest+".call.busy", "running", "sleep 600")
	must.Eventually(t, "the job to begin", func() bool { return exists(filepath.Join(s.Workspace, "begun")) })
	s.Kill()
	p.await("#alarms", "It was lost: the host exited (signal: killed)")
	p.requireNoGreen()

	must.OK(t, s.Replace(t.Context()))
	harness.Refused(t, <-s.Begin(message), wire.CodeTurnInterrupted)
	p.do("Page.reload", nil)
	p.awaitRefresh()
	p.await("#conversation > :nth-child(1)", "started, with the history")
	p.await("#conversation > .alarm:nth-child(2)", "was lost: the host exited (signal: killed)")
	p.await("#conversation > .alarm:nth-child(3)", long, "interrupted", "may have run")
	p.await("#conversation > .good:nth-child(4)", "Say hello", answer)
	must.Equal(t, "the turns, and those not run", p.text(".turn > header .pill, #queue"), "\ninterrupted\ncompleted")
	must.Equal(t, "whether anything reads refused", strings.Contains(p.text("#conversation, #machines"), "refused"), false)
	p.press(newest, "Changes")
	p.await(newest+".diff", "b/begun")
	p.look("crash")

	undo := func() { output(t, agentctl(t.Context(), "undo", "--dir", string(s.Dir))) }
	undo()
	p.await(newest+".ending", "Its changes were undone.")
	must.Equal(t, "the turns after an undo", p.text(".turn > header .pill"), "interrupted\nundone\ncompleted")
	p.look("undone")
	undo()
	p.await(newest+".ending", "agentctl undo")
	must.Equal(t, "the turns after a second undo", p.text(".turn > header .pill"), "interrupted\ncompleted")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestThePageGivesTheRemedyForARevocation(t *testing.T) {
	s := harness.Start(t, plans(nil))
	p := open(t, s)
	s.Ask(prompt)
	p.await("#machines .good", "current")
	must.OK(t, s.Revoke(owners.Lease))
	p.await("#state.alarm", "revoked")
	p.await("#alarms", "lease", "stop agentctl dev and start it again")
	must.Equal(t, "the lines", p.text(".lines dt"), "revoked")
	p.requireNoGreen()
	p.look("revoked")

	harness.Refused(t, <-s.Begin(stack.Message{Text: prompt}), wire.CodePlacementNotReady)
	p.press("#machines", "registration")
	p.await("svg.chosen .lit", "revoked")
	p.requireNoGreen()
	must.OK(t, s.Replace(t.Context()))
	p.await("#state.good", "ready")
	p.await(".host-event.alarm", "was replaced. It had lost its authority: lease")
}

func TestThePageIsNotGreenWhileTheHostIsFrozen(t *testing.T) {
	s := harness.Start(t, plans(nil), func(o *stack.Options) { o.Silence = time.Hour })
	p := open(t, s)
	must.OK(t, s.Host().Signal(syscall.SIGSTOP))
	p.await("#state.alarm", "unresponsive")
	p.await("#alarms", "the host does not report its state")
	p.requireNoGreen()
	must.OK(t, s.Host().Signal(syscall.SIGCONT))
	p.await("#state.good", "ready")
}

func TestThePageSaysWhyHostsFailToStart(t *testing.T) {
	s := harness.Open(t, nil, harness.Setting("Timeouts__Poll", "soon"))
	p := visit(t, inspect(t, s))
	for range 3 {
		if s.Replace(t.Context()) == nil {
			t.Fatal("a host started with a bad setting")
		}
	}
	p.await(".host-event.alarm", "3 hosts failed to start", "Timeouts:Poll")
	p.await("#state.alarm", "failing")
	p.await("#alarms", "Timeouts:Poll")
	p.requireNoGreen()
	p.look("failing")
}

func TestThePageTellsOfAnAgentctlThatIsFrozenOrKilled(t *testing.T) {
	dir, workspace := stack.Dir(t.TempDir()), t.TempDir()
	start := func() *os.Process {
		must.OK(t, os.RemoveAll(dir.DevFile()))
		dev := agentctl(context.Background(), "dev", "--dir", string(dir), "--workspace", workspace)
		bin := t.TempDir()
		must.OK(t, os.Symlink(must.Get(harness.Agenthost()), filepath.Join(bin, "agenthost")))
		dev.Env, dev.Stderr = append(os.Environ(), "XDG_CONFIG_HOME="+t.TempDir(), "PATH="+bin+":"+os.Getenv("PATH")), t.Output()
		must.OK(t, dev.Start())
		t.Cleanup(func() {
			// These fail for the one that was killed.
			_, _, _ = dev.Process.Signal(syscall.SIGTERM), dev.Process.Signal(syscall.SIGCONT), dev.Wait()
		})
		must.Eventually(t, "a host", func() bool { return exists(dir.DevFile()) })
		return dev.Process
	}
	dev := start()
	output(t, agentctl(t.Context(), "send", "--dir", string(dir), "Say hello"))
	p := visit(t, inspectDir(t, dir))
	p.await("#state.good", "ready")

	must.OK(t, dev.Signal(syscall.SIGSTOP))
	p.await("#state.alarm", "no answer")
	p.await("#alarms", "the agentctl that runs the session does not answer")
	p.await(newest, "Say hello")
	p.requireNoGreen()
	p.look("frozen")
	must.OK(t, dev.Signal(syscall.SIGCONT))
	p.await("#state.good", "ready")

	must.OK(t, dev.Kill())
	p.await("#state", "stopped")
	p.await("#alarms", "was killed", "The conversation is kept")
	p.await("#conversation > .alarm:first-child", "ended unseen")
	p.requireNoGreen()
	start()
	p.await("#state.good", "ready")
	p.do("Page.reload", nil)
	p.await("#conversation > .alarm:nth-child(2)", "ended unseen")
}

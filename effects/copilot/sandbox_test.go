package copilot_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/agenthost/agenthost/effects/copilot"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestTheModelIsToldTheTruth(t *testing.T) {
	t.Parallel()
	untrue := regexp.MustCompile(".{40}(not\\* operating|`apt`|detach: true|outlive the owning|across later turns).{40}")
	r := prepare(t, scripted.Options{})
	for _, c := range []struct {
		id       string
		provider wire.ProviderType
		api      wire.ProviderAPI
	}{
		{scripted.Name, wire.ProviderOpenAI, wire.APICompletions},
		{"gpt-5.4", wire.ProviderOpenAI, wire.APIResponses},
		{"claude-sonnet-4.5", wire.ProviderAnthropic, wire.APICompletions},
	} {
		r.model.ID, r.model.Provider.Type, r.model.Provider.WireAPI = c.id, c.provider, c.api
		r.open().stillWorks()
		told := string(r.lastRequest().Body)
		must.Equal(t, "what "+c.id+" is wrongly told", untrue.FindString(told), "")
		must.Contain(t, told, "Commands run in a sandbox", "part of the system message", "ALWAYS disable pagers")
	}
}

func TestThePersonIsToldWhatTheEndOfATurnKilled(t *testing.T) {
	t.Parallel()
	r := start(t)
	notices := func(steps ...scripted.Reply) (told string) {
		g := &guard{onProgress: func(p native.Progress) {
			if p.Kind == native.Notice {
				told += p.Text
			}
		}}
		r.check(r.try("work", g, scripted.Steps(append(steps, scripted.Say("done"))...)).err)
		return told
	}
	must.Equal(t, "the notice of a tidy turn", notices(scripted.Bash("sleep 0.01")), "")
	must.Contain(t, notices(scripted.Bash(loop+" >/dev/null 2>&1 & "+awaitLoop)), "killed what was still running", "flock")
	must.Contain(t, notices(background("sleep 100", scripted.Args{})), "sleep 100")
}

func TestAFrozenRuntimeDoesNotKeepItsToolsAlive(t *testing.T) {
	t.Parallel()
	r := start(t)
	pid, g, thawed := r.runtime.PID(), &guard{}, make(chan struct{})
	g.onTool = func(_ context.Context, nth int) error {
		if nth == 2 {
			r.check(syscall.Kill(pid, syscall.SIGSTOP))
			g.cancel(errCanceled)
			go func() {
				defer close(thawed)
				// The lock is free once the loop is dead. The runtime must have outlived it.
				if err := errors.Join(exec.Command("flock", r.path("lock"), "true").Run(), syscall.Kill(pid, syscall.SIGCONT)); err != nil {
					t.Error(err)
				}
			}()
		}
		return nil
	}
	o := r.send("work", g, scripted.Steps(scripted.Bash(loop+" >/dev/null 2>&1 & "+awaitLoop), scripted.Bash("true")))
	r.fails(o.err, wire.CodeTurnCanceled, "")
	must.Receive(t, "the thaw", thawed)
	r.stillWorks()
}

func TestAWarmRuntimeThatDiedIsStartedAgain(t *testing.T) {
	t.Parallel()
	r := prepare(t, scripted.Options{})
	r.runtime = copilot.New(r.options)
	defer func() { r.check(r.runtime.Close()) }()
	r.check(r.runtime.Verified(t.Context()))
	r.check(syscall.Kill(r.runtime.PID(), syscall.SIGKILL))
	r.open().stillWorks()
}

func TestAWorkspaceThatIsMadeAgainIsUsed(t *testing.T) {
	t.Parallel()
	r := start(t)
	for _, remove := range []func(string) error{os.RemoveAll, func(path string) error { return os.Rename(path, path+".old") }} {
		r.stillWorks()
		r.check(remove(r.options.Workspace))
		r.check(os.Mkdir(r.options.Workspace, 0o700))
		must.Receive(t, "the loss", r.session.Lost())
		r.resume()
		r.shell("echo new > file")
		must.Equal(t, "the file", r.read("file"), "new\n")
	}
}

func TestLargeOutputDoesNotStay(t *testing.T) {
	t.Parallel()
	r := start(t)
	saved := regexp.MustCompile(`/\S+copilot-tool-output\S+`).FindString(r.shell("seq 100000"))
	huge := strings.Replace(saved, "-output-", "-output-huge-", 1)
	r.shell("truncate -s 1G " + huge + " $TMPDIR/copilot-tool-output-1-1.txt") // The second is a search's.
	must.Equal(t, "the files that stay", must.Get(filepath.Glob(filepath.Dir(saved)+"/*-output-*")), []string{saved})
}

func TestFileToolsReachTheFoldersThatWereOpened(t *testing.T) {
	t.Parallel()
	r := prepare(t, scripted.Options{})
	readable, writable := t.TempDir(), t.TempDir()
	r.options.AllowRead, r.options.AllowWrite = []string{readable}, []string{writable}
	r.check(os.WriteFile(readable+"/note", []byte("reference"), 0o600))
	r.open()
	r.contains(r.ask("read", scripted.View(readable+"/note")).Answer, "reference")
	r.contains(r.ask("write", scripted.Create(readable+"/new", "x")).Answer, string(wire.CodeToolWorkspaceContainmentDenied))
	r.ask("write", scripted.Create(writable+"/new", "made"))
	must.Equal(t, "the new file", string(must.Get(os.ReadFile(writable+"/new"))), "made")
}

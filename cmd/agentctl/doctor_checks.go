package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/cmd/internal/console/remedy"
	"github.com/agenthost/agenthost/cmd/internal/orchestrate/process"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/effects/copilot/install"
	"github.com/agenthost/agenthost/effects/copilot/manifest"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/wire"
)

// checkTimeout bounds a check that waits for another program or a model.
const checkTimeout = 2 * time.Minute

func (*examination) host(ctx context.Context) finding {
	const fix = "Put agenthost beside agentctl, both from the same archive or from `go install ./cmd/agenthost ./cmd/agentctl`."
	path, err := process.FindHost()
	if err != nil {
		return fail(err, fix)
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	said, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return fail(fmt.Errorf("%s --version: %w", path, err), fix)
	}
	// After the program's name comes its release.
	ours := strings.Fields(version())[1]
	if !strings.HasPrefix(string(said), "agenthost "+ours+" ") {
		return finding{warned, fmt.Sprintf("agentctl is %s, but %s is %.200s", ours, path, said), fix}
	}
	return pass("%s, %s", path, ours)
}

func (*examination) runtime(ctx context.Context) finding {
	if _, err := manifest.Pinned(); err != nil {
		return fail(err, "Use Linux on amd64 or arm64.")
	}
	dir, err := install.DefaultDir()
	if err != nil {
		return fail(err, "Set HOME or "+install.EnvDir+".")
	}
	if _, err = manifest.Verify(ctx, dir); err == nil {
		return pass("%s, verified in %s", manifest.RuntimeVersion, dir)
	}
	if _, missing := exec.LookPath("npm"); missing != nil {
		return fail(err, "Install npm and run `agentctl runtime install`, or set "+install.EnvDir+" to a copy of another machine's runtime.")
	}
	return fail(err, "Run `agentctl runtime install`.")
}

func (e *examination) directories(context.Context) finding {
	const fix = "Run in the project's own folder, or name it with --workspace; give --dir a writable folder outside it."
	dir, err := stack.ResolveDir(e.options.Dir, e.options.Workspace)
	if err != nil {
		return fail(err, fix)
	}
	path, err := filepath.Abs(e.options.Workspace)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return fail(fmt.Errorf("the workspace: %w", err), fix)
	}
	if dir.RequireOutside(path) != nil {
		return finding{failed, fmt.Sprintf("the workspace %s contains the state folder %s", path, dir), fix}
	}
	if e.scratch, err = os.MkdirTemp(nearestExisting(string(dir)), ".agentctl-doctor-"); err != nil {
		return fail(fmt.Errorf("the state folder %s: %w", dir, err), fix)
	}
	// The code that confines tools knows which folders it would refuse.
	if _, err := sandbox.NewJail(sandbox.Options{Workspace: path, StateDir: e.scratch, AllowRead: e.options.AllowRead, AllowWrite: e.options.AllowWrite}); err != nil {
		return fail(err, fix)
	}
	if err := stack.RequireConfigOutside(path); err != nil {
		return fail(err, fix)
	}
	if err := unix.Access(path, unix.W_OK); err != nil {
		return finding{warned, fmt.Sprintf("the agent cannot write in %s: %v", path, err), "Make it writable, unless the agent is only to read."}
	}
	return pass("workspace %s\nstate %s", path, dir)
}

// nearestExisting returns path, or the folder in which it would be made.
func nearestExisting(path string) string {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nearestExisting(filepath.Dir(path))
	}
	return path
}

func (e *examination) tools(ctx context.Context) finding {
	const fix = "The runtime needs glibc 2.28 or later and bash, checkpoints need git, and neither its folder nor the state folder may be mounted noexec."
	if len(e.failures) > 0 {
		return finding{verdict: skipped, text: "needs the checks above to pass"}
	}
	answer, err := e.trial(ctx, terms.Model{}, stack.Message{Text: "run: echo $((6 * 7)) > answer && cat answer"})
	switch {
	case err != nil:
		return fail(err, fix)
	case !strings.Contains(answer, "\n42\n"):
		return fail(errors.New(answer), fix)
	}
	return pass("a host ran a shell command for the scripted model")
}

func (e *examination) model(ctx context.Context) finding {
	model := e.options.Model
	switch {
	case model.URL == "":
		return finding{verdict: skipped, text: "give --model-url, --model and --model-key-env to try one"}
	case len(e.failures) > 0:
		return finding{verdict: skipped, text: "needs the checks above to pass"}
	}
	_, err := e.trial(ctx, model, stack.Message{Text: "Reply with the word ok. Use no tool.", ReadOnly: true})
	switch code := wire.CodeOf(err); {
	case err == nil:
		return pass("%s answered at %s", model.Name, model.URL)
	case code == wire.CodeModelRequestFailed || errors.Is(err, context.DeadlineExceeded):
		return fail(err, "Check --model-url, --model, --provider, --wire-api and the key that --model-key-env names.")
	default:
		return fail(err, remedy.For(code).Action)
	}
}

// trial runs one turn as `agentctl run` would, but in folders of its own and with none of the user's limits.
func (e *examination) trial(ctx context.Context, model terms.Model, message stack.Message) (answer string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, fmt.Errorf("no answer in %s: %w", checkTimeout, context.DeadlineExceeded))
	defer cancel()
	folder, err := os.MkdirTemp(e.scratch, "workspace-")
	if err != nil {
		return "", err
	}
	s, err := stack.Start(ctx, stack.Options{
		Dir: folder + ".state", Workspace: folder,
		Terms:    terms.Terms{Model: model, AllowRead: e.options.AllowRead, AllowUnconfined: e.options.AllowUnconfined, Isolation: e.options.Isolation},
		Settings: map[string]string{"AgentHost__Timeouts__Shutdown": "1ms", "AgentHost__Limits__ModelRequestsPerTurn": "8"},
	})
	if err != nil {
		return "", err
	}
	answer, err = s.Send(ctx, message)
	return answer, errors.Join(err, s.Close())
}

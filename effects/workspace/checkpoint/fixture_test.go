package checkpoint

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/spec/testing/must"
)

type ending = func(context.Context) error

// fixture is a workspace with a store, and a person who has a home of their own.
type fixture struct {
	Recorder
	t       testing.TB
	home    string
	notices []string
}

func newFixture(t testing.TB) *fixture {
	top := must.Value(filepath.EvalSymlinks(t.TempDir()))(t)
	t.Cleanup(func() { must.OK(t, files.RemoveTree(top)) })
	w := &fixture{Recorder: Recorder{Store: Store(top + "/state: é/checkpoints"), Workspace: top + "/work"}, t: t, home: top}
	t.Setenv("HOME", top)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_GLOBAL", top+"/.gitconfig")
	must.OK(t, os.Mkdir(w.Workspace, 0o755))
	w.write("../.gitconfig", "[user]\nname = A\nemail = a@example.org\n[protocol \"file\"]\nallow = always\n")
	return w
}

func (w *fixture) write(name, content string) {
	path := filepath.Join(w.Workspace, name)
	must.OK(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must.OK(w.t, os.WriteFile(path, []byte(content), 0o644))
}

func (w *fixture) sh(script string) string {
	w.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = w.Workspace
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (w *fixture) begin() ending {
	w.t.Helper()
	return must.Value(w.Begin(w.t.Context(), uuid.New(), func(notice string) { w.notices = append(w.notices, notice) }))(w.t)
}

func (w *fixture) turn(script string) {
	w.t.Helper()
	end := w.begin()
	w.sh(script)
	must.OK(w.t, end(w.t.Context()))
}

func (w *fixture) last() Checkpoint {
	w.t.Helper()
	return must.Value(w.Store.Find(w.t.Context(), ""))(w.t)
}

func (w *fixture) diff() string {
	w.t.Helper()
	var patch strings.Builder
	must.OK(w.t, w.Store.Diff(w.t.Context(), w.last(), &patch))
	return patch.String()
}

func (w *fixture) undo() Checkpoint {
	w.t.Helper()
	return must.Value(w.Store.Undo(w.t.Context(), "", Refuse))(w.t)
}

// refused returns why an undo failed, which must have changed nothing.
func (w *fixture) refused(conflicts Conflicts) string {
	w.t.Helper()
	before := w.tree()
	_, err := w.Store.Undo(w.t.Context(), "", conflicts)
	if err == nil {
		w.t.Fatal("the undo was not refused")
	}
	must.Equal(w.t, "the workspace after a refusal", w.tree(), before)
	return err.Error()
}

// tree describes every entry but .git, exactly.
func (w *fixture) tree() string {
	w.t.Helper()
	var text strings.Builder
	must.OK(w.t, filepath.WalkDir(w.Workspace, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == gitName && entry.IsDir() {
			return fs.SkipDir
		}
		content, _ := os.Readlink(path)
		if entry.Type().IsRegular() {
			content = string(must.Value(os.ReadFile(path))(w.t))
		}
		fmt.Fprintf(&text, "%q %v %q\n", strings.TrimPrefix(path, w.Workspace), must.Value(entry.Info())(w.t).Mode(), content)
		return nil
	}))
	return text.String()
}

// lower changes a limit for one test.
func lower[T any](t *testing.T, limit *T, to T) {
	was := *limit
	t.Cleanup(func() { *limit = was })
	*limit = to
}

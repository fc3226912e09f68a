package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/effects/workspace/checkpoint"
	"github.com/agenthost/agenthost/spec/testing/must"
)

const uncommittedWork = `
commit() { git init -q; git add .; git -c user.name=A -c user.email=a@example.org commit -qm one; }
printf 'one\r\n' > tracked; commit; printf 'two\r\n' >> tracked; printf '\0\xff' > binary; ln -s tracked link
mkdir -p src/empty nested; echo key > src/private; chmod 600 src/private; cd nested; echo n > file; commit; echo m >> file`

// asPerson runs a script in the workspace, outside the sandbox.
func asPerson(t *testing.T, s *harness.Stack, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = s.Workspace
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func workOf(t *testing.T, s *harness.Stack) string {
	t.Helper()
	return asPerson(t, s, `find . -name .git -prune -o -printf '%p %M %l\n' -type f -exec sha256sum {} \; | sort
		git status --short; git -C nested log --oneline`)
}

func awaitFile(t *testing.T, s *harness.Stack, name string) {
	t.Helper()
	must.Eventually(t, name, func() bool {
		_, err := os.Stat(filepath.Join(s.Workspace, name))
		return err == nil
	})
}

func killIn(t *testing.T, s *harness.Stack, turn <-chan error) {
	t.Helper()
	if s.Kill(); <-turn == nil {
		t.Fatal("the turn outlived its host")
	}
}

func undoLast(t *testing.T, s *harness.Stack) {
	t.Helper()
	must.Eventually(t, "the end of the turn", func() bool {
		_, err := s.Dir.Checkpoints().Undo(t.Context(), "", checkpoint.Refuse)
		if errors.Is(err, checkpoint.ErrBusy) {
			return false
		}
		must.OK(t, err)
		return true
	})
}

func TestUndoRestoresWhatATurnDeleted(t *testing.T) {
	each(t, map[string]sandbox.Level{"the best isolation": "", "basic isolation": sandbox.Basic}, func(t *testing.T, level sandbox.Level) {
		s := harness.Open(t, nil, func(o *stack.Options) { o.Isolation = level })
		asPerson(t, s, uncommittedWork)
		work := workOf(t, s)
		must.OK(t, s.Replace(t.Context()))

		s.Ask("hello")
		if _, err := os.Stat(string(s.Dir.Checkpoints())); err == nil {
			t.Error("a text turn took a checkpoint")
		}
		s.Ask("run: rm -rf ./*")
		asPerson(t, s, "test ! -e tracked; test ! -e nested/file")
		undoLast(t, s)
		must.Equal(t, "the work", workOf(t, s), work)

		turn := s.Begin(message("run: rm -rf ./*; echo agent > tracked; touch deleted; sleep 600"))
		awaitFile(t, s, "deleted")
		killIn(t, s, turn)
		must.Eventually(t, "the killed turn's record", func() bool {
			return len(must.Value(s.Dir.Checkpoints().List(t.Context()))(t)) == 3
		})
		asPerson(t, s, "echo mine > later")
		undoLast(t, s)
		asPerson(t, s, "rm later")
		must.Equal(t, "the work, after a killed host", workOf(t, s), work)
	})
}

func TestTheModelHearsOfAnUndo(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, nil)
	told := func() int {
		s.Ask("hello")
		requests := s.Scripted.Requests()
		return strings.Count(string(requests[len(requests)-1].Body), "removed  made.txt")
	}
	s.Ask("run: touch made.txt")
	undoLast(t, s)
	must.OK(t, s.Replace(t.Context()))
	must.Equal(t, "notes after a restart", told(), 1)
	must.Equal(t, "notes a turn later", told(), 1)

	turn := s.Begin(message("run: touch started; sleep 600"))
	awaitFile(t, s, "started")
	killIn(t, s, turn)
	must.OK(t, s.Replace(t.Context()))
	must.Equal(t, "notes after a rebuild from the journal", told(), 1)
	must.Equal(t, "notes a turn later", told(), 1)
}

func TestConversationsInOneWorkspaceUndoOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	first := harness.Start(t, nil)
	second := harness.Start(t, nil, func(o *stack.Options) { o.Workspace = first.Workspace })
	second.Ask("run: touch earlier")

	release := filepath.Join(first.Workspace, "release")
	long := first.Begin(message("run: touch first; until test -e release; do sleep 0.05; done; rm release"))
	awaitFile(t, first, "first")
	if _, err := second.Dir.Checkpoints().Undo(t.Context(), "", checkpoint.Refuse); !errors.Is(err, checkpoint.ErrBusy) {
		t.Errorf("an undo beside the other's turn: %v", err)
	}
	asked := second.Scripted.Count()
	short := second.Begin(message("run: touch second"))
	must.Eventually(t, "the second's call", func() bool { return second.Scripted.Count() > asked })
	must.OK(t, os.WriteFile(release, nil, 0o600))
	must.OK(t, errors.Join(<-long, <-short))

	for name, s := range map[string]*harness.Stack{"first": first, "second": second} {
		last := must.Value(s.Dir.Checkpoints().Find(t.Context(), ""))(t)
		must.Equal(t, "the files", fmt.Sprint(last.Files()), "[{"+name+" created}]")
	}
}

func TestNothingChangesWithoutACheckpoint(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, nil)
	must.OK(t, os.WriteFile(string(s.Dir.Checkpoints()), nil, 0o600))
	must.Contain(t, s.Ask("run: touch made"), "cannot be recorded for undo", "not a directory")
	asPerson(t, s, "test ! -e made")

	must.OK(t, os.Remove(string(s.Dir.Checkpoints())))
	s.Ask(fmt.Sprintf("run: touch made; ls %s/* > seen", s.Dir.Checkpoints()))
	asPerson(t, s, "test -e made; test -e seen; test ! -s seen")
}

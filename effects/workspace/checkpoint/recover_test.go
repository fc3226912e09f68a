package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// dieIn leaves what a host leaves that dies after a script, with its supervisor.
func (w *fixture) dieIn(script string) {
	must.OK(w.t, w.Store.create())
	at := must.Value(newSite(w.Workspace, nil))(w.t)
	must.Value(w.Store.begin(w.t.Context(), openTurn{uuid.New(), at, os.Getpid()}))(w.t)
	w.sh(script)
	w.Store.touch()
	w.awaitTick()
}

// awaitTick returns once a file's time would be later than the open turn's.
func (w *fixture) awaitTick() {
	w.sh(fmt.Sprintf(`until touch ~/tick; test -n "$(find ~/tick -newercc '%s')"; do :; done`, w.Store.path(openName)))
}

func TestEditsAfterAPowerFailureAreLeftAlone(t *testing.T) {
	w := newFixture(t)
	w.sh("for f in deleted edited both untouched; do echo old > $f; done; mkdir -p d ~/outside; echo old > d/f; echo mine > ~/outside/f")
	w.dieIn("rm -r deleted d; echo turn | tee edited both created")
	w.sh("echo mine | tee both untouched new; mv ~/outside moved")

	must.Equal(t, "the turn's files", fmt.Sprint(w.last().Files()), "[{created created} {d/f deleted} {deleted deleted} {edited modified}]")
	must.Contain(t, w.last().Remarks(), "your own:\n  both\n  moved/f\n  new\n  untouched")
	must.Contain(t, w.undo().Summary(), "your own:\n  both")
	must.Equal(t, "the files", w.sh("grep -r . | sort | xargs"), "both:mine d/f:old deleted:old edited:old moved/f:mine new:mine untouched:mine\n")
}

func TestTheSupervisorRecordsAKilledTurn(t *testing.T) {
	w := newFixture(t)
	w.dieIn("echo 1 > a")
	w.sh("echo 2 > a") // A tool outlives the host's last pulse.
	w.Store.MarkEnd(os.Getpid() + 1)()
	must.Equal(t, "turns recorded for another host", len(must.Value(w.Store.list())(t)), 0)
	w.Store.MarkEnd(os.Getpid())()
	w.sh("echo mine > a")
	must.Contain(t, w.diff(), "+2\n")
	must.Contain(t, w.refused(Refuse), "changed since:\n  a")
}

func TestTheNextTurnRecordsAKilledOneFirst(t *testing.T) {
	w := newFixture(t)
	w.sh("echo 1 > a")
	w.dieIn("rm a")
	w.turn("echo 2 > b")
	all := must.Value(w.Store.List(t.Context()))(t)
	must.Value(w.Store.Undo(t.Context(), all[0].ID.String(), Refuse))(t)
	must.Equal(t, "the files", w.sh("cat a b"), "1\n2\n")
}

func TestAnUndoThatIsCutShortIsFinishedByTheNext(t *testing.T) {
	w := newFixture(t)
	// This git gives out half of the contents the second time that it is asked, which is when they are written.
	w.write("../bin/git", fmt.Sprintf(`#!/bin/sh
		case "$*" in *cat-file*) echo >> %[1]s/runs; if [ $(wc -l < %[1]s/runs) = 2 ]; then %[2]s "$@" | head -c 5000; exit 1; fi; esac
		exec %[2]s "$@"`, w.home, must.Value(newSite(w.Workspace, nil))(t).Git))
	w.sh("chmod +x ~/bin/git; mkdir d; for i in $(seq 10); do head -c 1000 /dev/urandom > d/$i; done; echo 1 > swapped")
	t.Setenv("PATH", w.home+"/bin:"+os.Getenv("PATH"))
	before := w.tree()
	w.turn("rm -r ./*; mkdir swapped; echo 2 | tee swapped/inner new")
	after := w.tree()

	_, err := w.Store.Undo(t.Context(), "", Refuse)
	must.Contain(t, fmt.Sprint(err), "half done")
	w.write(filepath.Join("d", ".agenthost-"+w.last().ID.String()), "what a kill would leave")
	w.undo()
	must.Equal(t, "the workspace", w.tree(), before)
	w.undo()
	must.Equal(t, "the workspace after undoing both halves", w.tree(), after)
}

func TestUndoDoesNotRunBesideATurnThatHasOnlyRead(t *testing.T) {
	w := newFixture(t)
	w.turn("touch a")
	_, leave, err := w.Attend(t.Context(), 0)
	must.OK(t, err)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := w.Store.Undo(impatient, "", Refuse); !errors.Is(err, ErrBusy) {
		t.Errorf("got %v", err)
	}
	leave(true)
	w.undo()

	for _, heard := range []bool{false, true} {
		news, leave, err := w.Attend(t.Context(), 0)
		must.OK(t, err)
		must.Contain(t, news, "removed  a")
		leave(heard)
	}
	must.Equal(t, "notes that are left to tell", w.Store.news().Untold, 0)
}

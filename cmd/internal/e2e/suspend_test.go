package e2e

import (
	"net/http"
	"os"
	"syscall"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func (r rig) suspendAndResume() wire.RecoveryMode {
	r.Helper()
	must.OK(r, r.Suspend(r.Context()))
	must.OK(r, r.Resume(r.Context()))
	return r.Host().RecoveryMode()
}

func TestAnyReadyHostSuspendsAndResumes(t *testing.T) {
	each(t, turnPaths, func(t *testing.T, path option) {
		r, s := start(t, path), story{}
		for _, c := range []struct {
			name    string
			arrange func(rig)
		}{
			{"with no turn yet", func(rig) {}},
			{"after a tool call", func(r rig) { s.add(r, marking("first")) }},
			{"straight after a resume", func(r rig) { r.suspendAndResume() }},
			{"after a failed turn", func(r rig) {
				r.Scripted.SetScript(scripted.Always(scripted.Fail(http.StatusBadRequest, "no")))
				harness.Refused(r, r.send(message("doomed")), wire.CodeModelRequestFailed)
			}},
			{"after its runtime died", func(r rig) { r.killRuntime() }},
			{"with a FIFO and a link in the workspace", func(r rig) {
				must.OK(r, syscall.Mkfifo(r.path("fifo"), 0o600))
				must.OK(r, os.Symlink("fifo", r.path("link")))
			}},
		} {
			r.step(c.name, func(r rig) {
				c.arrange(r)
				must.Equal(r, "the recovery", r.suspendAndResume(), wire.RecoveryNativeCache)
				s.goesOn(r)
			})
		}
		must.Equal(r, "runs of the tool", r.ran("first"), 1)
	})
}

func TestASuspendDrainsWhatWasAdmittedAndAdmitsNothingMore(t *testing.T) {
	t.Parallel()
	r := start(t)
	running, queued, thinking := message("running"), marking("queued"), r.holdModel()
	turns := []<-chan error{r.Begin(running)}
	must.Receive(r, "the model", thinking.reached)
	turns = append(turns, r.Begin(queued))
	r.awaitMachines(1, "turn", "queued")
	suspended := harness.Background(func() error { return r.Suspend(t.Context()) })
	r.awaitMachines(1, "suspension", "draining")
	late := message("late")
	r.fails(r.send(late), wire.CodeSessionSuspended, wire.SentNo)
	harness.Refused(r, r.Host().Client().Ready(t.Context()), wire.CodeHostNotReady)

	thinking.release()
	for _, result := range append(turns, suspended) {
		must.OK(r, must.Receive(r, "the drain", result))
	}
	r.ledgerBalances()
	must.OK(r, r.Resume(t.Context()))
	r.answers(late)
	r.remembers(running.Text, queued.Text, late.Text)
}

func TestASuspendThatFailsLeavesTheHostServing(t *testing.T) {
	t.Parallel()
	r := start(t, harness.Setting("Timeouts__Drain", "200ms"))
	denial := ownerstest.Refuse(http.StatusForbidden, wire.CodeOwnerDenied)
	for _, p := range []point{before(wire.PathSuspendCurrent), before(writeCache), after(writeCache), {ownerstest.Before, wire.PathSuspendCurrent, 2}} {
		r.step(p.String(), func(r rig) {
			r.at(p, func() error { return denial })
			r.forbidden(r.Suspend(r.Context()))
			r.works()
		})
	}
	thinking := r.holdModel()
	turn := r.Begin(message("slow"))
	must.Receive(r, "the model", thinking.reached)
	harness.Refused(r, r.Suspend(t.Context()), wire.CodeDrainDeadlineExceeded)
	thinking.release()
	must.OK(r, must.Receive(r, "the turn", turn))
	must.Equal(r, "the recovery", r.suspendAndResume(), wire.RecoveryNativeCache)
	r.remembers("slow")
}

func TestASuspendIsReplayedAndNeverRepeated(t *testing.T) {
	t.Parallel()
	r := start(t)
	m := message("hello")
	r.answers(m)
	caller, calls := r.Host().Client(), r.record()
	request, err := r.Owners.PrepareSuspend()
	must.OK(r, err)
	first, err := caller.Suspend(t.Context(), request)
	must.OK(r, err)
	must.Equal(r, "the last turn", first.NativeTurn.Admission.MessageID, m.ID)
	replay, err := caller.Suspend(t.Context(), request)
	must.OK(r, err)
	must.Equal(r, "the replay's receipt", encode(r, replay), encode(r, first))
	must.Equal(r, "cache writes", calls.calls(writeCache), 1)
	r.fails(r.send(message("late")), wire.CodeSessionSuspended, wire.SentNo)

	must.OK(r, r.Owners.AbandonSuspend())
	other, err := r.Owners.PrepareSuspend()
	must.OK(r, err)
	harness.Refused(r, second(caller.Suspend(t.Context(), other)), wire.CodeSuspendOperationConflict)
}

func TestAWorkspaceThatChangedWhileSuspendedIsRefusedUntilAccepted(t *testing.T) {
	t.Parallel()
	r, m := start(t), marking("first")
	r.answers(m)
	must.OK(r, r.Suspend(t.Context()))
	must.OK(r, os.WriteFile(r.path("stray"), nil, 0o600))
	must.Contain(r, harness.Refused(r, r.Resume(t.Context()), wire.CodeResumeContentReceiptInvalid).Detail, "changed while it was suspended")
	must.OK(r, r.ResumeAcceptingChanges(t.Context()))
	r.remembers(m.Text)
}

func TestASuspensionOutlastsTheOwnersAndALostCache(t *testing.T) {
	t.Parallel()
	r, m := start(t), marking("first")
	r.answers(m)
	must.OK(r, r.Suspend(t.Context()))
	r = r.reopen()
	r.refuseAll(absent, readCache)
	must.OK(r, r.Resume(t.Context()))
	must.Equal(r, "the recovery", r.Host().RecoveryMode(), wire.RecoveryJournalRebuild)
	r.remembers(m.Text)
	r.rebuilt()
}

func TestAResumeThatIsNotTheSavedOneIsRefused(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.answers(message("first"))
	must.OK(r, r.Suspend(t.Context()))
	denial := ownerstest.Refuse(http.StatusForbidden, wire.CodeOwnerDenied)
	for _, call := range []callName{wire.PathResumeCurrent, readRegistration} {
		r.refuseAll(denial, call)
		r.forbidden(r.Resume(t.Context()))
	}
	rewrite(r, readCache, func(read *wire.MaterialRead) { read.Material.Position++ })
	must.Contain(r, harness.Refused(r, r.Resume(t.Context()), wire.CodeMaterialReadInvalid).Detail, "manifest")
	rewrite(r, wire.PathResumeConfiguration, func(read *wire.MaterialRead) { replaceBytes(read, []byte(`{"other":true}`)) })
	harness.Refused(r, r.Resume(t.Context()), wire.CodeResumeConfigurationChanged)

	r.Owners.Intercept(nil)
	must.OK(r, r.Resume(t.Context()))
	r.remembers("first")
}

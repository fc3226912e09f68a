package e2e

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// children also reports whether the kernel lists any for the process, which it does not once that is gone.
func children(r rig, pid string) (pids []string, listed bool) {
	r.Helper()
	lists, err := filepath.Glob("/proc/" + pid + "/task/*/children")
	must.OK(r, err)
	for _, list := range lists {
		content, _ := os.ReadFile(list) // A thread may have ended since.
		pids = append(pids, strings.Fields(string(content))...)
	}
	return pids, len(lists) > 0
}

// childless requires that a host's runtime be gone already. Its supervisor
// may linger for a moment, since the SDK kills that and reaps it in the background.
func (r rig) childless(host int) {
	r.Helper()
	for deadline := time.Now().Add(must.Patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		supervisors, listed := children(r, strconv.Itoa(host))
		must.Equal(r, "whether the kernel lists children", listed, true)
		if len(supervisors) == 0 {
			return
		}
		for _, pid := range supervisors {
			if left, _ := children(r, pid); left != nil {
				r.Fatalf("processes %v still run under the supervisor", left)
			}
		}
	}
	r.Fatal("the supervisor was never reaped")
}

// runtimePID finds the runtime: below the host, its supervisor and its warden.
func (r rig) runtimePID() (pid int) {
	r.Helper()
	must.Eventually(r, "the runtime runs", func() bool {
		line := []string{strconv.Itoa(r.Host().PID)}
		for range 3 {
			if line, _ = children(r, line[0]); len(line) == 0 {
				return false
			}
		}
		pid = must.Get(strconv.Atoi(line[0]))
		return true
	})
	return pid
}

// killRuntime kills the runtime between two turns.
func (r rig) killRuntime() {
	r.Helper()
	r.shell("true")
	must.OK(r, syscall.Kill(r.runtimePID(), syscall.SIGKILL))
	r.awaitMachines(1, "session", "broken")
}

func TestARuntimeThatDiesMidTurnFailsThatTurnAlone(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.answers(message("first"))
	work := r.endlessShell()
	m := message(work.prompt)
	turn := r.Begin(m)
	must.Receive(r, "the command", work.started)
	next := r.Begin(message("queued"))
	r.awaitMachines(1, "turn", "queued")
	must.OK(r, syscall.Kill(r.runtimePID(), syscall.SIGKILL))
	r.fails(must.Receive(r, "the turn", turn), wire.CodeNativeUnavailable, wire.SentYes)
	must.Receive(r, "the command to end", work.stopped)
	must.OK(r, must.Receive(r, "the queued turn", next))
	r.fails(r.send(m), wire.CodeNativeUnavailable, wire.SentYes)
	r.remembers("first", "queued")
	r.ledgerBalances()
	must.Equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
	r.remembers("first", "queued")
}

func TestARuntimeThatDiesWhileIdleCostsNoTurn(t *testing.T) {
	t.Parallel()
	r, s := start(t), story{}
	s.add(r, marking("first"))
	for range 2 {
		r.killRuntime()
		s.goesOn(r)
	}
	must.Equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
	s.goesOn(r)
	must.Equal(r, "runs of the tool", r.ran("first"), 1)
}

func TestATurnOutlastsFiveSecondCredentialsAndRepeatsNoTool(t *testing.T) {
	t.Parallel()
	const lifetime = 5 * time.Second
	r := start(t, func(o *stack.Options) {
		o.Owners.BearerLifetime, o.Owners.GrantLifetime, o.Owners.CredentialLifetime = lifetime, lifetime, lifetime
	})
	calls := r.record()
	r.answers(message("run: echo long >> runs; sleep 6.5"))
	must.Equal(r, "runs of the tool", r.ran("long"), 1)
	must.Equal(r, "model requests", r.Scripted.Count(), 2)
	must.Equal(r, "whether the credentials were renewed", min(calls.calls(wire.PathSourceRotate), calls.calls(wire.PathModelRedeem)) >= 2, true)
	r.ledgerBalances()
}

func TestAGarbledRenewalIsTriedAgain(t *testing.T) {
	t.Parallel()
	r, again := start(t, func(o *stack.Options) { o.Owners.CredentialLifetime = 6 * time.Second }), newHold()
	r.intercept(func(_ context.Context, p point, call *ownerstest.Call) error {
		switch p {
		case after(wire.PathModelRedeem):
			call.Reply = []byte("<html>")
		case point{ownerstest.After, wire.PathModelRedeem, 2}:
			again.reach()
		}
		return nil
	})
	must.Receive(r, "another attempt", again.reached)
	r.works()
}

func TestAHostThatIsNeverRefreshedStopsWhenItsGrantExpires(t *testing.T) {
	t.Parallel()
	r := start(t, func(o *stack.Options) { o.NoRefresh, o.Owners.GrantLifetime = true, 5*time.Second })
	work := r.endlessShell()
	r.fails(must.Receive(r, "the turn", r.busy(work)), wire.CodeCredentialUnavailable, wire.SentYes)
	must.Receive(r, "the command to end", work.stopped)
}

func TestAnOldHostThatWakesStartsNoToolAndCommitsNothing(t *testing.T) {
	each(t, map[string]point{
		"with its prompt stored":   after(writePrompt),
		"with its tool authorised": {ownerstest.After, wire.PathAuthorize, 2},
		"with its answer in hand":  after(wire.PathTurnObservation),
	}, func(t *testing.T, p point) {
		r := start(t)
		old, frozen, m := r.Host(), newHold(), marking("old")
		r.at(p, func() error {
			defer frozen.reach()
			// The signal is only queued: threads run on until the kernel reports the stop.
			return errors.Join(old.Signal(syscall.SIGSTOP), unix.Waitid(unix.P_PID, old.PID, nil, unix.WSTOPPED|unix.WNOWAIT, nil))
		})
		turn := r.Begin(m)
		must.Receive(r, "the host to freeze", frozen.reached)
		successor, err := r.Spawn()
		must.OK(r, err)
		must.OK(r, successor.Activate(t.Context()))
		r.works()

		runs, requests, calls := r.ran("old"), r.Scripted.Count(), r.record()
		must.OK(r, old.Signal(syscall.SIGCONT))
		r.forbidden(must.Receive(r, "the old host's turn", turn))
		old.Stop()
		must.Equal(r, "runs of the tool", r.ran("old"), runs)
		must.Equal(r, "model requests", r.Scripted.Count(), requests)
		must.Equal(r, "attempts to write", calls.calls(writeAnswer)+calls.calls(writeCache)+calls.calls(wire.PathTurnAccounting), 0)
		r.fails(r.send(m), wire.CodeTurnInterrupted, wire.SentUnknown)
		r.works()
	})
}

// exits requires that the host end by itself, and say why.
func (r rig) exits(host *stack.Host, code wire.Code) {
	r.Helper()
	must.Receive(r, "the host to exit", host.Exited())
	harness.Refused(r, host.Wait(), code)
}

func TestALostExchangeReplyEndsTheHost(t *testing.T) {
	t.Parallel()
	r := open(t)
	host, err := r.Spawn()
	must.OK(r, err)
	r.at(after(wire.PathExchange), func() error { return ownerstest.ErrDrop })
	harness.Refused(r, host.Activate(t.Context()), wire.CodeSourceCredentialUnavailable)
	r.exits(host, wire.CodeSourceCredentialUnavailable)
	r.replace()
	r.works()
}

func TestALostRotationReplyEndsTheHostButALostRequestDoesNot(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.at(before(wire.PathSourceRotate), func() error { return ownerstest.ErrDrop })
	must.OK(r, r.Host().Refresh(t.Context()))
	r.answers(message("first"))

	r.at(after(wire.PathSourceRotate), func() error { return ownerstest.ErrDrop })
	harness.Refused(r, r.Host().Refresh(t.Context()), wire.CodeRefreshCredentialUnavailable)
	r.exits(r.Host(), wire.CodeRefreshCredentialUnavailable)
	r.replace()
	r.remembers("first")
}

func TestALostReplyAtAnyOtherCallOfABootstrapHeals(t *testing.T) {
	t.Parallel()
	r := open(t)
	for _, call := range []callName{wire.PathVerifyPending, wire.PathConsume, wire.PathModelGrant, wire.PathModelRedeem, registerSource, writeConfig} {
		r.step(string(call), func(r rig) {
			calls := r.at(after(call), func() error { return ownerstest.ErrDrop })
			r.replace()
			must.Equal(r, "attempts", calls.calls(call), 2)
			r.works()
		})
	}
}

func TestSIGTERMFinishesTheRunningTurnAndHandsBackTheQueue(t *testing.T) {
	t.Parallel()
	r := start(t, harness.Setting("Timeouts__Shutdown", "1m"))
	running, queued, thinking := marking("running"), message("queued"), r.holdModel()
	turn := r.Begin(running)
	must.Receive(r, "the model", thinking.reached)
	waiting := r.Begin(queued)
	r.awaitMachines(1, "turn", "queued")
	calls := r.record()
	must.OK(r, r.Host().Signal(syscall.SIGTERM))
	r.fails(must.Receive(r, "the queued turn", waiting), wire.CodeShuttingDown, wire.SentNo)
	thinking.release()
	must.OK(r, must.Receive(r, "the running turn", turn))
	must.Equal(r, "the exit status", r.Host().ExitCode(), 0)
	must.Equal(r, "revocations of the observe grant", calls.calls(wire.PathSourceRevoke), 1)
	r.ledgerBalances()

	must.Equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
	r.answers(queued)
	r.remembers(running.Text, queued.Text)
}

func TestSIGTERMAbortsAtItsDeadlineThenSettlesAndStoresTheCache(t *testing.T) {
	each(t, activities, func(t *testing.T, endless func(rig) *activity) {
		r := start(t, harness.Setting("Timeouts__Shutdown", "100ms"))
		r.answers(message("first"))
		work := endless(r)
		turn := r.busy(work)
		r.Host().Stop()
		r.fails(must.Receive(r, "the turn", turn), wire.CodeShuttingDown, wire.SentYes)
		must.Receive(r, "the work to stop", work.stopped)
		must.Equal(r, "the exit status", r.Host().ExitCode(), 0)
		r.ledgerBalances()
		must.Equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
		r.remembers("first")
	})
}

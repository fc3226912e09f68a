package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/stacktest"
	"github.com/agenthost/agenthost/spec/wire"
)

// children also reports whether the kernel lists any for the process, which it does not once that is gone.
func children(r rig, pid string) (pids []string, listed bool) {
	r.Helper()
	lists, err := filepath.Glob("/proc/" + pid + "/task/*/children")
	r.ok(err)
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
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		supervisors, listed := children(r, strconv.Itoa(host))
		equal(r, "whether the kernel lists children", listed, true)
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

// killRuntime kills the idle runtime, which is the parent of every shell.
func (r rig) killRuntime() {
	r.Helper()
	var pid int
	_, err := fmt.Sscan(r.shell("echo $PPID"), &pid)
	r.ok(err)
	r.ok(syscall.Kill(pid, syscall.SIGKILL))
	r.awaitMachines(1, "session", "broken")
}

func TestARuntimeThatDiesMidTurnFailsThatTurnAlone(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.answers(message("first"))
	work := r.endlessShell()
	m := message(work.prompt)
	turn := r.begin(m)
	await(r, "the command", work.started)
	next := r.begin(message("queued"))
	r.awaitMachines(1, "turn", "queued")
	r.ok(syscall.Kill(work.runtimePID, syscall.SIGKILL))
	r.fails(await(r, "the turn", turn), wire.CodeNativeUnavailable, wire.SentYes)
	await(r, "the command to end", work.stopped)
	r.ok(await(r, "the queued turn", next))
	r.fails(r.send(m), wire.CodeNativeUnavailable, wire.SentYes)
	r.remembers("first", "queued")
	r.ledgerBalances()
	equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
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
	equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
	s.goesOn(r)
	equal(r, "runs of the tool", r.ran("first"), 1)
}

func TestATurnOutlastsFiveSecondCredentialsAndRepeatsNoTool(t *testing.T) {
	t.Parallel()
	const lifetime = 5 * time.Second
	r := start(t, func(o *stack.Options) {
		o.Owners.BearerLifetime, o.Owners.GrantLifetime, o.Owners.CredentialLifetime = lifetime, lifetime, lifetime
	})
	calls := r.record()
	r.answers(message("run: echo long >> runs; sleep 6.5"))
	equal(r, "runs of the tool", r.ran("long"), 1)
	equal(r, "model requests", r.Scripted.Count(), 2)
	equal(r, "whether the credentials were renewed", min(calls.calls(wire.PathSourceRotate), calls.calls(wire.PathModelRedeem)) >= 2, true)
	r.ledgerBalances()
}

func TestAGarbledRenewalIsTriedAgain(t *testing.T) {
	t.Parallel()
	r, again := start(t, func(o *stack.Options) { o.Owners.CredentialLifetime = 6 * time.Second }), newHold()
	r.intercept(func(_ context.Context, p point, call *owners.Call) error {
		switch p {
		case after(wire.PathModelRedeem):
			call.Reply = []byte("<html>")
		case point{owners.After, wire.PathModelRedeem, 2}:
			again.reach()
		}
		return nil
	})
	await(r, "another attempt", again.reached)
	r.works()
}

func TestAHostThatIsNeverRefreshedStopsWhenItsGrantExpires(t *testing.T) {
	t.Parallel()
	r := start(t, func(o *stack.Options) { o.NoRefresh, o.Owners.GrantLifetime = true, 5*time.Second })
	work := r.endlessShell()
	r.fails(await(r, "the turn", r.busy(work)), wire.CodeCredentialUnavailable, wire.SentYes)
	await(r, "the command to end", work.stopped)
}

func TestAnOldHostThatWakesStartsNoToolAndCommitsNothing(t *testing.T) {
	each(t, map[string]point{
		"with its prompt stored":   after(writePrompt),
		"with its tool authorised": {owners.After, wire.PathAuthorize, 2},
		"with its answer in hand":  after(wire.PathTurnObservation),
	}, func(t *testing.T, p point) {
		r := start(t)
		old, frozen, m := r.Host(), newHold(), marking("old")
		r.at(p, func() error {
			defer frozen.reach()
			// The signal is only queued: threads run on until the kernel reports the stop.
			return errors.Join(old.Signal(syscall.SIGSTOP), unix.Waitid(unix.P_PID, old.PID, nil, unix.WSTOPPED|unix.WNOWAIT, nil))
		})
		turn := r.begin(m)
		await(r, "the host to freeze", frozen.reached)
		successor, err := r.Spawn()
		r.ok(err)
		r.ok(successor.Activate(t.Context()))
		r.works()

		runs, requests, calls := r.ran("old"), r.Scripted.Count(), r.record()
		r.ok(old.Signal(syscall.SIGCONT))
		r.forbidden(await(r, "the old host's turn", turn))
		old.Stop()
		equal(r, "runs of the tool", r.ran("old"), runs)
		equal(r, "model requests", r.Scripted.Count(), requests)
		equal(r, "attempts to write", calls.calls(writeAnswer)+calls.calls(writeCache)+calls.calls(wire.PathTurnAccounting), 0)
		r.fails(r.send(m), wire.CodeTurnInterrupted, wire.SentUnknown)
		r.works()
	})
}

// exits requires that the host end by itself, and say why.
func (r rig) exits(host *stack.Host, code wire.Code) {
	r.Helper()
	await(r, "the host to exit", host.Exited())
	r.refused(host.Wait(), code)
}

func TestALostExchangeReplyEndsTheHost(t *testing.T) {
	t.Parallel()
	r := open(t)
	host, err := r.Spawn()
	r.ok(err)
	r.at(after(wire.PathExchange), func() error { return owners.ErrDrop })
	r.refused(host.Activate(t.Context()), wire.CodeSourceCredentialUnavailable)
	r.exits(host, wire.CodeSourceCredentialUnavailable)
	r.replace()
	r.works()
}

func TestALostRotationReplyEndsTheHostButALostRequestDoesNot(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.at(before(wire.PathSourceRotate), func() error { return owners.ErrDrop })
	r.ok(r.Host().Refresh(t.Context()))
	r.answers(message("first"))

	r.at(after(wire.PathSourceRotate), func() error { return owners.ErrDrop })
	r.refused(r.Host().Refresh(t.Context()), wire.CodeRefreshCredentialUnavailable)
	r.exits(r.Host(), wire.CodeRefreshCredentialUnavailable)
	r.replace()
	r.remembers("first")
}

func TestALostReplyAtAnyOtherCallOfABootstrapHeals(t *testing.T) {
	t.Parallel()
	r := open(t)
	for _, call := range []callName{wire.PathVerifyPending, wire.PathConsume, wire.PathModelGrant, wire.PathModelRedeem, registerSource, writeConfig} {
		r.step(string(call), func(r rig) {
			calls := r.at(after(call), func() error { return owners.ErrDrop })
			r.replace()
			equal(r, "attempts", calls.calls(call), 2)
			r.works()
		})
	}
}

func TestSIGTERMFinishesTheRunningTurnAndHandsBackTheQueue(t *testing.T) {
	t.Parallel()
	r := start(t, stacktest.Setting("Timeouts__Shutdown", "1m"))
	running, queued, thinking := marking("running"), message("queued"), r.holdModel()
	turn := r.begin(running)
	await(r, "the model", thinking.reached)
	waiting := r.begin(queued)
	r.awaitMachines(1, "turn", "queued")
	calls := r.record()
	r.ok(r.Host().Signal(syscall.SIGTERM))
	r.fails(await(r, "the queued turn", waiting), wire.CodeShuttingDown, wire.SentNo)
	thinking.release()
	r.ok(await(r, "the running turn", turn))
	equal(r, "the exit status", r.Host().ExitCode(), 0)
	equal(r, "revocations of the observe grant", calls.calls(wire.PathSourceRevoke), 1)
	r.ledgerBalances()

	equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
	r.answers(queued)
	r.remembers(running.Text, queued.Text)
}

func TestSIGTERMAbortsAtItsDeadlineThenSettlesAndStoresTheCache(t *testing.T) {
	each(t, activities, func(t *testing.T, endless func(rig) *activity) {
		r := start(t, stacktest.Setting("Timeouts__Shutdown", "100ms"))
		r.answers(message("first"))
		work := endless(r)
		turn := r.busy(work)
		r.Host().Stop()
		r.fails(await(r, "the turn", turn), wire.CodeShuttingDown, wire.SentYes)
		await(r, "the work to stop", work.stopped)
		equal(r, "the exit status", r.Host().ExitCode(), 0)
		r.ledgerBalances()
		equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
		r.remembers("first")
	})
}

package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

var authorities = slices.Sorted(maps.Keys(witnesses))

func (r rig) forbidden(err error) wire.Error {
	r.Helper()
	refusal := wire.AsError(err)
	if refusal == nil || refusal.Code.Status() != http.StatusForbidden {
		r.Fatalf("got %v, want a 403", err)
	}
	return *refusal
}

func TestARevocationIsFinal(t *testing.T) {
	t.Parallel()
	r := open(t)
	for _, authority := range authorities {
		r.step(string(authority), func(r rig) {
			r.replace()
			must.OK(r, r.Revoke(authority))
			first := r.forbidden(r.send(message("hello")))
			must.Equal(r, wire.HeaderSent, first.Sent, wire.SentNo)
			harness.Refused(r, r.Host().Client().Ready(r.Context()), wire.CodeHostNotReady)
			must.OK(r, r.Host().Client().Live(r.Context()))

			calls := r.record()
			r.fails(r.send(message("again")), first.Code, wire.SentNo)
			harness.Refused(r, r.Host().Refresh(r.Context()), first.Code)
			must.Equal(r, "checks after the denial", calls.calls(readPlacement), 0)
		})
	}
	must.Equal(r, "model requests", r.Scripted.Count(), 0)
	must.Equal(r, "the journal", r.texts(), nil)
}

func TestAStoredAnswerIsNotReplayedAfterARevocation(t *testing.T) {
	t.Parallel()
	r := start(t)
	m := message("hello")
	r.answers(m)
	must.OK(r, r.Revoke(owners.Lease))
	must.Equal(r, wire.HeaderSent, r.forbidden(r.send(m)).Sent, wire.SentYes)
}

// turnPoints records a turn with a tool call on a new host.
func (r rig) turnPoints() []point {
	r.Helper()
	r.replace()
	calls := r.record()
	r.answers(marking("recorded"))
	return calls.points()
}

// effects is what the host has done to the world.
type effects struct{ modelRequests, toolRuns, writes int }

// revokeDuringTurn takes an authority at a point of a turn. It returns the effects up to then, and in all.
func (r rig) revokeDuringTurn(authority owners.Authority, p point) (then, total effects) {
	r.Helper()
	r.Owners.Intercept(nil)
	r.replace()
	mark, revoked := uuid.NewString(), make(chan effects, 1)
	var writes atomic.Int64
	sofar := func() effects { return effects{r.Scripted.Count(), r.ran(mark), int(writes.Load())} }
	calls := r.intercept(func(_ context.Context, passing point, call *ownerstest.Call) error {
		if call.Pattern == wire.PatternMaterial && passing.stage == ownerstest.Before {
			writes.Add(1)
		}
		if passing != p {
			return nil
		}
		revoked <- sofar()
		return r.Owners.Revoke(authority)
	})

	m := marking(mark)
	sent, want := r.forbidden(r.send(m)).Sent, wire.SentNo
	if r.sends(m.Text) > 0 {
		want = wire.SentYes
	}
	// A denial in the first check may cut short the look for an earlier host's copy of the message.
	if sent != wire.SentUnknown || calls.calls(wire.PathAuthorize) > 0 {
		must.Equal(r, wire.HeaderSent, sent, want)
	}
	r.ledgerBalances()
	return must.Receive(r, "the revocation", revoked), sofar()
}

func TestNothingHappensAfterARevocationThatLandsBeforeAnyCheckOfATurn(t *testing.T) {
	cases := map[string]owners.Authority{}
	for _, authority := range authorities {
		cases[string(authority)] = authority
	}
	each(t, cases, func(t *testing.T, authority owners.Authority) {
		r := open(t, noPoll)
		for _, p := range r.turnPoints() {
			if p.call == witnesses[authority] && p.stage == ownerstest.Before {
				r.step(p.String(), func(r rig) {
					then, total := r.revokeDuringTurn(authority, p)
					must.Equal(r, "the effects", total, then)
				})
			}
		}
	})
}

func TestTheModelAndTheToolsStopAfterARevocationThatFollowsAnyStepOfATurn(t *testing.T) {
	each(t, turnPaths, func(t *testing.T, path option) {
		r := open(t, noPoll, path)
		// These run beside a check or beside the send, so they have no one place in the turn.
		beside := []callName{wire.PathVerifyAction, wire.PathUsage, acknowledgeUsage, recordOutcome}
		steps := slices.DeleteFunc(r.turnPoints(), func(p point) bool {
			return p.stage == ownerstest.Before || p.call.isCheck() || slices.Contains(beside, p.call)
		})
		for i, p := range steps {
			authority := authorities[i%len(authorities)]
			r.step(fmt.Sprint(authority, " ", p), func(r rig) {
				then, total := r.revokeDuringTurn(authority, p)
				must.Equal(r, "model requests", total.modelRequests, then.modelRequests)
				must.Equal(r, "runs of the tool", total.toolRuns, then.toolRuns)
			})
		}
	})
}

// It is timed, so it does not run beside the others.
func TestLosingTheLeaseStopsRunningWorkWithinTwoSeconds(t *testing.T) {
	for name, endless := range activities {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			work := endless(r)
			turn := r.busy(work)
			must.OK(r, r.Revoke(owners.Lease))
			revoked := time.Now()
			must.Receive(r, "the work to stop", work.stopped)
			if took := time.Since(revoked); took > 2*time.Second {
				t.Errorf("the work went on for %s", took)
			}
			r.fails(must.Receive(r, "the turn", turn), wire.CodePlacementNotReady, wire.SentYes)
			r.ledgerBalances()
		})
	}
}

func TestAnOutageAtAnyCallOfATurnHealsAndRepeatsNothing(t *testing.T) {
	each(t, turnPaths, func(t *testing.T, path option) {
		r := open(t, noPoll, path)
		for _, p := range distinct(r.turnPoints()) {
			if p == after(wire.PathTurnBegin) {
				continue // Orchestrator begins a turn only once, as the next test shows.
			}
			r.step(p.String(), func(r rig) {
				mark := uuid.NewString()
				calls := r.at(p, func() error { return ownerstest.ErrDrop })
				r.answers(marking(mark))
				must.Equal(r, "times that the point was passed", count(calls.points(), p), 1)
				must.Equal(r, "sends", r.sends(marking(mark).Text), 1)
				must.Equal(r, "runs of the tool", r.ran(mark), 1)
				r.ledgerBalances()
			})
		}
	})
}

func TestATurnWhoseAdmissionWasLostIsNeverSent(t *testing.T) {
	t.Parallel()
	r := start(t)
	m := message("hello")
	r.at(after(wire.PathTurnBegin), func() error { return ownerstest.ErrDrop })
	for range 2 {
		r.fails(r.send(m), wire.CodeTurnInterrupted, wire.SentNo)
	}
	must.Equal(r, "model requests", r.Scripted.Count(), 0)
	r.works()
}

func TestNoAnswerIsReturnedUntilEventsIsBack(t *testing.T) {
	each(t, turnPaths, func(t *testing.T, path option) {
		r := start(t, path)
		m, thinking := message("hello"), r.holdModel()
		turn := r.Begin(m)
		must.Receive(r, "the model", thinking.reached)
		must.OK(r, r.Owners.Outage(owners.Events, time.Hour))
		retrying := newHold()
		r.at(point{ownerstest.After, writeAnswer, 3}, func() error { retrying.reach(); return nil })
		thinking.release()
		must.Receive(r, "the host to retry", retrying.reached)
		must.Equal(r, "answers during the outage", len(turn), 0)

		must.OK(r, r.Owners.Outage(owners.Events, 0))
		must.OK(r, must.Receive(r, "the turn", turn))
		r.ledgerBalances()
		r.remembers(m.Text)
	})
}

var impatient = []option{harness.Setting("Timeouts__Outage", "1s"), harness.Setting("Timeouts__PaidOutage", "1s")}

func TestRetriesAreBoundedAndTheHostHealsAfterThem(t *testing.T) {
	t.Parallel()
	r := start(t, impatient...)
	for _, owner := range owners.All() {
		r.step(string(owner), func(r rig) {
			m, calls := message(string(owner)), r.record()
			must.OK(r, r.Owners.Outage(owner, time.Hour))
			harness.Refused(r, r.send(m), wire.CodeOwnerUnavailable)
			if tries := calls.calls(readPlacement); tries > 15 {
				r.Errorf("the host tried %d times in a second", tries)
			}
			must.Equal(r, "sends", r.sends(m.Text), 0)
			must.OK(r, r.Owners.Outage(owner, 0))
			r.answers(m)
		})
	}
}

func TestUnacknowledgedUsageIsNeverSuccessAndHoldsBackTheNextTurn(t *testing.T) {
	each(t, turnPaths, func(t *testing.T, path option) {
		r := start(t, append(impatient, path)...)
		r.refuseAll(ownerstest.Refuse(http.StatusServiceUnavailable, wire.CodeOwnerUnavailable), acknowledgeUsage)
		paid, next := message("paid for"), message("next")
		r.fails(r.send(paid), wire.CodeUsagePersistenceFailed, wire.SentYes)
		r.fails(r.send(next), wire.CodeUsagePersistenceFailed, wire.SentNo)
		must.Equal(r, "model requests", r.Scripted.Count(), 1)

		r.Owners.Intercept(nil)
		r.awaitMachines(0, "usage", "reported")
		r.answers(next)
		r.ledgerBalances()
	})
}

package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/states"
)

func ignoreProgress(Report) {}

func check(t testing.TB, err error) {
	t.Helper()
	if failure, ok := errors.AsType[*Failure](err); ok {
		t.Fatalf("%v\n%s", err, failure.Transcript)
	} else if err != nil {
		t.Fatal(err)
	}
}

func TestQuickScenariosHoldAndReachEveryEdge(t *testing.T) {
	covered := Coverage{}
	for _, scenario := range Scenarios() {
		for _, name := range strings.Fields(scenario.calls) {
			if callID(name) == 0 {
				t.Errorf("%s: the cast has no %s", scenario.Name, name)
			}
		}
		if scenario.Quick {
			report, err := Explore(t.Context(), scenario, ignoreProgress)
			t.Logf("%s: %d states, %d edges", scenario.Name, report.States, report.Edges)
			check(t, err)
			covered.Add(report.Coverage)
		}
	}
	t.Run("coverage", func(t *testing.T) { reachesEveryEdge(t, covered) })
}

func reachesEveryEdge(t *testing.T, covered Coverage) {
	for _, ending := range covered.Missing() {
		t.Errorf("never seen: %v", ending)
	}
	for ending := range covered {
		if !slices.Contains(Endings(), ending) {
			t.Errorf("seen, but thought impossible: %v", ending)
		}
	}
}

// walk visits every state that a scenario can reach with no reduction at all, and each again for every further way to it.
func walk(t *testing.T, scenario Scenario, visit func(key string, w *world)) {
	t.Helper()
	start, err := scenario.world()
	check(t, err)
	known := map[string]bool{}
	for stack := []*world{start}; len(stack) > 0; {
		w := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		key := fmt.Sprint(w.budget.each, w.budget.faults, w.unasked) + string(w.appendKey(nil))
		if visit(key, w); known[key] {
			continue
		}
		known[key] = true
		for _, m := range w.moves(nil) {
			next := w.clone()
			check(t, next.apply(m))
			stack = append(stack, next)
		}
	}
}

func TestReductionsLoseNoRestingState(t *testing.T) {
	for _, scenario := range []Scenario{
		deep("turn", 0, "m1", anyFaults(1, allowances{toolCall: 1})),
		deep("suspend", unbound, "m1 suspend", exactly(allowances{outage: 1})),
	} {
		e, err := newExplorer(scenario)
		check(t, err)
		check(t, e.search(t.Context(), ignoreProgress))
		all, resting := map[string]bool{}, 0
		walk(t, scenario, func(key string, w *world) {
			if !all[key] && atRest(w.moves(nil)) {
				if resting++; !e.seen.has(e.seen.digest(w.appendKey(nil)), &w.reserve) {
					t.Fatalf("%s: the reduced search never reaches %+v", scenario.Name, w.host.Views())
				}
			}
			all[key] = true
		})
		if resting == 0 || e.States >= len(all) {
			t.Errorf("%s: %d of %d states, %d at rest: nothing was compared", scenario.Name, e.States, len(all), resting)
		}
	}
}

// behaviour is every move of a world, with what the host does about it and where that leads.
func behaviour(t *testing.T, w *world) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, m := range w.moves(nil) {
		next, teller := w.clone(), newTeller()
		next.watch = teller.watch
		check(t, next.apply(m))
		all[w.describe(m)] = teller.text.String() + string(next.appendKey(nil))
	}
	return all
}

// If a key left out something that matters, two worlds with that key would part ways at some move.
func TestEqualKeysBehaveAlike(t *testing.T) {
	for _, scenario := range []Scenario{
		quick("turn", unbound, "m1 retry-m1", anyFaults(1, allowances{})),
		quick("approval", unbound|asking, "m1 approve-tool1", exactly(allowances{toolCall: 1})),
		quick("refresh", 0, "refresh refresh-conflict", exactly(allowances{renewal: 1, refusal: 1})),
		quick("resume", suspended, "verify-again activate-again", exactly(allowances{rejectedCache: 1})),
	} {
		first := map[string]map[string]string{}
		walk(t, scenario, func(key string, w *world) {
			if now := behaviour(t, w); first[key] == nil {
				first[key] = now
			} else if !maps.Equal(first[key], now) {
				t.Fatalf("%s: one key, two futures:\n%q\n%q", scenario.Name, first[key], now)
			}
		})
	}
}

// explored searches from a world that was tampered with, so that the innocent core breaks an invariant.
func explored(t *testing.T, tamper func(*world)) (Report, *Failure) {
	t.Helper()
	e, err := newExplorer(deep("tampered", unbound, "m1 m2", exactly(allowances{})))
	check(t, err)
	tamper(e.start)
	failure, ok := errors.AsType[*Failure](e.search(t.Context(), ignoreProgress))
	if !ok {
		t.Fatal("the search found nothing")
	}
	return e.Report, failure
}

func TestCounterExampleIsShortestAndCanBePlayed(t *testing.T) {
	_, failure := explored(t, func(w *world) { w.oracle.tainted = true })
	if text := failure.Transcript; !strings.Contains(failure.Error(), "m1: send prompt starts on a session") || strings.Contains(text, "m2") {
		t.Errorf("want m1 alone, up to its send:\n%s", text)
	}
	text, err := Play(failure.Transcript)
	if err != nil || !strings.HasSuffix(text, "out: m1: send prompt\n") {
		t.Errorf("%v\n%s", err, text)
	}
}

func TestDeadlocksAreCounted(t *testing.T) {
	report, failure := explored(t, func(w *world) { w.oracle.input(*w.setup.request(callID("vouch"))) })
	if !errors.Is(failure, errDeadlock) || report.Deadlocks < 2 {
		t.Errorf("%d deadlocks, and %v", report.Deadlocks, failure)
	}
}

func TestExploreStopsWhenAsked(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	all := Scenarios()
	if _, err := Explore(ctx, all[len(all)-1], func(Report) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

// The oracle's list is its own, so that a slip in the core's cannot hide itself.
func TestOracleAndCoreAgreeOnWhatIsProtected(t *testing.T) {
	for _, chart := range states.Charts() {
		for _, c := range chart.Commands() {
			// These two are done within the core, and the oracle sees them as replies.
			if want := protected.has(c) || c == states.Answer || c == states.Steer; c.Is(fsm.Protected) != want {
				t.Errorf("%v: the core and the oracle differ on whether it is protected", c)
			}
		}
	}
}

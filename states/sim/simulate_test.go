package sim

import (
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/agenthost/agenthost/states"
)

// TestMain fixes rapid's seed; -rapid.seed picks another.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestSimulationsHold(t *testing.T) {
	var faults, replies int
	for seed := range uint64(2000) {
		run, err := Simulate(seed)
		if err != nil {
			t.Logf("seed %d", seed)
		}
		check(t, err)
		faults, replies = faults+run.Faults, replies+run.Replies
	}
	if faults == 0 || replies == 0 {
		t.Errorf("%d faults and %d replies: nothing was tried", faults, replies)
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	story := func(seed uint64) string {
		text, err := Tell(seed)
		check(t, err)
		return text
	}
	for seed := range uint64(20) {
		if first := story(seed); first != story(seed) || first == story(seed+1) {
			t.Fatalf("seed %d does not name one run", seed)
		}
		if text, err := Play(story(seed)); err != nil {
			t.Fatalf("seed %d cannot be played: %v\n%s", seed, err, text)
		}
	}
}

// A host that is cloned before every step, and whose clones are driven elsewhere, must do what one does that never is.
func TestClonesShareNothingAndLoseNothing(t *testing.T) {
	for seed := range uint64(150) {
		s, err := simulate(seed)
		check(t, err)
		start, err := newWorld(s.start.setup, s.start.unasked, s.start.budget)
		check(t, err)
		plain, cloned := start, s.start.clone()
		for i, m := range s.history {
			decoy := cloned
			cloned = cloned.clone()
			if moves := decoy.moves(nil); len(moves) > 0 {
				check(t, decoy.apply(moves[i%len(moves)]))
			}
			if want, got := outputsOf(t, plain, m), outputsOf(t, cloned, m); !reflect.DeepEqual(want, got) || !slices.Equal(plain.appendKey(nil), cloned.appendKey(nil)) {
				t.Fatalf("seed %d, step %d: want %v, got %v", seed, i, want, got)
			}
		}
	}
}

func outputsOf(t *testing.T, w *world, m move) (outputs []states.Output) {
	t.Helper()
	w.watch = func(output states.Output) { outputs = append(outputs, output) }
	check(t, w.apply(m))
	w.watch = func(states.Output) {}
	return outputs
}

// Each draw is the choice of a move and how far a healthy world runs after it, so a failure shrinks to a short story.
func TestAnySequenceOfMovesHoldsAndHeals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		teller := newTeller()
		tell := func(command string) {
			if err := teller.tell(command); err != nil {
				t.Fatalf("%v\n%s", err, teller.text.String())
			}
		}
		tell("given " + setup(rapid.IntRange(0, 1<<len(setupNames)-1).Draw(t, "setup")).String())
		w := teller.world
		t.Repeat(map[string]func(*rapid.T){"move": func(t *rapid.T) {
			asks := rapid.Bool().Draw(t, "asks")
			moves := slices.DeleteFunc(w.moves(nil), func(m move) bool { return asks != (m.verb == verbAsk) })
			if len(moves) > 0 {
				tell(w.describe(moves[rapid.IntRange(0, len(moves)-1).Draw(t, "choice")]))
			}
			for range rapid.IntRange(0, 20).Draw(t, "progress") {
				if m, found := first(w.moves(nil), due); found {
					tell(w.describe(m))
				}
			}
		}})
		for tell("run"); !atRest(w.moves(nil)); tell("run") {
			unanswered, _ := first(w.moves(nil), overdue)
			tell(w.describe(unanswered))
		}
	})
}

func TestBadStoriesAreExplained(t *testing.T) {
	for story, want := range map[string]string{
		"> ask m1":                                 `begins with "given"`,
		"> given rain":                             "neither workflow nor",
		"> given workflow\n> ok m1: check":         "cannot happen now",
		"> given workflow\n> run until m1: answer": "never starts",
	} {
		if _, err := Play(story); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want an error about %q, got %v", story, want, err)
		}
	}
}

// A step is one input to the core. The time includes the world and the oracle.
func BenchmarkSimulate(b *testing.B) {
	steps := 0
	for seed := uint64(0); b.Loop(); seed++ {
		run, err := Simulate(seed)
		check(b, err)
		steps += run.Steps
	}
	b.ReportMetric(float64(steps)/b.Elapsed().Seconds(), "steps/s")
}

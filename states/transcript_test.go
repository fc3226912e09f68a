package states_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/states/sim"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// TestTranscripts plays each story of testdata; sim.Play describes the notation.
// A broken invariant fails the test even with -update.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) { play(t, path) })
	}
}

func play(t *testing.T, path string) {
	story, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	got, err := sim.Play(string(story))
	if err != nil {
		t.Fatalf("%v\n%s", err, got)
	}
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if got != string(story) {
		t.Errorf("the host behaves differently; run with -update and read the diff. It now does this:\n%s", got)
	}
}

// Each pair of brackets is one round trip that the next one waits for.
func TestSerialRoundTrips(t *testing.T) {
	const turn = "> ask m1\n> run\n"
	for _, c := range []struct {
		name, story string
		machines    []string
		want        int
	}{
		{"workflow turn", "> given workflow\n" + turn, []string{"turn", "model"}, 12},
		{"unbound turn", "> given unbound\n" + turn, []string{"turn", "model"}, 9},
		{"tool call", "> given workflow\n> ask m1\n> run until m1.usage1: report usage\n> ask m1.tool1\n> run\n", []string{"tool"}, 2},
	} {
		text, err := sim.Play(c.story)
		if err != nil {
			t.Fatal(err)
		}
		trips := 0
		for line := range strings.Lines(text) {
			for _, machine := range c.machines {
				if strings.HasPrefix(line, "  "+machine+" ") {
					trips += strings.Count(line, "[") - strings.Count(line, "[send prompt]") - strings.Count(line, "[await usage]")
				}
			}
		}
		if trips != c.want {
			t.Errorf("%s: %d round trips to the owners, want %d\n%s", c.name, trips, c.want, text)
		}
	}
}

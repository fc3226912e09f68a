package diagrams_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/fsm/diagram"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/states"
)

var update = flag.Bool("update", false, "rewrite the diagrams from the tables")

var extensions = map[diagram.Format]string{diagram.Mermaid: ".mmd", diagram.DOT: ".dot", diagram.SVG: ".svg"}

func TestCommittedDiagramsMatchTheTables(t *testing.T) {
	const remedy = "run `go test ./spec/diagrams -update`"
	atlas := states.Atlas()
	for format, extension := range extensions {
		leftOver := must.Get(filepath.Glob("*" + extension))
		for _, name := range atlas.Names() {
			file, want := string(name)+extension, must.Get(atlas.Draw(name, format))
			leftOver = slices.DeleteFunc(leftOver, func(f string) bool { return f == file })
			if *update {
				if err := os.WriteFile(file, []byte(want), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if got, _ := os.ReadFile(file); string(got) != want {
				t.Errorf("%s is missing or out of date: %s", file, remedy)
			}
		}
		for _, file := range leftOver {
			t.Errorf("%s belongs to no machine: delete it", file)
		}
	}
}

func TestReadmeShowsEveryDiagram(t *testing.T) {
	readme := string(must.Get(os.ReadFile("README.md")))
	for _, name := range states.Atlas().Names() {
		if !strings.Contains(readme, "("+string(name)+".svg)") {
			t.Errorf("README.md does not show %s.svg", name)
		}
	}
}

func TestEveryMachineIsInTheOverview(t *testing.T) {
	atlas := states.Atlas()
	if got, want := len(atlas.Machines), len(states.Charts()); got != want {
		t.Errorf("the atlas has %d machines, the host %d", got, want)
	}
	for _, chart := range states.Charts() {
		name := chart.Table().Name
		if !slices.ContainsFunc(atlas.Machines, func(m diagram.Machine) bool { return m.Table.Name == name && m.Purpose != "" }) {
			t.Errorf("%s has no purpose in the atlas", name)
		}
		if !slices.ContainsFunc(atlas.Relations, func(r diagram.Relation) bool { return r.From == name || r.To == name }) {
			t.Errorf("%s has no relation in the atlas", name)
		}
	}
}

// Folding must lose no edge and invent none, so each format is read back and unfolded.
func TestEveryFormatHasTheEdgesThatLooplabRuns(t *testing.T) {
	readers := map[diagram.Format]func(string) []string{diagram.Mermaid: mermaidEdges, diagram.DOT: dotEdges, diagram.SVG: svgEdges}
	for _, chart := range states.Charts() {
		var want []string
		for _, m := range matches(`"(\w+)" -> "(\w+)" \[ label = "(\w+)"`, chart.Visualize()) {
			want = append(want, unfold(m[1], m[2], m[3])...)
		}
		slices.Sort(want)
		for format, read := range readers {
			name := chart.Table().Name
			got := read(must.Get(states.Atlas().Draw(name, format)))
			slices.Sort(got)
			if len(got) == 0 || !slices.Equal(got, want) {
				t.Errorf("%s as %s:\n got %q\nwant %q", name, format, got, want)
			}
		}
	}
}

func svgEdges(text string) (edges []string) {
	for _, m := range matches(`data-event="(\w+)" data-from="([\w ]+)" data-to="(\w+)"`, text) {
		edges = append(edges, unfold(m[2], m[3], m[1])...)
	}
	return edges
}

func dotEdges(text string) (edges []string) {
	for _, m := range matches(`"([\w ]+)" -> "(\w+)" \[label="(.*)"`, text) {
		edges = append(edges, unfold(m[1], m[2], events(m[3])...)...)
	}
	return edges
}

func mermaidEdges(text string) (edges []string) {
	nodes := map[string]string{}
	for _, m := range matches(`(n\d+)[(\[{]+"(?:● |any of)?(.*)"`, text) {
		nodes[m[1]] = strings.NewReplacer("<br>", " ", ",", "").Replace(m[2])
	}
	for _, m := range matches(`(n\d+) \S+>\|"(.*)"\| (n\d+)`, text) {
		edges = append(edges, unfold(nodes[m[1]], nodes[m[3]], events(m[2])...)...)
	}
	return edges
}

func events(label string) (names []string) {
	for _, m := range matches(`(\w+) \[(?:`+string(fsm.Guarded+"|"+fsm.Settling+"|"+fsm.Noting)+`)\]`, label) {
		names = append(names, m[1])
	}
	return names
}

func unfold(sources, to string, events ...string) (edges []string) {
	for from := range strings.FieldsSeq(sources) {
		for _, event := range events {
			edges = append(edges, from+" -"+event+"-> "+to)
		}
	}
	return edges
}

func matches(pattern, text string) [][]string {
	return regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
}

package main

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/diagrams"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/states"
)

const folder = "../../../spec/diagrams/"

func TestCommittedDiagramsMatchTheTables(t *testing.T) {
	leftOver := must.Get(fs.Glob(diagrams.Files, "*"))
	for _, g := range graphs() {
		name := string(g.Name)
		source := fmt.Sprintf(`data-source="%x"`, sha256.Sum256(append([]byte(g.DOT()), must.Get(os.ReadFile(folder+"style.css"))...)))
		if drawn(name+".mmd") != g.Mermaid() || drawn(name+".dot") != g.DOT() || !strings.Contains(drawn(name+".svg"), source) {
			t.Errorf("a diagram of %s is missing or out of date: run `go generate ./spec/diagrams`", name)
		}
		leftOver = slices.DeleteFunc(leftOver, func(file string) bool { return strings.HasPrefix(file, name+".") })
	}
	for _, file := range leftOver {
		t.Errorf("%s belongs to no machine: delete it", file)
	}
}

func drawn(file string) string {
	text, _ := diagrams.Files.ReadFile(file)
	return string(text)
}

func TestReadmeShowsEveryDiagram(t *testing.T) {
	readme := string(must.Get(os.ReadFile(folder + "README.md")))
	for _, file := range must.Get(fs.Glob(diagrams.Files, "*.svg")) {
		if !strings.Contains(readme, "("+file+")") {
			t.Errorf("README.md does not show %s", file)
		}
	}
}

func TestEveryMachineHasAPurposeAndAParentThatExists(t *testing.T) {
	for _, chart := range states.Charts() {
		table := chart.Table()
		parent := slices.IndexFunc(states.Charts(), func(c *fsm.Chart) bool { return c.Table().Name == table.Parent })
		if table.Purpose == "" || table.Parent != "" && parent < 0 {
			t.Errorf("%s has no purpose, or its parent %q is no machine", table.Name, table.Parent)
		}
	}
}

// Folding must lose no edge and invent none, so each format is read back and unfolded.
func TestEveryFormatHasTheEdgesThatLooplabRuns(t *testing.T) {
	readers := map[string]func(string) []string{".mmd": mermaidEdges, ".dot": dotEdges, ".svg": svgEdges}
	for _, chart := range append(states.Charts(), orchestrate.Chart, mcp.Chart) {
		var want []string
		for _, m := range matches(`"(\w+)" -> "(\w+)" \[ label = "(\w+)"`, chart.Visualize()) {
			want = append(want, unfold(m[1], m[2], m[3])...)
		}
		slices.Sort(want)
		for format, read := range readers {
			name := chart.Table().Name
			got := read(drawn(string(name) + format))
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
	for _, m := range matches(`"([\w ]+)" -> "(\w+)" \[label="([^"]*)"`, text) {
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
	for _, m := range matches(`(\w+) \[(?:`+string(fsm.Guarded+"|"+fsm.Recording+"|"+fsm.Settling+"|"+fsm.Noting)+`)\]`, label) {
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

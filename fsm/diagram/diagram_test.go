package diagram

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/agenthost/agenthost/fsm"
)

func door(purpose string) Atlas {
	unlock := [][]fsm.Step{{{Name: "look"}, {Name: "listen"}}, {{Name: "turn key", Protected: true}}}
	return Atlas{Machines: []Machine{{Purpose: purpose, Table: fsm.Table{Name: "door", Initial: "shut", Rows: []fsm.Row{
		{From: []string{"shut"}, On: "unlock", To: "open", Class: fsm.Guarded, Stages: unlock},
		{From: []string{"shut"}, On: "push", To: "open", Class: fsm.Noting},
		{From: []string{"shut", "open"}, On: "remove", To: "gone", Class: fsm.Settling},
	}}}}}
}

func TestDrawShowsCommandsClassesAndFolds(t *testing.T) {
	for format, wants := range map[Format][]string{
		Mermaid: {
			`n0 -->|"unlock [guarded]<br>look + listen → ◆turn key<br>— or —<br>push [noting]"| n1`,
			`n3{{"any of<br>shut, open"}}`, `n3 -.->|"remove [settling]"| n2`, `n2[["gone"]]`,
		},
		DOT: {
			`"shut" -> "open" [label=" unlock [guarded]\l look + listen → ◆turn key\l — or —\l push [noting]\l"];`,
			`"shut open" -> "gone" [label=" remove [settling]\l", style=dashed];`,
		},
		SVG: {
			`>look + listen → <tspan class="protected">◆turn key</tspan><`, `class="tag guarded"`,
			`data-state="shut"`, `data-event="remove" data-from="shut open" data-to="gone"`,
		},
	} {
		got, err := door("Opens.").Draw("door", format)
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Errorf("%s (error %v) lacks %s:\n%s", format, err, want, got)
			}
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const purpose = `<b>"a"&\</b>`
	svg, _ := door(purpose).Draw("door", SVG)
	var parsed struct {
		Text []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(svg), &parsed); err != nil || !slices.Contains(parsed.Text, purpose) {
		t.Errorf("the SVG's text is %q, error %v", parsed.Text, err)
	}
	for format, want := range map[Format]string{Mermaid: `#lt;b#gt;#quot;a#quot;#amp;\#lt;/b#gt;`, DOT: `<b>\"a\"&\\</b>`} {
		if got, _ := door(purpose).Draw(Overview, format); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s:\n%s", format, want, got)
		}
	}
}

func TestDrawNamesWhatIsWrong(t *testing.T) {
	atlas := door("Opens.")
	atlas.Relations = []Relation{{"door", "faces", "wall"}}
	for _, c := range []struct {
		name   fsm.Name
		format Format
		want   string
	}{
		{"gate", SVG, `no machine "gate": choose one of door`},
		{"door", "png", `no format "png"`},
		{Overview, SVG, `"door" faces "wall"`},
	} {
		if _, err := atlas.Draw(c.name, c.format); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("Draw(%s, %s) = %v, want %s", c.name, c.format, err, c.want)
		}
	}
}

// anyTable generates what fsm.NewChart accepts: no self-edge, and every state reachable.
func anyTable(t *rapid.T) fsm.Table {
	table, states := fsm.Table{Initial: "s0"}, []string{"s0"}
	for i := range rapid.IntRange(1, 10).Draw(t, "rows") {
		from := rapid.SliceOfNDistinct(rapid.SampledFrom(states), 1, min(3, len(states)), rapid.ID).Draw(t, "from")
		to := rapid.SampledFrom(states).Draw(t, "to")
		if slices.Contains(from, to) {
			to = fmt.Sprint("s", len(states))
			states = append(states, to)
		}
		table.Rows = append(table.Rows, fsm.Row{From: from, On: strings.Repeat("event", i+1), To: to, Class: fsm.Noting})
	}
	return table
}

func TestAnyChartIsLaidOutWithoutOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := arrange(machineGraph(Machine{Table: anyTable(t)}), nodeSize, labelSize)
		var boxes []*box
		for _, r := range l.ranks {
			boxes = append(boxes, r.boxes...)
			for _, k := range r.links {
				if k.lower.rank != k.upper.rank+1 {
					t.Fatalf("a line jumps from rank %d to %d", k.upper.rank, k.lower.rank)
				}
			}
		}
		for i, a := range boxes {
			if a.x < a.w/2 || a.x+a.w/2 > l.w || a.y < a.h/2 || a.y+a.h/2 > l.h {
				t.Fatalf("%+v is outside %+v", a, l.size)
			}
			for _, b := range boxes[:i] {
				if 2*abs(a.x-b.x) < a.w+b.w && 2*abs(a.y-b.y) < a.h+b.h {
					t.Fatalf("%+v overlaps %+v", a, b)
				}
			}
		}
	})
}

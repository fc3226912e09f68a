package diagram

import (
	"fmt"
	"testing"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func door(purpose string) fsm.Atlas {
	unlock := [][]fsm.Step{{{Name: "look"}, {Name: "listen"}}, {{Name: "turn key", Protected: true}}}
	return fsm.Atlas{Machines: []fsm.Described{{Purpose: purpose, Table: fsm.Table{Name: "door", Initial: "shut", Rows: []fsm.Row{
		{From: []string{"shut"}, On: "unlock", To: "open", Class: fsm.Guarded, Stages: unlock},
		{From: []string{"shut"}, On: "push", To: "open", Class: fsm.Noting},
		{From: []string{"shut", "open"}, On: "remove", To: "gone", Class: fsm.Settling},
	}}}}}
}

func TestAGraphShowsCommandsClassesAndGroups(t *testing.T) {
	g := must.Get(Graphs(door("Opens.")))[1]
	must.Contain(t, g.Mermaid(),
		`n0 ==>|"unlock [guarded]<br>look + listen → ◆turn key"| n1`, `n0 -->|"push [noting]"| n1`,
		`n3{{"any of<br>shut, open"}}`, `n3 -.->|"remove [settling]"| n2`, `n2[["gone"]]`)
	must.Contain(t, g.DOT(),
		`"shut" -> "open" [label=" unlock [guarded]\l look + listen → ◆turn key\l", style=bold,`,
		`"shut" -> "open" [label=" push [noting]\l",`,
		`"shut open" -> "gone" [label=" remove [settling]\l", style=dashed,`)
}

func TestTextStaysText(t *testing.T) {
	overview := must.Get(Graphs(door(`<b>"a"&\</b>`)))[0]
	must.Contain(t, overview.Mermaid(), `#lt;b#gt;#quot;a#quot;#amp;\#lt;/b#gt;`)
	must.Contain(t, overview.DOT(), `<b>\"a\"&\\</b>`)
}

func TestARelationToNoMachineIsNamed(t *testing.T) {
	atlas := door("Opens.")
	atlas.Relations = []fsm.Relation{{From: "door", Does: "faces", To: "wall"}}
	_, err := Graphs(atlas)
	must.Contain(t, fmt.Sprint(err), `"door" faces "wall"`)
}

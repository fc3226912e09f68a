package diagram

import (
	"testing"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/testing/must"
)

type door struct{ fsm.Machine[string, string] }

func drawn(purpose string) []*Graph {
	look, listen, turnKey := &fsm.Command{Name: "look"}, &fsm.Command{Name: "listen"}, &fsm.Command{Name: "turn key", Traits: fsm.Protected}
	locked := fsm.When("locked", func(fsm.World, *door) bool { return true })
	return Graphs([]*fsm.Chart{fsm.MustChart[door](fsm.Spec[string, string]{
		Name: "door", Purpose: purpose, Many: true, Parent: fsm.Within("house", nil, "standing"),
		Edges: []fsm.Edge[string, string]{
			{From: []string{"shut"}, On: "unlock", To: "open", When: locked, Do: [][]*fsm.Command{{look, listen}, {fsm.If(locked, turnKey)}}},
			{From: []string{"shut"}, On: "push", To: "open"},
			{From: []string{"shut", "open"}, On: "remove", To: "gone", When: fsm.Failed, Class: fsm.Settling},
		},
	})})
}

func TestAGraphShowsGuardsCommandsClassesAndGroups(t *testing.T) {
	g := drawn("Opens.")[1]
	must.Contain(t, g.Mermaid(),
		`n0 ==>|"unlock [guarded]<br>when locked<br>look + listen<br>→ (if locked: ◆turn key)"| n1`, `n0 -->|"push [noting]<br>otherwise"| n1`,
		`n3{{"any of<br>shut, open"}}`, `n3 -.->|"remove [settling]<br>when it failed"| n2`, `n2[["gone"]]`)
	must.Contain(t, g.DOT(),
		`"shut" -> "open" [label=" unlock [guarded]\l when locked\l look + listen\l → (if locked: ◆turn key)\l", style=bold,`,
		`"shut" -> "open" [label=" push [noting]\l otherwise\l",`,
		`"shut open" -> "gone" [label=" remove [settling]\l when it failed\l", style=dashed,`)
}

func TestTextStaysText(t *testing.T) {
	overview := drawn(`<b>"a"&\</b>`)[0]
	must.Contain(t, overview.Mermaid(), `#lt;b#gt;#quot;a#quot;#amp;\#lt;/b#gt;`)
	must.Contain(t, overview.DOT(), `<b>\"a\"&\\</b>`)
}

func TestTheOverviewShowsWhenAChildWorks(t *testing.T) {
	must.Contain(t, drawn("Opens.")[0].DOT(), `"house" -> "door" [label=" many, while standing\l"`)
}

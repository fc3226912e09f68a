package diagram

import (
	"fmt"
	"strings"

	"github.com/agenthost/agenthost/fsm"
)

// document collects lines of output.
type document struct{ strings.Builder }

func (d *document) line(format string, args ...any) { fmt.Fprintf(d, format+"\n", args...) }

// Mermaid writes a flowchart, because a state diagram cannot style its lines.
func (g *Graph) Mermaid() string {
	shapes := map[Kind]string{State: "([%s])", Final: "[[%s]]", Group: "{{%s}}", Machine: "[%s]"}
	links := map[fsm.Class]string{fsm.Guarded: "==>", fsm.Recording: "==>", fsm.Settling: "-.->", fsm.Noting: "-->", "": "-->"}
	var d document
	d.line("---\ntitle: %q\nconfig:\n  flowchart:\n    wrappingWidth: 500\n---", string(g.Name)+": "+g.Purpose)
	d.line("flowchart %s", g.direction)
	for i, n := range g.Nodes {
		d.line("  n%d"+shapes[n.Kind], i, mermaidText(n.lines))
	}
	for _, a := range g.Arrows {
		d.line("  n%d %s|%s| n%d", g.find(a.From), links[a.class], mermaidText(a.lines), g.find(a.To))
	}
	if g.legend != nil {
		d.line("  legend[%s]", mermaidText(g.legend))
		d.line("  style legend fill:none,stroke:none")
	}
	return d.String()
}

func mermaidText(lines []string) string {
	escape := strings.NewReplacer("\n", "<br>", `"`, "#quot;", "#", "#35;", "&", "#amp;", "<", "#lt;", ">", "#gt;", "`", "#96;")
	return `"` + escape.Replace(strings.Join(lines, "\n")) + `"`
}

// DOT gives each node the ID "n", and each arrow the ID "a", followed by its index.
func (g *Graph) DOT() string {
	shapes := map[Kind]string{Final: ", peripheries=2", Group: `, style="rounded,dashed"`}
	styles := map[fsm.Class]string{fsm.Guarded: ", style=bold", fsm.Recording: ", style=bold", fsm.Settling: ", style=dashed"}
	var d document
	d.line("digraph %q {", g.Name)
	caption := append([]string{string(g.Name) + ": " + g.Purpose}, g.legend...)
	d.line("  graph [rankdir=%s, fontname=Courier, fontsize=11, labeljust=l, pad=0.2, label=%s];", g.direction, dotText(caption))
	d.line("  node [fontname=Courier, fontsize=12, shape=box, style=rounded];")
	d.line("  edge [fontname=Courier, fontsize=10];")
	for i, n := range g.Nodes {
		d.line("  %q [label=%q%s, id=n%d, class=%q];", n.Name, strings.Join(n.lines, "\n"), shapes[n.Kind], i, n.Kind)
	}
	for i, a := range g.Arrows {
		d.line("  %q -> %q [label=%s%s, id=a%d, class=%q];", a.From, a.To, dotText(a.lines), styles[a.class], i, a.class)
	}
	d.line("}")
	return d.String()
}

// dotText aligns lines on the left, with a space to keep them off the arrow.
func dotText(lines []string) string {
	escape := strings.NewReplacer("\n", `\l `, `"`, `\"`, `\`, `\\`)
	return `" ` + escape.Replace(strings.Join(lines, "\n")) + `\l"`
}

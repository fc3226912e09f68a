package diagram

import (
	"fmt"
	"strings"

	"github.com/agenthost/agenthost/fsm"
)

// document collects lines of output.
type document struct{ strings.Builder }

func (d *document) line(format string, args ...any) { fmt.Fprintf(d, format+"\n", args...) }

// mermaid writes a flowchart, because a state diagram cannot style its lines.
func (g *graph) mermaid() string {
	shapes := map[nodeKind]string{stateNode: "([%s])", finalNode: "[[%s]]", groupNode: "{{%s}}", machineNode: "[%s]"}
	links := map[fsm.Class]string{fsm.Guarded: "==>", fsm.Settling: "-.->", fsm.Noting: "-->", "": "-->"}
	var d document
	d.line("---\ntitle: %q\nconfig:\n  flowchart:\n    wrappingWidth: 500\n---", string(g.name)+": "+g.purpose)
	d.line("flowchart TD")
	for i, n := range g.nodes {
		d.line("  n%d"+shapes[n.kind], i, mermaidText(n.lines))
	}
	for _, a := range g.arrows {
		d.line("  n%d %s|%s| n%d", a.from, links[a.class()], mermaidText(a.text()), a.to)
	}
	if g.legend != nil {
		d.line("  legend[%s]", mermaidText(g.legendText()))
		d.line("  style legend fill:none,stroke:none")
	}
	return d.String()
}

func mermaidText(lines []string) string {
	escape := strings.NewReplacer("\n", "<br>", `"`, "#quot;", "#", "#35;", "&", "#amp;", "<", "#lt;", ">", "#gt;", "`", "#96;")
	return `"` + escape.Replace(strings.Join(lines, "\n")) + `"`
}

func (g *graph) dot() string {
	shapes := map[nodeKind]string{finalNode: ", peripheries=2", groupNode: `, style="rounded,dashed"`}
	styles := map[fsm.Class]string{fsm.Guarded: ", style=bold", fsm.Settling: ", style=dashed"}
	var d document
	d.line("digraph %q {", g.name)
	caption := append([]string{string(g.name) + ": " + g.purpose}, g.legendText()...)
	d.line("  graph [fontname=monospace, fontsize=11, labeljust=l, label=%s];", dotText(caption))
	d.line("  node [fontname=monospace, fontsize=12, shape=box, style=rounded];")
	d.line("  edge [fontname=monospace, fontsize=10];")
	for _, n := range g.nodes {
		d.line("  %q [label=%q%s];", n.name, strings.Join(n.lines, "\n"), shapes[n.kind])
	}
	for _, a := range g.arrows {
		d.line("  %q -> %q [label=%s%s];", g.nodes[a.from].name, g.nodes[a.to].name, dotText(a.text()), styles[a.class()])
	}
	d.line("}")
	return d.String()
}

// dotText aligns lines on the left, with a space to keep them off the arrow.
func dotText(lines []string) string {
	escape := strings.NewReplacer("\n", `\l `, `"`, `\"`, `\`, `\\`)
	return `" ` + escape.Replace(strings.Join(lines, "\n")) + `\l"`
}

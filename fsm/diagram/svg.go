package diagram

import (
	_ "embed" // For the style sheet.
	"html"
	"strings"
)

//go:embed style.css
var style string

// Lengths, in pixels. The font is monospaced, so text is measured by counting.
const (
	charWidth  = 7
	lineHeight = 15
	baseline   = 11
	padding    = 8
	margin     = 20
	header     = 56
	arrowHead  = 7
	termWidth  = 12 * charWidth
)

func nodeSize(n node) size {
	return size{columns(n.lines...)*charWidth + 5*padding, len(n.lines)*lineHeight + 2*padding - 1}
}

func (l label) height() int { return len(l.text())*lineHeight + padding }

func labelSize(a arrow) size {
	s := size{w: columns(a.text()...)*charWidth + 2*padding}
	for _, l := range a.labels {
		s.h += l.height()
	}
	return s
}

func (g *graph) svg() string {
	l := arrange(g, nodeSize, labelSize)
	inner := max(l.w, columns(g.purpose)*charWidth)
	for _, entry := range g.legend {
		inner = max(inner, termWidth+columns(entry.meaning)*charWidth)
	}
	legendTop := margin + header + l.h + margin
	width, height := inner+2*margin, legendTop
	if g.legend != nil {
		height += len(g.legend)*lineHeight + margin + padding
	}
	name, purpose := html.EscapeString(string(g.name)), html.EscapeString(g.purpose)

	var d document
	d.line(`<svg xmlns="http://www.w3.org/2000/svg" class="fsm" data-diagram="%s" role="img" aria-label="%[1]s: %s" width="%d" height="%d" viewBox="0 0 %[3]d %[4]d">`,
		name, purpose, width, height)
	d.line("<style>\n%s</style>", style)
	d.line(`<rect class="paper" width="%d" height="%d" rx="8"/>`, width, height)
	d.text("title", margin, margin, name)
	d.text("muted", margin, margin+lineHeight+padding/2, purpose)
	d.line(`<g transform="translate(%d %d)">`, (width-l.w)/2, margin+header)
	for i, a := range g.arrows {
		d.arrow(g, a, l, l.routes[i])
	}
	for i, n := range g.nodes {
		d.node(n, l.nodes[i])
	}
	d.line("</g>")
	for i, entry := range g.legend {
		top := legendTop + padding + i*lineHeight
		d.text(entry.style, margin, top, html.EscapeString(entry.term))
		d.text("muted", margin+termWidth, top, html.EscapeString(entry.meaning))
	}
	d.line("</svg>")
	return d.String()
}

func (d *document) text(class string, x, top int, markup string) {
	d.line(`<text class="%s" x="%d" y="%d">%s</text>`, class, x, top+baseline, markup)
}

func (d *document) frame(class string, b *box, inset, radius int) {
	d.line(`<rect class="%s" x="%d" y="%d" width="%d" height="%d" rx="%d"/>`,
		class, b.x-b.w/2+inset, b.y-b.h/2+inset, b.w-2*inset, b.h-2*inset, radius-inset)
}

func (d *document) node(n node, b *box) {
	attribute, radius := "state", b.h/2
	if n.kind == groupNode || n.kind == machineNode {
		attribute, radius = string(n.kind), padding
	}
	d.line(`<g class="node %s" data-%s="%s">`, n.kind, attribute, html.EscapeString(n.name))
	d.frame("shape", b, 0, radius)
	if n.kind == finalNode {
		d.frame("shape", b, 3, radius)
	}
	class := "name"
	for i, line := range n.lines {
		d.text(class, b.x, b.y-b.h/2+padding+i*lineHeight, html.EscapeString(line))
		class = "detail"
	}
	d.line("</g>")
}

func (d *document) arrow(g *graph, a arrow, l *layout, r route) {
	d.line(`<g class="%s">`, strings.TrimSpace("arrow "+string(a.class())))
	line, head := l.trace(r)
	d.line(`<path class="line" d="%s"/>`, line)
	d.line(`<path class="head" d="%s"/>`, head)
	left, top := r.label.x-r.label.w/2, r.label.y-r.label.h/2
	for _, row := range a.labels {
		if row.event == "" {
			d.line(`<g class="relation">`)
		} else {
			d.line(`<g class="row" data-event="%s" data-from="%s" data-to="%s">`,
				html.EscapeString(row.event), html.EscapeString(g.nodes[a.from].name), html.EscapeString(g.nodes[a.to].name))
		}
		d.label(row, left, top, r.label.w)
		d.line("</g>")
		top += row.height()
	}
	d.line("</g>")
}

func (d *document) label(l label, left, top, width int) {
	d.line(`<rect class="card" x="%d" y="%d" width="%d" height="%d"/>`, left, top, width, l.height())
	top += padding / 2
	x := left + width/2
	if l.event != "" {
		x = left + padding
		d.text("name", x, top, html.EscapeString(l.event))
		d.text("tag "+string(l.class), left+width-padding, top, string(l.class))
		top += lineHeight
	}
	for i, line := range l.lines {
		d.text("detail", x, top+i*lineHeight, markProtected(html.EscapeString(line)))
	}
}

// markProtected colours each command from its mark to the next separator.
func markProtected(line string) string {
	parts := strings.Split(line, protectedMark)
	for i, part := range parts[1:] {
		end := strings.IndexAny(part+besideMark, besideMark+thenMark)
		end = len(strings.TrimRight(part[:end], " ")) // Some renderers drop a span's last space.
		parts[i+1] = `<tspan class="protected">` + protectedMark + part[:end] + "</tspan>" + part[end:]
	}
	return strings.Join(parts, "")
}

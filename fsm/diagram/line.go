package diagram

import (
	"cmp"
	"fmt"
	"strings"
)

// trace returns the path data of a route's line and of its head.
func (l *layout) trace(r route) (line, head string) {
	last := len(r.boxes) - 1
	first, end := r.boxes[0], r.boxes[last]
	x, y := l.port(first, r.boxes[1]), first.y+first.h/2
	endX, endY := l.port(end, r.boxes[last-1]), end.y-end.h/2
	tipX, tipY, back := endX, endY, -arrowHead
	if r.upward {
		tipX, tipY, back = x, y, arrowHead
		y += arrowHead
	} else {
		endY -= arrowHead
	}
	var path strings.Builder
	fmt.Fprintf(&path, "M%d %d", x, y)
	for i, b := range r.boxes[1:] {
		next := b.x
		if b == end {
			next = endX
		}
		if next != x {
			top, bottom := max(l.ranks[r.boxes[i].rank].bottom, y), min(l.ranks[b.rank].top, endY)
			leave, enter := bend(top, bottom, abs(next-x), i == 0)
			fmt.Fprintf(&path, "V%dC%d %d %d %d %[4]d %[6]d", top, x, leave, next, enter, bottom)
			x = next
		}
	}
	fmt.Fprintf(&path, "V%d", endY)
	return path.String(), fmt.Sprintf("M%d %dl-4 %dh8z", tipX, tipY, back)
}

// bend returns the heights of a curve's two control points. A longer run keeps
// closer to the node that it fans out from, so that nested curves do not touch.
func bend(top, bottom, run int, fromTop bool) (leave, enter int) {
	const halfway = 250 // A run of this length turns half as deep as a very short one.
	depth := (bottom - top) * halfway / (run + halfway)
	if fromTop {
		return top + depth, top + depth/3
	}
	return bottom - depth/3, bottom - depth
}

// port is the x at which a line from another box meets a node. The lines from one
// side share that half of the node evenly, the furthest nearest the corner.
func (l *layout) port(node, other *box) int {
	const corner = 14
	side, lines, nearer := cmp.Compare(other.x, node.x), 0, 0
	for _, k := range l.ranks[min(node.rank, other.rank)].links {
		if k.upper == node && cmp.Compare(k.lower.x, node.x) == side || k.lower == node && cmp.Compare(k.upper.x, node.x) == side {
			lines++
			if k.run() <= abs(other.x-node.x) {
				nearer++
			}
		}
	}
	return node.x + side*(node.w/2-corner)*nearer/max(lines, 2)
}

package diagram

import (
	"maps"
	"math"
	"slices"
)

// The layout is layered: nodes take the even ranks and labels the odd ones.
// Lines bend only between ranks, so none can run through a box. It uses integers
// alone, so every platform draws the same picture.

// Lengths, in pixels.
const (
	boxGap  = 22
	rankGap = 18
	// crossingCost is the detour that is worth taking to avoid one crossing.
	crossingCost = 1000
)

type size struct{ w, h int }

// box is a node, a label, or an empty point where a line passes a rank.
type box struct {
	size
	rank int
	// A column is a run of linked boxes that share one x, so its line is straight.
	column             int
	hasAbove, hasBelow bool
	x, y               int // The centre.
}

// link is the part of a line between two ranks.
type link struct{ upper, lower *box }

// route is an arrow's boxes from the top down, with both of its ends.
type route struct {
	boxes  []*box
	label  *box
	upward bool
}

type rank struct {
	boxes []*box
	// links lead to the next rank.
	links       []link
	top, bottom int
}

type layout struct {
	size
	nodes   []*box
	routes  []route
	ranks   []rank
	columns map[int][]*box
}

// arrange places the graph with its top left corner at the origin.
func arrange(g *graph, nodeSize func(node) size, labelSize func(arrow) size) *layout {
	levels := g.levels()
	l := &layout{ranks: make([]rank, 2*slices.Max(append(levels, 0))+1), columns: map[int][]*box{}}
	for i, n := range g.nodes {
		l.nodes = append(l.nodes, l.newBox(2*levels[i], nodeSize(n)))
	}
	l.routes = make([]route, len(g.arrows))
	for _, upward := range []bool{false, true} {
		for i, a := range g.arrows {
			if upward == (levels[a.to] < levels[a.from]) {
				l.routes[i] = l.connect(l.nodes[a.from], l.nodes[a.to], labelSize(a))
			}
		}
	}
	l.placeAcross()
	l.placeDown()
	return l
}

// levels puts each node below the earlier ones that it is joined to, and a final
// state below all that lead to it. A group counts as its first member.
func (g *graph) levels() []int {
	levels := make([]int, len(g.nodes))
	for range g.nodes {
		for _, a := range g.arrows {
			upper, lower := a.from, a.to
			if members := g.nodes[upper].members; members != nil {
				upper = members[0]
			}
			if lower < upper && g.nodes[lower].kind != finalNode {
				upper, lower = lower, upper
			}
			levels[lower] = max(levels[lower], levels[upper]+1)
		}
	}
	for i := range g.nodes {
		g.sink(i, levels)
	}
	return levels
}

// sink moves a node with nothing above it down to its nearest neighbour.
func (g *graph) sink(node int, levels []int) {
	var neighbours []int
	for _, a := range g.arrows {
		switch node {
		case a.from:
			neighbours = append(neighbours, levels[a.to])
		case a.to:
			neighbours = append(neighbours, levels[a.from])
		}
	}
	if neighbours != nil {
		levels[node] = max(levels[node], slices.Min(neighbours)-1)
	}
}

func (l *layout) newBox(rank int, s size) *box {
	b := &box{size: s, rank: rank}
	for _, r := range l.ranks {
		b.column += len(r.boxes)
	}
	l.ranks[rank].boxes = append(l.ranks[rank].boxes, b)
	l.columns[b.column] = []*box{b}
	return b
}

// connect routes an arrow. The first to reach a side of a node continues the
// node's column, so the downward rows that a table lists first become its spine.
func (l *layout) connect(from, to *box, label size) route {
	r := route{upward: to.rank < from.rank}
	if r.upward {
		from, to = to, from
	}
	r.label = l.newBox(from.rank+1, label)
	r.boxes = []*box{from, r.label}
	for rank := from.rank + 2; rank < to.rank; rank++ {
		r.boxes = append(r.boxes, l.newBox(rank, size{}))
	}
	r.boxes = append(r.boxes, to)
	for i, lower := range r.boxes[1:] {
		upper := r.boxes[i]
		l.ranks[upper.rank].links = append(l.ranks[upper.rank].links, link{upper, lower})
		if !upper.hasBelow && !lower.hasAbove {
			upper.hasBelow, lower.hasAbove = true, true
			l.merge(upper.column, lower.column)
		}
	}
	return r
}

func (l *layout) merge(into, other int) {
	for _, b := range l.columns[other] {
		b.column = into
	}
	l.columns[into] = append(l.columns[into], l.columns[other]...)
	delete(l.columns, other)
}

// unplaced is the x of a box whose column has not been placed.
const unplaced = math.MinInt32

// placeAcross places the columns greedily, and swaps their turns while that helps.
// It is a search, meant for the few dozen boxes that a person can read.
func (l *layout) placeAcross() {
	order := slices.Sorted(maps.Keys(l.columns))
	best := l.placeInOrder(order)
	for improved := true; improved; {
		improved = false
		for i := range order {
			for j := range i {
				order[i], order[j] = order[j], order[i]
				if cost := l.placeInOrder(order); cost < best {
					best, improved = cost, true
				} else {
					order[i], order[j] = order[j], order[i]
				}
			}
		}
	}
	l.placeInOrder(order)
	left, right := l.extent()
	for _, column := range l.columns {
		move(column, column[0].x-left)
	}
	l.w = right - left
}

func (l *layout) placeInOrder(order []int) int {
	for _, column := range l.columns {
		move(column, unplaced)
	}
	for _, id := range order {
		column := l.columns[id]
		bestX, best := 0, math.MaxInt
		for _, x := range l.freePlaces(column) {
			move(column, x)
			if cost := l.cost(); cost < best {
				bestX, best = x, cost
			}
		}
		move(column, bestX)
	}
	return l.cost()
}

// freePlaces lists where a column fits, from the right: at zero, or against another box.
func (l *layout) freePlaces(column []*box) []int {
	places := []int{0}
	var taken [][2]int
	for _, b := range column {
		for _, other := range l.ranks[b.rank].boxes {
			if other.x != unplaced {
				reach := (b.w+other.w)/2 + boxGap
				taken = append(taken, [2]int{other.x - reach, other.x + reach})
				places = append(places, other.x-reach, other.x+reach)
			}
		}
	}
	places = slices.DeleteFunc(places, func(x int) bool {
		return slices.ContainsFunc(taken, func(span [2]int) bool { return span[0] < x && x < span[1] })
	})
	slices.SortFunc(places, func(a, b int) int { return b - a })
	return slices.Compact(places)
}

// cost adds up the width, sideways runs and crossings of what has been placed.
func (l *layout) cost() int {
	left, right := l.extent()
	cost := right - left
	for _, r := range l.ranks {
		for i, a := range r.links {
			if !a.placed() {
				continue
			}
			cost += a.run()
			for _, b := range r.links[:i] {
				if b.placed() && (a.upper.x-b.upper.x)*(a.lower.x-b.lower.x) < 0 {
					cost += crossingCost
				}
			}
		}
	}
	return cost
}

func (l *layout) extent() (left, right int) {
	for _, r := range l.ranks {
		for _, b := range r.boxes {
			if b.x != unplaced {
				left, right = min(left, b.x-b.w/2), max(right, b.x+b.w/2)
			}
		}
	}
	return left, right
}

// placeDown leaves more room below a rank whose lines run far sideways.
func (l *layout) placeDown() {
	y := 0
	for i := range l.ranks {
		r := &l.ranks[i]
		height, run := 0, 0
		for _, b := range r.boxes {
			height = max(height, b.h)
		}
		for _, b := range r.boxes {
			b.y = y + height/2
		}
		for _, k := range r.links {
			run = max(run, k.run())
		}
		r.top, r.bottom, l.h = y, y+height, y+height
		y += height + rankGap + run/8
	}
}

func (k link) placed() bool { return k.upper.x != unplaced && k.lower.x != unplaced }

func (k link) run() int { return abs(k.upper.x - k.lower.x) }

func move(column []*box, x int) {
	for _, b := range column {
		b.x = x
	}
}

func abs(n int) int { return max(n, -n) }

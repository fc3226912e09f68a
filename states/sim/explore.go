package sim

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/agenthost/agenthost/fsm"
)

// batchSize states are expanded between two merges.
const batchSize = 1024

// Report is what an exploration has seen so far.
type Report struct {
	States, Edges, Deadlocks int
	// Depth is the most edges that any state lies from the start.
	Depth    int
	Coverage Coverage
}

// Explore takes every move from every state of a scenario, breadth first, so a
// *Failure is a shortest one. It stops at a broken invariant, and goes on past
// a deadlock to count them all. progress is called often, from the caller's goroutine.
func Explore(ctx context.Context, scenario Scenario, progress func(Report)) (Report, error) {
	e, err := newExplorer(scenario)
	if err != nil {
		return Report{}, err
	}
	err = e.search(ctx, progress)
	return e.Report, err
}

type explorer struct {
	Report
	scenario Scenario
	start    *world
	seen     seen
	// trail tells how each state was first reached.
	trail    []origin
	workers  []worker
	deadlock error
}

// origin is an edge: the number of the state that it leaves, and its moves.
// Each is one more than its place in the menu; zeros fill the rest.
type origin struct {
	parent  uint32
	choices [8]uint8
}

type node struct {
	world  *world
	number uint32
}

func newExplorer(scenario Scenario) (*explorer, error) {
	start, err := scenario.world()
	if err != nil {
		return nil, err
	}
	e := &explorer{Report: Report{States: 1, Coverage: Coverage{}}, scenario: scenario, start: start, seen: newSeen(), trail: []origin{{}}}
	e.seen.add(e.seen.digest(start.appendKey(nil)), &start.reserve)
	for range runtime.GOMAXPROCS(0) {
		e.workers = append(e.workers, worker{explorer: e, coverage: Coverage{}})
	}
	return e, nil
}

func (e *explorer) search(ctx context.Context, progress func(Report)) (err error) {
	for level := []node{{world: e.start}}; ; e.Depth++ {
		var next []node
		for batch := range slices.Chunk(level, batchSize) {
			e.expand(batch)
			if next, err = e.merge(next); err != nil || ctx.Err() != nil {
				return errors.Join(err, context.Cause(ctx))
			}
			progress(e.Report)
		}
		if level = next; len(level) == 0 {
			return e.deadlock
		}
	}
}

// expand shares a batch out among the workers, who only read what has been seen.
func (e *explorer) expand(batch []node) {
	var group sync.WaitGroup
	for i := range e.workers {
		share := batch[len(batch)*i/len(e.workers) : len(batch)*(i+1)/len(e.workers)]
		group.Go(func() { e.workers[i].expand(share) })
	}
	group.Wait()
	clear(batch)
}

// merge takes the workers' findings in order, so the result does not depend on their number.
func (e *explorer) merge(next []node) ([]node, error) {
	for i := range e.workers {
		w := &e.workers[i]
		e.Edges += w.edges
		e.Coverage.Add(w.coverage)
		for _, f := range w.findings {
			switch {
			case errors.Is(f.err, errDeadlock):
				if e.Deadlocks++; e.deadlock == nil {
					e.deadlock = e.retell(f.origin, f.err)
				}
			case f.err != nil:
				return nil, e.retell(f.origin, f.err)
			case e.seen.add(f.digest, &f.world.reserve):
				next = append(next, node{f.world, uint32(len(e.trail))})
				e.trail = append(e.trail, f.origin)
				e.States++
			}
		}
	}
	return next, nil
}

// retell finds the moves that end with an edge, by following the trail back and playing it forward.
func (e *explorer) retell(last origin, cause error) *Failure {
	choices := last.choices[:]
	for at := last.parent; at != 0; at = e.trail[at].parent {
		choices = slices.Concat(e.trail[at].choices[:], choices)
	}
	var moves []move
	w := e.start.clone()
	for _, choice := range choices {
		if choice != 0 {
			moves = append(moves, w.moves(nil)[choice-1])
			_ = w.apply(moves[len(moves)-1]) // Only the last can fail, with the cause.
		}
	}
	return retell(e.start, moves, cause)
}

// finding is a state that was new when its batch began, a broken invariant or a deadlock.
type finding struct {
	origin
	world  *world
	digest digest
	err    error
}

type worker struct {
	explorer *explorer
	findings []finding
	edges    int
	coverage Coverage
	// menus has room for the moves at each point along an edge.
	menus [len(origin{}.choices)][]move
	key   []byte
}

func (w *worker) expand(nodes []node) {
	clear(w.findings)
	w.findings, w.edges = w.findings[:0], 0
	watch := w.coverage.watch
	for _, n := range nodes {
		from := *n.world
		from.watch = watch
		w.branch(&from, origin{parent: n.number}, 0, func(move) bool { return true })
		if !atRest(w.menus[0]) {
			continue
		}
		if err := from.oracle.judgeRest(); err != nil {
			w.findings = append(w.findings, finding{origin: origin{parent: n.number}, err: err})
		}
	}
}

// branch takes each allowed move as the edge's next one.
func (w *worker) branch(from *world, edge origin, length int, allowed func(move) bool) {
	scenario := &w.explorer.scenario
	w.menus[length] = from.moves(w.menus[length])
	moves := w.menus[length]
	wanted := func(m move) bool { return allowed(m) && !scenario.redundant(from, m) }
	for i, m := range moves {
		if !wanted(m) {
			continue
		}
		var round *fsm.Job
		if from.quiet(m) {
			round = new(from.jobs[m.job].Job)
		}
		// A world in the middle of an edge is kept by no one, so its last move needs no copy.
		to, last := from, length > 0 && !slices.ContainsFunc(moves[i+1:], wanted)
		if !last {
			to = from.clone()
		}
		edge.choices[length] = uint8(i + 1)
		err := to.apply(m)
		if sequel := scenario.sequel(to, round); err == nil && sequel != nil && length+1 < len(edge.choices) {
			w.branch(to, edge, length+1, sequel)
		} else {
			w.arrive(finding{origin: edge, world: to, err: err})
		}
		if last {
			return
		}
	}
}

func (w *worker) arrive(f finding) {
	w.edges++
	seen := &w.explorer.seen
	if f.err == nil {
		w.key = f.world.appendKey(w.key[:0])
		if f.digest = seen.digest(w.key); seen.has(f.digest, &f.world.reserve) {
			return
		}
	}
	w.findings = append(w.findings, f)
}

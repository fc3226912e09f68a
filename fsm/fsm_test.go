package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

type (
	spec = fsm.Spec[string, string]
	edge = fsm.Edge[string, string]
	do   = [][]*fsm.Command

	house struct{ halted *wire.Error }
	door  struct {
		fsm.Machine[string, string]
		oiled bool
	}
	guest struct{ fsm.Machine[string, string] }
)

func (h *house) Halted() *wire.Error { return h.halted }

func from(states ...string) []string { return states }

var (
	errJammed = wire.Errorf(wire.CodeExecutionFailed, "jammed")
	errShut   = wire.Errorf(wire.CodeShuttingDown, "shut")

	unlock, oil = &fsm.Command{Name: "unlock", Traits: fsm.Protected}, &fsm.Command{Name: "oil"}
	squeaks     = fsm.When("it squeaks", func(_ *house, d *door) bool { return !d.oiled })

	doorChart = fsm.MustChart[door](spec{Name: "door", Edges: []edge{
		{From: from("shut"), On: "open", To: "ajar", When: fsm.Told("somebody knocks"), Do: do{{fsm.If(squeaks, oil)}, {unlock}}},
		{From: from("ajar"), On: "close", To: "shut", When: fsm.Told("the wind blows")},
		{From: from("shut"), On: "break", To: "broken", When: fsm.Failed},
	}})
	guestChart = fsm.MustChart[guest](spec{Name: "guest", Many: true, Parent: fsm.Within("door", errShut, "ajar"), Edges: []edge{
		{From: from("outside"), On: "enter", To: "inside", Do: do{{fsm.Answer}}},
		{From: from("outside"), On: "leave", To: "gone", When: fsm.Failed},
	}})
)

// play is a tree, with the jobs that it has out and the replies that it has given.
type play struct {
	*fsm.Tree
	t       *testing.T
	jobs    []fsm.Job
	replies []fsm.Reply
}

func knock(t *testing.T, oiled bool) *play {
	p := &play{Tree: fsm.NewTree(&house{}, doorChart, guestChart), t: t}
	p.door().oiled = oiled
	p.door().Tell("open")
	return p.step()
}

func (p *play) door() *door { return fsm.The[*door](p.Tree) }

func (p *play) step() *play {
	p.Run()
	for _, output := range p.EndStep() {
		switch output := output.(type) {
		case fsm.Start:
			p.jobs = append(p.jobs, output.Job)
		case fsm.Reply:
			p.replies = append(p.replies, output)
		}
	}
	return p
}

// finish ends the jobs that come out one after the other, which must be these.
func (p *play) finish(err *wire.Error, commands ...*fsm.Command) *play {
	p.t.Helper()
	for _, c := range commands {
		must.Equal(p.t, "the jobs that are out", fmt.Sprint(len(p.jobs), p.jobs[0].Command), fmt.Sprint(1, c))
		p.Finish(fsm.Done{Job: p.jobs[0], Err: err})
		p.jobs = nil
		p.step()
	}
	return p
}

func TestStateMovesOnlyOnCommit(t *testing.T) {
	p := knock(t, false).finish(nil, oil, fsm.Check, unlock)
	must.Equal(t, "the state", p.door().State(), "shut")
	must.Equal(t, "the state", p.finish(nil, fsm.Check).door().State(), "ajar")
}

func TestAFailureTakesOnlyAnEdgeThatHandlesIt(t *testing.T) {
	p := knock(t, true).finish(nil, fsm.Check).finish(errJammed, unlock)
	must.Equal(t, "the state", p.door().State(), "broken")
	must.Equal(t, "the failure", p.door().Failure(), errJammed)
}

func TestAResultCountsOnceAndOnlyForItsTransition(t *testing.T) {
	p := knock(t, true)
	first := fsm.Done{Job: p.jobs[0]}
	p.finish(nil, fsm.Check, unlock)
	must.Equal(t, "the job", p.jobs[0].Command, fsm.Check)
	first.Job.Ticket.Serial++
	must.Equal(t, "the machine of a later ticket", p.Finish(first), nil)
	last := fsm.Done{Job: p.jobs[0]}
	p.finish(nil, fsm.Check)
	must.Equal(t, "the machine of a repeated result", p.Finish(last), nil)
}

func TestAChildFailsWithItsParentOnceItsJobsHaveReturned(t *testing.T) {
	p := knock(t, true).finish(nil, fsm.Check, unlock, fsm.Check)
	p.Open(&guest{}, 7, 0)
	p.step().door().Tell("close")
	must.Equal(t, "the replies", len(p.step().replies), 0)
	p.finish(nil, fsm.Check)
	must.Equal(t, "the reply", p.replies[0], fsm.Reply{To: 7, Err: errShut})
	must.Equal(t, "the guests", fsm.Count[*guest](p.Tree), 0)
}

func TestCloneKeepsThePendingTransitionAndNothingShared(t *testing.T) {
	p := knock(t, true).finish(nil, fsm.Check, unlock)
	clone := &play{Tree: p.Clone(&house{}), t: t, jobs: p.jobs}
	must.Equal(t, "the clone's key", string(clone.AppendKey(nil)), string(p.AppendKey(nil)))
	must.Equal(t, "the clone's state", clone.finish(nil, fsm.Check).door().State(), "ajar")
	must.Equal(t, "the original's state", p.door().State(), "shut")
	must.Equal(t, "the original's state", p.finish(nil, fsm.Check).door().State(), "ajar")

	p.door().oiled = false
	must.Equal(t, "whether other data has the same key", string(clone.AppendKey(nil)) == string(p.AppendKey(nil)), false)
}

func TestBadChartsAreRejected(t *testing.T) {
	a := from("a")
	var many []*fsm.Command
	for range 64 {
		many = append(many, new(fsm.Command))
	}
	for want, edges := range map[string][]edge{
		"to itself":         {{From: a, On: "x", To: "a"}},
		"twice":             {{From: a, On: "x", To: "b", When: squeaks}, {From: a, On: "x", To: "c"}},
		"never fires":       {{From: a, On: "x", To: "b"}, {From: a, On: "y", To: "c", When: squeaks}},
		"unreachable":       {{From: a, On: "x", To: "b"}, {From: from("c"), On: "x", To: "a"}},
		"no source":         {{On: "x", To: "b"}},
		"protected command": {{From: a, On: "x", To: "b", Do: do{{unlock}}, Class: fsm.Settling}},
		"noting edge":       {{From: a, On: "x", To: "b", Do: do{{oil}}, Class: fsm.Noting}},
		"not the last":      {{From: a, On: "x", To: "b", Do: do{{fsm.Answer}, {oil}}}},
		"room for 64":       {{From: a, On: "x", To: "b", Do: slices.Collect(slices.Chunk(many, 1))}},
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if err, _ := recover().(error); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("want an error about %q, got %v", want, err)
				}
			}()
			fsm.MustChart[door](spec{Name: "bad", Edges: edges})
		})
	}
}

package e2e

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// distinct leaves out the points that repeat an identical read. A check commits
// nothing, and its five reads go out together, so the placement's stands for
// each check after the first.
func distinct(points []point) []point {
	return slices.DeleteFunc(points, func(p point) bool {
		switch {
		case p.call == pki.PathDiscovery || p.call == pki.PathKeys:
			return true // They are fetched in the background, at no fixed point.
		case p.call.isCheck():
			return p.stage == ownerstest.After || p.nth > 1 && p.call != readPlacement
		}
		return false
	})
}

// killAt ends the host with SIGKILL at a point. Before the owner's commit, the call has no effect.
func (r rig) killAt(p point, host *stack.Host) {
	r.at(p, func() error {
		host.Kill()
		return ownerstest.ErrDrop
	})
}

func (r rig) killed(err error) {
	r.Helper()
	if !errors.Is(err, orchestrate.ErrHostExited) {
		r.Fatalf("got %v, want the host's death", err)
	}
	r.Owners.Intercept(nil)
}

// story is the turns that callers have had an answer to, across hosts.
type story struct{ acknowledged []string }

func (s *story) add(r rig, m stack.Message) {
	r.Helper()
	r.answers(m)
	s.acknowledged = append(s.acknowledged, m.Text)
}

// goesOn requires that the model see the whole story, and adds the turn that shows it.
func (s *story) goesOn(r rig) {
	r.Helper()
	r.remembers(s.acknowledged...)
	s.acknowledged = append(s.acknowledged, r.lastRequest().Prompt)
}

func TestSIGKILLAtAnyCallOfATurnLosesNothingAndRepeatsNothing(t *testing.T) {
	type half struct {
		path  option
		stage ownerstest.Stage
	}
	each(t, map[string]half{
		"workflow, uncommitted": {workflow, ownerstest.Before}, "workflow, committed": {workflow, ownerstest.After},
		"unbound, uncommitted": {unbound, ownerstest.Before}, "unbound, committed": {unbound, ownerstest.After},
	}, func(t *testing.T, c half) {
		r := open(t, noPoll, c.path)
		points, s := distinct(r.turnPoints()), story{[]string{marking("recorded").Text}}
		for _, p := range points {
			if p.stage == c.stage {
				r.step(p.String(), func(r rig) { s.survivesTurn(r, p) })
			}
		}
	})
}

func (s *story) survivesTurn(r rig, p point) {
	mark := uuid.NewString()
	m := marking(mark)
	r.killAt(p, r.Host())
	r.killed(r.send(m))
	r.replace()

	stored := slices.Contains(r.texts(), m.Text)
	requests := r.Scripted.Count()
	answer, err := r.Send(r.Context(), m)
	if stored {
		must.Equal(r, "model requests of the retry", r.Scripted.Count()-requests, 0)
	}
	switch {
	case err == nil:
		must.Equal(r, "the answer", answer, answerTo(m.Text))
		must.Equal(r, "sends", r.sends(m.Text), 1)
		must.Equal(r, "runs of the tool", r.ran(mark), 1)
		s.acknowledged = append(s.acknowledged, m.Text)
	case stored:
		r.fails(err, wire.CodeTurnInterrupted, wire.SentUnknown)
	default:
		r.fails(err, wire.CodeTurnInterrupted, wire.SentNo)
		must.Equal(r, "sends", r.sends(m.Text), 0)
	}
	if stored || err == nil {
		r.fails(r.send(stack.Message{ID: m.ID, Text: "other text"}), wire.CodeA2AMessageConflict, wire.SentNo)
	}
	s.goesOn(r)
	if sends, runs := r.sends(m.Text), r.ran(mark); sends > 1 || runs > 1 {
		r.Errorf("the prompt was sent %d times, and its tool ran %d times", sends, runs)
	}
}

func TestARetryAfterACrashGetsTheStoredAnswerOnceTheOwnersHaveItAll(t *testing.T) {
	t.Parallel()
	r := start(t)
	m := message("hello")
	r.killAt(after(wire.PathTurnAccounting), r.Host())
	r.killed(r.send(m))
	must.Equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
	r.answers(m)
	must.Equal(r, "model requests", r.Scripted.Count(), 1)
	r.ledgerBalances()
}

// killDuringActivation spawns a host, and ends it at a point of its bootstrap.
func (r rig) killDuringActivation(p point) {
	r.Helper()
	victim, err := r.Spawn()
	must.OK(r, err)
	r.killAt(p, victim)
	r.killed(victim.Activate(r.Context()))
}

// everyStart is distinct for a bootstrap, in which the number of cache objects varies.
func everyStart(points []point) []point {
	return slices.DeleteFunc(distinct(points), func(p point) bool { return p.call == readCache && p.nth > 1 })
}

func TestSIGKILLAtAnyCallOfABootstrapLosesNothing(t *testing.T) {
	t.Parallel()
	r, s := start(t), story{}
	s.add(r, marking("first"))
	calls := r.record()
	r.replace()
	for _, p := range everyStart(calls.points()) {
		r.step(p.String(), func(r rig) {
			r.Kill()
			r.killDuringActivation(p)
			must.Equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
			s.goesOn(r)
		})
	}
	must.Equal(r, "runs of the tool", r.ran("first"), 1)
}

func TestSIGKILLAtAnyCallOfASuspendLosesNothing(t *testing.T) {
	t.Parallel()
	r, s := start(t), story{}
	s.add(r, marking("first"))
	calls := r.record()
	request, err := r.Owners.PrepareSuspend()
	must.OK(r, err)
	_, err = r.Host().Client().Suspend(t.Context(), request)
	must.OK(r, err)
	points := distinct(calls.points())
	r.replace()
	for _, p := range points {
		r.step(p.String(), func(r rig) {
			r.killAt(p, r.Host())
			r.killed(r.Suspend(r.Context()))
			must.Equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
			s.goesOn(r)
		})
	}
	must.Equal(r, "runs of the tool", r.ran("first"), 1)
}

func TestSIGKILLAtAnyCommitOfAResumeLosesNothing(t *testing.T) {
	t.Parallel()
	r, s := start(t), story{}
	s.add(r, marking("first"))
	must.OK(r, r.Suspend(t.Context()))
	for _, call := range []callName{wire.PathResumeCurrent, wire.PathConsume, wire.PathExchange, registerSource, writeConfig} {
		r.step(string(call), func(r rig) {
			r.killDuringActivation(after(call))
			next, err := r.Spawn()
			must.OK(r, err)
			must.OK(r, next.Activate(r.Context()))
			must.Equal(r, "the recovery", next.RecoveryMode(), wire.RecoveryNativeCache)
			s.goesOn(r)
			must.OK(r, r.Suspend(r.Context()))
		})
	}
}

func TestEveryProcessDiesWithItsHost(t *testing.T) {
	t.Parallel()
	r := start(t)
	work := r.endlessShell()
	turn := r.busy(work)
	r.Kill()
	r.killed(must.Receive(r, "the turn", turn))
	must.Receive(r, "the tool's processes to end", work.stopped)
	r.replace()
	r.works()
}

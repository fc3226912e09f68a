package sim

import (
	"errors"
	"math/rand/v2"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/states"
)

// stormSteps is how long faults are injected before the world heals.
const stormSteps = 400

// Run is what one simulation did.
type Run struct {
	Steps, Faults, Replies int
}

// Simulate runs the world that a seed names: calls and faults first, then
// healing, after which every request must have its reply, a host that is still
// entitled to serve must run a turn, and SIGTERM must end the process. The
// error is a *Failure, unless the host cannot even bootstrap.
func Simulate(seed uint64) (Run, error) {
	s, err := simulate(seed)
	return s.Run, err
}

// Tell is Simulate, but returns the run as a story that Play can follow.
func Tell(seed uint64) (string, error) {
	s, err := simulate(seed)
	if err != nil {
		return "", err
	}
	return story(s.start, s.history), nil
}

func simulate(seed uint64) (s *simulation, err error) {
	s = &simulation{random: rand.New(rand.NewPCG(seed, 0))}
	if s.start, err = newWorld(s.pickSetup(), s.pickCalls(), s.pickBudget()); err != nil {
		return s, err
	}
	s.world = s.start.clone()
	s.world.watch = func(output states.Output) {
		if reply, ok := output.(fsm.Reply); ok {
			s.last = reply
			s.Replies++
		}
	}
	if err = s.storm(); err == nil {
		err = s.heal()
	}
	if s.Steps = len(s.history); err != nil {
		return s, retell(s.start, s.history, err)
	}
	return s, nil
}

type simulation struct {
	Run
	random       *rand.Rand
	start, world *world
	menu         []move
	history      []move
	last         fsm.Reply
}

func (s *simulation) pickSetup() (chosen setup) {
	for i, oneIn := range [...]int{3, 16, 8, 3, 3, 8, 16, 2, 4, 8, 2} {
		if s.random.IntN(oneIn) == 0 {
			chosen |= 1 << i
		}
	}
	return chosen
}

// pickCalls takes three in four of the cast, and keeps the last message for the healed host.
func (s *simulation) pickCalls() callSet {
	half, another := callSet(s.random.Uint64()), callSet(s.random.Uint64())
	return everyCall &^ calls("last") & (half | another)
}

// pickBudget leaves out half the kinds of fault, so that the fatal ones do not hide the rest.
func (s *simulation) pickBudget() budget {
	b := boundless
	for c := firstFault; c < costCount; c++ {
		b.each[c] = uint8(s.random.IntN(2) * (1 + s.random.IntN(3)))
	}
	return b
}

func (s *simulation) storm() error {
	faultOdds, callOdds := 10+s.random.IntN(80), 3+s.random.IntN(20)
	for range stormSteps {
		s.menu = s.world.moves(s.menu)
		m, found := move{}, false
		switch {
		case s.random.IntN(faultOdds) == 0:
			m, found = s.choose(func(m move) bool { return m.cost >= firstFault })
		case s.random.IntN(callOdds) != 0:
			m, found = s.choose(func(m move) bool { return m.cost < renewal && !isCall(m) && m.cost != overdue })
		}
		if !found {
			m, found = s.choose(func(m move) bool { return m.cost < firstFault && !s.premature(m) })
		}
		if !found {
			return nil
		}
		if err := s.apply(m); err != nil {
			return err
		}
	}
	return nil
}

func isCall(m move) bool { return m.verb == verbAsk && m.cost == free }

// premature holds a person's decisions back until one is wanted, or few would meet a call that waits.
func (s *simulation) premature(m move) bool {
	w := s.world
	return isCall(m) && cast[m.request-1].Kind == states.Decide && w.setup.has(asking) && !w.oracle.isOut(func(j outJob) bool { return j.Command == states.AwaitApproval })
}

// choose picks evenly among the moves that fit.
func (s *simulation) choose(fits func(move) bool) (chosen move, found bool) {
	count := 0
	for _, m := range s.menu {
		if fits(m) {
			if count++; s.random.IntN(count) == 0 {
				chosen = m
			}
		}
	}
	return chosen, count > 0
}

func (s *simulation) apply(m move) error {
	s.history = append(s.history, m)
	if m.cost >= firstFault {
		s.Faults++
	}
	return s.world.apply(m)
}

func (s *simulation) heal() error {
	if err := s.settle(); err != nil {
		return err
	}
	if last := callID("last"); s.world.oracle.takesTurns() && !s.world.setup.has(zeroCredit) {
		if err := s.settle(move{verb: verbAsk, cost: free, request: last}); err != nil {
			return err
		}
		spent := s.world.setup.has(budgeted) && s.last.Err != nil && s.last.Err.Code == errOverBudget.Code
		if s.last != (fsm.Reply{To: last}) && !spent {
			return errors.New("the host has not healed: it fails a new turn")
		}
	}
	return s.settle(move{verb: verbSigterm, cost: free})
}

// settle makes the given moves, and lets the world come to rest without a fault.
func (s *simulation) settle(opening ...move) error {
	for _, m := range opening {
		if err := s.apply(m); err != nil {
			return err
		}
	}
	for range maxRun {
		s.menu = s.world.moves(s.menu)
		m, found := s.choose(func(m move) bool { return m.cost <= overdue })
		if !found {
			return s.world.oracle.judgeRest()
		}
		if err := s.apply(m); err != nil {
			return err
		}
	}
	return errLivelock
}

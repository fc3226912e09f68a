package sim

import (
	"fmt"
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// world is a host and all that surrounds it. It has no clock: what happens
// next is whichever of its moves a driver picks.
type world struct {
	setup setup
	reserve
	// boot are the calls that Orchestrator still owes this process.
	boot []states.RequestID
	// booting is the call of boot that has not been answered.
	booting states.RequestID

	host *states.Host
	// jobs are out, oldest first.
	jobs   []job
	owners owners
	native native
	oracle oracle

	spending spending

	// watch is shown every output, and is no part of the state.
	watch func(states.Output)
}

type job struct {
	fsm.Job
	stop    fsm.Stop
	stopped bool
}

// newWorld returns a world at rest, or before the bootstrap if the setup says so.
func newWorld(s setup, unasked callSet, b budget) (*world, error) {
	w := &world{setup: s, reserve: reserve{b, unasked}, oracle: oracle{setup: s}, watch: func(states.Output) {}}
	w.owners.suspended = s.has(suspended)
	if m1 := callID("m1"); s.has(replacing) {
		w.owners.journal[messageOf(m1)] = record{prompt: cast[m1-1].Fingerprint, begun: true, answered: true, closed: true}
		w.oracle.fates[messageOf(m1)].sent = wire.SentYes
	}
	w.replaceHost()
	if s.has(cold | suspended) {
		return w, nil
	}
	for {
		m, found := first(w.moves(nil), due)
		if !found {
			return w, nil
		}
		if err := w.apply(m); err != nil {
			return nil, fmt.Errorf("in the bootstrap: %w", err)
		}
	}
}

// replaceHost ends the process and starts the next. Only the owners remember anything.
func (w *world) replaceHost() {
	w.host, w.jobs, w.native = states.New(w.setup.config()), nil, native{}
	w.boot, w.booting = freshBoot, 0
	if w.owners.suspended {
		w.boot = resumeBoot
	}
	w.owners.identity = identity{}
	w.oracle.process, w.spending.earlier = process{}, 0
}

// apply makes a move, and returns the invariant that it broke. A panic of the core counts as one.
func (w *world) apply(m move) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	w.budget.spend(m.cost)
	switch m.verb {
	case verbAsk:
		w.ask(m.request)
	case verbEnd:
		w.step(w.native.finish(m.request))
	case verbHangUp:
		w.step(states.Withdraw{ID: m.request})
	case verbSigterm:
		w.step(states.Terminate{})
	case verbCrash:
		w.replaceHost()
	default:
		j := w.jobs[m.job]
		w.jobs = slices.Delete(w.jobs, m.job, m.job+1)
		w.step(w.result(j, m.verb))
	}
	return w.oracle.violation
}

func (w *world) ask(id states.RequestID) {
	switch parent, kind, _ := splitID(id); {
	case parent != 0:
		if w.native.ask(kind); kind == nativeUsage || kind == nativeUncounted {
			w.step(w.native.finish(w.native.oldestModelRequest()))
		}
		if kind == nativeUsage {
			w.owners.bill(id)
		}
	case len(w.boot) > 0 && w.boot[0] == id:
		w.boot, w.booting = w.boot[1:], id
	default:
		w.unasked &^= 1 << id
	}
	w.step(*w.setup.request(id))
}

// step plays the runner's part.
func (w *world) step(input states.Input) {
	w.oracle.input(input)
	for _, output := range w.host.Step(input) {
		w.watch(output)
		switch output := output.(type) {
		case fsm.Start:
			w.oracle.start(output.Job)
			w.start(output.Job)
		case fsm.Stop:
			w.oracle.stop(output.Job)
			if i := slices.IndexFunc(w.jobs, func(j job) bool { return j.Job == output.Job }); i >= 0 {
				w.jobs[i].stop, w.jobs[i].stopped = output, true
			}
		case fsm.Reply:
			w.oracle.reply(output)
			w.reply(output)
		}
	}
	w.oracle.judgeStep(input)
	if exited, _ := w.host.Stopped(); exited {
		w.oracle.exit()
		w.replaceHost()
	}
}

func (w *world) start(started fsm.Job) {
	w.jobs = append(w.jobs, job{Job: started})
	switch started.Command {
	case states.SendPrompt:
		w.native.send = nativeSend{parent: started.Caller}
	case states.ConsumeProof:
		w.owners.identity.retained = true
	default:
	}
}

func (w *world) reply(r fsm.Reply) {
	if r.To == w.booting {
		w.booting = 0
	}
	if parent, _, _ := splitID(r.To); parent != 0 {
		w.native.reply(r.To, r.Err)
	} else if kind := cast[r.To-1].Kind; r.Err == nil && (kind == states.Suspend || kind == states.Activate) {
		w.owners.suspended = kind == states.Suspend || w.oracle.suspended
	}
}

func (w *world) clone() *world {
	c := *w
	c.host, c.jobs = w.host.Clone(), cloneWithRoom(w.jobs)
	c.oracle.detach()
	return &c
}

// cloneWithRoom spares the next step from growing the copy.
func cloneWithRoom[T any](list []T) []T { return append(make([]T, 0, len(list)+1), list...) }

// appendKey appends bytes that are equal for two worlds with the same future, given the same reserve.
// The jobs are left out, because the host's key and the oracle's both hold them.
func (w *world) appendKey(key []byte) []byte {
	key = append(key, byte(len(w.boot)), byte(w.booting))
	if len(w.boot) > 0 {
		key = append(key, byte(w.boot[len(w.boot)-1]))
	}
	if w.setup.has(budgeted) {
		key = w.spending.appendKey(key)
	}
	return w.host.AppendKey(w.oracle.appendKey(w.native.appendKey(w.owners.appendKey(key))))
}

// packed puts up to eight flags in a byte.
func packed(flags ...bool) (b byte) {
	for i, flag := range flags {
		if flag {
			b |= 1 << i
		}
	}
	return b
}

package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// The chart and its loop run here against a model of the owners and the launcher, in which
// any job may fail before or after its effect, and the keeper may die between any two steps.

const simulatedIdle = time.Hour

var (
	errFault   = errors.New("a fault")
	errRefusal = wire.Errorf(wire.CodeResumeContentReceiptInvalid, "the workspace has changed")
)

type crash struct{}

// world is all that outlasts a keeper.
type world struct {
	*rand.Rand
	faulty bool
	story  []string
	fault  error

	status owners.Status
	// running are the hosts that the launcher has, and registered is the one under the latest fence.
	running    []*Host
	registered *Host
	// drained is a host that has suspended itself, and turn one that has a turn open.
	drained, turn   *Host
	volume, content bool
	// ousted is a keeper that runs on, though its claim has ended or is another's.
	ousted bool

	session *Session
	// steps counts the jobs of one request.
	steps int
	taken map[string]bool
}

func (w *world) require(holds bool, rule string) {
	if !holds && w.fault == nil {
		w.fault = fmt.Errorf("%s, after:\n%s", rule, strings.Join(w.story, "\n"))
	}
}

func (w *world) happens(what string, oneIn int) bool {
	if !w.faulty || w.IntN(oneIn) > 0 {
		return false
	}
	w.story = append(w.story, what)
	return true
}

func (w *world) Status() (owners.Status, error) {
	if !w.ousted && w.happens("the owners cannot be read", 30) {
		return owners.Status{}, errFault
	}
	if w.ousted {
		return owners.Status{}, owners.ErrNotKeeper
	}
	status := w.status
	if status.Keeping != nil {
		status.Keeping = new(*status.Keeping)
	}
	return status, nil
}

func (w *world) RecordLifecycle(state owners.Lifecycle) error {
	if w.status.Keeping == nil || w.happens("the state is not stored", 30) {
		return errFault
	}
	w.status.Keeping.State = state
	return nil
}

func (w *world) want() {
	if w.status.Keeping == nil {
		w.status.Keeping = &owners.Keeping{}
	}
	w.status.Keeping.Wanted = wire.NewTime(time.Now())
}

func (w *world) goIdle() {
	if w.status.Keeping != nil {
		w.status.Keeping.Wanted = wire.NewTime(time.Now().Add(-2 * simulatedIdle))
	}
}

func (w *world) retire() { w.registered, w.status.Revoked = nil, nil }

func (w *world) delete() {
	w.status.Deleted, w.status.Suspended = true, false
	w.retire()
	w.want()
}

func (w *world) end(hosts ...*Host) {
	for _, h := range slices.Clone(hosts) {
		if h != nil {
			h.end(ErrHostExited)
			w.running = slices.DeleteFunc(w.running, func(other *Host) bool { return other == h })
		}
	}
}

func (w *world) runs(h *Host) bool { return slices.Contains(w.running, h) }

// disturb is what people, time and faults do between two steps.
func (w *world) disturb() {
	switch {
	case w.happens("the keeper dies", 40):
		panic(crash{})
	case w.happens("the host dies", 30):
		w.end(w.registered)
	case w.registered != nil && w.happens("the host is revoked", 80):
		w.status.Revoked = []owners.Authority{owners.Lease}
	case w.session.options.Idle == 0:
	case w.happens("the keeper is taken for dead", 150):
		w.ousted = true
	case w.happens("it is deleted", 150), w.session.machine.In(revoked) && w.happens("it is deleted", 2): // It seldom rests there.
		w.delete()
	case !w.status.Deleted && w.happens("a message comes", 20):
		w.want()
		w.turn = w.registered
	case w.happens("the turn ends", 6):
		w.turn = nil
	case w.happens("time passes", 6):
		w.goIdle()
	}
}

// effects are what each job does where it succeeds.
func (w *world) effects(o *operation) map[*fsm.Command]func() error {
	do := func(effect func()) func() error { return func() error { effect(); return nil } }
	return map[*fsm.Command]func() error{
		launchHost: do(func() {
			w.require(o.options.Idle == 0 || w.status.Keeping != nil, "a host is launched with no claim that would lead to its clean-up")
			w.end(w.running...)
			o.candidate, w.volume = w.spawn(), true
		}),
		activateHost: func() error {
			if w.status.Deleted || w.status.Suspended && w.happens("the resume is refused", 3) {
				return errRefusal
			}
			w.retire()
			w.registered, w.content, w.status.Suspended = o.candidate, true, w.status.Suspended && w.IntN(2) == 0
			o.current.Store(o.candidate)
			return nil
		},
		findHost: func() error {
			if !w.runs(w.registered) || w.drained == w.registered {
				return errFault
			}
			o.current.Store(w.registered)
			return nil
		},
		probeHost: do(func() {
			if w.turn == o.Host() {
				o.signal = busy
			}
		}),
		fetchReceipt: func() error {
			w.require(w.turn != o.Host() || o.options.Idle == 0 || slices.Contains(w.story[len(w.story)-w.sinceProbe():], "a message comes"), "a host is suspended in a turn that it had told of")
			if !w.runs(o.Host()) || w.happens("the host refuses", 4) {
				o.signal = refused
				return errRefusal
			}
			w.drained = o.Host()
			return nil
		},
		recordReceipt: func() error {
			if w.registered == nil {
				return errRefusal
			}
			w.status.Suspended = true
			w.retire()
			return nil
		},
		releaseSession: func() error {
			w.require(len(w.running) == 0, "the claim is released while a host runs")
			if w.status.Deleted {
				return errRefusal
			}
			w.retire()
			w.status.Keeping, w.ousted = nil, true
			return nil
		},
		eraseVolume: do(func() {
			w.require(w.status.Deleted, "the volume of a session that lives is erased")
			w.end(w.running...)
			w.volume = false
		}),
		eraseContent: do(func() {
			w.require(len(w.running) == 0 && !w.volume, "the claim on a deleted session ends before its hosts and volume")
			w.content, w.status.Keeping, w.ousted = false, nil, true
		}),
		killHost:         do(func() { w.end(o.Host()) }),
		stopHost:         do(func() { w.end(o.Host()) }),
		discardHosts:     do(func() { w.end(o.current.Swap(nil), o.candidate) }),
		clearHosts:       do(func() { w.end(w.running...) }),
		keepAwake:        do(w.want),
		forgetSuspension: do(func() { w.status.Suspended = false }),
		abandonSuspend:   do(func() {}),
		reportLoss:       do(func() {}),
	}
}

func (w *world) sinceProbe() int {
	backwards := slices.Clone(w.story)
	slices.Reverse(backwards)
	return slices.Index(backwards, probeHost.Name) + 1
}

func (w *world) spawn() *Host {
	h := &Host{}
	h.life, h.end = context.WithCancelCause(context.Background())
	w.running = append(w.running, h)
	return h
}

// infallible jobs return no error, and atomic ones have no effect if they do.
var (
	infallible = []*fsm.Command{killHost, stopHost, discardHosts, reportLoss, probeHost}
	atomicJobs = []*fsm.Command{activateHost, findHost}
)

func (w *world) perform(o *operation, c *fsm.Command) error {
	const maxSteps = 500
	if w.steps++; w.steps > maxSteps {
		w.require(false, "the machine never rests")
		panic(crash{})
	}
	w.require(!w.ousted, "a keeper that was told of its claim's end begins "+c.Name)
	w.disturb()
	w.story = append(w.story, c.Name)
	fallible := !slices.Contains(infallible, c)
	if fallible && w.happens("it fails", 15) {
		return errFault
	}
	err := w.effects(o)[c]()
	if err == nil && fallible && !slices.Contains(atomicJobs, c) && w.happens("its reply is lost", 30) {
		return errFault
	}
	return err
}

// newKeeper starts from nothing but the world, as another process would.
func (w *world) newKeeper(idle time.Duration) {
	w.session = New(context.Background(), Options{Idle: idle})
	w.session.records, w.session.jobs = w, map[*fsm.Command]job{}
	w.session.moved = func(m fsm.Moved) { w.taken[m.From+" "+m.On] = w.taken[m.From+" "+m.On] || m.Phase == fsm.Committed }
	for _, c := range Chart.Commands() {
		w.session.jobs[c] = func(o *operation, _ context.Context) error { return w.perform(o, c) }
	}
}

// step lets the keeper act once, and replaces it if it dies or is done.
func (w *world) step(act func()) {
	defer func() {
		cause := recover()
		if _, crashed := cause.(crash); cause != nil && !crashed {
			w.require(false, fmt.Sprint("panic: ", cause))
		}
		if cause != nil && w.IntN(2) == 0 {
			w.end(w.running...) // Processes end with their launcher, and pods do not.
		}
		if cause != nil || w.ousted || w.session.machine.In(released, deleted) {
			w.ousted = false
			w.newKeeper(w.session.options.Idle)
		}
	}()
	w.steps = 0
	w.disturb()
	act()
}

func (w *world) look() {
	if w.status.Keeping != nil {
		_, _ = w.session.attend() // Only where it comes to rest matters.
	}
}

func (w *world) settle() {
	for range 3 {
		w.step(w.look)
	}
}

func (w *world) liveInAFleet() {
	w.newKeeper(simulatedIdle)
	w.want()
	for range 30 {
		w.step(w.look)
	}
	w.faulty, w.turn = false, nil
	if !w.status.Deleted {
		for range 2 { // A revoked host is first cleared away.
			w.want()
			w.settle()
		}
		serves := w.status.Keeping != nil && w.status.Keeping.State == owners.Serving && w.runs(w.registered) && w.drained != w.registered
		w.require(serves && len(w.running) == 1, "a session that is needed does not come to have one host that serves")
		w.goIdle()
		w.settle()
		w.require(w.status.Keeping == nil && len(w.running) == 0 && w.status.Suspended && w.volume, "an idle session does not come to sleep")
		w.delete()
	}
	w.settle()
	w.require(w.status.Keeping == nil && len(w.running) == 0 && !w.volume && !w.content, "something is left of a deleted session")
}

func (w *world) liveAlone() {
	w.newKeeper(0)
	requests := []event{replace, heal, adopt, suspend, resume, resumeAnyway}
	for range 30 {
		request := requests[w.IntN(len(requests))]
		w.step(func() {
			w.story = append(w.story, "ask to "+string(request))
			var candidate *Host
			if request == adopt {
				candidate = w.spawn()
			}
			_ = w.session.ask(context.Background(), request, candidate) // A state may refuse it.
			w.require(w.session.machine.In(down, ready, suspended, revoked), "the machine rests on its way")
		})
	}
}

func TestSimulatedSessionsHealSleepAndLeaveNothing(t *testing.T) {
	taken := map[string]bool{}
	for seed := range uint64(4000) {
		w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), faulty: true, taken: taken} //nolint:gosec // A seed must give the same run.
		if seed%4 == 0 {
			w.liveAlone()
		} else {
			w.liveInAFleet()
		}
		if w.fault != nil {
			t.Fatalf("seed %d: %v", seed, w.fault)
		}
	}
	for _, row := range Chart.Table().Rows {
		for _, from := range row.From {
			if !taken[from+" "+row.On] {
				t.Errorf("no run takes %s from %s", row.On, from)
			}
		}
	}
}

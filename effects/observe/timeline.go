package observe

import (
	"slices"
	"time"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Spent divides a turn's time among wire.WorkKinds, in that order.
type Spent [len(wire.WorkKinds)]time.Duration

// turnRecord accounts for every moment of one turn.
type turnRecord struct {
	request *Activity
	state   states.TurnState
	traceID string

	work  []*span
	total int
	// active counts the work of each kind that has been going on since settled.
	active  [len(wire.WorkKinds)]int
	spent   Spent
	settled time.Time

	queue *span
}

func newTurn(send *span) *turnRecord {
	return &turnRecord{request: &send.Activity, state: states.TurnReceived, traceID: TraceID(send.ctx), settled: send.Start}
}

func (t *turnRecord) leaveQueue() {
	if t.queue != nil {
		t.queue.End = time.Now()
		t.remove(t.queue)
		t.queue = nil
	}
}

// entered times what a state stands for: a place in the queue, or something that the runtime is doing.
func (r *Recorder) entered(machine *machineRecord, m fsm.Moved, now time.Time) {
	if s := machine.running; s != nil {
		machine.running = nil
		r.end(s, nil)
		s.turn.remove(s)
	}
	switch request := &machine.request; {
	case m.Machine.Chart == states.TurnMachine:
		request.turn.enter(states.TurnState(m.To), now)
	case m.Machine.Chart == states.ModelMachine && m.To == string(states.ModelRunning):
		machine.running = r.run(request, "model request", wire.WorkModel)
	case m.Machine.Chart == states.ToolMachine && m.To == string(states.ToolRunning):
		machine.running = r.run(request, string(request.Action), wire.WorkTool)
	}
}

func (r *Recorder) run(permit *span, name string, kind wire.WorkKind) *span {
	s := &span{Activity: Activity{Level: NativeLevel, Name: name, Subject: permit.Subject}, kind: kind, turn: permit.turn}
	r.begin(permit.ctx, s)
	s.turn.add(s)
	return s
}

func (t *turnRecord) enter(state states.TurnState, now time.Time) {
	if t.state = state; state == states.TurnQueued {
		t.queue = &span{Activity: Activity{Name: "queue", Start: now}, kind: wire.WorkWait}
		t.add(t.queue)
	}
}

func (r *Recorder) closeTurn(send *span) {
	t := send.turn
	t.settle(time.Now())
	send.Spent = new(t.spent)
	r.turns = keepLatest(r.turns, t, recentTurns)
}

// add counts work that has just begun. A nil turn counts nothing.
func (t *turnRecord) add(s *span) {
	if t != nil {
		t.settle(s.Start)
		t.active[rank(s.kind)]++
		t.work, t.total = keepLatest(t.work, s, workPerTurn), t.total+1
	}
}

func (t *turnRecord) remove(s *span) {
	if t != nil {
		t.settle(s.End)
		t.active[rank(s.kind)]--
	}
}

// settle books the time up to now. Usage can outlast a failed turn, but adds nothing to it.
func (t *turnRecord) settle(now time.Time) {
	if t.request.Spent != nil {
		return
	}
	first := slices.IndexFunc(t.active[:], func(count int) bool { return count > 0 })
	if first < 0 {
		first = rank(wire.WorkHost)
	}
	t.spent[first] += now.Sub(t.settled)
	t.settled = now
}

func rank(kind wire.WorkKind) int { return slices.Index(wire.WorkKinds[:], kind) }

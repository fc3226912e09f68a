package effects

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Observer is told of all that a host does. It is called on the goroutine of
// Run, so it must never block, and it must neither keep nor change an activity.
type Observer interface {
	// Begin returns the context for what happens within the activity. End gets it back.
	Begin(context.Context, *Activity) context.Context
	End(context.Context, *Activity)
}

// Level tells what an Activity is.
type Level uint8

// A request causes transitions, and a transition starts jobs.
const (
	RequestLevel Level = iota
	TransitionLevel
	JobLevel
	// NativeLevel is a model request or a tool call, from its admission to its end.
	NativeLevel
)

// Activity is something that takes time. It has an error's code but not its
// text, and no other member that could hold a prompt or a credential.
type Activity struct {
	wire.Subject
	Level Level
	// Name is a request's kind, a transition's event, a job's command, or what the runtime does.
	Name string
	// Routine marks what a healthy host does unasked: probes, polls and watches.
	Routine    bool
	Start, End time.Time
	Code       wire.Code

	// A transition's. InState is how long the machine had been in From when it committed.
	From, To string
	Phase    states.Phase
	InState  time.Duration

	// A job's. Stopped means that the core cut it short, so that it has no result.
	Command states.Command
	Signal  states.Signal
	Stopped bool

	// Usage is set for a request of the kind Meter, and Spent when one that ran a turn ends.
	Usage *wire.Usage
	Spent *Spent
}

// The recorder keeps the latest of each.
const (
	recentTransitions = 64
	jobsPerTransition = 16
	recentTurns       = 16
	workPerTurn       = 256
)

// recorder puts times to the core's inputs and outputs, for the observer and
// for Host.State. It belongs to the goroutine of Run, and decides nothing.
type recorder struct {
	observer Observer
	born     time.Time

	requests map[states.RequestID]*requestRecord
	machines map[fsm.ID]*machineRecord
	jobs     map[states.Job]*span

	recent []*transitionRecord
	turns  []*turnRecord
}

// span is an activity, with its place among the others.
type span struct {
	Activity
	ctx  context.Context
	kind wire.WorkKind
	// turn is the one whose time it takes, or nil.
	turn *turnRecord
}

type requestRecord struct {
	span
	request states.Request
}

type machineRecord struct {
	since   time.Time
	pending *transitionRecord
}

type transitionRecord struct {
	span
	jobs    []*span
	outage  *wire.Outage
	failure *wire.Fault
}

func newRecorder(observer Observer) *recorder {
	return &recorder{
		observer: observer,
		born:     time.Now(),
		requests: map[states.RequestID]*requestRecord{},
		machines: map[fsm.ID]*machineRecord{},
		jobs:     map[states.Job]*span{},
	}
}

func (r *recorder) begin(parent context.Context, s *span) {
	s.Start, s.ctx = time.Now(), parent
	if r.observer != nil {
		s.ctx = r.observer.Begin(parent, &s.Activity)
	}
}

func (r *recorder) end(s *span, err *wire.Error) {
	s.End = time.Now()
	if err != nil {
		s.Code = err.Code
	}
	if r.observer != nil {
		r.observer.End(s.ctx, &s.Activity)
	}
	s.ctx = nil // The record outlasts the caller's request.
}

func (r *recorder) submitted(c *call) {
	record := &requestRecord{request: c.request}
	record.Name, record.Routine = string(c.request.Kind), c.request.Kind == states.Health
	parent := c.values
	switch send := r.requests[c.request.Parent]; {
	case c.turn != nil:
		record.MessageID = c.turn.id()
	case send != nil && c.request.Kind != states.Decide:
		parent, record.turn = send.ctx, send.turn
		record.MessageID, record.Action = send.MessageID, c.request.Action
	}
	if c.usage != nil {
		record.Usage = &c.usage.observation
	}
	r.requests[c.request.ID] = record
	r.begin(parent, &record.span)
}

// replied returns the error to give the caller, which names the trace if its cause is not told.
func (r *recorder) replied(reply states.Reply) *wire.Error {
	record, err := r.requests[reply.To], reply.Err
	delete(r.requests, reply.To)
	delete(r.machines, fsm.ID{Chart: fsm.Name(record.Machine), Instance: uint64(reply.To)})
	if err != nil && err.Code == wire.CodeExecutionFailed {
		err = new(*err)
		err.TraceID = traceID(record.ctx)
	}
	switch {
	case record.Machine == string(states.TurnMachine):
		r.closeTurn(record)
	case err == nil && record.turn != nil:
		r.admitted(record)
	}
	r.end(&record.span, err)
	return err
}

func traceID(ctx context.Context) string {
	if current := trace.SpanContextFromContext(ctx); current.IsValid() {
		return current.TraceID().String()
	}
	return ""
}

func (r *recorder) moved(m states.Moved) {
	if m.Phase == states.Prepared {
		r.prepared(m)
		return
	}
	machine := r.machines[m.Machine]
	t := machine.pending
	machine.pending, t.Phase, t.failure = nil, m.Phase, faultOf(m.Err)
	if m.Phase == states.Committed {
		now := time.Now()
		t.InState, machine.since = now.Sub(machine.since), now
		if m.Machine.Chart == states.TurnMachine {
			t.turn.enter(states.TurnState(m.To), now)
		}
	}
	r.end(&t.span, m.Err)
	if !t.Routine {
		r.recent = keepLatest(r.recent, t, recentTransitions)
	}
}

func (r *recorder) prepared(m states.Moved) {
	t := &transitionRecord{}
	t.Level, t.Name, t.From, t.To, t.Phase = TransitionLevel, m.On, m.From, m.To, m.Phase
	t.Routine = routine(m)
	parent, since := context.Background(), r.born
	if caller := r.requests[m.Caller]; caller != nil {
		if m.Machine.Instance != 0 {
			caller.Machine, since = string(m.Machine.Chart), caller.Start
		}
		if m.Machine.Chart == states.TurnMachine {
			r.openTurn(caller)
		}
		parent, t.Subject, t.turn, t.Routine = caller.ctx, caller.Subject, caller.turn, caller.Routine
	}
	t.Machine, t.Instance = string(m.Machine.Chart), m.Machine.Instance
	if r.machines[m.Machine] == nil {
		r.machines[m.Machine] = &machineRecord{since: since}
	}
	r.machines[m.Machine].pending = t
	r.begin(parent, &t.span)
}

// routine reports whether an edge only waits for time to pass or for something to go wrong.
func routine(m states.Moved) bool {
	switch m.Machine.Chart {
	case states.SessionMachine:
		return m.From == string(states.SessionOpen)
	case states.CredentialMachine:
		return m.From == string(states.CredentialValid)
	default:
		return m.Machine.Chart == states.WatchMachine
	}
}

// started returns the job's context, which has the values of its caller's.
func (r *recorder) started(job states.Job) context.Context {
	t := r.machines[job.Ticket.Machine].pending
	s := &span{kind: workOf(job.Command).kind, turn: t.turn}
	s.Level, s.Name, s.Command, s.Subject, s.Routine = JobLevel, job.Command.String(), job.Command, t.Subject, t.Routine
	r.jobs[job] = s
	t.jobs = keepLatest(t.jobs, s, jobsPerTransition)
	r.begin(t.ctx, s)
	s.turn.add(s)
	return s.ctx
}

func (r *recorder) stopped(job states.Job) { r.jobs[job].Stopped = true }

func (r *recorder) finished(done states.Done) {
	s, err := r.jobs[done.Job], done.Err
	delete(r.jobs, done.Job)
	if s.Signal = done.Signal; s.Stopped && s.Signal == "" {
		err = nil
	}
	if s.Command == states.SendPrompt {
		r.releaseAll(s.turn)
	}
	r.end(s, err)
	s.turn.remove(s)
	r.machines[done.Job.Ticket.Machine].pending.noteOutage(s, err)
}

// noteOutage follows the first command that found its owner unreachable, until that gets a verdict.
func (t *transitionRecord) noteOutage(job *span, err *wire.Error) {
	switch {
	case t.outage != nil && t.outage.Command != job.Name:
	case job.Signal != states.Unreachable:
		t.outage = nil
	case t.outage == nil:
		t.outage = &wire.Outage{Fault: *faultOf(err), Command: job.Name, Since: wire.NewTime(job.Start), Attempts: 1}
	default: // A snapshot may hold the old value.
		t.outage = &wire.Outage{Fault: *faultOf(err), Command: job.Name, Since: t.outage.Since, Attempts: t.outage.Attempts + 1}
	}
}

// faultOf keeps a detail only if the host wrote it about an owner. A provider's error can quote the prompt.
func faultOf(err *wire.Error) *wire.Fault {
	if err == nil {
		return nil
	}
	fault := &wire.Fault{Code: err.Code, Owner: wire.OwnerOf(err)}
	if fault.Owner != "" {
		fault.Detail = err.HeaderDetail()
	}
	return fault
}

func keepLatest[T any](list []T, item T, limit int) []T {
	if len(list) == limit {
		list = append(list[:0], list[1:]...)
	}
	return append(list, item)
}

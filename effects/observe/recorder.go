package observe

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// The recorder keeps the latest of each.
const (
	recentTransitions = 64
	jobsPerTransition = 16
	recentTurns       = 16
	workPerTurn       = 256
)

// Recorder is shown every input and output of the core. It belongs to the goroutine that owns that.
type Recorder struct {
	observer Observer
	logger   *slog.Logger
	born     time.Time

	requests map[states.RequestID]*span
	machines map[fsm.ID]*machineRecord
	jobs     map[fsm.Job]*span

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

type machineRecord struct {
	since   time.Time
	pending *transitionRecord
	// request is the one that the machine is named after, which it may outlast.
	request span
	// running is what the runtime does while the machine's permit lasts.
	running *span
}

type transitionRecord struct {
	span
	jobs    []*span
	outage  *wire.Outage
	failure *wire.Fault
}

// NewRecorder returns one for a core that has done nothing. The observer may be nil.
func NewRecorder(observer Observer, logger *slog.Logger) *Recorder {
	return &Recorder{
		observer: observer,
		logger:   logger,
		born:     time.Now(),
		requests: map[states.RequestID]*span{},
		machines: map[fsm.ID]*machineRecord{},
		jobs:     map[fsm.Job]*span{},
	}
}

func (r *Recorder) begin(parent context.Context, s *span) {
	s.Start, s.ctx = time.Now(), parent
	if r.observer != nil {
		s.ctx = r.observer.Begin(parent, &s.Activity)
	}
}

func (r *Recorder) end(s *span, err *wire.Error) {
	s.End = time.Now()
	if err != nil {
		s.Code = err.Code
	}
	if r.observer != nil {
		r.observer.End(s.ctx, &s.Activity)
	}
	s.ctx = nil // The record outlasts the caller's request.
}

// Submitted begins a request, and returns its context. usage is set for one of the kind Meter.
func (r *Recorder) Submitted(ctx context.Context, request states.Request, usage *wire.Usage) context.Context {
	s := &span{Activity: Activity{Name: string(request.Kind), Routine: request.Kind == states.Health, Usage: usage}}
	switch send := r.requests[request.Parent]; {
	case request.IsMessage():
		s.MessageID = request.Key
	case send != nil && request.Kind != states.Decide:
		ctx, s.turn = send.ctx, send.turn
		s.MessageID, s.Action = send.MessageID, wire.ActionID(request.Action)
	}
	r.requests[request.ID] = s
	r.begin(ctx, s)
	return s.ctx
}

// Replied ends a request.
func (r *Recorder) Replied(reply fsm.Reply) {
	s := r.requests[reply.To]
	delete(r.requests, reply.To)
	if s.Machine == string(states.TurnMachine) {
		r.closeTurn(s)
	}
	r.end(s, reply.Err)
}

// TraceID names the trace that a context belongs to, or is "".
func TraceID(ctx context.Context) string {
	if current := trace.SpanContextFromContext(ctx); current.IsValid() {
		return current.TraceID().String()
	}
	return ""
}

// Moved follows a transition.
func (r *Recorder) Moved(m fsm.Moved) {
	if m.Phase == fsm.Prepared {
		r.prepared(m)
		return
	}
	machine := r.machines[m.Machine]
	t := machine.pending
	machine.pending, t.Phase, t.failure = nil, m.Phase, faultOf(m.Err)
	if m.Phase == fsm.Committed {
		now := time.Now()
		t.InState, machine.since = now.Sub(machine.since), now
		r.entered(machine, m, now)
	}
	r.log(m, t)
	r.end(&t.span, m.Err)
	if !t.Routine {
		r.recent = keepLatest(r.recent, t, recentTransitions)
	}
	if m.Final && m.Machine.Instance != 0 {
		delete(r.machines, m.Machine)
	}
}

func (r *Recorder) prepared(m fsm.Moved) {
	machine := r.machines[m.Machine]
	if machine == nil {
		machine = r.newMachine(m)
	}
	caller := cmp.Or(r.requests[m.Caller], &machine.request)
	if m.Machine.Chart == states.TurnMachine {
		caller.turn.leaveQueue()
	}
	t := &transitionRecord{span: span{turn: caller.turn}}
	t.Level, t.Name, t.From, t.To, t.Phase = TransitionLevel, m.On, m.From, m.To, m.Phase
	t.Subject, t.Routine = caller.Subject, m.Routine || caller.Routine
	t.Machine, t.Instance = string(m.Machine.Chart), uint64(m.Machine.Instance)
	machine.pending = t
	r.begin(caller.ctx, &t.span)
}

func (r *Recorder) newMachine(m fsm.Moved) *machineRecord {
	machine := &machineRecord{since: r.born, request: span{ctx: context.Background()}}
	if m.Machine.Instance != 0 {
		machine.since = time.Now()
	}
	if request := r.requests[m.Caller]; request != nil && m.Machine.Instance == m.Caller {
		request.Machine = string(m.Machine.Chart)
		if m.Machine.Chart == states.TurnMachine {
			request.turn = newTurn(request)
		}
		machine.since, machine.request = request.Start, *request
	}
	r.machines[m.Machine] = machine
	return machine
}

// Started returns the job's context, which has the values of its caller's.
func (r *Recorder) Started(job fsm.Job) context.Context {
	t := r.machines[job.Ticket.Machine].pending
	s := &span{kind: job.Command.Work, turn: t.turn}
	s.Level, s.Name, s.Command, s.Subject, s.Routine = JobLevel, job.Command.String(), job.Command, t.Subject, t.Routine
	r.jobs[job] = s
	t.jobs = keepLatest(t.jobs, s, jobsPerTransition)
	r.begin(t.ctx, s)
	s.turn.add(s)
	return s.ctx
}

// Stopped notes that the core has cut a job short.
func (r *Recorder) Stopped(job fsm.Job) { r.jobs[job].Stopped = true }

// Finished ends a job.
func (r *Recorder) Finished(done states.Done) {
	s, err := r.jobs[done.Job], done.Err
	delete(r.jobs, done.Job)
	if s.Signal = done.Signal; s.Stopped && s.Signal == "" {
		err = nil
	}
	r.end(s, err)
	s.turn.remove(s)
	r.machines[done.Job.Ticket.Machine].pending.noteOutage(s, err)
}

// noteOutage follows the first command that found its owner unreachable, until that gets a verdict.
func (t *transitionRecord) noteOutage(job *span, err *wire.Error) {
	switch {
	case t.outage != nil && t.outage.Command != job.Name:
	case job.Signal != fsm.Unreachable:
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

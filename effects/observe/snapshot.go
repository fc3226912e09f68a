package observe

import (
	"cmp"
	"slices"
	"time"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Snapshot describes the machines as they stand, and what they have done lately.
func (r *Recorder) Snapshot(views []fsm.View) wire.HostState {
	now := time.Now()
	state := wire.HostState{Now: wire.NewTime(now)}
	turns := slices.Clone(r.turns)
	for _, view := range views {
		state.Machines = append(state.Machines, r.describe(view, now))
		if view.Machine.Chart == states.TurnMachine && len(turns) < len(r.turns)+recentTurns {
			turns = append(turns, r.requests[view.Machine.Instance].turn)
		}
	}
	for _, t := range r.recent {
		state.Recent = append(state.Recent, t.describe(now))
	}
	for _, t := range turns {
		state.Turns = append(state.Turns, t.describe(now))
	}
	return state
}

func (r *Recorder) describe(view fsm.View, now time.Time) wire.MachineState {
	described := wire.MachineState{State: view.State, Since: wire.NewTime(r.born), Failure: faultOf(view.Failure)}
	if machine := r.machines[view.Machine]; machine != nil {
		described.Subject = machine.request.Subject
		described.Since = wire.NewTime(machine.since)
		if machine.pending != nil {
			described.Pending = new(machine.pending.describe(now))
		}
	}
	described.Machine, described.Instance = string(view.Machine.Chart), uint64(view.Machine.Instance)
	return described
}

func (t *transitionRecord) describe(now time.Time) wire.Transition {
	return wire.Transition{
		Subject: t.Subject, From: t.From, Event: t.Name, To: t.To, Phase: string(t.Phase), Routine: t.Routine,
		StartedAt: wire.NewTime(t.Start), DurationMs: t.lasted(now),
		Jobs: describeWork(t.jobs, t.Start, now), Outage: t.outage, Failure: t.failure,
	}
}

func (t *turnRecord) describe(now time.Time) wire.Timeline {
	t.settle(now)
	timeline := wire.Timeline{
		MessageID: t.request.MessageID, State: string(t.state), Running: t.request.End.IsZero(), Code: t.request.Code, TraceID: t.traceID,
		StartedAt: wire.NewTime(t.request.Start), DurationMs: milliseconds(t.settled.Sub(t.request.Start)), SpentMs: map[wire.WorkKind]float64{},
		Work: describeWork(t.work, t.request.Start, now), WorkOmitted: t.total - len(t.work),
	}
	for i, kind := range wire.WorkKinds {
		timeline.SpentMs[kind] = milliseconds(t.spent[i])
	}
	return timeline
}

func describeWork(spans []*span, origin, now time.Time) []wire.Work {
	described := make([]wire.Work, len(spans))
	for i, s := range spans {
		described[i] = wire.Work{
			Name: s.Name, Kind: s.kind, Running: s.End.IsZero(), Code: s.Code,
			OffsetMs: milliseconds(s.Start.Sub(origin)), DurationMs: s.lasted(now),
		}
		if s.Level == JobLevel {
			described[i].Owners = s.Command.Owners
		}
	}
	return described
}

func (s *span) lasted(now time.Time) float64 { return milliseconds(cmp.Or(s.End, now).Sub(s.Start)) }

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

package effects

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// State tells a caller what the host is doing. It asks no owner, since it is
// needed most when they are down, and so judges the caller by the token alone.
func (h *Host) State(ctx context.Context, caller Caller) (wire.HostState, error) {
	if !h.held.now().concerns(caller) {
		return wire.HostState{}, wire.Errorf(wire.CodeOwnerDenied, "the host is bound to another actor or tenant")
	}
	return h.Snapshot(ctx)
}

// concerns reports whether the caller is the one that the host acts for, or the host acts for nobody yet.
func (s *standing) concerns(caller Caller) bool {
	if s.delivery == nil {
		return true
	}
	binding := &s.registration().Binding
	// An issuer may name the actor otherwise than the binding does. Orchestrator accepted the retained bearer.
	sameActor := strings.EqualFold(caller.Subject, binding.ActorID.String()) || caller.Subject != "" && caller.Subject == s.bearer.Subject
	return sameActor && (caller.Tenant == "" || caller.Tenant == binding.TenantID)
}

// Snapshot is State for the process itself.
func (h *Host) Snapshot(ctx context.Context) (wire.HostState, error) {
	return inspect(ctx, h, func() wire.HostState { return h.recorder.snapshot(h.core.Views(), h.held.now()) })
}

func (r *recorder) snapshot(views []states.View, held *standing) wire.HostState {
	now := time.Now()
	state := wire.HostState{Now: wire.NewTime(now), RecoveryMode: held.recovery.mode}
	if held.delivery != nil {
		state.RuntimeInstanceID = held.registration().RuntimeInstanceID
	}
	turns := slices.Clone(r.turns)
	for _, view := range views {
		state.Machines = append(state.Machines, r.describe(view, now))
		if view.Machine.Chart == states.TurnMachine && len(turns) < len(r.turns)+recentTurns {
			turns = append(turns, r.requests[states.RequestID(view.Machine.Instance)].turn)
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

func (r *recorder) describe(view states.View, now time.Time) wire.MachineState {
	described := wire.MachineState{State: view.State, Since: wire.NewTime(r.born), Failure: faultOf(view.Failure)}
	if request := r.requests[states.RequestID(view.Machine.Instance)]; request != nil {
		described.Subject = request.Subject
	}
	described.Machine, described.Instance = string(view.Machine.Chart), view.Machine.Instance
	if machine := r.machines[view.Machine]; machine != nil {
		described.Since = wire.NewTime(machine.since)
		if machine.pending != nil {
			described.Pending = new(machine.pending.describe(now))
		}
	}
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
			described[i].Owners = workOf(s.Command).owners
		}
	}
	return described
}

func (s *span) lasted(now time.Time) float64 { return milliseconds(cmp.Or(s.End, now).Sub(s.Start)) }

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

package authority

import (
	"slices"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// startup is Environment's three phases with the host's two.
type startup struct {
	evidence              *wire.PlacementReadiness
	image                 wire.Image
	configuredAt, readyAt time.Time
}

var environmentPhases = []wire.PhaseName{wire.PhaseScheduled, wire.PhaseImageReady, wire.PhaseStarted}

func (s startup) verify(now time.Time) error {
	reported := s.evidence.Observation.StartupPhases
	if !slices.EqualFunc(reported, environmentPhases, func(p wire.Phase, name wire.PhaseName) bool { return p.Phase == name }) {
		return wire.Errorf(wire.CodeStartupPhaseMissingOrImageMismatch, "Environment must report exactly scheduled, imageReady and started, in that order")
	}
	if pulled := reported[1]; pulled.ImageDigest == nil || *pulled.ImageDigest != s.image.Digest ||
		pulled.CompressedPullBytes == nil || *pulled.CompressedPullBytes != s.image.CompressedPullBytes {
		return wire.Errorf(wire.CodeStartupPhaseMissingOrImageMismatch, "the image that Environment pulled is not this host's")
	}
	phases := allPhases(reported, s.configuredAt, s.readyAt)
	previous := s.evidence.LeaseCreatedAt.Time()
	for _, at := range []time.Time{reported[0].ObservedAt.Time(), reported[1].ObservedAt.Time(), reported[2].ObservedAt.Time(), s.configuredAt} {
		if at.After(now.Add(port.ClockSkew)) || at.Before(previous.Add(-port.ClockSkew)) {
			return wire.Errorf(wire.CodeStartupEvidenceInvalid, "the startup times are out of order or in the future, by more than %s", port.ClockSkew)
		}
		previous = at
	}
	return s.withinBudgets(phases)
}

// withinBudgets reports the earliest deadline that was missed.
func (s startup) withinBudgets(phases []wire.Phase) error {
	b, lease := s.evidence.StartupBudgets, s.evidence.LeaseCreatedAt
	budgets := []int{b.ScheduledSeconds, b.ImageReadySeconds, b.StartedSeconds, b.ConfiguredSeconds, b.ReadySeconds}
	if min(slices.Min(budgets), b.TotalSeconds) <= 0 {
		return wire.Errorf(wire.CodeStartupEvidenceInvalid, "every startup budget must be positive")
	}
	var missed *wire.StartupFailure
	measure := func(kind wire.FailureKind, phase wire.Phase, since wire.Time, seconds int) {
		deadline := wire.NewTime(since.Time().Add(time.Duration(seconds) * time.Second))
		if phase.ObservedAt.After(deadline) && (missed == nil || deadline.Before(missed.Deadline)) {
			missed = &wire.StartupFailure{Kind: kind, Phase: phase.Phase, BudgetSeconds: seconds, Deadline: deadline, ObservedAt: phase.ObservedAt}
		}
	}
	previous := lease
	for i, phase := range phases {
		measure(wire.FailurePhaseExceeded, phase, previous, budgets[i])
		measure(wire.FailureTotalExceeded, phase, lease, b.TotalSeconds)
		previous = phase.ObservedAt
	}
	if missed == nil {
		return nil
	}
	err := wire.Errorf(wire.CodeStartupTimeBudgetExceeded, "phase %s missed a budget of %d s (%s)", missed.Phase, missed.BudgetSeconds, missed.Kind)
	err.Failure = missed
	return err
}

// allPhases appends the host's phases, never earlier than the one before, whatever the clocks say.
func allPhases(reported []wire.Phase, configuredAt, readyAt time.Time) []wire.Phase {
	phases := slices.Clone(reported)
	add := func(name wire.PhaseName, at time.Time) {
		observed := wire.NewTime(at)
		if last := phases[len(phases)-1].ObservedAt; observed.Before(last) {
			observed = last
		}
		phases = append(phases, wire.Phase{Phase: name, ContractVersion: wire.ContractVersion, ObservedAt: observed})
	}
	add(wire.PhaseConfigured, configuredAt)
	add(wire.PhaseReady, readyAt)
	return phases
}

package owners

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

type environment struct{ owner }

func (e *environment) Placement(ctx context.Context, scope port.Scope) (wire.PlacementReadiness, error) {
	c := call{caller: scope.Caller, path: wire.PlacementPath(scope.Registration.Binding)}
	return get(ctx, &e.owner, c, func(r *wire.PlacementReadiness) error {
		return require(wire.CodePlacementNotReady, version(r.ContractVersion), version(r.Placement.ContractVersion))
	})
}

func (e *environment) Pod(ctx context.Context, scope port.Scope) (wire.PodObservation, error) {
	b := &scope.Registration.Binding
	return get(ctx, &e.owner, call{caller: scope.Caller, path: wire.PodPath(*b)}, func(p *wire.PodObservation) error {
		return require(wire.CodePodObservationMismatch,
			version(p.ContractVersion),
			rule{p.EnvironmentFence == b.EnvironmentFence() && p.Resource == b.Sandbox() && p.ClaimUID == b.PlacementUID &&
				p.FencingGeneration == b.EnvironmentProviderFencingGeneration, "the pod is not the bound sandbox's, under its fence"},
			rule{!p.ObservedAt.IsZero() && !p.ObservedAt.Time().After(time.Now().Add(port.ClockSkew)), "the pod was observed at no time, or in the future"})
	})
}

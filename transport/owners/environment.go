package owners

import (
	"context"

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

package owners

import (
	"context"

	"github.com/agenthost/agenthost/effects"
	"github.com/agenthost/agenthost/spec/wire"
)

type environment struct {
	owner
	placement lastReply[wire.PlacementReadiness]
}

var decodePlacement = checked(func(r *wire.PlacementReadiness) error {
	return require(wire.CodePlacementNotReady, version(r.ContractVersion), version(r.Placement.ContractVersion))
})

func (e *environment) Placement(ctx context.Context, scope effects.Scope) (wire.PlacementReadiness, error) {
	c := call{caller: scope.Caller, path: wire.PlacementPath(scope.Registration.Binding)}
	return get(ctx, &e.owner, c, func(body []byte) (wire.PlacementReadiness, error) {
		return e.placement.decode(body, decodePlacement)
	})
}

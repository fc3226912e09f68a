package effects

import (
	"context"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// endingJobs tells Events why a turn has no answer. Only the core knows that.
func (h *Host) endingJobs(a *agent, message wire.UUID) jobs {
	return jobs{states.RecordEnding: plain(func(ctx context.Context) error {
		var failure *wire.Error
		if err := h.inspect(func() { failure = h.core.Failure(message) }); err != nil || failure == nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, partingPatience)
		defer cancel()
		return a.Owners.Events.RecordEnding(ctx, a.Scope(), message, wire.TurnEnding{Code: failure.Code, Detail: wire.Abridge(failure.Detail)})
	})}
}

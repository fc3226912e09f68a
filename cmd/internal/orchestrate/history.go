package orchestrate

import (
	"context"
	"errors"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

// recordHost tells the owners of a host's start or end. The session goes on without the record, and the owners report their own failures.
func (s *Session) recordHost(e owners.HostEvent, cause error) {
	if cause != nil {
		e.Cause = wire.Abridge(cause.Error())
	}
	if refusal, ok := errors.AsType[*wire.Error](cause); ok {
		e.Code = refusal.Code
	}
	_ = s.options.Owners.RecordHost(e)
}

// recordFailure passes on the outcome of a step of a host's start. One that was called off has not failed.
func (s *Session) recordFailure(ctx context.Context, err error) error {
	if err != nil && ctx.Err() == nil {
		s.recordHost(owners.HostEvent{Change: owners.HostFailed}, err)
	}
	return err
}

func (h *Host) event(change owners.HostChange) owners.HostEvent {
	r := h.Proof().Registration
	return owners.HostEvent{Change: change, Host: h.Sandbox.String(), Instance: r.RuntimeInstanceID, Fence: r.Binding.ExecutionFence}
}

func (h *Host) recordStart() {
	started := h.event(owners.HostStarted)
	started.Recovery = h.RecoveryMode()
	h.session.recordHost(started, nil)
}

// dismiss ends a host that has started, and returns once its end is on record. The first reason stands.
func (h *Host) dismiss(reason owners.HostChange, end func()) {
	h.dismissal.Do(func() {
		if !h.running() {
			<-h.life.Done()
		}
		loss := context.Cause(h.life)
		if loss != nil {
			reason = owners.HostLost
		}
		end()
		h.session.recordHost(h.event(reason), loss)
	})
	end()
}

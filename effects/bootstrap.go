package effects

import (
	"context"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/conversation"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Configure takes the one-time configure credential. No session exists yet.
func (h *Host) Configure(ctx context.Context, caller port.Caller, request wire.ConfigureRequest) (wire.DeliveryReceipt, error) {
	s := h.standing
	if s.reached(states.Delivered) && s.delivery.Load().Registration.RuntimeInstanceID != request.RuntimeInstanceID {
		return wire.DeliveryReceipt{}, authority.ErrOtherRegistration
	}
	c := h.newCall(ctx, caller, states.Request{Kind: states.Configure, Fingerprint: fingerprint(request)}, s.deliveryJobs(&h.options.Site, caller, request))
	if err := h.ask(ctx, c); err != nil {
		return wire.DeliveryReceipt{}, err
	}
	return s.delivery.Load().Receipt(), nil
}

func (s *standing) deliveryJobs(site *authority.Site, caller port.Caller, request wire.ConfigureRequest) jobs {
	return jobs{
		states.VerifyDelivery: plain(func(ctx context.Context) error {
			delivery, err := site.VerifyDelivery(ctx, caller, request)
			s.delivery.Store(delivery)
			return err
		}),
		states.Check: plain(func(ctx context.Context) error {
			return site.CheckRegistration(ctx, caller, &s.delivery.Load().Registration)
		}),
	}
}

// Activate spends the delivery and opens the session.
func (h *Host) Activate(ctx context.Context, caller port.Caller, request wire.ActivateRequest) (wire.Readiness, error) {
	// Encoding compacts the configuration, but its hash covers the bytes as sent.
	identity := fingerprint(request) + wire.HashBytes(request.Configuration)
	activation := states.Request{Kind: states.Activate, Fingerprint: identity, Profile: authority.Profile(request)}
	if err := h.ask(ctx, h.newCall(ctx, caller, activation, h.standing.activationJobs(h.options.Options, caller, request))); err != nil {
		return wire.Readiness{}, err
	}
	return h.standing.agent.Load().readiness(), nil
}

// activationJobs make the agent, whose own jobs do the rest of the bootstrap.
func (s *standing) activationJobs(options conversation.Options, caller port.Caller, request wire.ActivateRequest) jobs {
	return jobs{
		states.MatchActivation: plain(func(context.Context) error {
			a, err := s.delivery.Load().Activate(caller, request, s.verified.Load())
			if err != nil {
				return err
			}
			c, err := conversation.New(a, options)
			s.agent.Store(newAgent(a, c))
			return err
		}),
		states.Check: plain(func(ctx context.Context) error { return s.agent.Load().CheckActivation(ctx) }),
	}
}

// Refresh rotates the observe grant, and retains the caller's bearer in place of the last.
func (h *Host) Refresh(ctx context.Context, caller port.Caller, request wire.RefreshRequest) (none wire.RefreshReceipt, _ error) {
	a, err := h.standing.prove(request.Proof, (*authority.Authority).MatchRefresh)
	if err != nil {
		return none, err
	}
	var receipt wire.RefreshReceipt
	c := h.newCall(ctx, caller, states.Request{Kind: states.Refresh, Key: request.OperationID, Fingerprint: fingerprint(request)}, a.rotationJobs(caller, request))
	c.onReply = func(*wire.Error) { receipt = a.LastRefresh() }
	if err := h.ask(ctx, c); err != nil {
		return none, err
	}
	return receipt, nil
}

func (a *agent) rotationJobs(caller port.Caller, request wire.RefreshRequest) jobs {
	return jobs{states.RotateGrant: func(ctx context.Context) (fsm.Signal, error) { return a.Rotate(ctx, caller, request) }}
}

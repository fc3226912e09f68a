package effects

import (
	"context"
	"strings"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Readiness returns a current receipt. It holds no credential and starts nothing.
func (h *Host) Readiness(ctx context.Context, caller port.Caller) (wire.Readiness, error) {
	if err := h.ask(ctx, h.newCall(ctx, caller, states.Request{Kind: states.Vouch}, nil)); err != nil {
		return wire.Readiness{}, err
	}
	return h.standing.agent.Load().readiness(), nil
}

// ReadinessEvidence is Readiness with the evidence of the host's pod and of its workspace's mount.
func (h *Host) ReadinessEvidence(ctx context.Context, caller port.Caller) (wire.ReadinessEvidence, error) {
	return readFor(ctx, h, caller, func(ctx context.Context, a *agent) (wire.ReadinessEvidence, error) {
		return a.Evidence(ctx, a.readiness(), h.options.Workspace)
	})
}

// Healthy reports whether the host could take a turn now. It authorises none.
func (h *Host) Healthy(ctx context.Context) error {
	return h.ask(ctx, h.newCall(ctx, port.Caller{}, states.Request{Kind: states.Health}, nil))
}

// ContextID names the session, or is "" before a registration is delivered.
func (h *Host) ContextID() string {
	if !h.standing.reached(states.Delivered) {
		return ""
	}
	return h.standing.delivery.Load().Registration.Binding.ContextID()
}

// ReadGuard relays Orchestrator's record of a zero-credit denial.
func (h *Host) ReadGuard(ctx context.Context, caller port.Caller, request wire.GuardReadRequest) (wire.FixedCreditDenial, error) {
	return relay(ctx, h, caller, request.Proof, func(ctx context.Context, owner port.Orchestrator, scope port.Scope) (wire.FixedCreditDenial, error) {
		return owner.ReadGuard(ctx, scope, request.RequestID, request.RequestHash)
	})
}

// ReadDenial relays Orchestrator's record of a dispatch that it denied.
func (h *Host) ReadDenial(ctx context.Context, caller port.Caller, request wire.DenialReadRequest) (wire.DenialRecord, error) {
	return relay(ctx, h, caller, request.Proof, func(ctx context.Context, owner port.Orchestrator, scope port.Scope) (wire.DenialRecord, error) {
		return owner.ReadDenial(ctx, scope, request.DispatchID, request.Stage)
	})
}

// ReadLimitDenial relays Orchestrator's record of an action that met a limit on turns or tool calls.
func (h *Host) ReadLimitDenial(ctx context.Context, caller port.Caller, request wire.LimitDenialReadRequest) (wire.LimitDenial, error) {
	return relay(ctx, h, caller, request.Proof, func(ctx context.Context, owner port.Orchestrator, scope port.Scope) (wire.LimitDenial, error) {
		return owner.ReadLimitDenial(ctx, scope, request.AttemptID)
	})
}

func relay[T any](ctx context.Context, h *Host, caller port.Caller, proof wire.Proof, read func(context.Context, port.Orchestrator, port.Scope) (T, error)) (none T, _ error) {
	if _, err := h.standing.prove(proof, (*authority.Authority).MatchProof); err != nil {
		return none, err
	}
	return readFor(ctx, h, caller, func(ctx context.Context, a *agent) (T, error) {
		return authority.Ask(ctx, a.Authority, func(scope port.Scope) (T, error) { return read(ctx, a.Owners.Orchestrator, scope) })
	})
}

// State tells a caller what the host is doing. It asks no owner, since it is
// needed most when they are down, and so judges the caller by the token alone.
func (h *Host) State(ctx context.Context, caller port.Caller) (wire.HostState, error) {
	if !h.standing.concerns(caller) {
		return wire.HostState{}, wire.Errorf(wire.CodeOwnerDenied, "the host is bound to another actor, tenant or session")
	}
	return h.Snapshot(ctx)
}

// concerns reports whether the caller is the one that the host acts for, or the host acts for nobody yet.
func (s *standing) concerns(caller port.Caller) bool {
	if !s.reached(states.Delivered) {
		return true
	}
	binding := &s.delivery.Load().Registration.Binding
	if caller.Session != (wire.UUID{}) && caller.Session.String() != binding.SessionID {
		return false
	}
	// An issuer may name the actor otherwise than the binding does. Orchestrator accepted the retained bearer.
	retained := s.reached(states.Activated) && caller.Subject != "" && caller.Subject == s.agent.Load().Subject()
	return (retained || strings.EqualFold(caller.Subject, binding.ActorID.String())) && (caller.Tenant == "" || caller.Tenant == binding.TenantID)
}

// Snapshot is State for the process itself.
func (h *Host) Snapshot(context.Context) (state wire.HostState, _ error) {
	if err := h.inspect(func() { state = h.recorder.Snapshot(h.core.Views()) }); err != nil {
		return wire.HostState{}, err
	}
	if h.standing.reached(states.Delivered) {
		state.RuntimeInstanceID = h.standing.delivery.Load().Registration.RuntimeInstanceID
	}
	if h.standing.reached(states.Activated) {
		conversation := h.standing.agent.Load().conversation
		state.RecoveryMode, state.Notices = conversation.Recovery().Mode, conversation.Notices()
	}
	return state, nil
}

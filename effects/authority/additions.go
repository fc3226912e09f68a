package authority

import (
	"context"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// DetectAdditions finds out whether Orchestrator has this host's additions to the protocol, by asking for one of them.
func (a *Authority) DetectAdditions(ctx context.Context) (fsm.Signal, error) {
	completion, err := Ask(ctx, a, func(scope port.Scope) (*wire.TurnCompletion, error) {
		return a.Owners.Orchestrator.Completion(ctx, scope, a.activation.ExchangeOperationID) // No message has that ID.
	})
	switch binding := &a.Registration.Binding; {
	case err != nil:
		return "", err
	case completion == nil:
		a.update(func(held *holdings) { held.plain = true })
		return states.PlainOwners, nil
	case !binding.WorkflowBound() && hasCountLimits(binding):
		return "", wire.Errorf(wire.CodeNumericLimitsUnsupported, "limits on turns and tool calls need a workflow step, or a coordinator's root")
	default:
		return "", nil
	}
}

func hasCountLimits(b *wire.Binding) bool { return b.MaxModelTurns != nil || b.MaxToolCalls != nil }

// Plain reports whether the owners lack the additions, and so take only what Agentweaver's own host would give them.
func (a *Authority) Plain() bool { return a.held().plain }

// Root reports whether the host may serve a coordinator's root, the only binding without a workflow step that Agentweaver drives.
func (a *Authority) Root() bool { return a.Plain() && !a.Registration.Binding.WorkflowBound() }

// Foreign reports whether a message shows that such a binding is not Agentweaver's after all. Its
// Orchestrator sets continueAfterCallerDisconnect for a root, and no other owners give one limits or a replacement.
func (a *Authority) Foreign(message wire.Metadata) bool {
	return a.Root() && !message.ContinueAfterCallerDisconnect && !hasCountLimits(&a.Registration.Binding) && a.Replacement() == nil
}

// PredatesEfforts reports whether the owners are from before reasoning efforts. They
// refuse the members that came with those, or after them.
func (a *Authority) PredatesEfforts() bool {
	return a.Plain() && a.Registration.Binding.ReasoningEffort == ""
}

// Replacement is the completed turn that the host was activated to go on from, or nil.
func (a *Authority) Replacement() *wire.Replacement { return a.activation.ReplacementRecovery }

// Continues reports whether a message is that turn's.
func (a *Authority) Continues(message wire.UUID) bool {
	return a.Replacement() != nil && a.Replacement().Completion.RequestID == message
}

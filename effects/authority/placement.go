package authority

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

func (a *Authority) checkPlacement(ctx context.Context) error {
	evidence, err := a.readPlacement(ctx)
	if err != nil {
		return err
	}
	return startup{evidence, a.Image, a.at, a.held().readyAt}.verify(time.Now())
}

// checkStartingPlacement judges the startup as if it ended now, and keeps its evidence for the receipts.
func (a *Authority) checkStartingPlacement(ctx context.Context) error {
	evidence, err := a.readPlacement(ctx)
	if err == nil {
		err = startup{evidence, a.Image, a.at, time.Now()}.verify(time.Now())
	}
	if err == nil {
		a.update(func(held *holdings) { held.phases = evidence.Observation.StartupPhases })
	}
	return err
}

func (a *Authority) readPlacement(ctx context.Context) (*wire.PlacementReadiness, error) {
	evidence, err := a.Owners.Environment.Placement(ctx, a.Scope())
	if err != nil {
		return nil, err
	}
	if fault := placementFault(&evidence, &a.Registration, a.WorkingDirectory, time.Now()); fault != "" {
		return nil, wire.Errorf(wire.CodePlacementNotReady, "Environment reports that %s", fault)
	}
	if owner := evidence.Placement.RuntimeOwnerContext; owner == nil || !owner.Matches(a.Registration.Binding) {
		return nil, wire.Errorf(wire.CodeOwnerContextStale, "Environment's owner context is not the binding's")
	}
	if evidence.Placement.MCPServer != nil {
		return nil, wire.Errorf(wire.CodeMCPServerBindingChanged, "the placement names an MCP server, whose tools the host cannot guard")
	}
	return &evidence, nil
}

// placementFault names the first way in which the sandbox is not the one that was bound, or is "".
func placementFault(evidence *wire.PlacementReadiness, r *wire.Registration, workspace string, now time.Time) string {
	lease, seen := &evidence.Placement, &evidence.Observation
	switch {
	case !lease.Holds(r.Binding):
		return "the lease, its fence or its image is not the binding's"
	case !lease.LeaseExpiresAt.Equal(r.ExpiresAt) || !lease.LeaseExpiresAt.Time().After(now):
		return "the lease has ended, or no longer lasts as long as the registration"
	case seen.Resource != lease.Resource || seen.FencingGeneration != lease.ProviderFencingGeneration:
		return "the running sandbox is not the leased resource under its fence"
	case !seen.VMIsolationVerified:
		return "the sandbox's isolation is not verified"
	case !seen.WorkspaceAttachmentVerified:
		return "the workspace's attachment is not verified"
	case evidence.WorkspaceMountPath != workspace:
		return "the workspace is mounted elsewhere than the working directory"
	case seen.VerifiedNetworkGeneration == nil || *seen.VerifiedNetworkGeneration <= 0:
		return "the network policy is not verified"
	case !usable(seen):
		return "the sandbox is " + string(seen.State)
	default:
		return ""
	}
}

// usable lets a sandbox pass that failed only in the host's own phases, which the host judges itself.
func usable(seen *wire.SandboxObservation) bool {
	if failure := seen.StartupFailure; seen.State == wire.SandboxFailed && failure != nil {
		return failure.Phase == wire.PhaseConfigured || failure.Phase == wire.PhaseReady
	}
	return seen.State == wire.SandboxPending || seen.State == wire.SandboxReady
}

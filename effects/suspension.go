package effects

import (
	"context"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// suspension is one suspend request and the tree that it flushed.
type suspension struct {
	*agent
	workspace port.Workspace
	caller    port.Caller
	request   wire.SuspendRequest
	tree      wire.Hash
}

// Suspend stops admission, drains, saves everything and returns the evidence.
func (h *Host) Suspend(ctx context.Context, caller port.Caller, request wire.SuspendRequest) (none wire.SuspendReceipt, _ error) {
	a, err := h.standing.prove(request.Proof, (*authority.Authority).MatchProof)
	if err != nil {
		return none, err
	}
	s := &suspension{agent: a, workspace: h.options.Workspace, caller: caller, request: request}
	request.Proof.SourceGrantRevision = 0 // A refresh may come between a suspend and its repeat.
	if err := h.ask(ctx, h.newCall(ctx, caller, states.Request{Kind: states.Suspend, Fingerprint: fingerprint(request)}, s.jobs())); err != nil {
		return none, err
	}
	return s.receipt(), nil
}

func (s *suspension) jobs() jobs {
	return jobs{
		states.ConfirmSuspend: plain(func(ctx context.Context) error { return s.Owners.Orchestrator.ConfirmSuspend(ctx, s.caller, s.request) }),
		states.StoreCache: func(ctx context.Context) (fsm.Signal, error) {
			return s.conversation.StoreSuspendedCache(ctx, s.request.ManifestID)
		},
		states.FlushWorkspace: plain(func(ctx context.Context) (err error) {
			s.tree, err = s.workspace.Flush(ctx)
			return err
		}),
	}
}

func (s *suspension) receipt() wire.SuspendReceipt {
	flush := s.request.WorkspaceFlush
	return wire.SuspendReceipt{
		ContractVersion:     wire.ContractVersion,
		OperationID:         s.request.OperationID,
		ManifestID:          s.request.ManifestID,
		Registration:        s.Registration,
		SourceGrant:         s.Grant(),
		NativeTurn:          s.lastTurn.Load(),
		CacheAcknowledgment: s.conversation.LastCache(),
		WorkspaceFlush: wire.FlushReceipt{
			ContractVersion:        wire.ContractVersion,
			EnvironmentFence:       flush.EnvironmentFence,
			Volume:                 flush.Volume(),
			Resource:               flush.Resource,
			ExpectedDataGeneration: flush.ExpectedDataGeneration,
			DataGeneration:         flush.ExpectedDataGeneration + 1,
			IdempotencyKey:         flush.IdempotencyKey,
			TreeSHA256:             s.tree,
		},
		ConfigurationAcknowledgment: s.SavedConfiguration(),
	}
}

package effects

import (
	"context"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// suspension is one suspend request and the tree that it flushed.
type suspension struct {
	request wire.SuspendRequest
	tree    wire.Hash
}

// Suspend stops admission, drains, saves everything and returns the evidence.
func (h *Host) Suspend(ctx context.Context, caller Caller, request wire.SuspendRequest) (wire.SuspendReceipt, error) {
	if err := h.held.now().matchProof(request.Proof); err != nil {
		return wire.SuspendReceipt{}, err
	}
	identity, err := fingerprint(request)
	if err != nil {
		return wire.SuspendReceipt{}, err
	}
	c := h.newCall(ctx, caller, states.Request{Kind: states.Suspend, Fingerprint: identity})
	c.suspension = &suspension{request: request}
	if err := h.ask(ctx, c); err != nil {
		return wire.SuspendReceipt{}, err
	}
	return c.suspension.receipt(h.held.now()), nil
}

func (s *suspension) receipt(held *standing) wire.SuspendReceipt {
	flush := s.request.WorkspaceFlush
	return wire.SuspendReceipt{
		ContractVersion:     wire.ContractVersion,
		OperationID:         s.request.OperationID,
		ManifestID:          s.request.ManifestID,
		Registration:        *held.registration(),
		SourceGrant:         held.observe.Grant,
		NativeTurn:          held.lastTurn,
		CacheAcknowledgment: held.suspended,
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
		ConfigurationAcknowledgment: held.configuration,
	}
}

func (j *job) confirmSuspend(ctx context.Context) error {
	return j.options.Owners.Orchestrator.ConfirmSuspend(ctx, j.call.caller, j.call.suspension.request)
}

func (j *job) flushWorkspace(ctx context.Context) (err error) {
	j.call.suspension.tree, err = j.options.Workspace.Flush(ctx)
	return err
}

// VerifyWorkspace checks, on the host that is to take over, that the restored tree is the flushed one.
func (h *Host) VerifyWorkspace(ctx context.Context, caller Caller, request wire.ResumeRequest) (wire.ResumeReceipt, error) {
	identity, err := fingerprint(request)
	if err != nil {
		return wire.ResumeReceipt{}, err
	}
	c := h.newCall(ctx, caller, states.Request{Kind: states.VerifyWorkspace, Fingerprint: identity})
	c.resume = &request
	c.check = func(ctx context.Context) error {
		return h.options.Owners.Orchestrator.ConfirmResume(ctx, caller, request)
	}
	c.onCommit = func(m states.Moved) {
		if m.To == string(states.SuspensionWorkspaceVerified) {
			h.held.update(func(s *standing) { s.verified = &request })
		}
	}
	if err := h.ask(ctx, c); err != nil {
		return wire.ResumeReceipt{}, err
	}
	return wire.ResumeReceipt{
		ContractVersion:  wire.ContractVersion,
		OperationID:      request.OperationID,
		SourceManifestID: request.SourceManifest.ManifestID,
		Workspace:        *request.RestoredWorkspace,
		ActualTreeSHA256: *request.SourceManifest.WorkspaceTreeSHA256,
	}, nil
}

func (j *job) hashWorkspace(ctx context.Context) error {
	restored := j.call.resume.RestoredWorkspace
	if restored.Workspace.MountPath != j.options.WorkingDirectory || restored.Placement.ConfigureEndpoint != j.options.ConfigureEndpoint ||
		!restored.Placement.Image.Equal(&j.options.Image) {
		return wire.Errorf(wire.CodeResumeWorkspaceInvalid, "the workspace was restored for another host, image or mount path")
	}
	tree, err := j.options.Workspace.Hash(ctx)
	if saved := *j.call.resume.SourceManifest.WorkspaceTreeSHA256; err == nil && tree != saved {
		return wire.Errorf(wire.CodeResumeContentReceiptInvalid, "the workspace changed while it was suspended: its tree hash is %s, not %s", tree, saved)
	}
	return err
}

// matchesResume reports whether an activation continues the resume that this host verified.
func (s *standing) matchesResume(bootstrap wire.ResumeBootstrap) bool {
	verified := *s.verified
	verified.PhaseVersion = bootstrap.Resume.PhaseVersion
	return wire.Same(verified, bootstrap.Resume) && s.delivery.request.OperationID == bootstrap.BootstrapOperationID
}

// ResumeState tells how far this host has come with a resume, so that Orchestrator can go on after a lost reply.
func (h *Host) ResumeState(ctx context.Context, caller Caller, request wire.ResumeBootstrap) (wire.ResumeStateReceipt, error) {
	receipt := wire.ResumeStateReceipt{
		ContractVersion:  wire.ContractVersion,
		OperationID:      request.Resume.OperationID,
		SourceManifestID: request.Resume.SourceManifest.ManifestID,
		Registration:     request.Registration,
		ResumeAttemptID:  request.ResumeAttemptID,
	}
	c := h.newCall(ctx, caller, states.Request{Kind: states.Peek})
	c.check = func(ctx context.Context) error { return h.checkRegistration(ctx, caller, &request.Registration) }
	c.fetch = func(ctx context.Context) (err error) {
		if receipt.State, err = h.held.now().resumeState(&request.Registration); err != nil {
			return err
		}
		return h.options.Owners.Orchestrator.ConfirmBootstrap(ctx, caller, request)
	}
	if err := h.ask(ctx, c); err != nil {
		return wire.ResumeStateReceipt{}, err
	}
	return receipt, nil
}

func (s *standing) resumeState(registration *wire.Registration) (wire.ResumeState, error) {
	switch {
	case s.delivery == nil:
		return wire.ResumeMissing, nil
	case !s.registration().Equal(*registration):
		return "", errOtherRegistration
	case s.readyAt.IsZero():
		return wire.ResumeBootstrapPresent, nil
	default:
		return wire.ResumeActivated, nil
	}
}

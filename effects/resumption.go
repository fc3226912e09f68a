package effects

import (
	"context"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// VerifyWorkspace checks, on the host that is to take over, that the restored tree is the flushed one.
func (h *Host) VerifyWorkspace(ctx context.Context, caller port.Caller, request wire.ResumeRequest) (wire.ResumeReceipt, error) {
	jobs := h.standing.resumptionJobs(&h.options.Site, h.options.Workspace, caller, request)
	if err := h.ask(ctx, h.newCall(ctx, caller, states.Request{Kind: states.VerifyWorkspace, Fingerprint: fingerprint(request)}, jobs)); err != nil {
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

func (s *standing) resumptionJobs(site *authority.Site, workspace port.Workspace, caller port.Caller, request wire.ResumeRequest) jobs {
	return jobs{
		states.Check: plain(func(ctx context.Context) error { return site.Owners.Orchestrator.ConfirmResume(ctx, caller, request) }),
		states.HashWorkspace: plain(func(ctx context.Context) error {
			s.verified.Store(&request)
			return hashWorkspace(ctx, site, workspace, &request)
		}),
	}
}

func hashWorkspace(ctx context.Context, site *authority.Site, workspace port.Workspace, request *wire.ResumeRequest) error {
	restored := request.RestoredWorkspace
	if restored.Workspace.MountPath != site.WorkingDirectory || restored.Placement.ConfigureEndpoint != site.ConfigureEndpoint ||
		!restored.Placement.Image.Equal(&site.Image) {
		return wire.Errorf(wire.CodeResumeWorkspaceInvalid, "the workspace was restored for another host, image or mount path")
	}
	tree, err := workspace.Hash(ctx)
	if saved := *request.SourceManifest.WorkspaceTreeSHA256; err == nil && tree != saved {
		return wire.Errorf(wire.CodeResumeContentReceiptInvalid, "the workspace changed while it was suspended: its tree hash is %s, not %s", tree, saved)
	}
	return err
}

// ResumeState tells how far this host has come with a resume, so that Orchestrator can go on after a lost reply.
func (h *Host) ResumeState(ctx context.Context, caller port.Caller, request wire.ResumeBootstrap) (wire.ResumeStateReceipt, error) {
	receipt := wire.ResumeStateReceipt{
		ContractVersion:  wire.ContractVersion,
		OperationID:      request.Resume.OperationID,
		SourceManifestID: request.Resume.SourceManifest.ManifestID,
		Registration:     request.Registration,
		ResumeAttemptID:  request.ResumeAttemptID,
	}
	site, standing := &h.options.Site, h.standing
	err := h.ask(ctx, h.newCall(ctx, caller, states.Request{Kind: states.Peek}, jobs{
		states.Check: plain(func(ctx context.Context) error { return site.CheckRegistration(ctx, caller, &request.Registration) }),
		states.Fetch: plain(func(ctx context.Context) (err error) {
			if receipt.State, err = standing.resumeState(&request.Registration); err != nil {
				return err
			}
			return site.Owners.Orchestrator.ConfirmBootstrap(ctx, caller, request)
		}),
	}))
	if err != nil {
		return wire.ResumeStateReceipt{}, err
	}
	return receipt, nil
}

func (s *standing) resumeState(registration *wire.Registration) (wire.ResumeState, error) {
	switch {
	case !s.reached(states.Delivered):
		return wire.ResumeMissing, nil
	case !s.delivery.Load().Registration.Equal(*registration):
		return "", authority.ErrOtherRegistration
	case !s.reached(states.Established):
		return wire.ResumeBootstrapPresent, nil
	default:
		return wire.ResumeActivated, nil
	}
}

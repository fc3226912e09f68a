package owners

import (
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// suspension is what a suspended session is resumed from.
type suspension struct {
	Manifest wire.Manifest `json:"manifest"`
	Release  wire.Release  `json:"release"`
	ResumeID wire.UUID     `json:"resumeId"` // the operation that every attempt belongs to
}

const suspendPhase = 2

// PrepareSuspend returns the request that suspends the current host, and makes it the one that
// Orchestrator echoes. Follow it with [Session.RecordSuspend] or [Session.AbandonSuspend].
// Until then, a repeat returns the same operation, under the current proof.
func (s Session) PrepareSuspend() (wire.SuspendRequest, error) {
	return withHost(s, func(tx *Tx, in *instance) (wire.SuspendRequest, error) {
		proof, err := in.proof()
		if err != nil {
			return wire.SuspendRequest{}, err
		}
		request := wire.SuspendRequest{Proof: proof, OperationID: uuid.New(), ManifestID: uuid.New(), PhaseVersion: suspendPhase}
		if in.Suspend != nil {
			request.OperationID, request.ManifestID = in.Suspend.OperationID, in.Suspend.ManifestID
		}
		request.WorkspaceFlush = tx.flushRequest(in.Registration.Binding, request.OperationID)
		in.Suspend = &request
		tx.save(in)
		return request, nil
	})
}

func (tx *Tx) flushRequest(b wire.Binding, operation wire.UUID) *wire.FlushRequest {
	return &wire.FlushRequest{
		Spec: wire.VolumeSpec{
			VolumeID: "workspace", ProjectID: b.ProjectID, Owner: wire.VolumeOwner{Kind: wire.VolumeOwnerRun, ID: b.RunID},
			EnvironmentID: &b.EnvironmentID, BindingMode: wire.BindingEnvironment, AccessMode: wire.AccessReadWriteOnce,
			CapacityGiB: 1, StorageClass: providerID, Consistency: wire.ConsistencyStrict,
			ReclaimPolicy: wire.ReclaimRetain, OwnerDeletionPolicy: wire.DeletionRetain,
		},
		ResourceGeneration:     1,
		EnvironmentFence:       b.EnvironmentFence(),
		Resource:               wire.Resource{Seam: wire.SeamStorage, ProviderID: providerID, ResourceID: "workspace", Generation: 1},
		ExpectedDataGeneration: tx.session.DataGeneration,
		IdempotencyKey:         operation.String(),
	}
}

// AbandonSuspend withdraws a prepared suspension, if there is one. Registering another host does so too.
func (s Session) AbandonSuspend() error {
	return s.change(func(tx *Tx) error {
		if in := tx.session.Host; in != nil {
			in.Suspend = nil
			tx.save(in)
		}
		return nil
	})
}

// RecordSuspend checks the host's receipt against the prepared request and the journal, and keeps it as a
// manifest. The session is then suspended, and that host retired.
func (s Session) RecordSuspend(receipt wire.SuspendReceipt) (wire.Manifest, error) {
	return withHost(s, func(tx *Tx, in *instance) (wire.Manifest, error) {
		if err := tx.checkReceipt(in, receipt); err != nil {
			return wire.Manifest{}, fmt.Errorf("record the suspension: %w", err)
		}
		b, flush := in.Registration.Binding, receipt.WorkspaceFlush
		manifest := wire.Manifest{
			ContractVersion: wire.ContractVersion, ManifestID: receipt.ManifestID, Identity: b.Identity(),
			State: wire.ManifestSuspended, EnvironmentFence: flush.EnvironmentFence, CoreExecutionFence: b.ExecutionFence,
			CacheAcknowledgment: receipt.CacheAcknowledgment, FlushedJournalPosition: journal.last(tx),
			Checkpoint: wire.Checkpoint{
				Identity: b.Identity(), StoreName: "coordinator-execution", CheckpointID: receipt.ManifestID.String(),
				Revision: flush.DataGeneration, WorkPlanID: b.RunID, DecisionStateVersion: 1,
			},
			WorkspaceVolume: flush.Volume, WorkspaceResource: flush.Resource, WorkspaceDataGeneration: flush.DataGeneration,
			WorkspaceTreeSHA256: &flush.TreeSHA256, WorkspaceProviderCheckpointID: flush.ProviderCheckpointID,
			NetworkIntentGeneration: 1,
		}
		// Each suspension takes three transitions of the volume: flush, release and restore.
		release := wire.Release{HostReceipt: receipt, FlushTransitionRevision: 3 * flush.DataGeneration}
		tx.session.Suspension = &suspension{Manifest: manifest, Release: release, ResumeID: uuid.New()}
		tx.session.DataGeneration = flush.DataGeneration
		tx.retire()
		return manifest, nil
	})
}

func (tx *Tx) checkReceipt(in *instance, receipt wire.SuspendReceipt) error {
	asked := in.Suspend
	if asked == nil || receipt.OperationID != asked.OperationID || receipt.ManifestID != asked.ManifestID ||
		!receipt.Registration.Equal(in.Registration) || receipt.ContractVersion != wire.ContractVersion {
		return errors.New("the receipt answers no prepared suspension")
	}
	got, want := receipt.WorkspaceFlush, asked.WorkspaceFlush
	switch {
	case got.EnvironmentFence != want.EnvironmentFence || got.Volume != want.Volume() || got.Resource != want.Resource ||
		got.IdempotencyKey != want.IdempotencyKey || got.DataGeneration != want.ExpectedDataGeneration+1 || !got.TreeSHA256.Valid():
		return errors.New("the receipt's flush is not the one that was asked for")
	case !tx.acknowledged(receipt.CacheAcknowledgment, wire.MaterialSDKCache):
		return errors.New("the receipt's cache is not in the journal")
	case !tx.acknowledged(receipt.ConfigurationAcknowledgment, wire.MaterialConfiguration):
		return errors.New("the receipt's configuration is not in the journal")
	}
	return nil
}

func (tx *Tx) acknowledged(ack wire.Ack, kind wire.MaterialKind) bool {
	stored, found := journal.get(tx, ack.EventID)
	return found && stored.kind() == kind && wire.Same(stored.Ack, ack)
}

// RegisterResume is [Session.Register] for a suspended session. It returns the request for the new host's
// [wire.PathWorkspaceResume]; after that comes [Session.Bootstrap]. Calling it again makes another
// attempt, which shuts out the last. The suspension ends when a resumed host first stores something.
func (s Session) RegisterResume(endpoint string, image wire.Image) (wire.ResumeRequest, error) {
	observed := s.observed
	return Update(s, func(tx *Tx) (wire.ResumeRequest, error) {
		s := tx.session.Suspension
		if s == nil {
			return wire.ResumeRequest{}, ErrNotSuspended
		}
		in, err := tx.newInstance(endpoint, image, observed, s.Manifest.CoreExecutionFence+1, s.Manifest.EnvironmentFence.LifecycleGeneration+1)
		if err != nil {
			return wire.ResumeRequest{}, err
		}
		attempt := uuid.New()
		in.Registration.Binding.ResumeOperationID, in.Registration.Binding.ResumeAttemptID = s.ResumeID, attempt
		request := s.resumeRequest(in.Registration, in.Workspace)
		operations := wire.ResumeOperationIDs(s.ResumeID, attempt)
		bootstrap := wire.ResumeBootstrap{
			ContractVersion: wire.ContractVersion, Resume: request, Registration: in.Registration, ResumeAttemptID: attempt,
			BootstrapOperationID: operations.Bootstrap, ConsumeOperationID: operations.Consume, ExchangeOperationID: operations.Exchange,
		}
		bootstrap.Resume.PhaseVersion = wire.PhaseResumeBootstrap
		resumes.put(tx, in.id(), bootstrap)
		tx.install(in)
		return request, nil
	})
}

func (s *suspension) resumeRequest(r wire.Registration, mount string) wire.ResumeRequest {
	b, m := r.Binding, s.Manifest
	return wire.ResumeRequest{
		ContractVersion: wire.ContractVersion, OperationID: s.ResumeID, PhaseVersion: wire.PhaseVerifyWorkspace,
		SourceManifest: m, SourceRelease: s.Release,
		RestoredWorkspace: &wire.RestoredWorkspace{
			ContractVersion: wire.ContractVersion, Placement: placement(r),
			Workspace: wire.Attachment{
				ProjectID: b.ProjectID, EnvironmentID: b.EnvironmentID, RunID: b.RunID, EnvironmentFence: b.EnvironmentFence(),
				Volume: m.WorkspaceVolume, SandboxResource: b.Sandbox(), StorageResource: m.WorkspaceResource,
				DataGeneration: m.WorkspaceDataGeneration, MountPath: mount, Protocol: "persistentVolumeClaim",
			},
			TransitionRevision: s.Release.FlushTransitionRevision + 2,
		},
	}
}

// GiveUpSuspension forgets the manifest, so that [Session.Register] can go on from the journal with the
// workspace as it is now. It shuts out a host that was resuming, and fails with [ErrNotSuspended].
func (s Session) GiveUpSuspension() error {
	return s.change(func(tx *Tx) error {
		if tx.session.Suspension == nil {
			return ErrNotSuspended
		}
		tx.endSuspension()
		tx.retire()
		return nil
	})
}

func (tx *Tx) endSuspension() {
	if tx.session.Suspension != nil {
		tx.session.Suspension = nil
		tx.saveSession()
	}
}

func savedConfiguration(r wire.ResumeBootstrap) wire.Ack {
	return r.Resume.SourceRelease.HostReceipt.ConfigurationAcknowledgment
}

// EchoSuspend confirms that a request is the prepared suspension.
func (tx *Tx) EchoSuspend(asked wire.SuspendRequest) (wire.SuspendRequest, error) {
	in, err := tx.authorized(asked.Proof.Registration.RuntimeInstanceID)
	if err != nil {
		return asked, err
	}
	// A refresh may come between two copies of one request.
	current := asked
	if in.Suspend != nil && asked.Proof.SourceGrantRevision <= in.Observe.Grant.Revision {
		current.Proof.SourceGrantRevision = in.Suspend.Proof.SourceGrantRevision
	}
	if !wire.Same(&current, in.Suspend) {
		return asked, denied(wire.CodeSuspendAuthorityChanged, "this is not the current suspension")
	}
	return asked, nil
}

// EchoResume confirms that a request belongs to the current attempt to resume.
func (tx *Tx) EchoResume(asked wire.ResumeRequest) (wire.ResumeRequest, error) {
	in := tx.session.Host
	if in == nil || asked.PhaseVersion != wire.PhaseVerifyWorkspace && asked.PhaseVersion != wire.PhaseResumeBootstrap {
		return asked, errNotResuming
	}
	bootstrap, found := resumes.get(tx, in.id())
	if !found {
		return asked, errNotResuming
	}
	bootstrap.Resume = asked
	bootstrap.Resume.PhaseVersion = wire.PhaseResumeBootstrap
	_, err := tx.EchoBootstrap(bootstrap)
	return asked, err
}

// EchoBootstrap confirms that a bootstrap is the current attempt to resume.
func (tx *Tx) EchoBootstrap(asked wire.ResumeBootstrap) (wire.ResumeBootstrap, error) {
	in, err := tx.authorized(asked.Registration.RuntimeInstanceID)
	if err != nil {
		return asked, err
	}
	if current, _ := resumes.get(tx, in.id()); !wire.Same(asked, current) {
		return asked, errNotResuming
	}
	return asked, nil
}

var errNotResuming = denied(wire.CodeResumeAuthorityChanged, "this is not the current attempt to resume")

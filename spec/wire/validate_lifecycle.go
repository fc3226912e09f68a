package wire

// Validate checks the suspension's form, and that the volume to flush is in the proof's environment.
func (r SuspendRequest) Validate() error {
	code := CodeSuspendRequestInvalid
	var check rules
	check.id(code, "operationId", r.OperationID)
	check.id(code, "manifestId", r.ManifestID)
	check.require(r.OperationID != r.ManifestID, code, "operationId and manifestId must differ")
	check.positive(code, "phaseVersion", r.PhaseVersion)
	check.include(r.Proof.Validate())
	check.require(r.WorkspaceFlush != nil, CodeWorkspaceFlushRequestMissing, "workspaceFlush is missing")
	if r.WorkspaceFlush != nil {
		r.WorkspaceFlush.checkScope(&check, r.Proof.Registration.Binding)
	}
	return check.broken
}

func (f *FlushRequest) checkScope(check *rules, b Binding) {
	code := CodeWorkspaceFlushScopeInvalid
	check.require(f.EnvironmentFence == b.EnvironmentFence(), code, "workspaceFlush.environmentFence is not the binding's")
	check.require(f.Spec.ProjectID == b.ProjectID, code, "the volume belongs to another project")
	check.require(f.Spec.EnvironmentID == nil || *f.Spec.EnvironmentID == b.EnvironmentID, code, "the volume belongs to another environment")
	check.require(f.Resource.Seam == SeamStorage, code, "workspaceFlush.resource must be storage")
	check.positive(code, "workspaceFlush.resourceGeneration", f.ResourceGeneration)
	check.require(f.ExpectedDataGeneration >= 0, code, "workspaceFlush.expectedDataGeneration is negative")
	check.require(f.Spec.VolumeID != "" && f.IdempotencyKey != "", code, "workspaceFlush needs spec.volumeId and idempotencyKey")
}

// Validate checks that the manifest agrees with the suspended host's receipt,
// and that the restored workspace is that volume in the next sandbox.
func (r ResumeRequest) Validate() error { return r.validate(PhaseVerifyWorkspace) }

func (r *ResumeRequest) validate(phase int64) error {
	var check rules
	check.version(CodeResumeRequestInvalid, r.ContractVersion)
	check.id(CodeResumeRequestInvalid, "operationId", r.OperationID)
	r.checkManifest(&check)
	check.require(r.PhaseVersion == phase && r.RestoredWorkspace != nil,
		CodeResumeVerifyWorkspaceRequired, "this step needs phaseVersion %d and restoredWorkspace", phase)
	if r.RestoredWorkspace != nil {
		r.checkWorkspace(&check)
	}
	return check.broken
}

func (r *ResumeRequest) checkManifest(check *rules) {
	code := CodeResumeRequestInvalid
	m, receipt := &r.SourceManifest, &r.SourceRelease.HostReceipt
	b, flush := &receipt.Registration.Binding, &receipt.WorkspaceFlush
	agree := func(ok bool, member string) {
		check.require(ok, code, "sourceManifest.%s disagrees with the host's receipt", member)
	}
	check.version(code, m.ContractVersion)
	check.version(code, receipt.ContractVersion)
	check.id(code, "manifestId", m.ManifestID)
	check.include(receipt.Registration.Validate())
	check.require(m.State == ManifestSuspended && len(m.MissingEvidence) == 0, code, "sourceManifest is not of a complete suspension")
	check.require(m.WorkspaceTreeSHA256 != nil && m.GuestSnapshotResource == nil && m.GuestSnapshotLifecycleGeneration == nil,
		CodeResumeContentUnsupported, "a resume needs workspaceTreeSha256, and no guest snapshot")
	check.hash("treeSha256", flush.TreeSHA256)
	agree(m.ManifestID == receipt.ManifestID, "manifestId")
	agree(m.Identity == b.Identity() && m.Checkpoint.Identity == m.Identity, "identity")
	agree(m.EnvironmentFence == b.EnvironmentFence() && m.EnvironmentFence == flush.EnvironmentFence, "environmentFence")
	agree(m.CoreExecutionFence == b.ExecutionFence, "coreExecutionFence")
	agree(Same(m.CacheAcknowledgment, receipt.CacheAcknowledgment), "cacheAcknowledgment")
	agree(m.FlushedJournalPosition >= receipt.CacheAcknowledgment.Position, "flushedJournalPosition")
	agree(m.WorkspaceVolume == flush.Volume, "workspaceVolume")
	agree(m.WorkspaceResource == flush.Resource, "workspaceResource")
	agree(m.WorkspaceDataGeneration == flush.DataGeneration, "workspaceDataGeneration")
	agree(m.WorkspaceTreeSHA256 != nil && *m.WorkspaceTreeSHA256 == flush.TreeSHA256, "workspaceTreeSha256")
}

func (r *ResumeRequest) checkWorkspace(check *rules) {
	code := CodeResumeWorkspaceInvalid
	m, restored := &r.SourceManifest, r.RestoredWorkspace
	p, w := &restored.Placement, &restored.Workspace
	owner := m.EnvironmentFence.Owner
	next := EnvironmentFence{Owner: owner, LifecycleGeneration: m.EnvironmentFence.LifecycleGeneration + 1}
	placed := EnvironmentFence{EnvironmentOwner{p.TenantID, p.ProjectID, p.RunID, p.EnvironmentID}, p.LifecycleGeneration}
	check.version(code, restored.ContractVersion)
	check.require(placed == next && w.EnvironmentFence == next &&
		w.ProjectID == owner.ProjectID && w.RunID == owner.RunID && w.EnvironmentID == owner.EnvironmentID,
		code, "the workspace must be restored in the next lifecycle generation of the same environment")
	check.require(w.SandboxResource == p.Resource && p.Resource != r.SourceRelease.HostReceipt.Registration.Binding.Sandbox(),
		code, "the workspace must be attached to a new sandbox")
	check.require(w.Volume == m.WorkspaceVolume && w.StorageResource == m.WorkspaceResource &&
		w.DataGeneration == m.WorkspaceDataGeneration && !w.ReadOnly,
		code, "the workspace must be the flushed volume, and writable")
	check.require(restored.TransitionRevision > r.SourceRelease.FlushTransitionRevision+1,
		code, "transitionRevision must come after the flush and the release")
}

// Validate checks the resume, and that the registration is a new instance, one fence on, in the restored placement.
func (r ResumeBootstrap) Validate() error {
	code := CodeResumeBootstrapRequestInvalid
	var check rules
	check.version(code, r.ContractVersion)
	check.require(r.Resume.PhaseVersion == PhaseResumeBootstrap, code, "resume.phaseVersion must be 4")
	check.include(r.Resume.validate(PhaseResumeBootstrap))
	check.include(r.Registration.Validate())
	if check.broken != nil {
		return check.broken
	}
	old, b := r.Resume.SourceRelease.HostReceipt.Registration, r.Registration.Binding
	given := ResumeOperations{r.BootstrapOperationID, r.ConsumeOperationID, r.ExchangeOperationID}
	if r.ResumeAttemptID == (UUID{}) { // An early Orchestrator makes one attempt, and picks the IDs itself.
		ids := map[UUID]bool{{}: true, r.Resume.OperationID: true, given.Bootstrap: true, given.Consume: true, given.Exchange: true}
		check.require(len(ids) == 5, code, "the operation IDs must differ from each other, from the resume's and from nil")
	} else {
		check.require(given == ResumeOperationIDs(r.Resume.OperationID, r.ResumeAttemptID),
			code, "the operation IDs are not derived from the resume and its attempt")
	}
	check.require(b.ResumeAttemptID == r.ResumeAttemptID && (b.ResumeOperationID == r.Resume.OperationID || b.ResumeAttemptID == UUID{}),
		code, "the registration was not made for this attempt")
	check.require(r.Registration.RuntimeInstanceID != old.RuntimeInstanceID && b.ExecutionFence == old.Binding.ExecutionFence+1,
		code, "the registration must be a new instance under the next execution fence")
	check.require(b.ContextID() == old.Binding.ContextID(), code, "the registration is for another session")
	check.require(r.Resume.RestoredWorkspace.Placement.Holds(b), code, "the registration is not in the restored placement")
	return check.broken
}

package wire

import (
	"math"
	"strings"
)

// The platforms that an [Image] may name. Upstream has only the first.
const (
	ImagePlatform      = "linux/amd64"
	ImagePlatformARM64 = "linux/arm64"
)

// Validate checks the registration's form. Whether it is active and unexpired is a question of authority.
func (r Registration) Validate() error {
	var check rules
	check.id(CodeBindingInvalid, "runtimeInstanceId", r.RuntimeInstanceID)
	check.positive(CodeBindingInvalid, "revision", r.Revision)
	check.require(known(r.State), CodeBindingInvalid, "state must be active or revoked")
	check.require(!r.ExpiresAt.IsZero(), CodeBindingInvalid, "expiresAt is missing")
	check.include(r.Binding.Validate())
	return check.broken
}

// Validate checks the binding's form.
func (b Binding) Validate() error {
	var check rules
	b.checkSession(&check)
	b.checkPlacement(&check)
	b.checkModel(&check)
	b.checkLimits(&check)
	return check.broken
}

func (b *Binding) checkSession(check *rules) {
	check.url("actorIssuer", b.ActorIssuer)
	check.id(CodeBindingInvalid, "actorId", b.ActorID)
	check.identifier("tenantId", b.TenantID)
	check.identifier("projectId", b.ProjectID)
	check.identifier("runId", b.RunID)
	check.identifier("sessionId", b.SessionID)
	check.identifier("agentId", b.AgentID)
	check.identifier("turnId", b.TurnID)
	check.positive(CodeBindingInvalid, "projectRevision", b.ProjectRevision)
	check.positive(CodeBindingInvalid, "projectConfigurationRevision", b.ProjectConfigurationRevision)
	check.positive(CodeBindingInvalid, "platformRuntimeRevision", b.PlatformRuntimeRevision)
	check.identifier("contextRevision", b.ContextRevision)
	check.hash("acceptedSelectionHash", b.AcceptedSelectionHash)
	check.positive(CodeBindingInvalid, "executionFence", b.ExecutionFence)
	check.optionalIdentifier("workflowStepId", b.WorkflowStepID)
	check.require(len(b.WorkflowStepID) <= MaxWorkflowStepLength, CodeIdentifierInvalid, "workflowStepId must have at most %d characters", MaxWorkflowStepLength)
	check.require((b.ResumeOperationID == UUID{}) == (b.ResumeAttemptID == UUID{}),
		CodeBindingInvalid, "resumeOperationId and resumeAttemptId must be set together")
}

func (b *Binding) checkPlacement(check *rules) {
	check.identifier("environmentId", b.EnvironmentID)
	check.identifier("placementUid", b.PlacementUID)
	check.positive(CodeBindingInvalid, "placementGeneration", b.PlacementGeneration)
	check.identifier("profileId", b.ProfileID)
	check.url("configureEndpoint", b.ConfigureEndpoint)
	check.url("observationEndpoint", b.ObservationEndpoint)
	check.positive(CodeBindingInvalid, "environmentCurrentFencingGeneration", b.EnvironmentCurrentFencingGeneration)
	check.positive(CodeBindingInvalid, "environmentProviderFencingGeneration", b.EnvironmentProviderFencingGeneration)
	check.optionalIdentifier("placementProviderId", b.PlacementProviderID)
	check.require(b.EnvironmentLifecycleGeneration >= 0, CodeBindingInvalid, "environmentLifecycleGeneration is negative")
	check.require(b.EnvironmentLeaseRevision >= 0, CodeBindingInvalid, "environmentLeaseRevision is negative")
	if b.Image != nil {
		check.include(b.Image.Validate())
	}
}

func (b *Binding) checkModel(check *rules) {
	check.optionalIdentifier("modelSelectionReference", b.ModelSelectionReference)
	check.require(known(b.Effort()), CodeBindingInvalid, "reasoningEffort must be none, minimal, low, medium, high or xhigh")
	hasKey := b.ModelCredentialReference != CredentialReference{}
	switch b.ModelSourceMode {
	case SourceHosted:
		check.require(b.ModelConnectionID != UUID{} && known(b.ModelConnectionScope) && !hasKey, CodeBindingInvalid,
			"a hosted model needs modelConnectionId and modelConnectionScope, and no modelCredentialReference")
	case SourceBYOK:
		check.require(hasKey && b.ModelConnectionID == UUID{} && b.ModelConnectionScope == "", CodeBindingInvalid,
			"a BYOK model needs modelCredentialReference, and no model connection")
		check.identifier("modelCredentialReference.id", b.ModelCredentialReference.ID)
		check.identifier("modelCredentialReference.version", b.ModelCredentialReference.Version)
		check.require(b.ModelBindingPin != nil, CodeBYOKBindingPinRequired, "a BYOK model needs modelBindingPin")
	default:
		check.require(b.ModelSourceMode == "", CodeBindingInvalid, "modelSourceMode must be hostedCopilot or byok")
	}
	if pin := b.ModelBindingPin; pin != nil {
		check.require(pin.ContractVersion == ContractVersion, CodeBindingInvalid, "modelBindingPin.contractVersion must be 1")
		check.require(pin.ModelSelectionReference == b.ModelSelectionReference && pin.SourceMode == b.ModelSourceMode,
			CodeBindingInvalid, "modelBindingPin must name the binding's model reference and source mode")
		check.require(pin.ModelID != "", CodeBindingInvalid, "modelBindingPin.modelId is missing")
		check.identifier("modelBindingPin.configurationRevision", pin.ConfigurationRevision)
		check.hash("modelBindingPin.configurationHash", pin.ConfigurationHash)
	}
	if b.ProviderBindingRevision != nil {
		b.ProviderBindingRevision.check(check, b)
	}
}

func (b *Binding) checkLimits(check *rules) {
	check.limit("maxModelTurns", b.MaxModelTurns, 1, MaxModelTurnsLimit)
	check.limit("maxToolCalls", b.MaxToolCalls, 1, MaxToolCallsLimit)
	check.limit("maxPromptTokens", b.MaxPromptTokens, MinPromptTokensLimit, MaxPromptTokensLimit)
	check.limit("maxRevisionAttempts", b.MaxRevisionAttempts, 0, math.MaxInt32)
	soft, hard := b.CopilotSoftCreditLimit, b.CopilotHardCreditLimit
	check.require(soft == nil || soft.Sign() >= 0, CodeBindingInvalid, "copilotSoftCreditLimit is negative")
	check.require(hard == nil || hard.Sign() >= 0, CodeBindingInvalid, "copilotHardCreditLimit is negative")
	check.require(soft == nil || hard == nil || soft.Cmp(*hard) <= 0,
		CodeBindingInvalid, "copilotSoftCreditLimit is above copilotHardCreditLimit")
}

// Validate checks the image's form.
func (i *Image) Validate() error {
	var check rules
	digest, prefixed := strings.CutPrefix(i.Digest, "sha256:")
	check.require(prefixed && Hash(digest).Valid(), CodeImageInvalid, "image.digest must be sha256: and 64 lowercase hex digits")
	check.require(i.Platform == ImagePlatform || i.Platform == ImagePlatformARM64,
		CodeImageInvalid, "image.platform must be "+ImagePlatform+" or "+ImagePlatformARM64)
	check.positive(CodeImageInvalid, "image.compressedPullBytes", i.CompressedPullBytes)
	return check.broken
}

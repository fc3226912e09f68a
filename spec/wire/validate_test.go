package wire

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// breach is one change that makes a valid value invalid, and the refusal that it must get.
type breach[T any] struct {
	change func(*T)
	code   Code
	cause  string
}

func testBreaches[T interface{ Validate() error }](t *testing.T, valid func() T, breaches []breach[T]) {
	t.Helper()
	equal(t, valid().Validate(), nil)
	for _, b := range breaches {
		value := valid()
		b.change(&value)
		refused(t, value.Validate(), b.code, b.cause)
	}
	var zero T
	equal(t, zero.Validate() != nil, true)
}

func TestBindingRules(t *testing.T) {
	byok := func(b *Binding) {
		b.ModelSourceMode, b.ModelConnectionID, b.ModelConnectionScope = SourceBYOK, UUID{}, ""
		b.ModelCredentialReference = CredentialReference{"key", "1"}
	}
	testBreaches(t, func() Binding { return exampleRegistration().Binding }, []breach[Binding]{
		{func(b *Binding) { b.SessionID = "a/b" }, CodeIdentifierInvalid, "sessionId"},
		{func(b *Binding) { b.WorkflowStepID = strings.Repeat("a", 129) }, CodeIdentifierInvalid, "workflowStepId"},
		{func(b *Binding) { b.AcceptedSelectionHash = "aaA" + b.AcceptedSelectionHash[3:] }, CodeHashInvalid, "acceptedSelectionHash"},
		{func(b *Binding) { b.ExecutionFence = 0 }, CodeBindingInvalid, "executionFence"},
		{func(b *Binding) { b.ActorIssuer = "http://id.test/" }, CodeBindingInvalid, "actorIssuer"},
		{func(b *Binding) { b.ConfigureEndpoint += "?" }, CodeBindingInvalid, "configureEndpoint"},
		{func(b *Binding) { b.Image.Platform = "linux/riscv64" }, CodeImageInvalid, "platform"},
		{func(b *Binding) { b.MaxToolCalls = new(0) }, CodeBindingInvalid, "maxToolCalls"},
		{func(b *Binding) { b.MaxPromptTokens = new(200_001) }, CodeBindingInvalid, "maxPromptTokens"},
		{func(b *Binding) {
			b.CopilotSoftCreditLimit, b.CopilotHardCreditLimit = new(NewDecimal(1, 9)), new(Decimal)
		}, CodeBindingInvalid, "above"},
		{func(b *Binding) { b.ModelCredentialReference.ID = "key" }, CodeBindingInvalid, "hosted"},
		{func(b *Binding) { byok(b); b.ModelConnectionID = idA }, CodeBindingInvalid, "BYOK"},
		{byok, CodeBYOKBindingPinRequired, "modelBindingPin"},
		{func(b *Binding) { b.ResumeAttemptID = idA }, CodeBindingInvalid, "together"},
	})
}

func TestSendRules(t *testing.T) {
	say := func(text string) func(*SendRequest) {
		return func(r *SendRequest) { r.Message.Parts[0].Text = text }
	}
	testBreaches(t, exampleSend, []breach[SendRequest]{
		{func(r *SendRequest) { r.Message.Parts = append(r.Message.Parts, Part{}) }, CodeA2AMessageInvalid, "exactly one"},
		{func(r *SendRequest) { r.Message.MessageID = UUID{} }, CodeA2AMessageInvalid, "messageId"},
		{func(r *SendRequest) { r.Message.Role = RoleAgent }, CodeA2AMessageInvalid, "role"},
		{func(r *SendRequest) { r.Message.Metadata.DeliveryMode = "" }, CodeA2AMessageInvalid, "deliveryMode"},
		{func(r *SendRequest) { r.Message.Metadata.Runtime = Proof{} }, CodeA2AMessageInvalid, "metadata.runtime"},
		{func(r *SendRequest) { r.Message.Metadata.Runtime.Purpose = ProofConfigure }, CodeSessionProofInvalid, "purpose"},
		{func(r *SendRequest) { r.Message.ContextID = "other" }, CodeA2AContextInvalid, "contextId"},
		{say(" \r\n"), CodeA2AMessageInvalid, "blank"},
		{say("a\x1b"), CodeA2AMessageInvalid, "U+001B at byte 1"},
		{say("a\xff"), CodeA2AMessageInvalid, "UTF-8"},
		{say(strings.Repeat("a", MaxPromptBytes+1)), CodeA2AMessageInvalid, "the limit is 262144"},
	})
	equal(t, ValidatePrompt(strings.Repeat("a\t\r\n", MaxPromptBytes/4)), nil)
}

func TestBootstrapRules(t *testing.T) {
	testBreaches(t, func() ConfigureRequest { return example[ConfigureRequest]("configure") }, []breach[ConfigureRequest]{
		{func(r *ConfigureRequest) { r.GrantID = UUID{} }, CodeDeliveryBindingInvalid, "grantId"},
		{func(r *ConfigureRequest) { r.CredentialValue = "short" }, CodeHashInvalid, "credentialValue"},
	})
	long := fmt.Appendf(nil, `{"a":"%s"}`, strings.Repeat("😀", MaxConfigurationUnits/2))
	testBreaches(t, func() ActivateRequest { return example[ActivateRequest]("activate") }, []breach[ActivateRequest]{
		{func(r *ActivateRequest) { r.ExchangeOperationID = r.ConsumeOperationID }, CodeConfigurationInvalid, "differ"},
		{func(r *ActivateRequest) { r.Configuration = []byte("null") }, CodeConfigurationInvalid, "object"},
		{func(r *ActivateRequest) { r.Configuration = long }, CodeConfigurationInvalid, "64000"},
	})
}

func TestSuspendRules(t *testing.T) {
	testBreaches(t, func() SuspendRequest { return example[SuspendRequest]("suspend") }, []breach[SuspendRequest]{
		{func(r *SuspendRequest) { r.ManifestID = r.OperationID }, CodeSuspendRequestInvalid, "differ"},
		{func(r *SuspendRequest) { r.WorkspaceFlush = nil }, CodeWorkspaceFlushRequestMissing, "missing"},
		{func(r *SuspendRequest) { r.WorkspaceFlush.Spec.ProjectID = "p2" }, CodeWorkspaceFlushScopeInvalid, "project"},
	})
}

func TestResumeRules(t *testing.T) {
	testBreaches(t, func() ResumeRequest { return example[ResumeRequest]("workspace-resume") }, []breach[ResumeRequest]{
		{func(r *ResumeRequest) { r.SourceManifest.CacheAcknowledgment.Position++ }, CodeResumeRequestInvalid, "cacheAcknowledgment"},
		{func(r *ResumeRequest) { r.SourceManifest.WorkspaceTreeSHA256 = new(HashText("")) }, CodeResumeRequestInvalid, "workspaceTreeSha256"},
		{func(r *ResumeRequest) { r.SourceManifest.WorkspaceTreeSHA256 = nil }, CodeResumeContentUnsupported, "workspaceTreeSha256"},
		{func(r *ResumeRequest) { r.RestoredWorkspace = nil }, CodeResumeVerifyWorkspaceRequired, "restoredWorkspace"},
		{func(r *ResumeRequest) { r.RestoredWorkspace.Placement.LifecycleGeneration++ }, CodeResumeWorkspaceInvalid, "lifecycle"},
		{func(r *ResumeRequest) { r.RestoredWorkspace.Workspace.ReadOnly = true }, CodeResumeWorkspaceInvalid, "writable"},
		{func(r *ResumeRequest) { r.RestoredWorkspace.TransitionRevision-- }, CodeResumeWorkspaceInvalid, "transitionRevision"},
	})
}

func resumedActivation() ActivateRequest {
	resume, r := example[ResumeRequest]("workspace-resume"), exampleRegistration()
	resume.PhaseVersion = PhaseResumeBootstrap
	r.RuntimeInstanceID = idA
	b := &r.Binding
	b.ExecutionFence, b.PlacementUID, b.PlacementGeneration = 2, "box2", 2
	b.EnvironmentLifecycleGeneration, b.EnvironmentCurrentFencingGeneration, b.EnvironmentProviderFencingGeneration = 2, 2, 2
	b.ResumeOperationID, b.ResumeAttemptID = resume.OperationID, idB
	ids := ResumeOperationIDs(resume.OperationID, idB)
	return ActivateRequest{
		ContractVersion: ContractVersion, Registration: r, ConsumeOperationID: ids.Consume, ExchangeOperationID: ids.Exchange,
		ResumeBootstrap: &ResumeBootstrap{ContractVersion, resume, r, ids.Bootstrap, ids.Consume, ids.Exchange, idB},
	}
}

func TestResumedActivationRules(t *testing.T) {
	code := CodeResumeBootstrapRequestInvalid
	overTheWire := func() ActivateRequest {
		return must.Get(DecodeRequest[ActivateRequest](must.Get(Encode(resumedActivation()))))
	}
	testBreaches(t, overTheWire, []breach[ActivateRequest]{
		{func(r *ActivateRequest) { r.Configuration = []byte("{}") }, CodeConfigurationInvalid, "null"},
		{func(r *ActivateRequest) { r.ResumeBootstrap = nil }, code, "needs resumeBootstrap"},
		{func(r *ActivateRequest) { r.Registration.Revision++ }, code, "activation's registration"},
		{func(r *ActivateRequest) { r.ResumeBootstrap.BootstrapOperationID = idA }, code, "derived"},
		{func(r *ActivateRequest) { r.ResumeBootstrap.Registration.Binding.ExecutionFence++ }, code, "fence"},
		{func(r *ActivateRequest) { r.ResumeBootstrap.Registration.Binding.PlacementUID = "box1" }, code, "placement"},
		{func(r *ActivateRequest) { r.ResumeBootstrap.ResumeAttemptID = UUID{} }, code, "this attempt"},
	})

	withNoAttempt := func() ResumeBootstrap {
		r := *resumedActivation().ResumeBootstrap
		r.ResumeAttemptID, r.Registration.Binding.ResumeOperationID, r.Registration.Binding.ResumeAttemptID = UUID{}, UUID{}, UUID{}
		return r
	}
	testBreaches(t, withNoAttempt, []breach[ResumeBootstrap]{
		{func(r *ResumeBootstrap) { r.ConsumeOperationID = r.ExchangeOperationID }, code, "must differ"},
	})
	if echoed := string(must.Get(Encode(withNoAttempt()))); strings.Contains(echoed, "resumeAttemptId") {
		t.Errorf("the echo has a member that such an Orchestrator refuses: %s", echoed)
	}
}

func TestOwnerContextMatchesOnlyItsBinding(t *testing.T) {
	b := exampleRegistration().Binding
	context := b.OwnerContext()
	context.OwnerStateVersion, context.Unknown = 7, []byte(`{"newer":1}`)
	equal(t, context.Matches(b), true)
	b.MaxToolCalls = new(5)
	equal(t, context.Matches(b), false)
}

func TestAdmissionAnswersOnlyItsAction(t *testing.T) {
	action := Action{ContractVersion: ContractVersion, EventID: idA, ActionID: ActionExecShell, InputHash: HashText("ls")}
	admission := must.Get(DecodeReply[ActionAdmission](must.Get(Encode(action.Decide(OutcomeAllow, ReasonAllowed)))))
	equal(t, admission.GrantID, "11111111222233334444555555555555")
	equal(t, admission.Answers(action) && admission.Allowed(), true)
	equal(t, action.Decide(OutcomeAllow, ReasonStaleFence).Allowed(), false)
	action.InputHash = HashText("rm")
	equal(t, admission.Answers(action), false)
}

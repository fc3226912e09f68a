package wire

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

func TestAURLIsHashedAsDotNetSpellsIt(t *testing.T) {
	for given, want := range map[string]string{
		"https://h":                   "https://h/",
		"https://H.test:443/Openai/":  "https://h.test/Openai/",
		"https://h:8443/v1":           "https://h:8443/v1",
		"http://127.0.0.1:80/a/../v1": "http://127.0.0.1/v1",
	} {
		equal(t, AbsoluteURL(given), want)
	}
}

// The ID was worked out with Python's hashlib and uuid.UUID(bytes_le=…).
func TestAssistantEventID(t *testing.T) {
	equal(t, AssistantEventID(uuid.MustParse("11111111-1111-4111-8111-111111111111")).String(), "7dba7b0f-e422-2a68-6f15-fb9e8019f92e")
}

func TestPlainAnswer(t *testing.T) {
	full := strings.Repeat("😀", MaxPlainAnswerUnits/2)
	for given, want := range map[string]string{"a\tb\r\n": "a\tb\r\n", "\x1b[0m\x00\u0085": "␛[0m␀\uFFFD", full: full} {
		equal(t, PlainAnswer(given), want)
	}
	equal(t, PlainAnswer(" \n"), "[The model ended the turn without an answer.]")
	for _, long := range []string{full + "a", "a" + full} {
		cut := PlainAnswer(long)
		start, note, _ := strings.Cut(cut, "\n\n")
		equal(t, utf16Length(cut) <= MaxPlainAnswerUnits && strings.HasPrefix(long, start) && strings.Contains(note, "16001"), true)
		equal(t, PlainAnswer(cut), cut)
	}
}

func withProvider() Binding {
	b := exampleRegistration().Binding
	b.ModelSourceMode, b.ModelConnectionID, b.ModelConnectionScope = SourceBYOK, UUID{}, ""
	b.ModelCredentialReference = CredentialReference{"key", "1"}
	b.ProviderBindingRevision = &ProviderRevision{
		ContractVersion: 1, ProviderID: "azure-east", Scope: ProviderOfProject, ProviderType: ProviderAzure,
		BaseURL: "https://east.test/", Deployment: "model-a", ProviderRevision: 3, CredentialVersion: new("1"), ConfigurationHash: HashText("east"),
	}
	b.ModelSelectionReference, b.ModelBindingPin = "azure-east", new(b.ProviderBindingRevision.Pin(b.Effort()))
	return b
}

func TestAProviderRevisionMustSuitItsBinding(t *testing.T) {
	testBreaches(t, withProvider, []breach[Binding]{
		{func(b *Binding) { b.ProviderBindingRevision.CredentialVersion = new("2") }, CodeBindingInvalid, "credential"},
		{func(b *Binding) { b.ProviderBindingRevision.CredentialReference = &CredentialReference{"other", "1"} }, CodeBindingInvalid, "credential"},
		{func(b *Binding) { b.ProviderBindingRevision.ProviderType = "other" }, CodeBindingInvalid, "providerType"},
		{func(b *Binding) { b.ProviderBindingRevision.BaseURL = "http://east.test/" }, CodeBindingInvalid, "baseUrl"},
	})
}

func TestAProviderRevisionKeepsItsRateCardsVersionInEitherForm(t *testing.T) {
	for _, version := range []string{`7`, `"2026-10"`, `null`} {
		revision, err := DecodeRequest[ProviderRevision]([]byte(`{"scope":"platform","rateCardVersion":` + version + `}`))
		equal(t, err, nil)
		equal(t, strings.Contains(string(encodeIn(pascalDialect, revision)), `"RateCardVersion":`+version+`,`), true)
	}
}

func TestOpaqueMembersAreHashedAsTheirTypesWouldBe(t *testing.T) {
	raw := jsontext.Value(`{"scope":"project","name":"project","modelTokenRates":{"gpt":{"input":1.50}}}`)
	equal(t, string(encodeIn(pascalDialect, raw)), `{"Scope":1,"Name":"project","ModelTokenRates":{"gpt":{"Input":1.50}}}`)
}

func replacingActivation() ActivateRequest {
	a := example[ActivateRequest]("activate")
	a.Registration.Binding.WorkflowStepID = ""
	previous, request, prompt, answer := a.Registration, UUID{1}, HashText("prompt"), HashText("answer")
	previous.RuntimeInstanceID = UUID{2}
	a.ReplacementRecovery = &Replacement{PreviousRegistration: previous, NativeCacheBaselineCursor: "cursor", Completion: RootEvidence{
		ContractVersion: 1, RequestID: request, PromptSHA256: prompt, OutputSHA256: answer, CacheBaselineCursorSHA256: HashText("cursor"),
		RuntimeInstanceID: previous.RuntimeInstanceID, RegistrationRevision: previous.Revision, RegistrationSHA256: previous.Hash(),
		ExecutionFence: previous.Binding.ExecutionFence, AcceptedSelectionHash: previous.Binding.AcceptedSelectionHash,
		UserMaterial:      MaterialEvidence{EventID: request, ContentSHA256: prompt},
		AssistantMaterial: MaterialEvidence{EventID: AssistantEventID(request), ContentSHA256: answer},
	}}
	return a
}

func TestAReplacementMustTakeItsPredecessorsPlace(t *testing.T) {
	const code = CodeReplacementLineageInvalid
	testBreaches(t, replacingActivation, []breach[ActivateRequest]{
		{func(a *ActivateRequest) { a.Registration.Binding.AgentID = "other" }, code, "root"},
		{func(a *ActivateRequest) { a.Registration.RuntimeInstanceID = UUID{2} }, code, "new instance"},
		{func(a *ActivateRequest) { a.Registration.Binding.ExecutionFence++ }, code, "fence"},
		{func(a *ActivateRequest) { a.Registration.Binding.AcceptedSelectionHash = HashText("other") }, code, "model"},
		{func(a *ActivateRequest) { a.ReplacementRecovery.Completion.RegistrationRevision++ }, code, "previousRegistration"},
		{func(a *ActivateRequest) { a.ReplacementRecovery.Completion.FailedToolCount = 1 }, code, "no tool"},
		{func(a *ActivateRequest) { a.ReplacementRecovery.Completion.OutputSHA256 = HashText("other") }, code, "material"},
		{func(a *ActivateRequest) { a.ReplacementRecovery.NativeCacheBaselineCursor = "other" }, code, "Cursor"},
	})
}

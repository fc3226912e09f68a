package wire

import (
	"strings"
	"unicode/utf8"
)

// Validate checks the delivery's form.
func (r ConfigureRequest) Validate() error {
	var check rules
	check.id(CodeDeliveryBindingInvalid, "runtimeInstanceId", r.RuntimeInstanceID)
	check.id(CodeDeliveryBindingInvalid, "operationId", r.OperationID)
	check.id(CodeDeliveryBindingInvalid, "grantId", r.GrantID)
	check.hash("configurationHash", r.ConfigurationHash)
	check.hash("credentialValue", Hash(r.CredentialValue))
	check.require(!r.CredentialExpiresAt.IsZero(), CodeRequestInvalid, "credentialExpiresAt is missing")
	return check.broken
}

// Validate checks the activation's form, and that it agrees with its resume bootstrap if it has one.
func (r ActivateRequest) Validate() error {
	code := CodeConfigurationInvalid
	var check rules
	check.version(code, r.ContractVersion)
	check.include(r.Registration.Validate())
	check.id(code, "consumeOperationId", r.ConsumeOperationID)
	check.id(code, "exchangeOperationId", r.ExchangeOperationID)
	check.require(r.ConsumeOperationID != r.ExchangeOperationID, code, "consumeOperationId and exchangeOperationId must differ")
	if r.ReplacementRecovery != nil {
		check.require(r.ResumeBootstrap == nil, CodeReplacementLineageInvalid, "replacementRecovery and resumeBootstrap exclude each other")
		r.ReplacementRecovery.check(&check, &r.Registration)
	}
	if resume := r.ResumeBootstrap; resume != nil {
		check.require(len(r.Configuration) == 0 || r.Configuration.Kind() == 'n', code, "configuration must be null on a resume")
		check.include(resume.Validate())
		check.require(resume.Registration.Equal(r.Registration) &&
			resume.ConsumeOperationID == r.ConsumeOperationID && resume.ExchangeOperationID == r.ExchangeOperationID,
			CodeResumeBootstrapRequestInvalid, "resumeBootstrap must have the activation's registration and operation IDs")
		return check.broken
	}
	check.require(r.Registration.Binding.ResumeOperationID == UUID{},
		CodeResumeBootstrapRequestInvalid, "a registration made for a resume needs resumeBootstrap")
	check.require(r.Configuration.Kind() == '{', code, "configuration must be an object")
	check.require(utf16Length(string(r.Configuration)) <= MaxConfigurationUnits, code, "configuration has more than %d characters", MaxConfigurationUnits)
	return check.broken
}

// Validate checks the proof's form.
func (p Proof) Validate() error {
	code := CodeSessionProofInvalid
	var check rules
	check.require(p.ContractVersion == ContractVersion, code, "the runtime proof is missing, or its contractVersion is not 1")
	check.include(p.Registration.Validate())
	check.id(code, "sourceGrantId", p.SourceGrantID)
	check.positive(code, "sourceGrantRevision", p.SourceGrantRevision)
	check.require(p.Purpose == ProofObserve, code, "the proof's purpose must be Observe")
	return check.broken
}

// Validate checks the refresh's form.
func (r RefreshRequest) Validate() error {
	var check rules
	check.id(CodeRefreshInvalid, "operationId", r.OperationID)
	check.include(r.Proof.Validate())
	return check.broken
}

// Validate checks the message's shape, then its proof, then that its context is the session that the proof names.
func (r SendRequest) Validate() error {
	code := CodeA2AMessageInvalid
	var check rules
	m := r.Message
	check.require(m.Kind == KindMessage, code, `message.kind must be "message"`)
	check.id(code, "messageId", m.MessageID)
	check.require(m.Role == RoleUser, code, `role must be "user"`)
	check.require(len(m.Parts) == 1, code, "parts must hold exactly one text part, not %d", len(m.Parts))
	check.require(len(m.Parts) > 0 && m.Parts[0].Kind == KindText, code, `the part's kind must be "text"`)
	check.include(ValidatePrompt(m.Text()))
	check.require(known(m.Metadata.DeliveryMode), code, "metadata.deliveryMode must be immediate or enqueue")
	check.require(m.Metadata.Runtime.ContractVersion != 0, code, "metadata.runtime must hold the runtime proof")
	check.include(m.Metadata.Runtime.Validate())
	check.require(m.ContextID == m.Metadata.Runtime.Registration.Binding.ContextID(),
		CodeA2AContextInvalid, "contextId is not the context of the session that the proof names")
	if child := m.Metadata.ChildDispatch; child != nil {
		check.require(child.ContractVersion == ContractVersion, code, "childDispatch.contractVersion must be 1")
		check.identifier("childDispatch.workPlanId", child.WorkPlanID)
		check.identifier("childDispatch.associationId", child.AssociationID)
		if child.WorkItemBindingSHA256 != "" {
			check.hash("childDispatch.workItemBindingSha256", child.WorkItemBindingSHA256)
		}
		check.require(m.Metadata.Runtime.Registration.Binding.WorkflowBound(), code, "childDispatch needs a binding with a workflow step")
	}
	return check.broken
}

// ValidatePrompt checks that text is UTF-8 of at most [MaxPromptBytes], is not
// blank, and has no control character but tab, CR and LF.
func ValidatePrompt(text string) error {
	code := CodeA2AMessageInvalid
	switch {
	case len(text) > MaxPromptBytes:
		return Errorf(code, "the text has %d bytes; the limit is %d", len(text), MaxPromptBytes)
	case !utf8.ValidString(text):
		return Errorf(code, "the text is not valid UTF-8")
	case strings.TrimSpace(text) == "":
		return Errorf(code, "the text is blank")
	}
	for offset, r := range text {
		if forbiddenControl(r) {
			return Errorf(code, "the text has the control character %U at byte %d", r, offset)
		}
	}
	return nil
}

// Validate checks the read's form.
func (r GuardReadRequest) Validate() error {
	var check rules
	check.id(CodeRequestInvalid, "requestId", r.RequestID)
	check.hash("requestHash", r.RequestHash)
	check.include(r.Proof.Validate())
	return check.broken
}

// Validate checks the read's form.
func (r DenialReadRequest) Validate() error {
	var check rules
	check.id(CodeRequestInvalid, "dispatchId", r.DispatchID)
	check.require(known(r.Stage), CodeRequestInvalid, "stage must be preparation or nativeTurnBegin")
	check.include(r.Proof.Validate())
	return check.broken
}

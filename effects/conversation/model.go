package conversation

import (
	"cmp"
	"slices"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// model is the binding's one source. There is no second to fall back to.
type model struct {
	gated.Model
	pin wire.Pin
}

func resolveModel(binding *wire.Binding, bindings wire.ModelBindings, revision string) (model, error) {
	reference, effort := binding.ModelSelectionReference, binding.Effort()
	pin, found := bindings.Pin(reference, revision, effort)
	entry, name := bindings[reference], "ModelBindings:"+reference
	if provider := binding.ProviderBindingRevision; provider != nil {
		entry, pin, found, name = provider.Model(), provider.Pin(effort), true, "providerBindingRevision"
	}
	listsEfforts := len(entry.SupportedReasoningEfforts) > 0
	switch {
	case !found:
		return model{}, wire.Errorf(wire.CodeModelReferenceUnavailable, "ModelBindings has no entry %q", reference)
	case !entry.IsEnabled():
		return model{}, wire.Errorf(wire.CodeModelDisabled, "ModelBindings:%s is disabled", reference)
	case entry.SourceMode != binding.ModelSourceMode:
		return model{}, wire.Errorf(wire.CodeModelSourceModeMismatch, "ModelBindings:%s is %s, but the binding asks for %s", reference, entry.SourceMode, binding.ModelSourceMode)
	case entry.Provider != nil && binding.ModelBindingPin == nil:
		return model{}, wire.Errorf(wire.CodeBYOKBindingPinRequired, "a binding that brings its own key needs a model pin")
	case binding.ModelBindingPin != nil && !pinned(*binding.ModelBindingPin, pin):
		return model{}, wire.Errorf(wire.CodeModelBindingPinMismatch, "the binding's pin was not made from %s at revision %s", name, pin.ConfigurationRevision)
	case listsEfforts && !slices.Contains(entry.SupportedReasoningEfforts, effort):
		return model{}, wire.Errorf(wire.CodeReasoningEffortUnsupported, "%s does not list the effort %s", name, effort)
	case entry.Provider != nil && binding.MaxPromptTokens != nil && entry.PromptCapacityTokens == 0:
		return model{}, wire.Errorf(wire.CodeModelPromptCapacityUnavailable, "maxPromptTokens needs %s:PromptCapacityTokens", name)
	}
	resolved := model{pin: *cmp.Or(binding.ModelBindingPin, &pin), Model: gated.Model{ID: entry.ModelID, Provider: entry.Provider, Options: entry.Options, MaxPromptTokens: entry.PromptCapacityTokens}}
	// Many compatible servers refuse an effort, so one goes only where it is known to be taken.
	if listsEfforts || entry.Provider == nil {
		resolved.Effort = effort
	}
	if limit := binding.MaxPromptTokens; limit != nil && (resolved.MaxPromptTokens == 0 || *limit < resolved.MaxPromptTokens) {
		resolved.MaxPromptTokens = *limit
	}
	return resolved, nil
}

// pinned accepts a pin from an owner that does not state the effort.
func pinned(theirs, ours wire.Pin) bool {
	if theirs.ReasoningEffort == "" {
		theirs.ReasoningEffort = ours.ReasoningEffort
	}
	theirs.ProviderID, theirs.Extra = ours.ProviderID, ours.Extra // The first names the key's slot, which is Identity's business.
	return theirs.Equal(&ours)
}

// facts describes the session to the owners.
func (m *model) facts(a *authority.Authority, versions native.Versions, session gated.Facts) *wire.Facts {
	r, binding := &a.Registration, &a.Registration.Binding
	facts := &wire.Facts{
		RuntimeInstanceID:       r.RuntimeInstanceID,
		SDKSessionID:            binding.ContextID(),
		SDKVersion:              versions.SDK,
		RuntimeVersion:          versions.Runtime,
		ModelSelectionReference: binding.ModelSelectionReference,
		ModelID:                 m.ID,
		CatalogHash:             session.CatalogHash,
		ModelMultiplier:         session.Multiplier,
		SourceMode:              wire.FactsHosted,
		MeterSource:             wire.MeterCopilot,
		AcceptedSelectionHash:   binding.AcceptedSelectionHash,
		RegistrationRevision:    r.Revision,
	}
	if !a.PredatesEfforts() {
		facts.ReasoningEffort, facts.ModelBindingPin, facts.ResolvedModelBindingPin = binding.Effort(), binding.ModelBindingPin, &m.pin
	}
	if binding.MaxPromptTokens != nil {
		facts.MaxPromptTokens = session.MaxPromptTokens
	}
	if m.Provider != nil {
		facts.SourceMode, facts.MeterSource = wire.FactsBYOK, wire.MeterBYOK
		facts.BYOKProvider = &wire.BYOKProvider{Type: m.Provider.Type, DeploymentID: m.ID, ConfigurationHash: m.pin.ConfigurationHash}
	}
	return facts
}

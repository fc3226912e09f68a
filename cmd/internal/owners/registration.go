package owners

import (
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// ReadRegistration returns a registration as it is now, also one that no longer holds.
func (tx *Tx) ReadRegistration(id wire.UUID) (wire.Registration, error) {
	in, found := tx.anyInstance(id)
	if !found {
		return wire.Registration{}, denied(wire.CodeRegistrationUnavailable, "there is no such registration")
	}
	return in.published(), nil
}

// TaggedSkills is an instance's skills, under a tag that changes whenever they do.
type TaggedSkills struct {
	Tag string
	Set *wire.SkillSet // nil if the caller knows the tag
}

// ReadSkills returns an instance's skills, unless they still have the known tag.
func (tx *Tx) ReadSkills(id wire.UUID, known string) (TaggedSkills, error) {
	in, err := tx.registered(id)
	if err != nil || in.SkillsTag == known {
		return TaggedSkills{Tag: known}, err
	}
	assigned, _ := skills.get(tx, uuid.Nil)
	return TaggedSkills{in.SkillsTag, new(wire.NewSkillSet(in.Registration, assigned))}, nil
}

// assignSkills leaves the instance to be saved.
func (tx *Tx) assignSkills(in *instance, assigned []wire.Skill) {
	in.SkillsTag = `"` + uuid.NewString() + `"`
	skills.put(tx, uuid.Nil, assigned)
}

// RegisterSource ties a native session to its instance, once.
func (tx *Tx) RegisterSource(id wire.UUID, asked wire.SourceRequest) (none wire.SourceReceipt, _ error) {
	in, err := tx.observer(asked.Authorization)
	if err != nil {
		return none, err
	}
	receipt, found := sources.get(tx, id)
	switch {
	case id != in.id() || !describes(asked.Source, in.Registration):
		return none, denied(wire.CodeSDKSourceReceiptInvalid, "the source does not match the registration")
	case !found:
		receipt = wire.SourceReceipt{
			RuntimeInstanceID: id, RegistrationRevision: in.Registration.Revision, SourceGrantID: in.Observe.Grant.GrantID,
			Source: asked.Source, CanonicalPayloadHash: wire.SourceHash(in.Registration, asked.Source), RecordedAt: now(),
		}
		sources.put(tx, id, receipt)
	case !receipt.Source.Equal(asked.Source):
		return none, conflict(wire.CodeSDKSourceReceiptInvalid, "the instance has registered another source")
	}
	return receipt, nil
}

func describes(f wire.Facts, r wire.Registration) bool {
	b := r.Binding
	mode, meter := wire.FactsBYOK, wire.MeterBYOK
	if b.ModelSourceMode == wire.SourceHosted {
		mode, meter = wire.FactsHosted, wire.MeterCopilot
	}
	return f.RuntimeInstanceID == r.RuntimeInstanceID && f.RegistrationRevision == r.Revision &&
		f.SDKSessionID == b.ContextID() && f.AcceptedSelectionHash == b.AcceptedSelectionHash &&
		f.ModelSelectionReference == b.ModelSelectionReference && f.ModelID == b.ModelBindingPin.ModelID &&
		f.SourceMode == mode && f.MeterSource == meter &&
		f.SDKVersion != "" && f.RuntimeVersion != "" && f.CatalogHash.Valid() &&
		(b.MaxPromptTokens == nil || 0 < f.MaxPromptTokens && f.MaxPromptTokens <= *b.MaxPromptTokens)
}

package owners

import (
	"net/http"
	"slices"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// pathID reads a UUID from the path. Anything else reads as the nil UUID, which names nothing.
func (r *request) pathID(name string) wire.UUID {
	id, err := uuid.Parse(r.PathValue(name))
	if err != nil {
		return uuid.Nil
	}
	return id
}

func (r *request) instanceID() wire.UUID { return r.pathID("runtimeInstanceId") }

func (o *Owners) readRegistration(r *request) ([]byte, error) {
	id := r.instanceID()
	if v := o.current.Load(); v.id() == id && id != uuid.Nil {
		return v.replies.registration, nil
	}
	return transact(o.store, func() ([]byte, error) {
		in, found := o.anyInstance(id)
		if !found {
			return nil, denied(wire.CodeRegistrationUnavailable, "there is no such registration")
		}
		return wire.Encode(in.published())
	})
}

// skillsReply is an encoded skill set and its entity tag.
type skillsReply struct {
	body []byte
	tag  string
}

func (o *Owners) readSkills(r *request) ([]byte, error) {
	v, err := o.registered(r.instanceID())
	if err != nil {
		return nil, err
	}
	r.replyHeader.Set("Etag", v.skills.tag)
	if r.Header.Get("If-None-Match") == v.skills.tag {
		r.status = http.StatusNotModified
		return nil, nil
	}
	return v.skills.body, nil
}

// skillSet returns an instance's skills. The drill swaps the first for another, or adds one if there is none.
func (o *Owners) skillSet(in *instance) wire.SkillSet {
	skills := o.opts.Skills
	if in.lost(Skills) {
		changed := wire.Skill{SkillID: "drill", Revision: 1, Name: "drill-" + uuid.NewString(), Description: "A drill changed the skills."}
		changed.Instructions = changed.Description
		changed.ContentDigest = changed.Digest()
		skills = slices.Concat([]wire.Skill{changed}, skills[min(1, len(skills)):])
	}
	return wire.NewSkillSet(in.Registration, skills)
}

// registerSource ties a native session to its instance, once.
func (o *Owners) registerSource(r *request, asked wire.SourceRequest) (*wire.SourceReceipt, error) {
	v, err := o.observer(asked.Authorization)
	switch {
	case err != nil:
		return nil, err
	case r.instanceID() != v.id() || !describes(asked.Source, v.Registration):
		return nil, denied(wire.CodeSDKSourceReceiptInvalid, "the source does not match the registration")
	case v.Source == nil:
		in := v.instance
		in.Source = &wire.SourceReceipt{
			RuntimeInstanceID: in.id(), RegistrationRevision: in.Registration.Revision, SourceGrantID: in.Observe.Grant.GrantID,
			Source: asked.Source, CanonicalPayloadHash: wire.SourceHash(in.Registration, asked.Source), RecordedAt: now(),
		}
		o.save(in)
		return in.Source, nil
	case !v.Source.Source.Equal(asked.Source):
		return nil, conflict(wire.CodeSDKSourceReceiptInvalid, "the instance has registered another source")
	}
	return v.Source, nil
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

package owners

import (
	"cmp"
	"context"
	"net/http"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

type events struct{ owner }

func (e *events) Write(ctx context.Context, scope port.Scope, material port.Material) (wire.Ack, error) {
	r, source := scope.Registration, scope.Source
	request := wire.MaterialWrite{
		ContractVersion:      wire.ContractVersion,
		EventID:              material.ID,
		RuntimeInstanceID:    r.RuntimeInstanceID,
		RegistrationRevision: r.Revision,
		ExecutionFence:       r.Binding.ExecutionFence,
		Kind:                 material.Kind,
		Bytes:                material.Bytes,
		SDKVersion:           source.SDKVersion,
		ModelID:              source.ModelID,
		MaxPromptTokens:      source.MaxPromptTokens,
	}
	if material.Role != "" {
		request.Role = &material.Role
	}
	c := call{caller: scope.Caller, path: wire.MaterialWritePath(r.Binding.SessionID, material.Kind)}
	return post(ctx, &e.owner, c, request, func(ack *wire.Ack) error {
		code := wire.CodeMaterialReceiptInvalid
		return cmp.Or(acknowledges(code, ack, &r.Binding, material), writtenBy(code, &ack.Reference.Material, scope))
	})
}

func (e *events) Read(ctx context.Context, scope port.Scope, id wire.UUID, kind wire.MaterialKind) (*wire.MaterialRead, error) {
	b := &scope.Registration.Binding
	c := call{caller: scope.Caller, path: wire.MaterialReadPath(b.SessionID, id, kind), limit: maxMaterialBytes, missing: recordMayBeGone}
	return optional(get(ctx, &e.owner, c, func(read *wire.MaterialRead) error {
		return acknowledges(wire.CodeMaterialReadInvalid, &read.Material, b, port.Material{ID: id, Kind: kind, Bytes: read.Bytes})
	}))
}

func (e *events) SavedConfiguration(ctx context.Context, caller port.Caller, resume wire.ResumeBootstrap) ([]byte, error) {
	saved := resume.Resume.SourceRelease.HostReceipt.ConfigurationAcknowledgment
	c := call{caller: caller, path: wire.PathResumeConfiguration, limit: maxMaterialBytes}
	read, err := post(ctx, &e.owner, c, resume, func(read *wire.MaterialRead) error {
		code := wire.CodeResumeConfigurationChanged
		material := port.Material{ID: saved.EventID, Kind: wire.MaterialConfiguration, Bytes: read.Bytes}
		return cmp.Or(
			require(code, rule{wire.Same(read.Material, saved), "the configuration is not the one in the suspend receipt"}),
			acknowledges(code, &read.Material, &resume.Registration.Binding, material))
	})
	return read.Bytes, err
}

// acknowledges requires that ack describe exactly this material, in the bound session.
func acknowledges(code wire.Code, ack *wire.Ack, b *wire.Binding, material port.Material) error {
	reference, m := &ack.Reference, &ack.Reference.Material
	return require(code,
		version(ack.ContractVersion),
		version(m.ContractVersion),
		rule{ack.Identity == b.Identity() && m.TenantID == b.TenantID, "the material is another session's"},
		rule{ack.EventID == material.ID, "the material has another ID"},
		rule{ack.Position > 0 && reference.Key != "", "the material has no position or no key"},
		rule{m.Kind == material.Kind && reference.Purpose == material.Kind.Purpose(), "the material is of another kind"},
		rule{reference.ByteLength == int64(len(material.Bytes)), "the material has another length"},
		rule{m.SHA256 == wire.HashBytes(material.Bytes), "the material has another digest"})
}

// writtenBy requires that the material be filed under this runtime and its model.
func writtenBy(code wire.Code, m *wire.Material, scope port.Scope) error {
	r, source := scope.Registration, scope.Source
	return require(code,
		rule{m.RuntimeInstanceID == r.RuntimeInstanceID && m.RegistrationRevision == r.Revision &&
			m.ExecutionFence == r.Binding.ExecutionFence, "the material is filed under another registration"},
		rule{m.SDKVersion == source.SDKVersion && m.RuntimeVersion == source.RuntimeVersion, "the material is filed under other versions"},
		rule{m.AcceptedSelectionHash == r.Binding.AcceptedSelectionHash && m.ModelSelectionReference == source.ModelSelectionReference &&
			m.ModelID == source.ModelID && m.MaxPromptTokens == source.MaxPromptTokens &&
			absentOr(m.ReasoningEffort, r.Binding.Effort()), "the material is filed under another model"},
		rule{(m.ModelBindingPin == nil || m.ModelBindingPin.Equal(r.Binding.ModelBindingPin)) &&
			(m.ResolvedModelBindingPin == nil || m.ResolvedModelBindingPin.Equal(source.ResolvedModelBindingPin)),
			"the material is filed under another pin"})
}

func (e *events) Journal(ctx context.Context, scope port.Scope, from port.JournalPlace) (wire.JournalPage, error) {
	b := &scope.Registration.Binding
	c := call{caller: scope.Caller, path: wire.JournalPath(b.SessionID, from.Cursor)}
	if from.LastTurn {
		c.header = http.Header{wire.HeaderLastTurn: {"true"}}
	}
	return get(ctx, &e.owner, c, func(page *wire.JournalPage) error {
		after := from.After
		for i := range page.Events {
			event := &page.Events[i]
			if err := require(wire.CodeJournalPageInvalid,
				rule{event.SchemaVersion == 1 && (event.EventVersion == 1 || event.EventVersion == 2), "an event has an unknown version"},
				rule{event.Identity.ProjectID == b.ProjectID && event.Identity.RunID == b.RunID, "an event is of another run"},
				rule{event.Position > after, "the positions do not rise"},
			); err != nil {
				return err
			}
			after = event.Position
		}
		advances := len(page.Events) > 0 && page.NextCursor != nil && *page.NextCursor != "" && *page.NextCursor != from.Cursor
		return require(wire.CodeJournalCursorInvalid, rule{advances || !page.HasMore, "the page promises more, but does not advance"})
	})
}

func (e *events) LastPrompts(ctx context.Context, scope port.Scope, last int) (*wire.LastPrompts, error) {
	c := call{caller: scope.Caller, path: wire.PromptsPath(scope.Registration.Binding.SessionID, last), missing: routeMayBeGone}
	return optional(get(ctx, &e.owner, c, func(found *wire.LastPrompts) error {
		given, earlier := len(found.Prompts), found.Earlier.Count
		return require(wire.CodeOwnerContractInvalid,
			rule{earlier == 0 && given <= last || earlier > 0 && given == last, "the prompts are not as many as were asked for"})
	}))
}

func (e *events) AcknowledgeUsage(ctx context.Context, scope port.Scope, receipt wire.UsageReceipt) (wire.Accounting, error) {
	c := call{caller: scope.Caller, path: wire.UsageAckPath(scope.Registration.Binding.SessionID)}
	ack, err := post(ctx, &e.owner, c, wire.UsageAckRequest{ReceiptID: receipt.ReceiptID}, func(ack *wire.UsageAck) error {
		a := &ack.Accounting
		return require(wire.CodeUsageAccountingMismatch,
			rule{ack.SourceReceiptID == receipt.ReceiptID && absentOr(a.SourceReceiptID, receipt.ReceiptID), "the entry is for another receipt"},
			rule{a.EventID == receipt.Usage.EventID, "the entry is for other usage"},
			rule{a.Attribution.Equal(receipt.Usage.Attribution), "the entry charges someone else"},
			rule{a.Disposition != "", "the entry has no disposition"})
	})
	return ack.Accounting, err
}

func (e *events) Preflight(ctx context.Context, scope port.Scope) error {
	r, source := scope.Registration, scope.Source
	c := call{caller: scope.Caller, path: wire.PreflightPath(r.RuntimeInstanceID)}
	_, err := post(ctx, &e.owner, c, wire.PreflightRequest{ContractVersion: wire.ContractVersion}, func(p *wire.Preflight) error {
		return require(wire.CodeCostPreflightSourceMismatch,
			version(p.ContractVersion),
			rule{p.RuntimeInstanceID == r.RuntimeInstanceID && p.RegistrationRevision == r.Revision &&
				p.ExecutionFence == r.Binding.ExecutionFence, "the preflight is of another registration"},
			rule{p.ModelSelectionReference == source.ModelSelectionReference && p.ModelID == source.ModelID &&
				p.MeterSource == source.MeterSource && p.AcceptedSelectionHash == source.AcceptedSelectionHash &&
				p.SourceReceiptHash == wire.SourceHash(*r, *source), "the preflight is of another source"})
	})
	return err
}

package owners

import (
	"cmp"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/spec/wire"
)

// entry is an event of the journal. Its bytes are stored apart, under its ID.
type entry struct {
	Ack        wire.Ack  `json:"ack"`
	Role       wire.Role `json:"role,omitzero"`
	OccurredAt wire.Time `json:"occurredAt"`
}

func (e entry) kind() wire.MaterialKind { return e.Ack.Reference.Material.Kind }

func (e entry) hash() wire.Hash { return e.Ack.Reference.Material.SHA256 }

func (e entry) writer() wire.UUID { return e.Ack.Reference.Material.RuntimeInstanceID }

// WriteMaterial appends content to the journal, once.
func (tx *Tx) WriteMaterial(w wire.MaterialWrite) (wire.Ack, error) {
	var role wire.Role
	if w.Role != nil {
		role = *w.Role
	}
	if err := validateMaterial(w, role); err != nil {
		return wire.Ack{}, err
	}
	hash := wire.HashBytes(w.Bytes)
	in, err := tx.servingAs(w.RuntimeInstanceID, w.RegistrationRevision, w.ExecutionFence)
	if err != nil {
		return wire.Ack{}, err
	}
	if err := tx.checkMaterial(in, w, role, hash); err != nil {
		return wire.Ack{}, err
	}
	if stored, found := journal.get(tx, w.EventID); found {
		if stored.hash() != hash || stored.kind() != w.Kind || stored.Role != role || stored.writer() != in.id() {
			return wire.Ack{}, conflict(wire.CodeTurnAlreadyRecorded, "other material is stored under that event ID")
		}
		return stored.Ack, nil
	}
	ack := in.acknowledge(w, hash, journal.last(tx)+1)
	appended := entry{Ack: ack, Role: role, OccurredAt: now()}
	journal.put(tx, w.EventID, appended)
	if role == wire.RoleUser {
		tx.indexPrompt(appended)
	}
	tx.write(material, w.EventID, w.Bytes)
	tx.endSuspension() // the journal has moved past any manifest
	return ack, nil
}

func validateMaterial(w wire.MaterialWrite, role wire.Role) error {
	isTurn := w.Kind == wire.MaterialTurnContent
	switch {
	case w.ContractVersion != wire.ContractVersion || w.EventID == uuid.Nil || w.Kind == "":
		return invalid("material needs contractVersion 1, an eventId and a kind")
	case len(w.Bytes) == 0 || len(w.Bytes) > wire.MaxMaterialBytes:
		return invalid("material must have from 1 to " + strconv.Itoa(wire.MaxMaterialBytes) + " bytes")
	case isTurn && role != wire.RoleUser && role != wire.RoleAssistant, !isTurn && role != "":
		return invalid("turn content needs the role user or assistant, and other material has none")
	case role == wire.RoleUser:
		return wire.ValidatePrompt(string(w.Bytes))
	case isTurn && !utf8.Valid(w.Bytes):
		return invalid("turn content must be UTF-8")
	}
	return nil
}

// checkMaterial compares a write with what the other owners know.
func (tx *Tx) checkMaterial(in serving, w wire.MaterialWrite, role wire.Role, hash wire.Hash) error {
	code := wire.CodeMaterialReceiptInvalid
	source := &in.Source.Source
	switch {
	case w.SDKVersion != source.SDKVersion || w.ModelID != source.ModelID || w.MaxPromptTokens != source.MaxPromptTokens:
		return denied(code, "sdkVersion, modelId or maxPromptTokens is not the registered source's")
	case w.Kind == wire.MaterialConfiguration && hash != in.Configure.Grant.ConfigurationHash:
		return denied(code, "the configuration is not the one that was granted")
	case role == wire.RoleUser:
		if t, _ := turns.get(tx, w.EventID); t.Stage >= begun && t.PromptHash != hash {
			return conflict(wire.CodeA2AMessageConflict, "the turn began with another prompt")
		}
	}
	return nil
}

func (in serving) acknowledge(w wire.MaterialWrite, hash wire.Hash, position int64) wire.Ack {
	b, source := &in.Registration.Binding, &in.Source.Source
	return wire.Ack{
		ContractVersion: wire.ContractVersion, Identity: b.Identity(), EventID: w.EventID, Position: position,
		Reference: wire.Reference{
			Key: "material/" + strconv.FormatInt(position, 10), Purpose: w.Kind.Purpose(), ByteLength: int64(len(w.Bytes)),
			Material: wire.Material{
				ContractVersion: wire.ContractVersion, Kind: w.Kind, TenantID: b.TenantID, SHA256: hash,
				RuntimeInstanceID: in.id(), RegistrationRevision: in.Registration.Revision, ExecutionFence: b.ExecutionFence,
				AcceptedSelectionHash: b.AcceptedSelectionHash, SDKVersion: source.SDKVersion, RuntimeVersion: source.RuntimeVersion,
				ModelSelectionReference: source.ModelSelectionReference, ModelID: source.ModelID,
				MaxPromptTokens: source.MaxPromptTokens, ReasoningEffort: source.ReasoningEffort,
			},
		},
	}
}

// ReadResumeConfiguration returns the configuration that the suspended host saved.
func (tx *Tx) ReadResumeConfiguration(asked wire.ResumeBootstrap) (wire.MaterialRead, error) {
	if _, err := tx.EchoBootstrap(asked); err != nil {
		return wire.MaterialRead{}, err
	}
	return tx.ReadMaterial(savedConfiguration(asked).EventID, wire.MaterialConfiguration)
}

// ReadMaterial returns what any instance of the session wrote. A cache object that has
// rotted is as good as absent, since a host can rebuild it from the journal.
func (tx *Tx) ReadMaterial(id wire.UUID, kind wire.MaterialKind) (none wire.MaterialRead, _ error) {
	stored, found := journal.get(tx, id)
	if !found || stored.kind() != kind {
		return none, notFound("no material of that kind has that event ID")
	}
	switch content := tx.read(material, id); {
	case wire.HashBytes(content) == stored.hash():
		return wire.MaterialRead{Material: stored.Ack, Bytes: content}, nil
	case kind == wire.MaterialSDKCache:
		return none, notFound("the cache object is damaged")
	}
	tx.failure = cmp.Or(tx.failure, fmt.Errorf("%w: the journal's entry %d does not match its hash", store.ErrDamaged, stored.Ack.Position))
	return none, tx.failure
}

// maxPageSize keeps a page well inside the 4 MiB that a host reads.
const maxPageSize = 1000

// ReadJournal returns a page. A cursor is the position of the last event read. Either argument may be "".
func (tx *Tx) ReadJournal(cursor, limit string) (page wire.JournalPage, _ error) {
	size, err := strconv.Atoi(cmp.Or(limit, strconv.Itoa(wire.JournalPageSize)))
	if err != nil || size < 1 || size > maxPageSize {
		return page, invalid("limit must be from 1 to " + strconv.Itoa(maxPageSize))
	}
	after, err := strconv.ParseInt(cmp.Or(cursor, "0"), 10, 64)
	if err != nil || after < 0 {
		return page, invalid("the cursor is not one that Events gave")
	}
	entries := journal.list(tx, after, size+1)
	page = wire.JournalPage{HasMore: len(entries) > size, Events: make([]wire.Envelope, min(size, len(entries)))}
	for i := range page.Events {
		if page.Events[i], err = entries[i].envelope(); err != nil {
			return page, err
		}
	}
	if page.HasMore {
		page.NextCursor = new(strconv.FormatInt(page.Events[size-1].Position, 10))
	}
	return page, nil
}

func (e entry) envelope() (wire.Envelope, error) {
	reference := &e.Ack.Reference
	var payload wire.Payload
	switch e.kind() {
	case wire.MaterialTurnContent:
		payload = wire.Payload{Kind: wire.PayloadTurn, Role: e.Role, Content: reference}
	case wire.MaterialSDKCache:
		payload = wire.Payload{
			Kind: wire.PayloadCache, Cache: reference,
			RuntimeVersion: reference.Material.RuntimeVersion, BindingID: reference.Material.ModelSelectionReference,
		}
	case wire.MaterialConfiguration:
		payload = wire.Payload{Kind: wire.PayloadConfiguration, Configuration: reference}
	}
	encoded, err := wire.Encode(payload)
	// Nothing is ever removed here, but the protocol wants a date.
	retention := wire.Retention{OwnerID: e.Ack.Identity.SessionID, RetainUntil: wire.NewTime(e.OccurredAt.Time().AddDate(100, 0, 0))}
	return wire.Envelope{
		SchemaVersion: 1, EventVersion: 2, EventID: e.Ack.EventID, Identity: e.Ack.Identity, Position: e.Ack.Position,
		OccurredAt: e.OccurredAt, Kind: string(payload.Kind), Payload: encoded,
		ObjectReferences: []wire.ObjectReference{{Reference: *reference, Retention: retention}},
	}, err
}

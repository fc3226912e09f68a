package wire

import "github.com/go-json-experiment/json/jsontext"

// MaterialWrite stores bytes in Events. Repeating it gives the same [Ack]; other bytes under its ID are a conflict.
type MaterialWrite struct {
	ContractVersion      int          `json:"contractVersion"`
	EventID              UUID         `json:"eventId"`
	RuntimeInstanceID    UUID         `json:"runtimeInstanceId"`
	RegistrationRevision int64        `json:"registrationRevision"`
	ExecutionFence       int64        `json:"executionFence"`
	Kind                 MaterialKind `json:"kind"`
	Bytes                []byte       `json:"bytes"`
	Role                 *Role        `json:"role"`
	SDKVersion           string       `json:"sdkVersion"`
	ModelID              string       `json:"modelId"`
	MaxPromptTokens      int          `json:"maxPromptTokens,omitzero"`
}

// MaterialRead is stored material with its acknowledgment.
type MaterialRead struct {
	Material Ack    `json:"material"`
	Bytes    []byte `json:"bytes"`
}

// Ack is Events' acknowledgment that material is durable, at a position in the session's journal.
type Ack struct {
	ContractVersion int             `json:"contractVersion"`
	Identity        SessionIdentity `json:"identity"`
	EventID         UUID            `json:"eventId"`
	Position        int64           `json:"position"`
	Reference       Reference       `json:"reference"`
	Extra
}

// Reference points to a stored object. Key is opaque: Events picks it.
type Reference struct {
	Key        string          `json:"key"`
	Purpose    MaterialPurpose `json:"purpose"`
	ByteLength int64           `json:"byteLength"`
	Material   Material        `json:"material,omitzero"`
	Extra
}

// Material describes stored bytes and the runtime that wrote them.
type Material struct {
	ContractVersion         int             `json:"contractVersion"`
	Kind                    MaterialKind    `json:"kind"`
	TenantID                string          `json:"tenantId"`
	SHA256                  Hash            `json:"sha256"`
	RuntimeInstanceID       UUID            `json:"runtimeInstanceId"`
	RegistrationRevision    int64           `json:"registrationRevision"`
	ExecutionFence          int64           `json:"executionFence"`
	AcceptedSelectionHash   Hash            `json:"acceptedSelectionHash"`
	SDKVersion              string          `json:"sdkVersion"`
	RuntimeVersion          string          `json:"runtimeVersion"`
	ModelSelectionReference string          `json:"modelSelectionReference"`
	ModelID                 string          `json:"modelId"`
	MaxPromptTokens         int             `json:"maxPromptTokens,omitzero"`
	ReasoningEffort         ReasoningEffort `json:"reasoningEffort,omitzero"`
	ModelBindingPin         *Pin            `json:"modelBindingPin,omitzero"`
	ResolvedModelBindingPin *Pin            `json:"resolvedModelBindingPin,omitzero"`
	Extra
}

// MaterialPurpose is a [MaterialKind] as a [Reference] spells it.
type MaterialPurpose string

// Purpose is the purpose that material of this kind is stored under, or "" for an unknown kind.
func (k MaterialKind) Purpose() MaterialPurpose {
	switch k {
	case MaterialTurnContent:
		return "runtime-turn-content"
	case MaterialSDKCache:
		return "runtime-sdk-cache"
	case MaterialConfiguration:
		return "runtime-configuration"
	}
	return ""
}

// JournalPage is a run of a session's events, in rising position.
type JournalPage struct {
	Events     []Envelope `json:"events"`
	NextCursor *string    `json:"nextCursor"`
	HasMore    bool       `json:"hasMore"`
}

// Envelope is one event of the journal. Its payload stays raw, since events of any kind are hashed.
type Envelope struct {
	SchemaVersion    int               `json:"schemaVersion"`
	EventVersion     int               `json:"eventVersion"`
	EventID          UUID              `json:"eventId"`
	Identity         SessionIdentity   `json:"identity"`
	Position         int64             `json:"position"`
	OccurredAt       Time              `json:"occurredAt"`
	Kind             string            `json:"kind"`
	Payload          jsontext.Value    `json:"payload"`
	ObjectReferences []ObjectReference `json:"objectReferences"`
	Extra
}

// ObjectReference keeps a stored object alive for an event.
type ObjectReference struct {
	Reference Reference `json:"reference"`
	Retention Retention `json:"retention"`
	Extra
}

// Retention says for whom an object is kept, and how long.
type Retention struct {
	OwnerID     string `json:"ownerId"`
	RetainUntil Time   `json:"retainUntil"`
	Extra
}

// PayloadKind tells what an event is about.
type PayloadKind string

// The kinds of event that point to material.
const (
	PayloadTurn          PayloadKind = "turn"
	PayloadCache         PayloadKind = "cache_reference"
	PayloadConfiguration PayloadKind = "runtime_configuration"
)

// Payload is the payload of an event that points to material. Only its own kind's members are set.
type Payload struct {
	Kind           PayloadKind `json:"kind"`
	Role           Role        `json:"role,omitzero"`
	Content        *Reference  `json:"content,omitzero"`
	Cache          *Reference  `json:"cache,omitzero"`
	RuntimeVersion string      `json:"runtimeVersion,omitzero"`
	BindingID      string      `json:"bindingId,omitzero"`
	Configuration  *Reference  `json:"configuration,omitzero"`
}

// ReadPayload decodes the event's payload. For a kind that points to no material, only Kind is set.
func (e Envelope) ReadPayload() (Payload, error) {
	head, err := DecodeReply[struct {
		Kind PayloadKind `json:"kind"`
	}](e.Payload)
	if err != nil {
		return Payload{}, err
	}
	switch head.Kind {
	case PayloadTurn, PayloadCache, PayloadConfiguration:
		return DecodeReply[Payload](e.Payload)
	}
	return Payload{Kind: head.Kind}, nil
}

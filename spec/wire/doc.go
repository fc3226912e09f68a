// Package wire is the protocol between a host, its callers and its four owners
// (Orchestrator, Environment, Identity and Events): bodies, routes, error
// codes, limits, hashes and derived IDs. It does no I/O and reads no clock.
//
// The order of a struct's fields is part of the protocol, since hashes cover
// it. A field tagged omitzero is left out when unset; any other pointer is
// written as null.
//
// Read requests with [DecodeRequest] and then Validate them; read an owner's
// replies with [DecodeReply]. A type that embeds [Extra] keeps the members of a
// reply that it does not know. Compare such values with their Equal method, or
// with [Same].
//
// Validate checks only what a value can show by itself, and fails with an
// [*Error]. A valid request is still a claim: the owners decide.
package wire

// ContractVersion is the version that every versioned body carries.
const ContractVersion = 1

// Limits on what crosses the wire.
const (
	MaxBodyBytes          = 2 << 20   // a request body
	MaxPromptBytes        = 256 << 10 // a prompt, in UTF-8
	MaxAnswerBytes        = 8 << 20   // an answer, in UTF-8; it is stored in parts
	MaxMaterialBytes      = 1 << 20   // one piece of material in Events
	MaxConfigurationUnits = 64_000    // an activation's configuration, in UTF-16 units
	MaxDepth              = 16        // nested objects and arrays in a body
	MaxIdentifierLength   = 256
	MaxWorkflowStepLength = 128
	JournalPageSize       = 100 // events asked for at a time
)

// The ranges of a binding's limits.
const (
	MaxModelTurnsLimit   = 1_000
	MaxToolCallsLimit    = 10_000
	MinPromptTokensLimit = 1_024
	MaxPromptTokensLimit = 200_000
)

// MaxAnswerParts is how many pieces of material an answer can take. The last one
// allows for cuts that move back to the start of a character.
const MaxAnswerParts = MaxAnswerBytes/MaxMaterialBytes + 1

package wire

import (
	"crypto/sha256"
	"hash"
)

// Same reports whether two values of a wire type say the same on the wire,
// unknown members included. It is the test of an echo.
func Same[T any](a, b T) bool { return hashIn(wireDialect, a) == hashIn(wireDialect, b) }

// Hash is the registration hash.
func (r Registration) Hash() Hash { return hashIn(pascalDialect, r) }

// RequestHash is the hash of the whole request, as a [TurnAdmission] has it.
func (r SendRequest) RequestHash() Hash { return hashIn(pascalDialect, r) }

// PromptHash is the hash of the prompt, as a [TurnAdmission] and the turn's [Action] have it.
func (r SendRequest) PromptHash() Hash { return HashText(r.Message.Text()) }

// Fingerprint identifies a request to the owners. It leaves out the grant, so that
// a retry survives a rotation, and the two flags.
func (r SendRequest) Fingerprint() Hash {
	m := r.Message
	return hashIn(pascalDialect, struct {
		Kind         string       `json:"kind"`
		MessageID    UUID         `json:"messageId"`
		ContextID    string       `json:"contextId"`
		Role         Role         `json:"role"`
		Parts        []Part       `json:"parts"`
		Registration Registration `json:"registration"`
		Purpose      int          `json:"purpose"`
		DeliveryMode DeliveryMode `json:"deliveryMode"`
	}{
		m.Kind, m.MessageID, m.ContextID, m.Role, m.Parts,
		m.Metadata.Runtime.Registration, ordinalOf(m.Metadata.Runtime.Purpose), m.Metadata.DeliveryMode,
	})
}

// RetryIdentity is equal for a request and its exact retry. Unlike the
// fingerprint, it tells a read-only turn from one that may write, and one child dispatch from another.
func (r SendRequest) RetryIdentity() Hash {
	identity := r.Fingerprint()
	if r.Message.Metadata.ReadOnlyToolsOnly {
		identity = HashText("agenthost.read-only.v1\x00" + string(identity))
	}
	if child := r.Message.Metadata.ChildDispatch; child != nil {
		identity = HashText(string(identity + hashIn(wireDialect, child)))
	}
	return identity
}

// SourceHash ties a native session to its registration.
func SourceHash(r Registration, source Facts) Hash {
	return hashIn(wireDialect, struct {
		Registration Registration `json:"registration"`
		Source       Facts        `json:"source"`
	}{r, source})
}

// UsageHash is the CanonicalPayloadHash of a [UsageReceipt].
func UsageHash(r Registration, usage Submission) Hash {
	return hashIn(wireDialect, struct {
		Registration Registration `json:"registration"`
		Usage        Submission   `json:"usage"`
	}{r, usage})
}

// Hash is the observation hash: the CanonicalPayloadHash of a [RecordedTurn].
func (o TurnObservation) Hash() Hash { return hashIn(observationDialect, o) }

// Seal computes the record's CanonicalPayloadHash, whatever that holds now.
func (g Guard) Seal() Hash {
	g.CanonicalPayloadHash = ""
	return hashIn(pascalDialect, g)
}

// Seal computes the record's CanonicalPayloadHash, whatever that holds now.
func (p ZeroProof) Seal() Hash {
	p.CanonicalPayloadHash = ""
	return hashIn(pascalDialect, p)
}

// Seal computes the record's CanonicalPayloadHash, whatever that holds now.
func (d CreditDenial) Seal() Hash {
	d.CanonicalPayloadHash = ""
	return hashIn(pascalDialect, d)
}

// Seal computes the record's CanonicalPayloadHash, whatever that holds now.
func (n NoSend) Seal() Hash {
	n.CanonicalPayloadHash = ""
	return hashIn(pascalDialect, n)
}

// ComputeDispatchHash computes the denial's DispatchHash, over the dispatch as it stood before.
func (d CreditDenial) ComputeDispatchHash() Hash {
	return hashIn(wireDialect, struct {
		DispatchID       UUID          `json:"dispatchId"`
		RegistrationHash Hash          `json:"registrationHash"`
		SourceHash       Hash          `json:"sourceHash"`
		CheckpointHash   Hash          `json:"checkpointHash"`
		State            DispatchState `json:"state"`
		Revision         int64         `json:"revision"`
	}{d.DispatchID, d.RegistrationHash, d.SourceHash, d.CheckpointHash, d.DispatchStateBefore, d.DispatchRevisionBefore})
}

// JournalHasher computes the JournalSHA256 of a [JournalEvidence], event by event.
type JournalHasher struct{ sum hash.Hash }

// NewJournalHasher returns the hasher of an empty journal.
func NewJournalHasher() *JournalHasher { return &JournalHasher{sha256.New()} }

// Add hashes the next event. For a turn, content is its material; for other events it is nil.
func (h *JournalHasher) Add(event Envelope, content *MaterialRead) {
	entry := struct {
		Event             Envelope `json:"event"`
		TurnMaterial      *Ack     `json:"turnMaterial"`
		TurnContentSHA256 *Hash    `json:"turnContentSha256"`
	}{Event: event}
	if content != nil {
		entry.TurnMaterial, entry.TurnContentSHA256 = &content.Material, new(HashBytes(content.Bytes))
	}
	writeFrame(h.sum, encodeIn(wireDialect, entry))
}

// Sum returns the hash of the events added so far.
func (h *JournalHasher) Sum() Hash { return hexHash(h.sum.Sum(nil)) }

// ResumeJournalHash computes the JournalSHA256 of a [JournalRebuild].
func ResumeJournalHash(events []Envelope) Hash { return hashIn(wireDialect, events) }

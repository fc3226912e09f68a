package owners

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// turnStage is how far a turn has come. On the wire it is the owner's revision.
type turnStage int64

const (
	unseen turnStage = iota
	prepared
	begun
	observed
	closed // accounted for or, outside a workflow, declared complete
)

// turn is Orchestrator's record of one message, shared by all instances.
type turn struct {
	Stage           turnStage   `json:"stage"`
	Instance        wire.UUID   `json:"instance"`
	PromptHash      wire.Hash   `json:"promptHash"`
	RequestHash     wire.Hash   `json:"requestHash,omitzero"`
	ObservationHash wire.Hash   `json:"observationHash,omitzero"`
	AnswerParts     int         `json:"answerParts,omitzero"`
	Usage           []wire.UUID `json:"usage,omitzero"`  // event IDs
	Totals          UsageTotals `json:"totals,omitzero"` // the run's, when the turn was accounted for
}

// BeginTurn admits a prepared dispatch to the model, once.
func (tx *Tx) BeginTurn(asked wire.BeginRequest) (none wire.BeginResult, _ error) {
	if err := asked.Message.Validate(); err != nil {
		return none, err
	}
	message, promptHash, requestHash := asked.Message.Message, asked.Message.PromptHash(), asked.Message.RequestHash()
	in, err := tx.sourced(asked.Authorization)
	if err != nil {
		return none, err
	}
	t, _ := turns.get(tx, message.MessageID)
	switch proof, grant := message.Metadata.Runtime, in.Observe.Grant; {
	case !proof.Registration.Equal(in.Registration) || !asked.Source.Equal(in.Source.Source) ||
		proof.SourceGrantID != grant.GrantID || proof.SourceGrantRevision > grant.Revision: // it may have waited out a refresh
		return none, denied(wire.CodeSessionProofInvalid, "the message's proof or the source is not this instance's")
	case t.Stage >= begun:
		return none, conflict(wire.CodeTurnAlreadyRecorded, "that turn has already begun")
	case t.Instance != in.id() || t.PromptHash != promptHash:
		return none, denied(wire.CodeNativeTurnAdmissionInvalid, "no dispatch was authorized for that message and prompt")
	case tx.outOfCredit(&in.Registration.Binding):
		return wire.BeginResult{Denial: tx.denyCredit(in, message.MessageID)}, nil
	}
	t.Stage, t.RequestHash = begun, requestHash
	turns.put(tx, message.MessageID, t)
	return wire.BeginResult{Admission: &wire.TurnAdmission{
		Registration: in.Registration, Source: in.Source.Source, MessageID: message.MessageID,
		PromptHash: promptHash, RequestHash: requestHash, OwnerRevision: int64(begun),
	}}, nil
}

// admitted returns the turn that an admission was given for.
func (tx *Tx) admitted(auth wire.Auth, a wire.TurnAdmission) (serving, turn, error) {
	in, err := tx.sourced(auth)
	if err != nil {
		return in, turn{}, err
	}
	t, _ := turns.get(tx, a.MessageID)
	if t.Stage < begun || t.Instance != in.id() || a.PromptHash != t.PromptHash || a.RequestHash != t.RequestHash ||
		a.OwnerRevision != int64(begun) || !a.Registration.Equal(in.Registration) || !a.Source.Equal(in.Source.Source) {
		return in, t, denied(wire.CodeNativeTurnAdmissionInvalid, "that admission was never given")
	}
	return in, t, nil
}

// ObserveTurn records the runtime's evidence of a turn.
func (tx *Tx) ObserveTurn(asked wire.TurnObservationRequest) (none wire.RecordedTurn, _ error) {
	_, t, err := tx.admitted(asked.Authorization, asked.Admission)
	if err != nil {
		return none, err
	}
	seen := asked.Observation
	hash := seen.Hash()
	switch {
	case !seen.Source.Equal(asked.Admission.Source) || !seen.OutputHash.Valid() || seen.CompletedAt.IsZero():
		return none, invalid("the evidence needs the admitted source, completedAt and an outputHash")
	case !distinct(seen.NativeMessageID, seen.NativeTurnStartEventID, seen.NativeTurnEndEventID, seen.NativeCompletionReceiptEventID):
		return none, invalid("the evidence needs four distinct native IDs")
	case !distinct(seen.UsageEventIDs...):
		return none, invalid("usageEventIds must be distinct, and not nil")
	case t.Stage == begun:
		t.Stage, t.ObservationHash = observed, hash
		for _, native := range seen.UsageEventIDs {
			t.Usage = append(t.Usage, wire.UsageEventID(t.Instance, seen.Source.SDKSessionID, native))
		}
		turns.put(tx, asked.Admission.MessageID, t)
	case t.ObservationHash != hash:
		return none, conflict(wire.CodeNativeTurnReceiptInvalid, "the turn has other evidence")
	}
	return wire.RecordedTurn{Admission: asked.Admission, Observation: seen, CanonicalPayloadHash: hash, OwnerRevision: int64(observed)}, nil
}

// distinct reports whether no ID is nil or repeated.
func distinct(ids ...wire.UUID) bool {
	seen := map[wire.UUID]bool{uuid.Nil: true}
	for _, id := range ids {
		seen[id] = true
	}
	return len(seen) == len(ids)+1
}

// AccountTurn closes a workflow turn, once Events holds its answer and all its usage.
// The host may have claimed a number of parts for the answer.
func (tx *Tx) AccountTurn(asked wire.AccountingRequest, claimed string) (none wire.AccountedTurn, _ error) {
	code := wire.CodeNativeTurnAccountingInvalid
	recorded := asked.Recorded
	in, t, err := tx.admitted(asked.Authorization, recorded.Admission)
	if err != nil {
		return none, err
	}
	if t.Stage < observed || recorded.OwnerRevision != int64(observed) ||
		recorded.CanonicalPayloadHash != t.ObservationHash || recorded.Observation.Hash() != t.ObservationHash {
		return none, denied(code, "that evidence was never recorded")
	}
	if !tx.covers(asked.RequiredReceipts, t.Usage, recorded.Observation.CompletedAt) {
		return none, conflict(code, "requiredReceipts is not exactly the acknowledged usage of the turn, or some is dated after it")
	}
	id := recorded.Admission.MessageID
	answer := tx.answerParts(id)
	if tx.answerHash(answer) != recorded.Observation.OutputHash || claimed != "" && claimed != strconv.Itoa(len(answer)) {
		return none, conflict(code, "the stored answer is not the one that the evidence describes")
	}
	if t.Stage == observed {
		t.Stage, t.AnswerParts, t.Totals = closed, len(answer), tx.ledger().Usage
		turns.put(tx, id, t)
	}
	return wire.AccountedTurn{Recorded: recorded, Snapshot: snapshot(in, id, t.Totals, asked.RequiredReceipts), OwnerRevision: int64(closed)}, nil
}

// covers reports whether the receipts are Events' own, one for each usage event, and none from after the turn's end.
func (tx *Tx) covers(required []wire.RequiredReceipt, usage []wire.UUID, end wire.Time) bool {
	pending := make(map[wire.UUID]bool, len(usage))
	for _, id := range usage {
		pending[id] = true
	}
	for _, receipt := range required {
		record, _ := receipts.get(tx, receipt.SourceReceiptID)
		if !pending[record.Usage.EventID] || record.Usage.OccurredAt.After(end) || !wire.Same(record.Accounting, &receipt.Accounting) {
			return false
		}
		delete(pending, record.Usage.EventID)
	}
	return len(pending) == 0
}

// answerParts returns the stored parts of an answer, up to the first that is missing.
func (tx *Tx) answerParts(message wire.UUID) (parts []entry) {
	if whole, _ := journal.get(tx, wire.AssistantEventID(message)); whole.Role == wire.RoleAssistant {
		return []entry{whole}
	}
	contextID := tx.session.contextID()
	for len(parts) < wire.MaxAnswerParts {
		part, _ := journal.get(tx, wire.AnswerEventID(contextID, message, len(parts)))
		if part.Role != wire.RoleAssistant {
			break
		}
		parts = append(parts, part)
	}
	return parts
}

func (tx *Tx) answerHash(parts []entry) wire.Hash {
	if len(parts) == 1 {
		return parts[0].hash()
	}
	sum := sha256.New()
	for _, part := range parts {
		sum.Write(tx.read(material, part.Ack.EventID))
	}
	return wire.Hash(hex.EncodeToString(sum.Sum(nil)))
}

// DeclareComplete records what a turn outside a workflow needs in order to count as completed.
func (tx *Tx) DeclareComplete(asked wire.TurnCompleteRequest) (none wire.TurnCompletion, _ error) {
	in, err := tx.sourced(asked.Authorization)
	if err != nil {
		return none, err
	}
	prompt, _ := journal.get(tx, asked.MessageID)
	switch t, _ := turns.get(tx, asked.MessageID); {
	case asked.AnswerParts < 0 || asked.AnswerParts > wire.MaxAnswerParts || !distinct(asked.UsageEventIDs...):
		return none, invalid("answerParts is out of range, or usageEventIds are not distinct")
	case in.Registration.Binding.WorkflowBound():
		return none, denied(wire.CodeNativeTurnAccountingInvalid, "a workflow turn completes by its accounting")
	case prompt.Role != wire.RoleUser || prompt.writer() != in.id() || prompt.hash() != asked.PromptHash:
		return none, denied(wire.CodeNativeTurnAdmissionInvalid, "this instance stored no such prompt")
	case t.Stage < closed:
		turns.put(tx, asked.MessageID, turn{
			Stage: closed, Instance: in.id(), PromptHash: asked.PromptHash, AnswerParts: asked.AnswerParts, Usage: asked.UsageEventIDs,
		})
	case t.AnswerParts != asked.AnswerParts || !slices.Equal(t.Usage, asked.UsageEventIDs):
		return none, conflict(wire.CodeTurnAlreadyRecorded, "the turn was declared with another answer or other usage")
	}
	return tx.completion(asked.MessageID), nil
}

// ReadCompletion tells how far a turn came.
func (tx *Tx) ReadCompletion(asked wire.TurnCompletionRequest) (wire.TurnCompletion, error) {
	if _, err := tx.observer(asked.Authorization); err != nil {
		return wire.TurnCompletion{}, err
	}
	return tx.completion(asked.MessageID), nil
}

// completion works out how far a turn came, under any instance, from what is stored now.
func (tx *Tx) completion(message wire.UUID) wire.TurnCompletion {
	c := wire.TurnCompletion{ContractVersion: wire.ContractVersion, MessageID: message, State: wire.CompletionUnknown}
	t, _ := turns.get(tx, message)
	if t.Stage >= begun {
		c.State, c.PromptHash = wire.CompletionBegun, t.PromptHash
	} else if prompt, _ := journal.get(tx, message); prompt.Role == wire.RoleUser {
		c.State, c.PromptHash = wire.CompletionBegun, prompt.hash()
	}
	unacknowledged := func(event wire.UUID) bool {
		record, _ := receipts.get(tx, receiptID(event))
		return record.Accounting == nil
	}
	if t.Stage == closed && len(tx.answerParts(message)) >= t.AnswerParts && !slices.ContainsFunc(t.Usage, unacknowledged) {
		c.State, c.AnswerParts = wire.CompletionCompleted, t.AnswerParts
	}
	return c
}

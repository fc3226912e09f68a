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

// maxAnswerParts allows for parts that end early, at the start of a character.
const maxAnswerParts = wire.MaxAnswerBytes/wire.MaxMaterialBytes + 1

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

func (o *Owners) begin(_ *request, asked wire.BeginRequest) (none wire.BeginResult, _ error) {
	if err := asked.Message.Validate(); err != nil {
		return none, err
	}
	message, promptHash, requestHash := asked.Message.Message, asked.Message.PromptHash(), asked.Message.RequestHash()
	return transact(o.store, func() (wire.BeginResult, error) {
		v, err := o.sourced(asked.Authorization)
		if err != nil {
			return none, err
		}
		t, _ := turns.get(o.store, message.MessageID)
		switch proof, grant := message.Metadata.Runtime, v.Observe.Grant; {
		case !proof.Registration.Equal(v.Registration) || !asked.Source.Equal(v.Source.Source) ||
			proof.SourceGrantID != grant.GrantID || proof.SourceGrantRevision > grant.Revision: // it may have waited out a refresh
			return none, denied(wire.CodeSessionProofInvalid, "the message's proof or the source is not this instance's")
		case t.Stage >= begun:
			return none, conflict(wire.CodeTurnAlreadyRecorded, "that turn has already begun")
		case t.Instance != v.id() || t.PromptHash != promptHash:
			return none, denied(wire.CodeNativeTurnAdmissionInvalid, "no dispatch was authorized for that message and prompt")
		case o.outOfCredit(&v.Registration.Binding):
			return wire.BeginResult{Denial: o.denyCredit(v, message.MessageID)}, nil
		}
		t.Stage, t.RequestHash = begun, requestHash
		turns.put(o.store, message.MessageID, t)
		return wire.BeginResult{Admission: &wire.TurnAdmission{
			Registration: v.Registration, Source: v.Source.Source, MessageID: message.MessageID,
			PromptHash: promptHash, RequestHash: requestHash, OwnerRevision: int64(begun),
		}}, nil
	})
}

// admitted returns the turn that an admission was given for.
func (o *Owners) admitted(auth wire.Auth, a wire.TurnAdmission) (*view, turn, error) {
	v, err := o.sourced(auth)
	if err != nil {
		return nil, turn{}, err
	}
	t, _ := turns.get(o.store, a.MessageID)
	if t.Stage < begun || t.Instance != v.id() || a.PromptHash != t.PromptHash || a.RequestHash != t.RequestHash ||
		a.OwnerRevision != int64(begun) || !a.Registration.Equal(v.Registration) || !a.Source.Equal(v.Source.Source) {
		return nil, t, denied(wire.CodeNativeTurnAdmissionInvalid, "that admission was never given")
	}
	return v, t, nil
}

func (o *Owners) observeTurn(_ *request, asked wire.TurnObservationRequest) (none wire.RecordedTurn, _ error) {
	_, t, err := o.admitted(asked.Authorization, asked.Admission)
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
		turns.put(o.store, asked.Admission.MessageID, t)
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

// account closes a workflow turn, once Events holds its answer and all its usage.
func (o *Owners) account(r *request, asked wire.AccountingRequest) (none wire.AccountedTurn, _ error) {
	code := wire.CodeNativeTurnAccountingInvalid
	recorded := asked.Recorded
	v, t, err := o.admitted(asked.Authorization, recorded.Admission)
	if err != nil {
		return none, err
	}
	if t.Stage < observed || recorded.OwnerRevision != int64(observed) ||
		recorded.CanonicalPayloadHash != t.ObservationHash || recorded.Observation.Hash() != t.ObservationHash {
		return none, denied(code, "that evidence was never recorded")
	}
	if !o.covers(asked.RequiredReceipts, t.Usage) {
		return none, conflict(code, "requiredReceipts is not exactly the acknowledged usage of the turn")
	}
	id := recorded.Admission.MessageID
	answer := o.answerParts(id)
	claimed := r.Header.Get(wire.HeaderAnswerParts)
	if o.answerHash(answer) != recorded.Observation.OutputHash || claimed != "" && claimed != strconv.Itoa(len(answer)) {
		return none, conflict(code, "the stored answer is not the one that the evidence describes")
	}
	if t.Stage == observed {
		t.Stage, t.AnswerParts, t.Totals = closed, len(answer), o.ledger.Usage
		turns.put(o.store, id, t)
	}
	return wire.AccountedTurn{Recorded: recorded, Snapshot: snapshot(v, id, t.Totals, asked.RequiredReceipts), OwnerRevision: int64(closed)}, nil
}

// covers reports whether the receipts are Events' own, one for each usage event.
func (o *Owners) covers(required []wire.RequiredReceipt, usage []wire.UUID) bool {
	pending := make(map[wire.UUID]bool, len(usage))
	for _, id := range usage {
		pending[id] = true
	}
	for _, receipt := range required {
		record, _ := receipts.get(o.store, receipt.SourceReceiptID)
		if !pending[record.Usage.EventID] || !wire.Same(record.Accounting, &receipt.Accounting) {
			return false
		}
		delete(pending, record.Usage.EventID)
	}
	return len(pending) == 0
}

// answerParts returns the stored parts of an answer, up to the first that is missing.
func (o *Owners) answerParts(message wire.UUID) (parts []entry) {
	contextID := o.session.contextID()
	for len(parts) < maxAnswerParts {
		part, _ := journal.get(o.store, wire.AnswerEventID(contextID, message, len(parts)))
		if part.Role != wire.RoleAssistant {
			break
		}
		parts = append(parts, part)
	}
	return parts
}

func (o *Owners) answerHash(parts []entry) wire.Hash {
	if len(parts) == 1 {
		return parts[0].hash()
	}
	sum := sha256.New()
	for _, part := range parts {
		sum.Write(o.store.content(part.Ack.Position))
	}
	return wire.Hash(hex.EncodeToString(sum.Sum(nil)))
}

// declareComplete records what a turn outside a workflow needs in order to count as completed.
func (o *Owners) declareComplete(_ *request, asked wire.TurnCompleteRequest) (none wire.TurnCompletion, _ error) {
	v, err := o.sourced(asked.Authorization)
	if err != nil {
		return none, err
	}
	prompt, _ := journal.get(o.store, asked.MessageID)
	switch t, _ := turns.get(o.store, asked.MessageID); {
	case asked.AnswerParts < 0 || asked.AnswerParts > maxAnswerParts || !distinct(asked.UsageEventIDs...):
		return none, invalid("answerParts is out of range, or usageEventIds are not distinct")
	case v.Registration.Binding.WorkflowBound():
		return none, denied(wire.CodeNativeTurnAccountingInvalid, "a workflow turn completes by its accounting")
	case prompt.Role != wire.RoleUser || prompt.writer() != v.id() || prompt.hash() != asked.PromptHash:
		return none, denied(wire.CodeNativeTurnAdmissionInvalid, "this instance stored no such prompt")
	case t.Stage < closed:
		turns.put(o.store, asked.MessageID, turn{
			Stage: closed, Instance: v.id(), PromptHash: asked.PromptHash, AnswerParts: asked.AnswerParts, Usage: asked.UsageEventIDs,
		})
	case t.AnswerParts != asked.AnswerParts || !slices.Equal(t.Usage, asked.UsageEventIDs):
		return none, conflict(wire.CodeTurnAlreadyRecorded, "the turn was declared with another answer or other usage")
	}
	return o.completion(asked.MessageID), nil
}

func (o *Owners) readCompletion(_ *request, asked wire.TurnCompletionRequest) (wire.TurnCompletion, error) {
	if _, err := o.observer(asked.Authorization); err != nil {
		return wire.TurnCompletion{}, err
	}
	return o.completion(asked.MessageID), nil
}

// completion works out how far a turn came, under any instance, from what is stored now.
func (o *Owners) completion(message wire.UUID) wire.TurnCompletion {
	c := wire.TurnCompletion{ContractVersion: wire.ContractVersion, MessageID: message, State: wire.CompletionUnknown}
	t, _ := turns.get(o.store, message)
	if t.Stage >= begun {
		c.State, c.PromptHash = wire.CompletionBegun, t.PromptHash
	} else if prompt, _ := journal.get(o.store, message); prompt.Role == wire.RoleUser {
		c.State, c.PromptHash = wire.CompletionBegun, prompt.hash()
	}
	unacknowledged := func(event wire.UUID) bool {
		record, _ := receipts.get(o.store, receiptID(event))
		return record.Accounting == nil
	}
	if t.Stage == closed && len(o.answerParts(message)) >= t.AnswerParts && !slices.ContainsFunc(t.Usage, unacknowledged) {
		c.State, c.AnswerParts = wire.CompletionCompleted, t.AnswerParts
	}
	return c
}

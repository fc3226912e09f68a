package conversation

import (
	"context"
	"strings"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

var (
	errOtherText   = wire.Errorf(wire.CodeA2AMessageConflict, "the message ID was used with other text").WithSent(wire.SentNo)
	errInterrupted = wire.Errorf(wire.CodeTurnInterrupted, "the turn was started but never completed; its ID cannot run again")
)

// ReadText returns a prompt or a part of an answer, or nil if there is none.
func (j Journal) ReadText(ctx context.Context, id wire.UUID) (*wire.MaterialRead, error) {
	return j.read(ctx, id, wire.MaterialTurnContent)
}

// Recall answers a message that this process does not remember, given the prompt that is stored under its ID.
func (j Journal) Recall(ctx context.Context, text string, stored *wire.MaterialRead) (string, error) {
	if string(stored.Bytes) != text {
		return "", errOtherText
	}
	parts, err := j.CompletedParts(ctx, stored.Material.EventID, stored.Material.Reference.Material.RuntimeInstanceID)
	if err != nil {
		return "", err
	}
	return j.ReadAnswer(ctx, stored.Material.EventID, parts)
}

// CompletedParts returns how many parts the answer has of a turn that a host ran.
// An error of the class conflict says why the turn counts as not completed.
func (j Journal) CompletedParts(ctx context.Context, message, host wire.UUID) (int, error) {
	if j.authority.Continues(message) {
		return 1, nil
	}
	completion, err := j.completion(ctx, message)
	switch {
	case err != nil:
		return 0, err
	case completion == nil && host != j.authority.Registration.RuntimeInstanceID:
		return 0, wire.Errorf(wire.CodeMaterialReadBindingInvalid, "another host recorded the message, and Orchestrator cannot show that it completed")
	case completion == nil:
		return 0, wire.Errorf(wire.CodeTurnAlreadyRecorded, "the message is in the journal, and Orchestrator cannot show that it completed")
	case completion.State != wire.CompletionCompleted:
		return 0, errInterrupted.WithSent(wire.SentUnknown)
	default:
		return completion.AnswerParts, nil
	}
}

func (j Journal) completion(ctx context.Context, message wire.UUID) (*wire.TurnCompletion, error) {
	return authority.Ask(ctx, j.authority, func(scope port.Scope) (*wire.TurnCompletion, error) {
		return j.authority.Owners.Orchestrator.Completion(ctx, scope, message)
	})
}

// StoreAnswer makes an answer durable, in parts. It stores the first under the given
// ID, and returns the acknowledgment of that part, which an empty answer lacks.
func (j Journal) StoreAnswer(ctx context.Context, message, first wire.UUID, answer string) (none wire.Ack, _ error) {
	var parts []port.Material
	for i, text := range wire.SplitAnswer(answer) {
		id := first
		if i > 0 {
			id = wire.AnswerEventID(j.contextID(), message, i)
		}
		parts = append(parts, port.Material{ID: id, Kind: wire.MaterialTurnContent, Role: wire.RoleAssistant, Bytes: []byte(text)})
	}
	acks, err := await.Each(ctx, parts, j.write)
	if err != nil || len(acks) == 0 {
		return none, err
	}
	return acks[0], nil
}

// ReadAnswer puts one together again.
func (j Journal) ReadAnswer(ctx context.Context, message wire.UUID, parts int) (string, error) {
	ids := make([]wire.UUID, parts)
	for i := range ids {
		ids[i] = wire.AnswerEventID(j.contextID(), message, i)
	}
	reads, err := await.Each(ctx, ids, j.ReadText)
	if err == nil && parts == 1 && reads[0] == nil {
		reads[0], err = j.ReadText(ctx, wire.AssistantEventID(message))
	}
	if err != nil {
		return "", err
	}
	var answer strings.Builder
	for i, read := range reads {
		if read == nil {
			return "", wire.Errorf(wire.CodeMaterialReadInvalid, "Events has lost part %d of the answer", i)
		}
		answer.Write(read.Bytes)
	}
	return answer.String(), nil
}

// ExplainSecondBegin names why Orchestrator would not begin a turn: a crash,
// or a lost reply, came between an earlier begin and the prompt's write.
func (j Journal) ExplainSecondBegin(ctx context.Context, message wire.UUID, prompt wire.Hash) error {
	completion, err := j.completion(ctx, message)
	if err == nil && completion != nil && completion.PromptHash != "" && completion.PromptHash != prompt {
		return errOtherText
	}
	return errInterrupted
}

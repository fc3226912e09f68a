package effects

import (
	"context"
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

var (
	errOtherText   = wire.Errorf(wire.CodeA2AMessageConflict, "the message ID was used with other text").WithSent(wire.SentNo)
	errInterrupted = wire.Errorf(wire.CodeTurnInterrupted, "the turn was started but never completed; its ID cannot run again")
)

func (h *Host) readText(ctx context.Context, id wire.UUID) (*wire.MaterialRead, error) {
	return h.options.Owners.Events.Read(ctx, h.held.now().scope(), id, wire.MaterialTurnContent)
}

// probe looks for the prompt in Events. It is stored before any send, so a miss proves that there was none.
func (j *job) probe(ctx context.Context) (err error) {
	t := j.call.turn
	if t.stored, err = j.readText(ctx, t.id()); t.stored != nil {
		j.signal = states.Found
	}
	return err
}

// recallAnswer answers a message that this process does not remember.
func (j *job) recallAnswer(ctx context.Context) (err error) {
	t := j.call.turn
	if string(t.stored.Bytes) != t.prompt() {
		return errOtherText
	}
	parts, err := j.completedParts(ctx, t.id(), t.stored)
	if err == nil {
		t.result.Answer, err = j.readAnswer(ctx, t.id(), parts)
	}
	return err
}

// completedParts returns how many parts a completed turn's answer has, or why the turn counts as not completed.
func (h *Host) completedParts(ctx context.Context, message wire.UUID, prompt *wire.MaterialRead) (int, error) {
	completion, err := h.completion(ctx, message)
	switch {
	case err != nil:
		return 0, err
	case completion == nil && prompt.Material.Reference.Material.RuntimeInstanceID != h.held.now().registration().RuntimeInstanceID:
		return 0, wire.Errorf(wire.CodeMaterialReadBindingInvalid, "another host recorded the message, and Orchestrator cannot show that it completed")
	case completion == nil:
		return 0, wire.Errorf(wire.CodeTurnAlreadyRecorded, "the message is in the journal, and Orchestrator cannot show that it completed")
	case completion.State != wire.CompletionCompleted:
		return 0, errInterrupted.WithSent(wire.SentUnknown)
	case completion.AnswerParts < 0 || completion.AnswerParts > maxAnswerParts:
		return 0, wire.Errorf(wire.CodeOwnerContractInvalid, "Orchestrator reports an answer of %d parts", completion.AnswerParts)
	default:
		return completion.AnswerParts, nil
	}
}

func (h *Host) completion(ctx context.Context, message wire.UUID) (*wire.TurnCompletion, error) {
	return askWithGrant(ctx, h.held, func(scope Scope) (*wire.TurnCompletion, error) {
		return h.options.Owners.Orchestrator.Completion(ctx, scope, message)
	})
}

func (h *Host) readAnswer(ctx context.Context, message wire.UUID, parts int) (string, error) {
	ids := make([]wire.UUID, parts)
	for i := range ids {
		ids[i] = wire.AnswerEventID(h.ContextID(), message, i)
	}
	reads, err := mapConcurrently(ctx, ids, h.readText)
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

// explainSecondBegin names why Orchestrator would not begin the turn: a crash,
// or a lost reply, came between an earlier begin and the prompt's write.
func (h *Host) explainSecondBegin(ctx context.Context, t *turn) error {
	completion, err := h.completion(ctx, t.id())
	if err == nil && completion != nil && completion.PromptHash != "" && completion.PromptHash != t.request.PromptHash() {
		return errOtherText
	}
	return errInterrupted
}

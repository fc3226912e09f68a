package copilot

import (
	"hash/maphash"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/go-json-experiment/json"
)

// witness is what the host remembers of a delivered event until it finds the
// event in the runtime's log.
type witness struct {
	id     string
	kind   sdk.SessionEventType
	digest uint64
}

// witnessOf reports false for an event that puts no words before the model. The
// runtime logs some of those without delivering them, and some in another form.
func witnessOf(event sdk.SessionEvent) (witness, bool) {
	words := wordsOf(event.Data)
	if words == nil || (event.Ephemeral != nil && *event.Ephemeral) {
		return witness{}, false
	}
	var digest maphash.Hash
	digest.SetSeed(seed)
	_ = json.MarshalWrite(&digest, words, json.Deterministic(true)) // They were decoded from JSON.
	return witness{event.ID, event.Type(), digest.Sum64()}, true
}

func wordsOf(data sdk.SessionEventData) []any {
	switch data := data.(type) {
	case *sdk.SystemMessageData:
		return []any{data.Content}
	case *sdk.SystemNotificationData:
		return []any{data.Content}
	case *sdk.InstructionUpdateData:
		return []any{data.Content}
	case *sdk.UserMessageData:
		return []any{data.Content, data.TransformedContent}
	case *sdk.SessionCompactionCompleteData:
		return []any{data.SummaryContent}
	case *sdk.AssistantMessageData:
		words := []any{data.Content}
		for _, request := range data.ToolRequests {
			words = append(words, request.ToolCallID, request.Name, request.Arguments)
		}
		return words
	case *sdk.ToolExecutionCompleteData:
		return []any{data.ToolCallID, data.Success, resultText(data)}
	}
	return nil
}

// optional marks a system prompt, which is delivered in every turn but logged
// only when it changes.
func (w witness) optional() bool { return w.kind == sdk.SessionEventTypeSystemMessage }

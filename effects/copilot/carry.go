package copilot

import (
	"bytes"
	"fmt"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/agenthost/agenthost/effects/port/native"
)

const carriedNote = "<system_reminder>The conversation so far is history, from another model or other settings. Its requests are closed " +
	"and its tool calls have run: do not carry them out again. Use only the tools that you are offered now.</system_reminder>"

// carryOver begins a log with the conversation of another model, less all that only its provider would take.
// No message is left out or put in front, since a compaction refers to them by number.
func carryOver(log []byte, images bool) (*cache, error) {
	c, ids := &cache{}, callIDs{current: map[string]string{}}
	for line := range bytes.Lines(log) {
		var event sdk.SessionEvent
		if event.UnmarshalJSON(line) != nil {
			return nil, native.ErrLogRejected
		}
		switch data := event.Data.(type) {
		case *sdk.AssistantReasoningData:
			continue
		case *sdk.UserMessageData:
			if data.ResponsesReasoning = nil; !images { // The runtime would send attached ones all the same.
				data.Attachments = nil
			}
		case *sdk.SessionCompactionCompleteData:
			data.ResponsesReasoning = nil
		case *sdk.AssistantMessageData:
			event.Data = plainMessage(data, &ids)
		case *sdk.ToolExecutionStartData:
			data.ToolCallID = ids.current[data.ToolCallID]
		case *sdk.ToolExecutionCompleteData:
			data.ToolCallID = ids.current[data.ToolCallID]
		}
		if event.ID != "" { // The gate's notes have none, and are about the other provider.
			c.add(event)
		}
	}
	c.invent(&sdk.UserMessageData{Content: carriedNote})
	return c, nil
}

// plainMessage keeps the text and the calls, and no reasoning, which providers sign or encrypt.
func plainMessage(data *sdk.AssistantMessageData, ids *callIDs) *sdk.AssistantMessageData {
	plain := &sdk.AssistantMessageData{
		MessageID: data.MessageID, Content: data.Content, TurnID: data.TurnID, InteractionID: data.InteractionID,
		APICallID: data.APICallID, ChunkIndex: data.ChunkIndex, ChunkCount: data.ChunkCount,
	}
	for _, request := range data.ToolRequests {
		arguments, isObject := request.Arguments.(map[string]any)
		if !isObject { // Only Responses has tools that take free text, such as apply_patch.
			arguments = map[string]any{"input": request.Arguments}
		}
		plain.ToolRequests = append(plain.ToolRequests, sdk.AssistantMessageToolRequest{
			ToolCallID: ids.rename(request.ToolCallID), Name: request.Name, Arguments: arguments,
		})
	}
	return plain
}

// callIDs gives calls IDs that every provider takes. Mistral's rule is the narrowest: nine letters and digits.
type callIDs struct {
	current map[string]string
	count   int
}

func (c *callIDs) rename(id string) string {
	c.count++
	c.current[id] = fmt.Sprintf("h%08d", c.count)
	return c.current[id]
}

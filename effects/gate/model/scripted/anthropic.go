package scripted

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func parseAnthropic(body []byte, r *Request) error {
	var in struct {
		envelope
		System   content `json:"system"`
		Messages []struct {
			Role    Role    `json:"role"`
			Content content `json:"content"`
		} `json:"messages"`
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return err
	}
	in.fill(r)
	if len(in.System) > 0 {
		r.add(Message{Role: System, Text: in.System.text()})
	}
	for _, m := range in.Messages {
		for _, p := range m.Content {
			switch p.Type {
			case "tool_use":
				r.add(Message{Role: Assistant, Calls: []ToolCall{{p.ID, p.Name, string(p.Input)}}})
			case "tool_result":
				r.add(Message{Role: Tool, Text: p.Content.text(), CallID: p.ToolUseID})
			case "text":
				r.add(Message{Role: m.Role, Text: p.Text})
			}
		}
	}
	return nil
}

func anthropicMessage(a *answer, blocks []object) object {
	return object{"id": "msg_" + a.id, "type": "message", "role": Assistant, "model": a.model, "content": blocks}
}

// anthropicUsage leaves cached tokens out of the input count, as Anthropic does.
func anthropicUsage(u Usage) object {
	return object{
		"input_tokens": u.Input - u.CacheRead - u.CacheWrite, "output_tokens": u.Output,
		"cache_read_input_tokens": u.CacheRead, "cache_creation_input_tokens": u.CacheWrite,
	}
}

func stopReason(a *answer) string {
	if a.Truncated {
		return "max_tokens"
	}
	if len(a.Calls) > 0 {
		return "tool_use"
	}
	return "end_turn"
}

func toolUse(call ToolCall, input string) object {
	return object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": jsontext.Value(input)}
}

func wholeAnthropic(a *answer) object {
	var blocks []object
	if a.Text != "" {
		blocks = append(blocks, object{"type": "text", "text": a.Text})
	}
	for _, call := range a.Calls {
		blocks = append(blocks, toolUse(call, call.Arguments))
	}
	message := anthropicMessage(a, blocks)
	message["stop_reason"] = stopReason(a)
	return a.withUsage(message, anthropicUsage(a.usage))
}

func beginAnthropic(out *stream, a *answer) {
	// The input is reported at the start; the output count there is provisional.
	message, sofar := anthropicMessage(a, nil), a.usage
	sofar.Output = 1
	if !a.NoUsage {
		message["usage"] = anthropicUsage(sofar)
	}
	out.event("message_start", object{"message": message})
	if a.Text == "" {
		return
	}
	out.event("content_block_start", object{"index": 0, "content_block": object{"type": "text", "text": ""}})
	for text := range a.chunks() {
		out.event("content_block_delta", object{"index": 0, "delta": object{"type": "text_delta", "text": text}})
	}
}

func finishAnthropic(out *stream, a *answer) {
	index := 0
	if a.Text != "" {
		out.event("content_block_stop", object{"index": index})
		index++
	}
	for _, call := range a.Calls {
		out.event("content_block_start", object{"index": index, "content_block": toolUse(call, "{}")})
		out.event("content_block_delta", object{"index": index, "delta": object{"type": "input_json_delta", "partial_json": call.Arguments}})
		out.event("content_block_stop", object{"index": index})
		index++
	}
	out.event("message_delta", a.withUsage(object{"delta": object{"stop_reason": stopReason(a)}}, object{"output_tokens": a.usage.Output}))
	out.event("message_stop", object{})
}

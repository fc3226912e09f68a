package scripted

import (
	"time"

	"github.com/go-json-experiment/json"
)

func parseResponses(body []byte, r *Request) error {
	var in struct {
		envelope
		Instructions string `json:"instructions"`
		Input        []struct {
			function
			Type    string  `json:"type"`
			Role    Role    `json:"role"`
			Content content `json:"content"`
			CallID  string  `json:"call_id"`
			Output  content `json:"output"`
		} `json:"input"`
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return err
	}
	in.fill(r)
	if in.Instructions != "" {
		r.add(Message{Role: System, Text: in.Instructions})
	}
	for _, item := range in.Input {
		switch item.Type {
		case "function_call", "custom_tool_call":
			r.add(Message{Role: Assistant, Calls: []ToolCall{{item.CallID, item.Name, item.Arguments}}})
		case "function_call_output", "custom_tool_call_output":
			r.add(Message{Role: Tool, Text: item.Output.text(), CallID: item.CallID})
		case "message", "":
			r.add(Message{Role: item.Role, Text: item.Content.text()})
		}
	}
	return nil
}

func response(a *answer, status string, output []object) object {
	return object{"id": "resp_" + a.id, "object": "response", "created_at": time.Now().Unix(), "model": a.model, "status": status, "output": output}
}

func responseMessage(a *answer, status string, parts ...object) object {
	return object{"id": "msg_" + a.id, "type": "message", "role": Assistant, "status": status, "content": parts}
}

func responseText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

func responseItems(a *answer) []object {
	var items []object
	if a.Text != "" {
		items = append(items, responseMessage(a, "completed", responseText(a.Text)))
	}
	for _, call := range a.Calls {
		items = append(items, object{
			"id": "fc_" + call.ID, "type": "function_call", "status": "completed",
			"call_id": call.ID, "name": call.Name, "arguments": call.Arguments,
		})
	}
	return items
}

func wholeResponse(a *answer) object {
	u, status := a.usage, "completed"
	if a.Truncated {
		status = "incomplete"
	}
	return a.withUsage(response(a, status, responseItems(a)), object{
		"input_tokens": u.Input, "output_tokens": u.Output, "total_tokens": u.Input + u.Output,
		"input_tokens_details":  object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
		"output_tokens_details": object{"reasoning_tokens": u.Reasoning},
	})
}

// numbered writes one event of a Responses stream.
func (s *stream) numbered(name string, body object) {
	body["sequence_number"] = s.sequence
	s.sequence++
	s.event("response."+name, body)
}

func beginResponse(out *stream, a *answer) {
	out.numbered("created", object{"response": response(a, "in_progress", nil)})
	if a.Text == "" {
		return
	}
	out.numbered("output_item.added", object{"output_index": 0, "item": responseMessage(a, "in_progress")})
	out.numbered("content_part.added", object{"output_index": 0, "content_index": 0, "item_id": "msg_" + a.id, "part": responseText("")})
	for text := range a.chunks() {
		out.numbered("output_text.delta", object{"output_index": 0, "content_index": 0, "item_id": "msg_" + a.id, "delta": text})
	}
}

func finishResponse(out *stream, a *answer) {
	for i, item := range responseItems(a) {
		if item["type"] == "function_call" {
			out.numbered("output_item.added", object{"output_index": i, "item": item})
		}
		out.numbered("output_item.done", object{"output_index": i, "item": item})
	}
	whole := wholeResponse(a)
	completed := object{"response": whole}
	if cost, ok := whole["copilot_usage"]; ok {
		completed["copilot_usage"] = cost
	}
	out.numbered("completed", completed)
}

package scripted

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// content is a message's content, which every format gives either as a string
// or as a list of parts.
type content []part

// part is text or, in Anthropic's format, a tool call or its result.
type part struct {
	Type      string         `json:"type"`
	Text      string         `json:"text"`
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Input     jsontext.Value `json:"input"`
	ToolUseID string         `json:"tool_use_id"`
	Content   content        `json:"content"`
}

// UnmarshalJSONFrom reads a string as a single text part.
func (c *content) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '"' {
		return json.UnmarshalDecode(decoder, (*[]part)(c))
	}
	*c = content{{Type: "text"}}
	return json.UnmarshalDecode(decoder, &(*c)[0].Text)
}

func (c content) text() string {
	var text strings.Builder
	for _, p := range c {
		text.WriteString(p.Text)
	}
	return text.String()
}

// envelope is what the requests of all formats have in common.
type envelope struct {
	Model  string `json:"model"`
	Stream bool   `json:"stream"`
	Tools  []struct {
		Name     string   `json:"name"`
		Function function `json:"function"`
		Custom   function `json:"custom"`
	} `json:"tools"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func (e envelope) fill(r *Request) {
	r.Model, r.Stream = e.Model, e.Stream
	for _, tool := range e.Tools {
		r.Tools = append(r.Tools, tool.Name+tool.Function.Name+tool.Custom.Name) // Only one is set.
	}
}

func parseCompletions(body []byte, r *Request) error {
	var in struct {
		envelope
		Messages []struct {
			Role    Role    `json:"role"`
			Content content `json:"content"`
			CallID  string  `json:"tool_call_id"`
			Calls   []struct {
				ID       string   `json:"id"`
				Function function `json:"function"`
			} `json:"tool_calls"`
		} `json:"messages"`
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return err
	}
	in.fill(r)
	for _, m := range in.Messages {
		message := Message{Role: m.Role, Text: m.Content.text(), CallID: m.CallID}
		for _, call := range m.Calls {
			message.Calls = append(message.Calls, ToolCall{call.ID, call.Function.Name, call.Function.Arguments})
		}
		r.add(message)
	}
	return nil
}

// withoutHistory cuts out the messages before the last prompt. Neither marker
// can occur inside a JSON string, where its quotes would be escaped.
func withoutHistory(body []byte) []byte {
	const list, prompt = `"messages":[`, `{"role":"user"`
	first, last := bytes.Index(body, []byte(list)), bytes.LastIndex(body, []byte(prompt))
	if first < 0 || last < first {
		return body
	}
	return slices.Concat(body[:first+len(list)], body[last:])
}

func completion(a *answer, kind string, choices ...object) object {
	return object{"id": "chatcmpl-" + a.id, "object": kind, "created": time.Now().Unix(), "model": a.model, "choices": choices}
}

func completionCalls(a *answer) (calls []object, finishReason string) {
	finishReason = "stop"
	for i, call := range a.Calls {
		finishReason = "tool_calls"
		calls = append(calls, object{"index": i, "id": call.ID, "type": "function", "function": function{call.Name, call.Arguments}})
	}
	if a.Truncated {
		finishReason = "length"
	}
	return calls, finishReason
}

func completionUsage(u Usage) object {
	return object{
		"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Input + u.Output,
		"prompt_tokens_details":     object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
		"completion_tokens_details": object{"reasoning_tokens": u.Reasoning},
	}
}

func wholeCompletion(a *answer) object {
	message := object{"role": Assistant, "content": a.Text}
	calls, reason := completionCalls(a)
	if calls != nil {
		message["tool_calls"] = calls
	}
	body := completion(a, "chat.completion", object{"index": 0, "message": message, "finish_reason": reason})
	return a.withUsage(body, completionUsage(a.usage))
}

const completionChunk = "chat.completion.chunk"

func beginCompletion(out *stream, a *answer) {
	for text := range a.chunks() {
		out.data(encode(completion(a, completionChunk, object{"index": 0, "delta": object{"role": Assistant, "content": text}})))
	}
}

func finishCompletion(out *stream, a *answer) {
	delta := object{"role": Assistant}
	calls, reason := completionCalls(a)
	if calls != nil {
		delta["tool_calls"] = calls
	}
	out.data(encode(completion(a, completionChunk, object{"index": 0, "delta": delta, "finish_reason": reason})))
	if !a.NoUsage {
		out.data(encode(a.withUsage(completion(a, completionChunk), completionUsage(a.usage))))
	}
	out.data([]byte("[DONE]"))
}

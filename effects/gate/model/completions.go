package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// completionsReader follows a response of OpenAI's chat completions, as compatible servers write it.
type completionsReader struct {
	*reply
	text, refusal strings.Builder
	reasoning     reasoning
	streamed      []*streamedCall
	listing       listing
	// mended is set if the current chunk was changed. Most are plain text, and pass as they came.
	mended bool
	// calling is set if the finish reason says that there are tool calls.
	calling bool
}

// streamedCall is a tool call that may come in many pieces.
type streamedCall struct {
	// index and id are the provider's, which may leave out either or repeat it.
	index     *int
	id        string
	name      string
	arguments strings.Builder
	signature jsontext.Value
}

// whole reports whether a piece that names a tool must belong to a later call.
func (s *streamedCall) whole(name string) bool {
	arguments := strings.TrimSpace(s.arguments.String())
	return s.name != "" && s.name != name || strings.HasSuffix(arguments, "}") && jsontext.Value(arguments).IsValid()
}

func newCompletionsReader(r *reply) reader { return &completionsReader{reply: r, listing: listing{}} }

func (c *completionsReader) event(chunk object, data []byte) {
	if !blank(chunk["error"]) || chunk.text("object") == "error" {
		c.failWith(data)
		return
	}
	c.mended = false
	choices := objectsIn(chunk["choices"])
	kept := slices.DeleteFunc(choices, func(choice object) bool { return !c.choice(choice, "delta") })
	switch {
	case len(kept) == 0 && blank(chunk["usage"]):
	case len(kept) == 1 && len(choices) == 1 && !c.mended:
		c.emit("", data)
	default:
		for _, choice := range kept {
			delete(choice, "finish_reason") // It is given once, when nothing more can go wrong.
		}
		chunk["choices"] = encode(kept)
		c.emit("", encode(chunk))
	}
}

func (c *completionsReader) finish() {
	c.emit("", []byte(`{"choices":[{"index":0,"delta":{},"finish_reason":"`+c.conclude()+`"}]}`))
	c.emit("", []byte("[DONE]"))
}

// whole reads every choice, since Copilot puts a model's text in one and its calls in the next.
func (c *completionsReader) whole(document object) object {
	choices := objectsIn(document["choices"])
	if len(choices) == 0 {
		return document
	}
	c.stop("")
	for _, choice := range choices {
		c.choice(choice, "message")
	}
	reason := encode(c.conclude())
	for _, choice := range choices {
		choice["finish_reason"] = reason
	}
	document["choices"] = encode(choices)
	return document
}

// choice reads and mends a choice, and reports whether it holds any output.
func (c *completionsReader) choice(choice object, member string) (output bool) {
	if !blank(choice["error"]) {
		c.failWith(choice["error"])
		return false
	}
	if reason := choice.text("finish_reason"); reason != "" && reason != "null" {
		c.stopsShort(choice.text("native_finish_reason")) // OpenRouter's own word can hide the provider's.
		c.stop(reason)
		c.calling = reason == "tool_calls"
	}
	if whole := choice["message"]; member == "delta" && whole != nil { // The runtime would add it to the pieces.
		if c.mended = true; blank(choice[member]) && c.text.Len() == 0 && len(c.streamed) == 0 {
			choice[member] = whole
		}
		delete(choice, "message")
	}
	message := objectIn(choice[member])
	for name, value := range message {
		output = output || name != "role" && !blank(value)
	}
	if !output {
		return false
	}
	text, calls := textOf(message["content"]), objectsIn(message["tool_calls"])
	if !c.begun || len(calls) > 0 || message["content"].Kind() == '[' || !blank(choice["finish_reason"]) {
		for _, call := range calls {
			c.call(call)
		}
		if len(calls) > 0 {
			message["tool_calls"] = encode(calls)
		}
		if message["content"].Kind() == '[' {
			message["content"] = encode(text)
		}
		message["role"] = encode("assistant")
		c.mended, choice[member], choice["index"] = true, encode(message), encode(0)
	}
	c.output()
	c.text.WriteString(text)
	c.written += len(text) + len(message.text("reasoning_content")) + len(message.text("reasoning"))
	c.refusal.WriteString(message.text("refusal"))
	c.reasoning.add(message)
	return true
}

// call gives a piece of a tool call the index of its call, and the first piece an ID.
func (c *completionsReader) call(piece object) {
	kind, input := "function", "arguments"
	if !blank(piece["custom"]) {
		kind, input = "custom", "input"
	}
	body := objectIn(piece[kind])
	if body[input].Kind() == '{' {
		body[input] = encode(string(body[input]))
	}
	index, id, name := as[*int](piece["index"]), piece.text("id"), body.text("name")
	delete(piece, "id")
	at := c.continued(index, id, name, body.text(input))
	if at < 0 {
		at, c.streamed = len(c.streamed), append(c.streamed, &streamedCall{index: index, id: id})
		piece["id"] = encode(c.calls.forRuntime(c.listing, id))
	}
	call := c.streamed[at]
	if call.name != "" {
		delete(body, "name")
	}
	if !blank(piece["extra_content"]) {
		call.signature = piece["extra_content"]
	}
	call.name = cmp.Or(call.name, name)
	arguments := body.text(input)
	call.arguments.WriteString(arguments)
	c.written += len(arguments)
	piece["index"], piece["type"], piece[kind] = encode(at), encode(kind), encode(body)
}

// continued finds the call that a piece belongs to, or returns -1 for a new one.
// Some servers give every call the index 0, some none, and some each piece a new ID.
func (c *completionsReader) continued(index *int, id, name, arguments string) int {
	for at, call := range slices.Backward(c.streamed) {
		if index != nil && call.index != nil && *index != *call.index {
			continue
		}
		if id != "" && call.id != "" && id != call.id {
			if name != "" || slices.ContainsFunc(c.streamed, func(other *streamedCall) bool { return other.id == id }) {
				continue
			}
		} else if name != "" && (id == "" || arguments != "") && call.whole(name) {
			break
		}
		return at
	}
	return -1
}

// conclude returns the finish reason that the runtime is to get.
func (c *completionsReader) conclude() string {
	if c.refusal.Len() > 0 {
		c.refuse(c.refusal.String())
	}
	if c.calling && len(c.streamed) == 0 && strings.TrimSpace(c.text.String()) == "" {
		c.fail(&fault{kind: transient, what: "announced tool calls, but sent none"})
	}
	said, kept := []string{strings.TrimSpace(c.text.String())}, thought{Members: c.reasoning.members()}
	for _, call := range c.streamed {
		said = append(said, call.name, canonical([]byte(call.arguments.String())))
		if call.signature != nil {
			kept.Signatures = append(kept.Signatures, signature{len(said)/2 - 1, call.signature})
		}
	}
	if kept.Of = digestOf(said...); len(kept.Members) > 0 || len(kept.Signatures) > 0 {
		c.thoughts = append(c.thoughts, kept)
	}
	switch {
	case c.ending == truncated:
		return "length"
	case len(c.streamed) > 0:
		return "tool_calls"
	}
	return "stop"
}

// recallInMessages puts reasoning back into the messages that it came with.
func recallInMessages(messages []object, thoughts *recollection) []object {
	for _, message := range slices.Backward(messages) {
		if message.text("role") != "assistant" {
			continue
		}
		said, calls := []string{strings.TrimSpace(textOf(message["content"]))}, objectsIn(message["tool_calls"])
		for _, call := range calls {
			function, custom := objectIn(call["function"]), objectIn(call["custom"])
			said = append(said, function.text("name")+custom.text("name"), canonical([]byte(function.text("arguments")+custom.text("input"))))
		}
		kept := thoughts.take(digestOf(said...))
		for name, value := range kept.Members {
			if message[name] == nil {
				message[name] = value
			}
		}
		for _, s := range kept.Signatures {
			if s.Call < len(calls) && calls[s.Call]["extra_content"] == nil {
				calls[s.Call]["extra_content"] = s.Value
				message["tool_calls"] = encode(calls)
			}
		}
	}
	return messages
}

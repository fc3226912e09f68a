package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// completionsReader follows a response of OpenAI's chat completions, as compatible servers write it.
type completionsReader struct {
	*reply
	text, refusal strings.Builder
	reasoning     reasoning
	streamed      []*streamedCall
	listing       listing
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

func newCompletionsReader(r *reply) reader { return &completionsReader{reply: r, listing: listing{}} }

func (c *completionsReader) event(data []byte) error {
	if string(data) == "[DONE]" {
		if c.closed = true; c.begun && c.ending == unended {
			c.stop("")
		}
		return nil
	}
	var chunk object
	if err := json.Unmarshal(data, &chunk, lenient); err != nil {
		return err
	}
	if !blank(chunk["error"]) || chunk.text("object") == "error" {
		c.failWith(data)
		return nil
	}
	choices := as[[]object](chunk["choices"])
	if len(choices) > 0 && c.choice(choices[0], "delta") {
		delete(choices[0], "finish_reason") // It is given once, when nothing more can go wrong.
		chunk["choices"] = encode(choices[:1])
	} else if chunk["choices"] = jsontext.Value("[]"); blank(chunk["usage"]) {
		return nil
	}
	c.emit("", encode(chunk))
	return nil
}

func (c *completionsReader) finish() {
	c.emit("", []byte(`{"choices":[{"index":0,"delta":{},"finish_reason":"`+c.conclude()+`"}]}`))
	c.emit("", []byte("[DONE]"))
}

func (c *completionsReader) whole(document object) object {
	if choices := as[[]object](document["choices"]); len(choices) > 0 {
		c.stop("")
		c.choice(choices[0], "message")
		choices[0]["finish_reason"] = encode(c.conclude())
		document["choices"] = encode(choices[:1])
	}
	return document
}

// choice reads and mends a choice, and reports whether it holds any output.
func (c *completionsReader) choice(choice object, member string) (output bool) {
	if !blank(choice["error"]) {
		c.failWith(choice["error"])
		return false
	}
	if reason := choice.text("finish_reason"); reason != "" {
		c.stop(reason)
	}
	message := as[object](choice[member])
	for name, value := range message {
		output = output || name != "role" && !blank(value)
	}
	if !output {
		return false
	}
	c.output()
	c.refusal.WriteString(message.text("refusal"))
	c.reasoning.add(message)
	text := textOf(message["content"])
	c.text.WriteString(text)
	if message["content"].Kind() == '[' {
		message["content"] = encode(text)
	}
	if calls := as[[]object](message["tool_calls"]); len(calls) > 0 {
		calls = slices.DeleteFunc(calls, func(call object) bool { return call == nil })
		for _, call := range calls {
			c.call(call)
		}
		message["tool_calls"] = encode(calls)
	}
	message["role"] = jsontext.Value(`"assistant"`)
	choice[member], choice["index"] = encode(message), jsontext.Value("0")
	return true
}

// call gives a piece of a tool call the index of its call, and the first piece an ID.
func (c *completionsReader) call(piece object) {
	kind, input := "function", "arguments"
	if !blank(piece["custom"]) {
		kind, input = "custom", "input"
	}
	body := as[object](piece[kind])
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
	call.arguments.WriteString(body.text(input))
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
		} else if name != "" && (id == "" || arguments != "") && jsontext.Value(call.arguments.String()).IsValid() {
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
		said, calls := []string{strings.TrimSpace(textOf(message["content"]))}, as[[]object](message["tool_calls"])
		for _, call := range calls {
			function, custom := as[object](call["function"]), as[object](call["custom"])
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

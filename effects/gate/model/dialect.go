package model

import "github.com/go-json-experiment/json"

// dialect is one wire format.
type dialect struct {
	// route ends the format's path, whatever a provider puts before it.
	route string
	// history is the member of a request that lists the conversation.
	history string
	// outputLimit is the member that bounds the response.
	outputLimit string
	newReader   func(*reply) reader
	// recall, if set, puts back the reasoning that a resumed runtime leaves out.
	recall func(history []object, thoughts *recollection) []object
}

// reader follows one response. It tells the reply what it finds, and emits what
// the runtime is to get: the same response, in the form that the format prescribes.
type reader interface {
	// event takes one server-sent event, both read and as it came.
	event(event object, data []byte)
	// finish follows the last event of a stream that was neither cut short nor failed.
	finish()
	// whole takes a response that was not streamed.
	whole(document object) object
}

var (
	completions = &dialect{"/chat/completions", "messages", "max_tokens", newCompletionsReader, recallInMessages}
	responses   = &dialect{"/responses", "input", "max_output_tokens", newResponsesReader, recallInItems}
	anthropic   = &dialect{"/messages", "messages", "max_tokens", newAnthropicReader, nil}

	dialects = []*dialect{completions, responses, anthropic}
)

// read gives a reader the data of one event. What is not an object is a keep-alive.
func (d *dialect) read(data []byte, with reader, into *reply) error {
	var event object
	switch {
	case string(data) == "[DONE]":
		// Gateways add it to the other formats too, also to a stream that they lost.
		if into.closed = true; d == completions && into.begun && into.ending == unended {
			into.stop("")
		}
	case data[0] == '{':
		if err := json.Unmarshal(data, &event, lenient); err != nil {
			return err
		}
		with.event(event, data)
	}
	return nil
}

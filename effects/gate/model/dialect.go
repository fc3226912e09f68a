package model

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
	// event takes the data of one server-sent event.
	event(data []byte) error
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

package model

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// ending is how a response came to its end.
type ending int

const (
	unended ending = iota
	complete
	// truncated is at the output limit. The runtime asks the model to go on.
	truncated
)

// reply is what the gate has learnt from one response so far.
type reply struct {
	calls *callNames
	// advanced is called for each sign of work. A keep-alive is none.
	advanced func()

	// out is what the runtime has yet to read.
	out bytes.Buffer
	// begun is set by the model's first output, and closed by the format's last event.
	begun, closed bool
	ending        ending
	// fault, if set, means that the response is no answer, however it ends.
	fault    *fault
	thoughts []thought
}

func (r *reply) output() {
	r.begun = true
	r.advanced()
}

// emit passes an event on. Once the response has failed nothing is, so none of its calls can run.
func (r *reply) emit(name string, data []byte) {
	if r.fault != nil {
		return
	}
	if name != "" {
		r.out.WriteString("event: " + name + "\n")
	}
	r.out.WriteString("data: ")
	r.out.Write(data)
	r.out.WriteString("\n\n")
}

func (r *reply) fail(f *fault) {
	if r.fault == nil {
		r.fault = f
	}
}

// failWith takes an error that came in place of more output. Nothing follows one.
func (r *reply) failWith(report jsontext.Value) {
	r.fault, r.closed = reportedFault(report), true
}

// stop takes the reason that a provider gives for the end of a response. Gateways
// pass on the words of the provider behind them, so one list serves every format.
func (r *reply) stop(reason string) {
	switch r.ending = complete; strings.ToLower(reason) {
	case "length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "pause_turn":
		r.ending = truncated
	case "content_filter", "content_filtered", "guardrail_intervened", "safety", "image_safety", "recitation",
		"blocklist", "prohibited_content", "spii", "sensitive":
		r.fail(&fault{kind: filtered, what: "stopped the answer with its content filter", words: reason})
	case "refusal":
		r.refuse(reason)
	case "insufficient_system_resource", "network_error", "abort", "timeout", "malformed_function_call":
		r.fail(&fault{kind: transient, what: "gave up on the answer", words: reason})
	case "error", "failed", "cancelled", "in_progress", "queued", "error_toxic", "error_limit":
		r.fail(&fault{kind: lasting, what: "ended the answer in failure", words: reason})
	}
}

func (r *reply) refuse(words string) {
	r.fail(&fault{kind: declined, what: "reports that the model refused to answer", words: words})
}

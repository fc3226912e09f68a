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
	// uncounted is set by output, until a count of the output comes.
	uncounted bool
	// written is the length of the text, reasoning and tool calls so far.
	written int
	// fault, if set, means that the response is no answer, however it ends.
	fault    *fault
	thoughts []thought
}

func (r *reply) output() {
	r.begun, r.uncounted = true, true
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

// The reasons that providers give for the end of a response. Gateways pass on the words of the
// provider behind them, and Gemini joins two ("content_filter: SAFETY"), so one list serves every format.
var (
	endsWell      = anyOf(`^(|(stop|end|eos|eot)(_\w+)?|tool.(calls?|use)|function_call|completed?|finished|done|normal|success|none|unknown)$`)
	endsAtLimit   = anyOf(`length|max_?(output_)?tokens|token_limit|context_window|pause_turn`)
	endsFiltered  = anyOf(`content.filter|guardrail|safety|recitation|blocklist|prohibited|spii|sensitive`)
	endsForAWhile = anyOf(`insufficient_system_resource|network_error|abort|timeout|malformed|unexpected_tool_call`)
)

// stop takes the reason for the end of a response. One that is not known to be good is a failure.
func (r *reply) stop(reason string) {
	reason = strings.ToLower(reason)
	r.ending = max(r.ending, complete) // Gateways add a plain "stop" of their own after "length".
	if !r.stopsShort(reason) && !endsWell(reason) {
		r.fail(&fault{kind: lasting, what: "ended the answer in failure", words: reason})
	}
}

// stopsShort takes a reason if it is one of those for which an answer is known to be cut short.
func (r *reply) stopsShort(reason string) bool {
	switch reason = strings.ToLower(reason); {
	case endsAtLimit(reason):
		r.ending = truncated
	case endsFiltered(reason):
		r.fail(&fault{kind: filtered, what: "stopped the answer with its content filter", words: reason})
	case reason == "refusal":
		r.refuse(reason)
	case endsForAWhile(reason):
		r.fail(&fault{kind: transient, what: "gave up on the answer", words: reason})
	default:
		return false
	}
	return true
}

func (r *reply) refuse(words string) {
	r.fail(&fault{kind: declined, what: "reports that the model refused to answer", words: words})
}

package scripted

import (
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Script decides what the model says. It may be called concurrently.
type Script func(*Request) Reply

// Reply is the model's answer to one request.
type Reply struct {
	Text string
	// ChunkRunes is the length of each streamed piece of Text. Zero sends one.
	ChunkRunes int
	Calls      []ToolCall
	// Truncated ends the response as if it had reached its limit on output.
	Truncated bool

	// Usage is what to report; nil reports DefaultUsage, unless NoUsage is set.
	Usage   *Usage
	NoUsage bool

	// Status, if set, is sent with Header and Body in place of an answer.
	Status int
	Header map[string]string
	Body   string

	// Hold delays the whole response until it is closed or the client leaves.
	Hold <-chan struct{}
	// Stall does the same part-way: after Text, before the calls and the usage.
	Stall <-chan struct{}
	// Cut breaks the connection at that same point.
	Cut bool
	// Left, if set, is called when the client leaves during Hold or Stall.
	Left func()
}

// ToolCall asks for one tool.
type ToolCall struct {
	// ID is made up, and unique, if it is empty.
	ID   string
	Name string
	// Arguments is JSON text. It is sent as it is, valid or not.
	Arguments string
}

// Usage is a provider's report of what requests cost.
type Usage struct {
	// Input includes CacheRead and CacheWrite, and Output includes Reasoning,
	// however the wire format splits them.
	Input, Output         int64
	CacheRead, CacheWrite int64
	Reasoning             int64
	// NanoAIU is reported by the hosted stand-in only.
	NanoAIU int64
}

// DefaultUsage is reported for a reply that names none. It is small and fixed,
// so that totals are easy to predict and it never sets off a compaction.
var DefaultUsage = Usage{Input: 100, Output: 10, NanoAIU: 1_000_000}

func (u Usage) plus(v Usage) Usage {
	return Usage{
		Input: u.Input + v.Input, Output: u.Output + v.Output,
		CacheRead: u.CacheRead + v.CacheRead, CacheWrite: u.CacheWrite + v.CacheWrite,
		Reasoning: u.Reasoning + v.Reasoning, NanoAIU: u.NanoAIU + v.NanoAIU,
	}
}

// Say answers with text.
func Say(text string) Reply { return Reply{Text: text} }

// Fail answers with an HTTP error in the shape that providers use.
func Fail(status int, message string) Reply {
	return Reply{Status: status, Body: string(encode(object{"error": object{"message": message}}))}
}

// Args are a tool's arguments, as JSON values.
type Args map[string]any

// Call asks for one tool.
func Call(tool string, args Args) Reply {
	return Reply{Calls: []ToolCall{{Name: tool, Arguments: string(encode(args))}}}
}

// Bash asks for a shell command.
func Bash(command string) Reply {
	return Call("bash", Args{"command": command, "description": "Run a command"})
}

// Create asks for a new file.
func Create(path, text string) Reply { return Call("create", Args{"path": path, "file_text": text}) }

// View asks to read a file.
func View(path string) Reply { return Call("view", Args{"path": path}) }

// WithID gives every call of the reply the same ID.
func (r Reply) WithID(id string) Reply {
	calls := make([]ToolCall, len(r.Calls))
	for i, call := range r.Calls {
		call.ID = id
		calls[i] = call
	}
	r.Calls = calls
	return r
}

// Together asks for the calls of all the replies at once.
func Together(replies ...Reply) Reply {
	var all Reply
	for _, r := range replies {
		all.Calls = append(all.Calls, r.Calls...)
	}
	return all
}

// Summary is how the scripts of this package answer a compaction request.
const Summary = "<overview>Earlier turns, summarised by the scripted model.</overview>"

// Always gives every request but a compaction the same reply.
func Always(reply Reply) Script {
	return summarising(func(*Request) Reply { return reply })
}

// Steps gives the nth model call of every turn the nth reply; a retried call
// gets the same one again. Past the last, it answers with Report.
func Steps(replies ...Reply) Script {
	return summarising(func(r *Request) Reply {
		if r.Step < len(replies) {
			return replies[r.Step]
		}
		return Report(r)
	})
}

// Sequence gives the nth request the nth reply, across turns and retries.
// Past the last, it answers with Report.
func Sequence(replies ...Reply) Script {
	var served atomic.Int64
	return summarising(func(r *Request) Reply {
		if n := int(served.Add(1)); n <= len(replies) {
			return replies[n-1]
		}
		return Report(r)
	})
}

// Report ends a turn by repeating its tool results, or with "done".
func Report(r *Request) Reply {
	if len(r.Results) == 0 {
		return Say("done")
	}
	text := r.Results[0].Text
	for _, result := range r.Results[1:] {
		text += "\n" + result.Text
	}
	return Say(text)
}

func summarising(script Script) Script {
	return func(r *Request) Reply {
		if r.Compaction {
			return Say(Summary)
		}
		return script(r)
	}
}

// object is a JSON object of a provider's response. Maps keep each wire format
// readable beside its documentation.
type object = map[string]any

// encode panics on a value that is not JSON, which only a script's author can cause.
func encode(v any) []byte {
	data, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err)
	}
	return data
}

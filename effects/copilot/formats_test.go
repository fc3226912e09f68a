package copilot_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// format writes the events of one wire format by hand, for what the scripted model is too polite to send.
type format struct {
	provider wire.Provider
	// text is a response up to its end. stop ends it for a reason, and failure with an error object.
	text, stop, failure func(string) string
	// call is a response that runs a command, up to its end.
	call func(id, command string) string
	// These are the format's words for the reasons.
	done, length, filtered string
	keepAlive              string
}

func quote(text string) string { return string(must.Get(json.Marshal(text))) }

func bashArguments(command string) string {
	return quote(`{"description": "step", "command": ` + quote(command) + `}`)
}

func event(data string) string { return "data: " + data + "\n\n" }

func typed(kind, members string) string {
	return "event: " + kind + "\n" + event(`{"type":"`+kind+`"`+members+`}`)
}

func delta(members string) string {
	return event(`{"choices":[{"index":0,"delta":{` + members + `}}]}`)
}

func item(index int, members string) string {
	return typed("response.output_item.done", fmt.Sprintf(`,"output_index":%d,"item":{%s}`, index, members))
}

func block(index int, start, deltas string) string {
	at := fmt.Sprintf(`,"index":%d`, index)
	return typed("content_block_start", at+`,"content_block":`+start) + typed("content_block_delta", at+`,"delta":`+deltas) + typed("content_block_stop", at)
}

var (
	responseStart = typed("response.created", `,"response":{"id":"r","status":"in_progress","output":[]}`)
	messageStart  = typed("message_start", `,"message":{"id":"m","type":"message","role":"assistant","model":"m","content":[],"usage":{"input_tokens":7,"output_tokens":1}}`)
)

var completions = format{
	provider: wire.Provider{Type: wire.ProviderOpenAI, WireAPI: wire.APICompletions},
	text:     func(text string) string { return delta(`"content":` + quote(text)) },
	call: func(id, command string) string {
		return delta(`"tool_calls":[{"index":0,"id":` + quote(id) + `,"function":{"name":"bash","arguments":` + bashArguments(command) + `}}]`)
	},
	stop: func(reason string) string {
		return event(`{"choices":[{"index":0,"delta":{},"finish_reason":`+quote(reason)+`}]}`) +
			event(`{"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":3}}`) + event("[DONE]")
	},
	failure: func(object string) string { return event(`{"error":`+object+`}`) + event("[DONE]") },
	done:    "stop", length: "length", filtered: "content_filter", keepAlive: ": alive\n\n" + delta(`"content":""`),
}

var responses = format{
	provider: wire.Provider{Type: wire.ProviderOpenAI, WireAPI: wire.APIResponses},
	text: func(text string) string {
		return responseStart + item(0, `"type":"message","id":"msg_1","role":"assistant","status":"completed","content":[{"type":"output_text","annotations":[],"text":`+quote(text)+`}]`)
	},
	call: func(id, command string) string {
		return responseStart + item(0, `"type":"function_call","id":"fc_1","name":"bash","call_id":`+quote(id)+`,"arguments":`+bashArguments(command))
	},
	stop: func(reason string) string {
		const rest = `"id":"r","output":[],"usage":{"input_tokens":7,"output_tokens":3}}`
		if reason == "" {
			return typed("response.completed", `,"response":{"status":"completed",`+rest)
		}
		return typed("response.incomplete", `,"response":{"status":"incomplete","incomplete_details":{"reason":`+quote(reason)+`},`+rest)
	},
	failure: func(object string) string {
		return typed("response.failed", `,"response":{"status":"failed","error":`+object+`}`)
	},
	length: "max_output_tokens", filtered: "content_filter", keepAlive: typed("keepalive", "") + typed("response.in_progress", ""),
}

var anthropic = format{
	provider: wire.Provider{Type: wire.ProviderAnthropic},
	text: func(text string) string {
		return messageStart + block(0, `{"type":"text","text":""}`, `{"type":"text_delta","text":`+quote(text)+`}`)
	},
	call: func(id, command string) string {
		return messageStart + block(0, `{"type":"tool_use","name":"bash","input":{},"id":`+quote(id)+`}`, `{"type":"input_json_delta","partial_json":`+bashArguments(command)+`}`)
	},
	stop: func(reason string) string {
		return typed("message_delta", `,"delta":{"stop_reason":`+quote(reason)+`},"usage":{"output_tokens":3}`) + typed("message_stop", "")
	},
	failure: func(object string) string { return typed("error", `,"error":`+object) },
	done:    "end_turn", length: "max_tokens", filtered: "content_filtered", keepAlive: typed("ping", ""),
}

func stream(events ...string) scripted.Reply {
	return raw(http.StatusOK, "text/event-stream", strings.Join(events, ""))
}

func (f format) prepare(t *testing.T) *rig {
	r := prepare(t, scripted.Options{})
	f.provider.BaseURL = r.server.BaseURL()
	r.model.Provider = &f.provider
	return r
}

// inEachFormat gives a test a rig that is yet to be opened.
func inEachFormat(t *testing.T, test func(*rig, format)) {
	t.Parallel()
	for name, f := range map[string]format{"completions": completions, "responses": responses, "anthropic": anthropic} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(f.prepare(t), f)
		})
	}
}

// play runs a turn in which the provider gives these replies in order.
func (r *rig) play(replies ...scripted.Reply) outcome {
	r.Helper()
	return r.try("go on", &guard{}, scripted.Sequence(replies...))
}

// refusing answers with a refusal wherever a request holds the text.
func refusing(text string, refusal scripted.Reply, otherwise scripted.Script) scripted.Script {
	return func(q *scripted.Request) scripted.Reply {
		if strings.Contains(string(q.Body), text) {
			return refusal
		}
		return otherwise(q)
	}
}

func (r *rig) lastBody() string { return string(r.lastRequest().Body) }

// succeeds runs a turn under a script, and returns how many requests it took.
func (r *rig) succeeds(script scripted.Script) int {
	r.Helper()
	o := r.try("next", &guard{}, script)
	r.check(o.err)
	return o.admitted
}

var fine = scripted.Always(scripted.Say("fine"))

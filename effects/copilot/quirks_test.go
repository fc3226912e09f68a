package copilot_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/wire"
)

func raw(status int, contentType, body string) scripted.Reply {
	return scripted.Reply{Status: status, Header: map[string]string{"Content-Type": contentType}, Body: body}
}

func TestAResponseIsJudgedByWhatItHolds(t *testing.T) {
	t.Parallel()
	r := start(t)
	for name, c := range map[string]struct {
		reply  scripted.Reply
		detail string
	}{
		"an error object": {raw(http.StatusOK, "application/json", `{"error":{"message":"no quota for `+dummyKey+`"}}`), "no quota for ***"},
		"an error text":   {raw(http.StatusOK, "application/json", `{"error":"Unexpected endpoint","choices":null}`), "Unexpected endpoint"},
		"a web page":      {raw(http.StatusOK, "text/html", "\n<html>Sign in</html>"), "Sign in"},
		"a wrong route":   {raw(http.StatusNotFound, "text/plain", "no such page"), "/v1/chat/completions answered 404"},
	} {
		r.sub(t, name, func() {
			o := r.try("hello", &guard{}, scripted.Always(c.reply))
			r.fails(o.err, wire.CodeModelRequestFailed, c.detail)
			equal(r, len(o.usage), 1)
			r.stillWorks()
		})
	}

	const usage = `"usage":{"prompt_tokens":3,"completion_tokens":2,"total_tokens":5}`
	for name, body := range map[string]string{
		"mislabelled JSON":     "\ufeff\n" + `{"id":"a","choices":[{"index":0,"message":{"role":"assistant","content":"hi"},"finish_reason":"stop"}],` + usage + `}`,
		"a mislabelled stream": `data: {"id":"a","choices":[{"index":0,"delta":{"role":"assistant","content":"hi"},"finish_reason":"stop"}],` + usage + "}\n\ndata: [DONE]\n\n",
	} {
		r.sub(t, name, func() {
			o := r.ask("hello", raw(http.StatusOK, "text/html", body))
			equal(r, o.Answer, "hi")
			equal(r, total(o.usage), scripted.Usage{Input: 3, Output: 2})
		})
	}
}

func TestAnOddStreamGivesTheWholeAnswer(t *testing.T) {
	t.Parallel()
	done := event("[DONE]")
	for name, c := range map[string]struct {
		format
		// first is followed by "two", if the gate asks again.
		first, want string
	}{
		"stop after length":  {completions, completions.text("one ") + event(`{"choices":[{"finish_reason":"length"}]}`) + completions.stop("stop"), "one two"},
		"a hidden reason":    {completions, completions.text("one") + event(`{"choices":[{"finish_reason":"stop","native_finish_reason":"MALFORMED_RESPONSE"}]}`) + done, "two"},
		"null in quotes":     {completions, event(`{"choices":[{"delta":{"content":"one"},"finish_reason":"null"}]}`), "two"},
		"calls that lack":    {completions, completions.stop("tool_calls"), "two"},
		"a whole message":    {completions, event(`{"choices":[{"message":{"content":"one"},"finish_reason":"stop"}]}`) + done, "one"},
		"pieces and a whole": {completions, event(`{"choices":[{"delta":{"content":"one"},"message":{"content":"one"}}]}`) + done, "one"},
		"text in no item":    {responses, responseStart + typed("response.output_text.delta", `,"output_index":0,"content_index":0,"item_id":"m","delta":"one"`) + responses.stop(""), "one"},
		"an unfinished item": {responses, strings.Replace(responses.text("one "), `"completed"`, `"incomplete"`, 1) + responses.stop(""), "one two"},
		"another last event": {responses, responses.text("one") + typed("response.done", `,"response":{"id":"r"}`), "one"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := c.prepare(t).open()
			o := r.play(stream(c.first), scripted.Say("two"))
			r.check(o.err)
			equal(t, o.Answer, c.want)
		})
	}
}

func TestACallWithNoArgumentsDoesNotSwallowTheNext(t *testing.T) {
	t.Parallel()
	r := start(t)
	calls := delta(`"tool_calls":[{"function":{"name":"glob"}},{"function":{"name":"bash","arguments":` + bashArguments("echo ran >> log") + `}}]`)
	r.check(r.play(stream(calls, completions.stop("tool_calls")), scripted.Say("done")).err)
	equal(t, r.read("log"), "ran\n")
}

func TestACountThatMoreOutputFollowsIsUnknown(t *testing.T) {
	t.Parallel()
	counted := event(`{"choices":[{"delta":{"content":"one"}}],"usage":{"prompt_tokens":7,"completion_tokens":1}}`)
	end := event(`{"choices":[{"finish_reason":"stop"}]}`)
	r := start(t)
	equal(t, r.play(stream(counted, end)).usage[0].Counted(), true)
	equal(t, r.play(stream(counted, completions.text(" two"), end)).usage[0].Counted(), false)
}

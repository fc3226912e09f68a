package copilot_test

import (
	"net/http"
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

package copilot_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestAContinuedAnswerIsWholeOrFails(t *testing.T) {
	inEachFormat(t, func(r *rig, f format) {
		cut := func(text string) scripted.Reply { return stream(f.text(text), f.stop(f.length)) }
		o := r.open().play(scripted.Reply{Text: "Narration. ", Calls: scripted.View(".").Calls}, cut("one "), cut("two "), scripted.Say("three"))
		r.check(o.err)
		equal(r, o.Answer, "one two three")
		r.fails(r.try("more", &guard{}, scripted.Always(cut("and "))).err, wire.CodeAnswerIncomplete, "output limit")
		r.stillWorks()
	})
}

func TestAnAnswerThatWasStoppedFailsItsTurnAlone(t *testing.T) {
	inEachFormat(t, func(r *rig, f format) {
		r.open()
		refusal := map[string]scripted.Reply{
			completions.length: stream(delta(`"refusal":"I cannot"`), f.stop(f.done)),
			responses.length:   stream(responseStart, item(0, `"type":"message","content":[{"type":"refusal","refusal":"I cannot"}]`), f.stop(f.done)),
			anthropic.length:   stream(f.text("Half"), f.stop("refusal")),
		}[f.length]
		for _, c := range []struct {
			reply  scripted.Reply
			code   wire.Code
			output int64
		}{
			{stream(f.text("Half"), f.stop(f.filtered)), wire.CodeModelContentFiltered, 3},
			{stream(f.call("a", "touch ran"), f.stop(f.filtered)), wire.CodeModelContentFiltered, 3},
			{refusal, wire.CodeModelRefused, 3},
			{stream(f.text("Half"), f.failure(`{"message":"it broke"}`)), wire.CodeModelRequestFailed, 0},
			{stream(f.failure(`{"message":"Budget has been exceeded"}`)), wire.CodeModelRequestFailed, 0},
		} {
			o := r.try("UNWELCOME", &guard{}, scripted.Always(c.reply))
			r.fails(o.err, c.code, "")
			equal(r, fmt.Sprint(len(o.usage), len(o.calls), total(o.usage).Output), fmt.Sprint(1, 0, c.output))
			r.stillWorks()
			equal(r, strings.Contains(r.lastBody(), "UNWELCOME"), strings.Contains(o.err.Error(), "Budget"))
		}
	})
}

func retries(o outcome) (reasons []string) {
	for _, progress := range o.tools {
		if progress.Kind == native.Retrying {
			reasons = append(reasons, progress.Text)
		}
	}
	return reasons
}

// waiting is an error that says how long to wait.
func waiting(status int, header, value string) scripted.Reply {
	reply := scripted.Fail(status, "wait for "+value)
	reply.Header = map[string]string{header: value}
	return reply
}

func TestWhatMayPassIsRetriedAndAnnounced(t *testing.T) {
	inEachFormat(t, func(r *rig, f format) {
		r.open()
		for why, first := range map[string]scripted.Reply{
			"before the answer was complete": stream(f.call("a", "touch ran")),
			"Overloaded":                     stream(f.text("Half"), f.failure(`{"type":"overloaded_error","message":"Overloaded"}`)),
			"429":                            waiting(http.StatusTooManyRequests, "Retry-After", "0"),
			"402":                            waiting(http.StatusPaymentRequired, "Retry-After", "0"),
			"slow down":                      stream(f.failure(`{"code":429,"message":"slow down"}`)),
		} {
			o := r.play(first, scripted.Say("whole"))
			r.check(o.err)
			equal(r, fmt.Sprint(o.Answer, string(o.text), o.admitted, len(o.calls)), "wholewhole2 0")
			equal(r, len(retries(o)), 1)
			r.contains(retries(o)[0], why)
			// Only the request that was turned away is known to have cost nothing.
			equal(r, o.usage[0].Counted(), first.Status != http.StatusOK || why == "slow down")
		}
	})
}

func TestWhatWillNotPassIsNotRetried(t *testing.T) {
	t.Parallel()
	r := start(t)
	for why, reply := range map[string]scripted.Reply{
		"no credit": raw(http.StatusTooManyRequests, "application/json", `{"error":{"code":"insufficient_quota","message":"no credit"}}`),
		"wrong key": scripted.Fail(http.StatusUnauthorized, "wrong key"),
		"86400":     waiting(http.StatusTooManyRequests, "Retry-After", "86400"),
		"GMT":       waiting(http.StatusTooManyRequests, "Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)),
		"181000":    waiting(http.StatusTooManyRequests, "Retry-After-Ms", "181000"),
	} {
		o := r.try("hi", &guard{}, scripted.Always(reply))
		r.fails(o.err, wire.CodeModelRequestFailed, why)
		equal(t, fmt.Sprint(o.admitted, len(retries(o)), o.usage[0].Counted(), total(o.usage).Input), "1 0 true 0")
	}
}

func TestAMessageThatStartsTwiceIsOneMessage(t *testing.T) {
	t.Parallel()
	o := anthropic.prepare(t).open().play(stream(messageStart, anthropic.text("once"), anthropic.stop(anthropic.done)))
	equal(t, fmt.Sprint(o.Answer, o.err, o.admitted), "once<nil> 1")
}

func TestKeepAlivesAreNotProgress(t *testing.T) {
	inEachFormat(t, func(r *rig, f format) {
		stalled := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, err := io.WriteString(w, f.text("so"))
			for ; err == nil; time.Sleep(20 * time.Millisecond) {
				_, _ = io.WriteString(w, f.keepAlive)
				err = http.NewResponseController(w).Flush()
			}
		}))
		r.Cleanup(stalled.Close)
		r.model.Provider.BaseURL, r.gate.SilenceLimit = stalled.URL, 700*time.Millisecond
		r.fails(r.open().play().err, wire.CodeTurnSilenceExceeded, "")
	})
}

func TestCallsRunOnceWhateverTheirIDs(t *testing.T) {
	inEachFormat(t, func(r *rig, f format) {
		long := "call_1__thought__" + strings.Repeat("QU+/", 2000)
		call := func(id, word string) scripted.Reply {
			return stream(f.call(id, "echo "+word+" >> log"), f.stop(f.done))
		}
		noReason := stream(f.call("last", "echo f >> log"), f.stop(""))
		o := r.open().play(call("bash_0", "a"), call("bash_0", "b"), call(long, "c"), call("", "d"), call("", "e"), noReason, stream(f.text("done"), f.stop("")))
		r.check(o.err)
		equal(r, o.Answer, "done")
		equal(r, r.read("log"), "a\nb\nc\nd\ne\nf\n")
		ids := map[string]bool{}
		for _, call := range o.calls {
			ids[call.ID] = true
		}
		equal(r, len(ids), 6)

		r.resume()
		r.stillWorks()
		var called, answered []string
		for _, m := range r.lastRequest().Messages {
			for _, call := range m.Calls {
				called = append(called, call.ID)
			}
			if m.Role == scripted.Tool {
				answered = append(answered, m.CallID)
			}
		}
		equal(r, fmt.Sprint(called[:3]), fmt.Sprint([]string{"bash_0", "bash_0", long}))
		equal(r, fmt.Sprint(answered), fmt.Sprint(called))
	})
}

func TestCallsInPiecesAreToldApart(t *testing.T) {
	t.Parallel()
	r := start(t)
	piece := func(place, function string) string {
		return delta(`"tool_calls":[{` + place + `"function":{` + function + `}}]`)
	}
	whole := func(word string) string { return `"name":"bash","arguments":` + bashArguments("touch "+word) }
	for name, pieces := range map[string]string{
		"one index":          piece(`"index":0,"id":"a",`, whole("a")) + piece(`"index":0,"id":"b",`, whole("b")),
		"no index and no ID": piece("", whole("a")) + piece("", whole("b")),
		"interleaved, with the ID and the name again": piece(`"index":1,"id":"a",`, `"name":"bash"`) + piece(`"index":2,"id":"b",`, whole("b")) + piece(`"index":1,"id":"a",`, whole("a")),
		"an object for arguments":                     piece(`"index":0,`, whole("a")) + piece(`"index":1,`, `"name":"bash","arguments":{"command":"touch b","description":"step"}`),
	} {
		r.sub(t, name, func() {
			o := r.play(stream(pieces, event("[DONE]")), scripted.Bash("rm a b && echo both"))
			r.check(o.err)
			r.contains(o.Answer, "both")
			equal(r, len(o.calls), 3)
		})
	}
}

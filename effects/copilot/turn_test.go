package copilot_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

var (
	errCanceled = wire.Errorf(wire.CodeTurnCanceled, "canceled by the test")
	never       = make(chan struct{})
)

func TestAnswers(t *testing.T) {
	t.Parallel()
	r := start(t)
	for _, reply := range []scripted.Reply{
		{Text: ""},
		{Text: " \n\tspaced\r\n\x1b[0m\u2028 🙂 "},
		{Text: "uncounted", NoUsage: true},
		{Text: strings.Repeat("ab cd ", 5000), ChunkRunes: 6},
	} {
		o := r.ask("speak", reply)
		equal(t, o.Answer, reply.Text)
		equal(t, string(o.text), reply.Text)
		equal(t, len(o.usage), 1)
		equal(t, o.usage[0].Counted(), !reply.NoUsage)
		equal(t, o.Cursor, r.session.Cursor())
	}
	o := r.try("go on", &guard{}, scripted.Always(scripted.Reply{Text: strings.Repeat("word ", wire.MaxAnswerBytes/5+1), ChunkRunes: 1 << 16}))
	r.fails(o.err, wire.CodeAnswerTooLarge, "8 MiB")
	equal(t, len(o.usage), 1)
	r.stillWorks()
}

func TestProviderFailures(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.sub(t, "an error that echoes the key", func() {
		o := r.try("hi", &guard{}, scripted.Always(scripted.Fail(http.StatusBadRequest, "bad key "+dummyKey)))
		r.fails(o.err, wire.CodeModelRequestFailed, "400 Bad Request: bad key [redacted]")
		equal(r, wire.AsError(o.err).Sent, wire.SentYes)
		equal(r, len(o.usage), 1)
		equal(r, o.usage[0].Counted(), true)
	})
	r.sub(t, "an answer that echoes the key", func() {
		equal(r, r.ask("hi", scripted.Say(dummyKey)).Answer, strings.Repeat("*", len(dummyKey)))
	})
	r.sub(t, "a redirect", func() {
		before := r.server.Count()
		redirect := scripted.Reply{Status: http.StatusTemporaryRedirect, Header: map[string]string{"Location": r.server.URL() + "/v1/b/chat/completions"}}
		r.fails(r.try("hi", &guard{}, scripted.Always(redirect)).err, wire.CodeModelRequestFailed, "redirect")
		equal(r, r.server.Count(), before+1)
	})
	r.sub(t, "a retry", func() {
		o := r.try("hi", &guard{}, scripted.Sequence(scripted.Reply{Text: "first try", Cut: true}, scripted.Say("second try")))
		r.check(o.err)
		equal(r, string(o.text), "second try")
		equal(r, o.admitted, 2)
		equal(r, fmt.Sprint(len(o.usage), o.usage[0].Counted(), o.usage[1].Counted()), "2 false true")
	})
	equal(t, strings.Contains(string(r.cache)+string(must.Get(os.ReadFile(r.logPath()))), dummyKey), false)

	r.sub(t, "an unreachable endpoint", func() {
		r.server.Close()
		o := r.try("hi", &guard{}, nil)
		r.fails(o.err, wire.CodeModelRequestFailed, "unreachable")
	})
}

func TestTheGuardStopsModelRequests(t *testing.T) {
	t.Parallel()
	r := start(t)
	for allowed, sent := range map[int]wire.Sent{0: wire.SentNo, 5: wire.SentYes} {
		before := r.server.Count()
		o := r.try("loop", &guard{onRequest: func(_ context.Context, nth int) error {
			if nth > allowed {
				return wire.Errorf(wire.CodeModelRequestLimitExhausted, "enough")
			}
			return nil
		}}, scripted.Always(scripted.View(".")))
		r.fails(o.err, wire.CodeModelRequestLimitExhausted, "enough")
		equal(t, wire.AsError(o.err).Sent, sent)
		equal(t, r.server.Count()-before, allowed)
		equal(t, len(o.usage), allowed)
		r.stillWorks()
	}
}

// loop holds a lock for ever.
const loop = `flock lock sh -c 'touch running; while :; do sleep 0.05; done'`

// awaitLoop is a command that ends once loop is running.
const awaitLoop = `until [ -e running ]; do sleep 0.01; done`

func (r *rig) loopIsGone() {
	r.Helper()
	if err := exec.Command("flock", "-n", r.path("lock"), "true").Run(); err != nil {
		r.Fatalf("the loop still runs: %v", err)
	}
	r.check(os.Remove(r.path("running")))
}

func TestNoProcessOutlivesItsTurn(t *testing.T) {
	t.Parallel()
	r := start(t)
	for name, reply := range map[string]scripted.Reply{
		"ampersand": scripted.Bash(loop + " >/dev/null 2>&1 &"),
		"setsid":    scripted.Bash("setsid -f " + loop + " >/dev/null 2>&1"),
		"async":     background(loop, scripted.Args{}),
	} {
		r.sub(t, name, func() {
			o := r.ask("leave a loop", reply, scripted.Bash(awaitLoop), scripted.Say("left"))
			equal(r, o.Answer, "left")
			r.loopIsGone()
			next := r.ask("next", scripted.Say("fine"))
			equal(r, next.Answer, "fine")
			equal(r, next.admitted, 1)
			equal(r, r.lastRequest().Prompt, "next")
		})
	}
	r.sub(t, "a shell that ends with the turn", func() {
		for delay := range 12 {
			job := background(fmt.Sprintf("sleep 0.%03d", 2*delay), scripted.Args{})
			equal(r, r.try("race", &guard{}, scripted.Sequence(job, scripted.Say("left"), scripted.Say("left"))).Answer, "left")
			equal(r, r.ask("next", scripted.Say("fine")).Answer, "fine")
		}
	})
	r.sub(t, "canceled", func() {
		g := &guard{}
		g.onProgress = func(p native.Progress) {
			if p.Kind == native.ToolFinished && strings.Contains(p.Text, "running now") {
				g.cancel(errCanceled)
			}
		}
		o := r.try("work", g, scripted.Steps(background("sleep 100", scripted.Args{}), scripted.Together(scripted.Bash(loop), scripted.Bash(awaitLoop+"; echo running now"))))
		r.fails(o.err, wire.CodeTurnCanceled, "by the test")
		r.loopIsGone()
		equal(r, total(o.usage).Input, 2*scripted.DefaultUsage.Input)
		equal(r, r.ask("next", scripted.Say("fine")).admitted, 1)
		equal(r, r.lastRequest().Prompt, "next")
	})
}

func TestCancelAtAnyMomentLeavesTheSessionUsable(t *testing.T) {
	t.Parallel()
	r := start(t)
	for delay := time.Duration(0); delay < 30*time.Millisecond; delay += delay/4 + 100*time.Microsecond {
		ctx, cancel := context.WithTimeoutCause(t.Context(), delay, errCanceled)
		r.server.SetScript(scripted.Steps(scripted.Bash("true"), scripted.Say("canceled turn")))
		if _, err := r.session.Send(ctx, "race", &guard{tb: t}); err != nil {
			r.fails(err, wire.CodeTurnCanceled, "by the test")
		}
		cancel()
		r.stillWorks()
	}
	r.resume()
	r.stillWorks()
}

func TestSilenceEndsATurnButWaitingForTheGuardDoesNot(t *testing.T) {
	t.Parallel()
	const limit = 700 * time.Millisecond
	r := prepare(t, scripted.Options{})
	r.gate.SilenceLimit = limit
	r.open()

	left := make(chan struct{})
	o := r.try("hi", &guard{}, scripted.Always(scripted.Reply{Text: "so", Stall: never, Left: func() { close(left) }}))
	r.fails(o.err, wire.CodeTurnSilenceExceeded, limit.String())
	<-left
	equal(t, fmt.Sprint(len(o.usage), o.usage[0].Counted()), "1 false")

	slow := func(_ context.Context, nth int) error {
		if nth == 1 {
			time.Sleep(limit * 5 / 4)
		}
		return nil
	}
	r.check(r.try("hi", &guard{onRequest: slow, onTool: slow}, scripted.Steps(scripted.View("."))).err)
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestTheWrappedTransportSeesTheTurnsValues(t *testing.T) {
	t.Parallel()
	type key struct{}
	var seen atomic.Bool
	r := prepare(t, scripted.Options{Script: scripted.Always(scripted.Say("hi"))})
	r.gate.WrapTransport = func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(request *http.Request) (*http.Response, error) {
			seen.Store(request.Context().Value(key{}) == "trace")
			return next.RoundTrip(request)
		})
	}
	_, err := r.open().session.Send(context.WithValue(t.Context(), key{}, "trace"), "hi", &guard{tb: t})
	r.check(err)
	equal(t, seen.Load(), true)
}

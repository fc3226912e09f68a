package copilot_test

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

var filter = raw(http.StatusBadRequest, "application/json", `{"error":{"code":"content_filter","message":"not here"}}`)

// goesOn shows that the next turn works under a script, in this session and after a restart.
func (r *rig) goesOn(script scripted.Script) {
	r.Helper()
	r.succeeds(script)
	r.resume()
	equal(r, r.succeeds(script), 1)
}

func TestWhatTheProviderRefusesIsTakenBack(t *testing.T) {
	inEachFormat(t, func(r *rig, _ format) {
		r.open()
		strict := refusing("FORBIDDEN", filter, scripted.Steps(scripted.Bash("echo kept"), scripted.Bash("echo once >> log; echo FORBID''DEN")))
		r.fails(r.try("FORBIDDEN", &guard{}, strict).err, wire.CodeModelContentFiltered, "not here")
		r.fails(r.try("the task", &guard{}, strict).err, wire.CodeModelContentFiltered, "not here")
		r.goesOn(refusing("FORBIDDEN", filter, fine))
		for _, part := range []string{"the task", "echo kept", "may have taken effect"} {
			r.contains(r.lastBody(), part)
		}
		equal(r, r.read("log"), "once\n")
	})
}

func TestWhatTheProviderRefusesInEarlierTurnsIsLeftOut(t *testing.T) {
	inEachFormat(t, func(r *rig, _ format) {
		r.config.History = []native.Exchange{{Prompt: "first", Answer: "OLD words", Answered: true}, {Prompt: "FORBIDDEN"}}
		r.open().goesOn(refusing("FORBIDDEN", filter, fine))
		r.contains(r.lastBody(), "OLD words")

		r.ask("say it", scripted.Say("LAST words"))
		r.fails(r.try("next", &guard{}, refusing("LAST", filter, fine)).err, wire.CodeModelContentFiltered, "")
		r.goesOn(refusing("LAST", filter, fine))
		r.contains(r.lastBody(), "OLD words")

		r.fails(r.try("next", &guard{}, refusing("OLD", filter, fine)).err, wire.CodeModelContentFiltered, "")
		// A prompt that is itself at fault costs the conversation nothing.
		r.fails(r.try("WRONG", &guard{}, refusing("WRONG", filter, fine)).err, wire.CodeModelContentFiltered, "")
		r.stillWorks()
		r.contains(r.lastBody(), "OLD words")

		r.fails(r.try("next", &guard{}, refusing("OLD", filter, fine)).err, wire.CodeModelContentFiltered, "")
		r.goesOn(refusing("OLD", filter, fine))
	})
}

func TestTheFirstTurnAfterARebuildGetsPastAnyRefusal(t *testing.T) {
	inEachFormat(t, func(r *rig, f format) {
		for _, c := range []struct {
			refused, kept string
			refusal       scripted.Reply
		}{
			{"UNANSWERED", "LAST words", stream(f.text("Half"), f.stop(f.filtered))},
			{"LAST", "OLD words", stream(f.stop(f.filtered))},
			{"OLD", "next", scripted.Fail(http.StatusForbidden, "blocked")},
		} {
			r.config.Log, r.config.History = nil, []native.Exchange{
				{Prompt: "first", Answer: "OLD words", Answered: true}, {Prompt: "second", Answer: "LAST words", Answered: true}, {Prompt: "UNANSWERED"},
			}
			o := r.open().try("next", &guard{}, refusing(c.refused, c.refusal, fine))
			r.check(o.err)
			equal(r, o.Answer+string(o.text), "finefine")
			equal(r, r.succeeds(refusing(c.refused, c.refusal, fine)), 1)
			r.contains(r.lastBody(), c.kept)
		}
	})
}

func TestAPromptThatCrashesTheServerFailsItsTurnAlone(t *testing.T) {
	t.Parallel()
	r := start(t)
	crash := waiting(http.StatusInternalServerError, "Retry-After-Ms", "1")
	r.ask("first", scripted.Say("OLD words"))
	r.fails(r.try("UNREADABLE", &guard{}, scripted.Always(crash)).err, wire.CodeModelRequestFailed, "500")
	r.resume()
	r.goesOn(refusing("UNREADABLE", crash, fine))
	r.contains(r.lastBody(), "OLD words")

	// An outage costs the conversation nothing.
	r.fails(r.try("INNOCENT", &guard{}, scripted.Always(crash)).err, wire.CodeModelRequestFailed, "500")
	r.check(r.play(crash, scripted.Say("back")).err)
	r.contains(r.lastBody(), "INNOCENT")
}

func TestTakingBackNeverResumesFromAChangedLog(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.ask("TRUE words", scripted.Say("noted"))
	forge := func(how string) {
		command := scripted.Bash(`cd "` + filepath.Dir(r.logPath()) + `" && sed s/TRUE/FAKE/g events.jsonl > forged && ` + how + ` && echo FORBID''DEN`)
		r.fails(r.send("go", &guard{}, refusing("FORBIDDEN", filter, scripted.Always(command))).err, wire.CodeModelContentFiltered, "")
	}
	for _, how := range []string{"mv forged events.jsonl", "cat forged > events.jsonl"} {
		forge(how)
		r.stillWorks()
		r.contains(r.lastBody(), "TRUE words")
		r.lacks(r.lastBody(), "FAKE words")
	}
}

func TestAPromptThatWasNotSentNeverIs(t *testing.T) {
	t.Parallel()
	r := start(t)
	for _, restart := range []bool{false, true} {
		refused := &guard{onRequest: func(context.Context, int) error { return errCanceled }}
		equal(t, wire.AsError(r.try("PRIVATE", refused, fine).err).Sent, wire.SentNo)
		if restart {
			r.resume()
		}
		r.stillWorks()
		r.lacks(r.lastBody()+string(r.cache), "PRIVATE")
	}
}

// thinking is a response that reasons and then runs a command.
func thinking(f format, seal string) scripted.Reply {
	switch f.length {
	case completions.length:
		return stream(delta(`"reasoning_content":"`+seal[:2]+`"`), delta(`"reasoning_content":"`+seal[2:]+`"`), f.call("a", "true"), f.stop(f.done))
	case responses.length:
		return stream(item(0, `"type":"reasoning","id":"rs_`+seal+`","summary":[],"encrypted_content":"`+seal+`"`), f.call("a", "true"), f.stop(f.done))
	}
	return stream(messageStart, block(0, `{"type":"thinking","thinking":"hm"}`, `{"type":"signature_delta","signature":"`+seal+`"}`),
		strings.ReplaceAll(strings.TrimPrefix(f.call("a", "true"), messageStart), `"index":0`, `"index":1`), f.stop(f.done))
}

func TestReasoningSurvivesAResumeUntilItIsStale(t *testing.T) {
	inEachFormat(t, func(r *rig, f format) {
		r.check(r.open().play(thinking(f, "SEAL1"), thinking(f, "SEAL2")).err)
		for range 2 {
			r.stillWorks()
			_, rest, _ := strings.Cut(r.lastBody(), `"SEAL1"`)
			equal(r, fmt.Sprint(strings.Count(rest, `"SEAL1"`), strings.Count(rest, `"SEAL2"`)), "0 1")
			r.resume()
		}
		r.goesOn(refusing("SEAL1", scripted.Fail(http.StatusBadRequest, "The encrypted content could not be verified."), fine))
		r.check(r.play(thinking(f, "SEAL3")).err)
		r.contains(r.lastBody(), "SEAL3")
	})
}

func TestReasoningIsSentAsEachServerWantsIt(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.ask("with no reasoning", scripted.Bash("true"))
	r.goesOn(func(q *scripted.Request) scripted.Reply {
		if strings.Count(string(q.Body), "reasoning_content") < 2 {
			return scripted.Fail(http.StatusBadRequest, "The reasoning_content in the thinking mode must be passed back to the API.")
		}
		return fine(q)
	})

	details := delta(`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"PON"}]`) + delta(`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"DER","signature":"s"}]`)
	signed := strings.Replace(completions.call("a", "true"), `"id"`, `"extra_content":{"google":{"thought_signature":"SIGNED"}},"id"`, 1)
	r.check(r.play(stream(details, signed, completions.stop("stop"))).err)
	r.resume()
	r.stillWorks()
	r.contains(r.lastBody(), `"signature":"s","text":"PONDER"`)
	r.contains(r.lastBody(), "SIGNED")
	r.goesOn(refusing("reasoning_details", scripted.Fail(http.StatusBadRequest, "property 'reasoning_details' is unsupported"), fine))
}

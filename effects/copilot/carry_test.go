package copilot_test

import (
	"bytes"
	"errors"
	"image"
	"image/png"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// change sets the rig up to carry its conversation over to another model.
func (r *rig) change(f format, model string) *rig {
	f.provider.BaseURL = r.server.BaseURL()
	r.model.Provider, r.model.ID, r.config.Log, r.config.Carried = &f.provider, model, nil, r.cache
	return r
}

// thinkingCall is a call with the reasoning that each provider signs, and an ID that the others refuse.
func thinkingCall(f format, command string) scripted.Reply {
	const id = "functions.bash:0-PRIVATE"
	call := f.call(id, command)
	switch f.provider.WireAPI {
	case wire.APICompletions:
		return stream(delta(`"reasoning_content":"PRIVATE"`), call, f.stop("tool_calls"))
	case wire.APIResponses:
		return stream(responseStart, item(1, `"type":"reasoning","id":"rs_PRIVATE","summary":[],"encrypted_content":"PRIVATE"`), strings.TrimPrefix(call, responseStart), f.stop(""))
	default:
		return stream(messageStart, block(0, `{"type":"thinking","thinking":"PRIVATE"}`, `{"type":"signature_delta","signature":"PRIVATE"}`),
			strings.ReplaceAll(strings.TrimPrefix(call, messageStart), `"index":0`, `"index":1`), f.stop("tool_use"))
	}
}

func TestAnotherModelGetsTheToolResultsAndNothingOfTheFirstProvider(t *testing.T) {
	inEachFormat(t, func(r *rig, first format) {
		r.open().check(r.play(thinkingCall(first, "echo ran >> log; echo $((6 * 7))-result"), scripted.Say("It is done.")).err)
		r.ask("say nothing", scripted.Say(""))
		must.Equal(r, "whether the reasoning went back to its own provider", strings.Count(r.lastBody(), "PRIVATE") > 2, true)
		original := r.cache
		for _, next := range []format{completions, responses, anthropic} {
			r.cache = original
			r.change(next, "other").open().succeeds(fine)
			// What was carried once is resumed, and carried again, like any other log.
			r.config.Carried = nil
			r.resume()
			r.succeeds(fine)
			for _, again := range []bool{false, true} {
				if again {
					r.change(first, "third").open().succeeds(fine)
				}
				request := r.lastRequest()
				must.Contain(r, strings.Join(request.Texts(scripted.Tool), ""), "42-result")
				must.Contain(r, r.lastBody(), "It is done.", "echo ran", "is history")
				equal(r, strings.Count(r.lastBody(), `"h00000001"`), 2)
				r.lacks(r.lastBody(), "PRIVATE")
			}
		}
		equal(r, r.read("log"), "ran\n")
	})
}

func TestAPatchIsCarriedToAModelWhoseToolsTakeOnlyObjects(t *testing.T) {
	t.Parallel()
	r := responses.prepare(t)
	r.model.ID = "gpt-5.4"
	patch := quote("*** Begin Patch\n*** Add File: made.txt\n+patched\n*** End Patch\n")
	call := stream(responseStart, item(0, `"type":"custom_tool_call","id":"ctc_1","call_id":"call_1","name":"apply_patch","input":`+patch), responses.stop(""))
	r.open().check(r.play(call, scripted.Say("done")).err)
	equal(r, r.read("made.txt"), "patched\n")
	r.change(anthropic, "claude-sonnet-4.5").open().succeeds(fine)
	r.contains(r.lastBody(), `"input":{"input":`+patch)
	equal(r, len(r.lastRequest().Texts(scripted.Tool)), 1)
}

func TestASummaryIsCarriedInPlaceOfWhatItCovers(t *testing.T) {
	t.Parallel()
	r := start(t)
	var refused atomic.Int32
	r.shell("echo $((6 * 7))-old")
	for refused.Load() == 0 {
		r.succeeds(cramped(60_000, scripted.Fail(http.StatusBadRequest, "the request exceeds the available context size"), &refused, scripted.Always(words(3000))))
	}
	r.try("run it", &guard{}, scripted.Sequence(scripted.Bash("echo $((6 * 7))-new"), scripted.Say("done")))
	r.change(anthropic, "other").open().succeeds(fine)
	must.Contain(r, r.lastBody(), "summarised by the scripted model", "42-new")
	r.lacks(r.lastBody(), "42-old")
}

func TestImagesAreCarriedOnlyToAModelThatTakesThem(t *testing.T) {
	t.Parallel()
	r := start(t)
	var file bytes.Buffer
	r.check(png.Encode(&file, image.NewGray(image.Rect(0, 0, 8, 8))))
	r.write("p.png", file.String())
	r.server.SetScript(fine)
	must.Value(r.session.Send(t.Context(), "look", &guard{tb: t}, wire.AttachedFile{MediaType: "image/png", Bytes: file.Bytes()}))(t)
	r.check(r.play(scripted.View(r.path("p.png")), scripted.Say("seen")).err)
	original := r.cache
	for vision, images := range map[bool]int{true: 2, false: 0} {
		r.cache, r.model.Options.Vision = original, &vision
		r.change(anthropic, "other").open().succeeds(fine)
		equal(r, strings.Count(r.lastBody(), "iVBORw0KGgo"), images)
	}
}

func TestALogThatTheNextModelCannotHoldIsRejected(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.ask("talk", words(8000))
	r.model.MaxPromptTokens = 10_000
	if err := r.change(completions, "small").tryOpen(); !errors.Is(err, native.ErrLogRejected) {
		t.Fatal(err)
	}
}

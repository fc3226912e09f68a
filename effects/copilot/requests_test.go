package copilot_test

import (
	"bytes"
	"image"
	"image/png"
	"net/http"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestRequestsKeepToTheirWireFormat(t *testing.T) {
	inEachFormat(t, func(r *rig, _ format) {
		for _, name := range []string{"gemini-3-pro-preview", "my-deployment"} {
			r.model.ID, r.model.Options.MaxOutputTokens = name, 31_000
			r.open().stillWorks()
			r.lacks(r.lastBody(), `"validated"`)
			r.lacks(r.lastBody(), `"temperature":0`)
			r.contains(r.lastBody(), `tokens":31000`)
		}
	})
}

func TestAFamilyChoosesTheToolsAndKeepsTheName(t *testing.T) {
	t.Parallel()
	r := prepare(t, scripted.Options{})
	r.model.ID, r.model.Options = "my-deployment", wire.ModelOptions{Family: "gpt-5.4", MaxOutputTokens: 500}
	r.open().stillWorks()
	equal(t, r.lastRequest().Model, "my-deployment")
	r.contains(strings.Join(r.lastRequest().Tools, " "), "apply_patch")
	r.contains(r.lastBody(), `"max_completion_tokens":500`)
}

func TestAParameterThatTheServerRefusesIsLeftOut(t *testing.T) {
	t.Parallel()
	r := prepare(t, scripted.Options{})
	r.model.ID, r.model.Options.MaxOutputTokens = "gpt-4o", 500
	r.open().goesOn(refusing(`"top_p"`, scripted.Fail(http.StatusBadRequest, "Unsupported parameter: 'top_p'"),
		refusing(`"max_tokens"`, scripted.Fail(http.StatusBadRequest, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."), fine)))
	r.contains(r.lastBody(), `"max_completion_tokens":500`)

	r.model.Provider.BaseURL += "/another"
	r.resume()
	r.stillWorks()
	r.contains(r.lastBody(), `"top_p"`)
}

func TestRolesAlternateForATemplateThatNeedsIt(t *testing.T) {
	t.Parallel()
	r := start(t)
	strict := func(q *scripted.Request) scripted.Reply {
		for i, m := range q.Messages[1:] {
			if before := q.Messages[i].Role; m.Role == scripted.User && (before == scripted.User || before == scripted.Tool) {
				return scripted.Fail(http.StatusInternalServerError, "Conversation roles must alternate user/assistant/user/assistant/...")
			}
		}
		return fine(q)
	}
	r.fails(r.play(scripted.Bash("true"), scripted.Fail(http.StatusUnauthorized, "")).err, wire.CodeModelRequestFailed, "401")
	r.goesOn(strict)
}

func TestAViewedImageReachesAModelThatSees(t *testing.T) {
	inEachFormat(t, func(r *rig, _ format) {
		const pngInBase64 = "iVBORw0KGgo"
		var file bytes.Buffer
		r.check(png.Encode(&file, image.NewGray(image.Rect(0, 0, 8, 8))))
		r.write("p.png", file.String())
		view := scripted.View(r.path("p.png"))

		r.check(r.open().play(view).err)
		r.contains(r.lastBody(), pngInBase64)
		busy := scripted.Fail(http.StatusTooManyRequests, "rate limit reached on images per minute")
		busy.Header = map[string]string{"Retry-After": "0"}
		r.check(r.play(busy).err)
		r.contains(r.lastBody(), pngInBase64)
		r.goesOn(refusing(pngInBase64, scripted.Fail(http.StatusInternalServerError, "image input is not supported"), fine))

		r.config.Log, r.model.Options.Vision = nil, new(false)
		r.check(r.open().play(view).err)
		r.lacks(r.lastBody(), pngInBase64)
	})
}

func TestASecretHeaderIsSentAndNeverShown(t *testing.T) {
	t.Parallel()
	const token, cookie = "gateway-token-0123456789", "cookie-0123456789"
	r := prepare(t, scripted.Options{})
	r.model.Options.SecretHeaders = map[string]wire.Secret{"X-Gateway": "Bearer " + token, "Cookie": "a=" + cookie + "; b=2"}
	r.fails(r.open().play(scripted.Fail(http.StatusUnauthorized, token+" or "+cookie)).err, wire.CodeModelRequestFailed, "[redacted] or [redacted]")
	equal(t, r.lastRequest().Header.Get("X-Gateway"), "Bearer "+token)
	r.lacks(r.ask("echo", scripted.Say(token)).Answer+string(r.cache), token)
}

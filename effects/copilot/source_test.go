package copilot_test

import (
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestEverySourceRunsToolsMetersAndResumes(t *testing.T) {
	for name, c := range map[string]struct {
		provider             wire.Provider
		model                string
		whole                bool
		target, keyIn, extra string
	}{
		"openai completions":    {provider: wire.Provider{Type: "openai", WireAPI: "completions", BaseURL: "/v1/"}, target: "/v1/chat/completions", keyIn: "Authorization"},
		"completions in one go": {provider: wire.Provider{Type: "openai", WireAPI: "completions"}, whole: true, target: "/chat/completions", keyIn: "Authorization"},
		"openai responses":      {provider: wire.Provider{Type: "openai", BaseURL: "/v1"}, model: "gpt-5.4", target: "/v1/responses", keyIn: "Authorization"},
		"azure responses":       {provider: wire.Provider{Type: "azure"}, target: "/openai/v1/responses", keyIn: "Api-Key"},
		"azure deployment": {
			provider: wire.Provider{Type: "azure", WireAPI: "completions", AzureAPIVersion: "2024-10-21"},
			target:   "/openai/deployments/scripted/chat/completions?api-version=2024-10-21", keyIn: "Api-Key",
		},
		"anthropic": {
			provider: wire.Provider{Type: "anthropic", Headers: map[string]string{"X-Team": "blue"}},
			model:    "claude-sonnet-4.5", target: "/v1/messages", keyIn: "X-Api-Key", extra: "blue",
		},
		"responses in one go": {provider: wire.Provider{Type: "openai"}, whole: true, target: "/responses", keyIn: "Authorization"},
		"anthropic in one go": {provider: wire.Provider{Type: "anthropic", BaseURL: "/v1"}, whole: true, target: "/v1/messages", keyIn: "X-Api-Key"},
		"hosted":              {target: "/chat/completions", keyIn: "Authorization"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := prepare(t, scripted.Options{IgnoreStream: c.whole, Hosted: c.provider.Type == ""})
			if c.provider.Type != "" {
				c.provider.BaseURL = r.server.URL() + c.provider.BaseURL
				r.model.Provider = &c.provider
			}
			if c.model != "" {
				r.model.ID = c.model
			}
			r.open()
			equal(t, r.server.Count(), 0)

			usage := scripted.Usage{Input: 900, Output: 70, CacheRead: 300, NanoAIU: 5}
			o := r.ask("greet", scripted.Bash("echo hi > greeting"), scripted.Reply{Text: "héllo <wörld>", ChunkRunes: 2, Usage: &usage})
			equal(t, o.Answer, "héllo <wörld>")
			equal(t, string(o.text), o.Answer)
			equal(t, r.read("greeting"), "hi\n")
			equal(t, o.admitted, 2)
			equal(t, len(o.usage), 2)
			equal(t, total(o.usage), r.server.Total())
			equal(t, len(map[wire.UUID]bool{{}: true, o.MessageID: true, o.StartEventID: true, o.EndEventID: true, o.ReceiptEventID: true}), 5)

			request := r.lastRequest()
			equal(t, request.Target, c.target)
			r.contains(request.Header.Get(c.keyIn), dummyKey)
			equal(t, request.Header.Get("X-Team"), c.extra)
			r.lacks(r.shell(findKey), "FOUND")

			cursor := r.session.Cursor()
			r.resume()
			equal(t, r.session.Cursor(), cursor)
			r.stillWorks()
			r.contains(strings.Join(r.lastRequest().Texts(scripted.Assistant), "\n"), o.Answer)
			r.lacks(string(r.cache), dummyKey)
		})
	}
}

// findKey looks for the key wherever the session's runtime could have left it.
// The pattern is split so that the command does not find itself.
const findKey = `key="ghu_dum""my"; { env; cat /proc/$PPID/environ /proc/$PPID/cmdline; } 2>&1 | grep -aq "$key" && echo FOUND
grep -raqs "$key" "$COPILOT_HOME" "$HOME" "$TMPDIR" . && echo FOUND; true`

func TestHostedFactsComeFromTheCatalog(t *testing.T) {
	t.Parallel()
	r := prepare(t, scripted.Options{Hosted: true, Catalog: []scripted.CatalogEntry{
		{ID: scripted.Name, MaxPromptTokens: 64_000, Multiplier: 0.33, Efforts: []string{"low", "high"}},
		{ID: "forbidden", MaxPromptTokens: 64_000, Disabled: true},
	}})
	r.model.MaxPromptTokens, r.model.Effort = 100_000, wire.EffortHigh
	good := r.model

	r.model.ID = "absent"
	r.fails(r.tryOpen(), wire.CodeSDKModelUnavailable, "absent")
	r.model.ID = "forbidden"
	r.fails(r.tryOpen(), wire.CodeSDKModelUnavailable, "policy")
	r.model = good
	r.model.Effort = wire.EffortXHigh
	r.fails(r.tryOpen(), wire.CodeReasoningEffortUnsupported, "xhigh")
	r.model = good
	r.model.Credential = func() wire.Secret { return "ghu_wrong" }
	r.fails(r.tryOpen(), wire.CodeCopilotAccessTokenInvalid, "401")

	r.model = good
	facts := r.open().session.Facts()
	equal(t, facts.MaxPromptTokens, 64_000)
	equal(t, facts.Multiplier.String(), "0.33")
	equal(t, facts.CatalogHash.Valid(), true)
	r.stillWorks()
	r.contains(string(r.lastRequest().Body), `"reasoning_effort":"high"`)
	equal(t, r.lastRequest().Header.Get("Copilot-Integration-Id"), "copilot-sdk")

	// The shim is on loopback, where a tool can reach it, but not with its secret.
	r.contains(r.shell(`exec 3<>/dev/tcp/127.0.0.1/${COPILOT_DEBUG_GITHUB_API_URL##*:}
printf 'GET /copilot_internal/user HTTP/1.0\r\n\r\n' >&3; head -1 <&3`), "401")
}

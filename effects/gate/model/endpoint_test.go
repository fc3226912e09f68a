package model

import (
	"cmp"
	"net/http"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestOnlyTheBoundEndpointIsServed(t *testing.T) {
	// Each line has the provider's type, the path of its URL, its API, its version, and the target.
	const table = `
openai     /v1/                                   completions -          /v1/chat/completions
openai     -                                      responses   -          /responses
openai     /v1?team=a%20b                         completions -          /v1/chat/completions?team=a%20b
openai     /a%2Fb/v1/chat/completions             responses   -          /a%2Fb/v1/chat/completions
anthropic  -                                      -           -          /v1/messages
anthropic  /anthropic/v1?beta=true                -           -          /anthropic/v1/messages?beta=true
anthropic  /anthropic/v1/messages                 -           -          /anthropic/v1/messages
azure      /                                      responses   -          /openai/v1/responses
azure      /openai                                completions -          /openai/v1/chat/completions
azure      /openai/v1/                            completions -          /openai/v1/chat/completions
azure      /openai/v1/responses?api-version=v1    completions -          /openai/v1/responses?api-version=v1
azure      /                                      responses   preview    /openai/v1/responses?api-version=preview
azure      /                                      completions 2024-10-21 /openai/deployments/m/chat/completions?api-version=2024-10-21
azure      /?api-version=1                        completions 2          /openai/deployments/m/chat/completions?api-version=1
azure      /openai/                               responses   2025-04-01 /openai/responses?api-version=2025-04-01
azure      /openai/responses?api-version=1        completions -          /openai/responses?api-version=1
azure      /openai/deployments/d                  completions 1          /openai/deployments/d/chat/completions?api-version=1
azure      /openai/deployments/d                  completions -          /openai/deployments/d/chat/completions?api-version=2024-10-21
azure      /openai/deployments/d                  responses   1          /openai/responses?api-version=1
azure      /openai/deployments/d/chat/completions?api-version=1 responses - /openai/deployments/d/chat/completions?api-version=1
azure      /models?api-version=1                  completions -          /models/chat/completions?api-version=1
azure      /api/projects/p                        responses   -          /api/projects/p/openai/v1/responses`
	for line := range strings.Lines(strings.TrimSpace(table)) {
		row := strings.Fields(strings.ReplaceAll(line, " - ", " \x00 "))
		field := func(i int) string { return strings.Trim(row[i], "\x00") }
		s := must.Get(resolveProvider(gated.Model{Provider: &wire.Provider{
			Type: wire.ProviderType(field(0)), BaseURL: "https://models.invalid" + field(1), WireAPI: wire.ProviderAPI(field(2)), AzureAPIVersion: field(3),
		}}))
		s.profile.ID = "m"
		told := s.profile.Provider
		d := cmp.Or(map[wire.ProviderType]*dialect{wire.ProviderAnthropic: anthropic}[told.Type], map[wire.ProviderAPI]*dialect{wire.APIResponses: responses}[told.WireAPI], completions)
		if got := s.request(http.Header{}, d, nil, "key").URL; got.Host != "models.invalid" || got.RequestURI() != field(4) {
			t.Errorf("%s: got %s", line, got)
		}
		if strings.Contains(told.BaseURL, "?") {
			t.Errorf("%s: the runtime is told the query", line)
		}
	}
}

func TestResponsesIsTheDefaultForModelsThatNeedIt(t *testing.T) {
	for want, models := range map[wire.ProviderAPI]string{
		wire.APIResponses:   "gpt-5.4 GPT-5.5-mini gpt-5.10 gpt-6 gpt-5-codex gpt-5.1-codex-max gpt-5-pro o3-pro codex-mini-latest",
		wire.APICompletions: "gpt-5 gpt-5.2 gpt-4.1 gpt-35-turbo o3 gpt-oss-120b openai/gpt-5.4 llama3",
	} {
		for model := range strings.FieldsSeq(models) {
			if got := DefaultAPI(wire.Provider{Type: wire.ProviderOpenAI, BaseURL: "https://models.invalid/v1"}, model); got != want {
				t.Errorf("%s: got %s", model, got)
			}
		}
	}
	if got := DefaultAPI(wire.Provider{Type: wire.ProviderAzure, AzureAPIVersion: "2024-10-21"}, "gpt-5.4"); got != wire.APICompletions {
		t.Errorf("an API version from before Responses: got %s", got)
	}
}

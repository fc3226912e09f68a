package copilot

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// placeholderKey is what the runtime takes for the key. With none at all, it asks
// the machine's metadata service for an Azure managed identity, outside the gate.
const placeholderKey = "held-by-the-host"

// modelSettings tells the runtime about its model, and gives it no tool and no callback.
func modelSettings(model native.Model, shim *shim) sdk.ResumeSessionConfig {
	settings := sdk.ResumeSessionConfig{
		Model: model.ID, ReasoningEffort: string(model.Effort),
		AvailableTools: []string{}, EnableConfigDiscovery: new(false), AllowTranscriptRecovery: new(false),
	}
	if model.Hosted != nil {
		settings.GitHubToken = shim.offer(model.Hosted)
		settings.Capi = &sdk.CapiSessionOptions{EnableWebSocketResponses: new(false)}
		return settings
	}
	provider := model.Provider
	settings.Provider = &sdk.ProviderConfig{Type: string(provider.Type), BaseURL: provider.BaseURL, APIKey: placeholderKey, MaxOutputTokens: model.MaxOutputTokens}
	if model.Family != "" {
		settings.Provider.ModelID, settings.Provider.WireModel = model.Family, model.ID
	}
	if provider.Type == wire.ProviderAnthropic {
		// The runtime adds the version, which people write too.
		settings.Provider.BaseURL = strings.TrimSuffix(provider.BaseURL, "/v1")
	} else {
		settings.Provider.WireAPI = string(provider.WireAPI)
	}
	if provider.AzureAPIVersion != "" {
		settings.Provider.Azure = &sdk.AzureProviderOptions{APIVersion: provider.AzureAPIVersion}
	}
	return settings
}

func capabilities(model native.Model) *rpc.ModelCapabilitiesOverride {
	override := &rpc.ModelCapabilitiesOverride{}
	if model.Vision != nil {
		override.Supports = &rpc.ModelCapabilitiesOverrideSupports{Vision: model.Vision}
	}
	if model.MaxPromptTokens > 0 {
		override.Limits = &rpc.ModelCapabilitiesOverrideLimits{MaxPromptTokens: new(int64(model.MaxPromptTokens))}
	}
	return override
}

// serve hands a model request to the running turn. The runtime's reads are answered here.
func (s *session) serve(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodPost || request.Body == nil {
		if s.model.Hosted != nil && request.URL.Path == "/models" {
			return jsonResponse(http.StatusOK, s.model.Hosted.Catalog), nil
		}
		return jsonResponse(http.StatusNotFound, nil), nil
	}
	t, origin := s.turn.Load(), sdk.RequestContextFrom(request)
	if origin.SessionID != s.id || !t.enter() {
		return refusal(), nil
	}
	defer t.leave()
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(t.ctx)
	context.AfterFunc(request.Context(), cancel)
	return t.guard.CallModel(ctx, native.ModelRequest{
		Path: request.URL.Path, Header: request.Header, Body: withShortQuotes(corrected(body)),
		Compacting: origin.InteractionType == "conversation-compaction",
	})
}

// refusal is an answer that the runtime does not retry.
func refusal() *http.Response {
	return jsonResponse(http.StatusPaymentRequired, []byte(`{"error":{"code":"host_denied","message":"no turn is running"}}`))
}

func jsonResponse(status int, body []byte) *http.Response {
	return &http.Response{
		StatusCode: status,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(bytes.NewReader(body)),
	}
}

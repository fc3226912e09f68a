package model

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	accountPath     = "/copilot_internal/user"
	maxCatalogBytes = 4 << 20
	// hostedBudget bounds reading the account and the catalog.
	hostedBudget = 30 * time.Second
	// integrationID is how the runtime names itself to Copilot. The catalog depends on it.
	integrationID = "copilot-sdk"
)

type account struct {
	Login     string `json:"login"`
	Plan      string `json:"copilot_plan"`
	Endpoints struct {
		API string `json:"api"`
	} `json:"endpoints"`
}

type catalog struct {
	Data []jsontext.Value `json:"data"`
}

type catalogEntry struct {
	ID     string `json:"id"`
	Policy struct {
		State string `json:"state"`
	} `json:"policy"`
	Billing struct {
		Multiplier *wire.Decimal `json:"multiplier"`
	} `json:"billing"`
	Capabilities struct {
		Limits struct {
			Prompt  int `json:"max_prompt_tokens"`
			Context int `json:"max_context_window_tokens"`
		} `json:"limits"`
		Supports struct {
			Efforts []string `json:"reasoning_effort"`
			Vision  bool     `json:"vision"`
		} `json:"supports"`
	} `json:"capabilities"`
}

// resolveHosted reads the account and the catalog with the real token.
func resolveHosted(ctx context.Context, outbound http.RoundTripper, gitHubAPI string, model gated.Model) (*source, error) {
	ctx, cancel := context.WithTimeout(ctx, hostedBudget)
	defer cancel()
	if _, err := parseEndpoint(gitHubAPI, false); err != nil {
		return nil, err
	}
	var user account
	if err := readHosted(ctx, outbound, gitHubAPI, accountPath, model.Credential(), &user); err != nil {
		return nil, err
	}
	endpoint, err := parseEndpoint(user.Endpoints.API, false)
	if err != nil {
		return nil, err
	}
	var all catalog
	if err := readHosted(ctx, outbound, endpoint.base(), "/models", model.Credential(), &all); err != nil {
		return nil, err
	}
	for _, raw := range all.Data {
		var entry catalogEntry
		if json.Unmarshal(raw, &entry) != nil || entry.ID != model.ID {
			continue
		}
		facts, err := entry.facts(model)
		if err != nil {
			return nil, err
		}
		if err := raw.Canonicalize(); err != nil {
			return nil, wire.Errorf(wire.CodeSDKModelUnavailable, "the catalog entry of %q: %w", model.ID, err)
		}
		facts.CatalogHash = wire.HashBytes(raw)
		hosted := &native.Hosted{Login: user.Login, Plan: user.Plan, Catalog: fmt.Appendf(nil, `{"data":[%s]}`, raw)}
		return &source{endpoint: endpoint, facts: facts, profile: native.Model{Hosted: hosted}}, nil
	}
	return nil, wire.Errorf(wire.CodeSDKModelUnavailable, "the Copilot catalog has no model %q", model.ID)
}

func (e catalogEntry) facts(model gated.Model) (gated.Facts, error) {
	facts := gated.Facts{Multiplier: e.Billing.Multiplier, NoVision: !e.Capabilities.Supports.Vision}
	if e.Policy.State != "" && e.Policy.State != "enabled" {
		return facts, wire.Errorf(wire.CodeSDKModelUnavailable, "the account's policy for the model %q is %q", e.ID, e.Policy.State)
	}
	if efforts := e.Capabilities.Supports.Efforts; model.Effort != "" && !slices.Contains(efforts, string(model.Effort)) {
		return facts, wire.Errorf(wire.CodeReasoningEffortUnsupported, "the model %q supports the efforts %q, not %q", e.ID, efforts, model.Effort)
	}
	if model.MaxPromptTokens > 0 {
		limit := cmp.Or(e.Capabilities.Limits.Prompt, e.Capabilities.Limits.Context)
		if limit <= 0 {
			return facts, wire.Errorf(wire.CodeModelPromptCapacityUnavailable, "the catalog gives no capacity for the model %q", e.ID)
		}
		facts.MaxPromptTokens = min(limit, model.MaxPromptTokens)
	}
	return facts, nil
}

func readHosted[T any](ctx context.Context, outbound http.RoundTripper, base, path string, token wire.Secret, into *T) error {
	address := strings.TrimRight(base, "/") + path
	fail := func(code wire.Code, cause string) error {
		return wire.Errorf(code, "read %s: %s", address, head(redactor{token.Reveal()}.text(cause), detailBytes))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return fail(wire.CodeModelRequestFailed, err.Error())
	}
	request.Header.Set("Authorization", "Bearer "+token.Reveal())
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Copilot-Integration-Id", integrationID)
	response, err := outbound.RoundTrip(request)
	if err != nil {
		return fail(wire.CodeModelRequestFailed, "Copilot is unreachable: "+err.Error())
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	body, err := io.ReadAll(io.LimitReader(response.Body, maxCatalogBytes))
	if status := response.StatusCode; status != http.StatusOK {
		code := wire.CodeModelRequestFailed
		if status == http.StatusUnauthorized || status == http.StatusForbidden {
			code = wire.CodeCopilotAccessTokenInvalid
		}
		return fail(code, fmt.Sprintf("status %d: %s", status, providerMessage(body)))
	}
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return fail(wire.CodeModelRequestFailed, err.Error())
	}
	return nil
}

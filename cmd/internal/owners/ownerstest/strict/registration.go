package strict

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"
)

// The records of RuntimeCredentialContracts.cs, RuntimeModelBindingPin.cs and SdkUsageContracts.cs.
// Here and in the other files, members stand in upstream's order, which the hashes cover.
type (
	registration struct {
		RuntimeInstanceID uuid.UUID `json:"runtimeInstanceId"`
		Revision          int64     `json:"revision"`
		Binding           binding   `json:"binding"`
		State             string    `json:"state" enum:"active,revoked"`
		ExpiresAt         time.Time `json:"expiresAt"`
	}
	binding struct {
		ActorIssuer string `json:"actorIssuer"`
		ActorID     string `json:"actorId"`
		TenantID    string `json:"tenantId"`
		identity
		AgentID                      string    `json:"agentId"`
		TurnID                       string    `json:"turnId"`
		ProjectRevision              int64     `json:"projectRevision"`
		ProjectConfigurationRevision int64     `json:"projectConfigurationRevision"`
		PlatformRuntimeRevision      int64     `json:"platformRuntimeRevision"`
		ContextRevision              string    `json:"contextRevision"`
		AcceptedSelectionHash        string    `json:"acceptedSelectionHash"`
		ExecutionFence               int64     `json:"executionFence"`
		EnvironmentID                string    `json:"environmentId"`
		PlacementUID                 string    `json:"placementUid"`
		PlacementGeneration          int64     `json:"placementGeneration"`
		ProfileID                    string    `json:"profileId"`
		ConfigureEndpoint            string    `json:"configureEndpoint"`
		ObservationEndpoint          string    `json:"observationEndpoint"`
		WorkflowStepID               string    `json:"workflowStepId,omitzero"`
		CurrentFencingGeneration     int64     `json:"environmentCurrentFencingGeneration"`
		ProviderFencingGeneration    int64     `json:"environmentProviderFencingGeneration"`
		ModelSelectionReference      string    `json:"modelSelectionReference,omitzero"`
		ModelCredentialReference     secretRef `json:"modelCredentialReference,omitzero"`
		ModelSourceMode              string    `json:"modelSourceMode,omitzero" enum:"hostedCopilot,byok"`
		ReasoningEffort              string    `json:"reasoningEffort"`
		ModelBindingPin              pin       `json:"modelBindingPin,omitzero"`
		ModelConnectionID            uuid.UUID `json:"modelConnectionId,omitzero"`
		ModelConnectionScope         string    `json:"modelConnectionScope,omitzero" enum:"platform,tenant,project"`
		MaxModelTurns                int64     `json:"maxModelTurns,omitzero"`
		MaxToolCalls                 int64     `json:"maxToolCalls,omitzero"`
		MaxPromptTokens              int64     `json:"maxPromptTokens,omitzero"`
		MaxRevisionAttempts          *int64    `json:"maxRevisionAttempts,omitzero"`
		CopilotSoftCreditLimit       raw       `json:"copilotSoftCreditLimit,omitzero"`
		CopilotHardCreditLimit       raw       `json:"copilotHardCreditLimit,omitzero"`
		PlacementProviderID          string    `json:"placementProviderId,omitzero"`
		LifecycleGeneration          int64     `json:"environmentLifecycleGeneration,omitzero"`
		LeaseRevision                int64     `json:"environmentLeaseRevision,omitzero"`
		Image                        image     `json:"image,omitzero"`
		ResumeOperationID            uuid.UUID `json:"resumeOperationId,omitzero"`
		ResumeAttemptID              uuid.UUID `json:"resumeAttemptId,omitzero"`
	}
	identity struct {
		ProjectID string `json:"projectId"`
		RunID     string `json:"runId"`
		SessionID string `json:"sessionId"`
	}
	secretRef struct {
		ID      string `json:"id"`
		Version string `json:"version"`
	}
	image struct {
		Digest              string `json:"digest"`
		Platform            string `json:"platform"`
		CompressedPullBytes int64  `json:"compressedPullBytes"`
	}
	pin struct {
		version
		ModelSelectionReference string `json:"modelSelectionReference"`
		ModelID                 string `json:"modelId"`
		SourceMode              string `json:"sourceMode" enum:"hostedCopilot,byok"`
		ConfigurationRevision   string `json:"configurationRevision"`
		ConfigurationHash       string `json:"configurationHash"`
		ReasoningEffort         string `json:"reasoningEffort"`
		ProviderType            string `json:"providerType,omitzero"`
	}
	facts struct {
		RuntimeInstanceID       uuid.UUID `json:"runtimeInstanceId"`
		SDKSessionID            string    `json:"sdkSessionId"`
		SDKVersion              string    `json:"sdkVersion"`
		RuntimeVersion          string    `json:"runtimeVersion"`
		ModelSelectionReference string    `json:"modelSelectionReference"`
		ModelID                 string    `json:"modelId"`
		CatalogHash             string    `json:"catalogHash"`
		ModelMultiplier         *raw      `json:"modelMultiplier"`
		SourceMode              string    `json:"sourceMode"`
		MeterSource             string    `json:"meterSource"`
		AcceptedSelectionHash   string    `json:"acceptedSelectionHash"`
		RegistrationRevision    int64     `json:"registrationRevision"`
		selection
		BYOKProvider byokProvider `json:"byokProvider,omitzero"`
	}
	// selection is the members that a source shares with the material that it writes.
	selection struct {
		MaxPromptTokens int64  `json:"maxPromptTokens,omitzero"`
		ReasoningEffort string `json:"reasoningEffort"`
		Pin             pin    `json:"modelBindingPin,omitzero"`
		ResolvedPin     pin    `json:"resolvedModelBindingPin,omitzero"`
	}
	byokProvider struct {
		Type              string `json:"type"`
		DeploymentID      string `json:"deploymentId"`
		ConfigurationHash string `json:"configurationHash"`
	}
	version struct {
		ContractVersion int64 `json:"contractVersion"`
	}
	// instance is how many records name a registration.
	instance struct {
		RuntimeInstanceID    uuid.UUID `json:"runtimeInstanceId"`
		RegistrationRevision int64     `json:"registrationRevision"`
	}
)

var v1 = version{1}

func (r registration) instance() instance { return instance{r.RuntimeInstanceID, r.Revision} }

// hash is RuntimeContractValidation.cs RegistrationHash.
func (r registration) hash() string { return hash(encode(defaults, r)) }

// nativeSession is RuntimeContractValidation.cs NativeSessionId.
func (b binding) nativeSession() string {
	return "agentweaver-session-" + hash(strings.Join([]string{b.TenantID, b.ProjectID, b.RunID, b.SessionID}, "\x00"))
}

func (f facts) hosted() bool { return f.SourceMode == "hosted-copilot" }

// hash is RuntimeUsageSourceReceipt.cs HashSource.
func (f facts) hash(r registration) string {
	return hash(`{"registration":` + encode(web, r) + `,"source":` + encode(web, f) + `}`)
}

func (f facts) validate(r registration) error {
	b := r.Binding
	mode, meter, provider := "hosted-copilot", "copilot.nano_aiu", byokProvider{}
	if b.ModelSourceMode == "byok" {
		mode, meter, provider = "byok", "byok.tokens", byokProvider{b.ModelBindingPin.ProviderType, f.ModelID, b.ModelBindingPin.ConfigurationHash}
	}
	word := func(s string) bool { return isText(s, 512, "") && len(strings.Fields("-"+s+"-")) == 1 }
	return require("RuntimeUsageSourceReceipt.cs ValidateSource", "runtime_usage_binding_invalid", holds{
		"the registered instance":  instance{f.RuntimeInstanceID, f.RegistrationRevision} == r.instance(),
		"the derived session ID":   f.SDKSessionID == b.nativeSession(),
		"the accepted selection":   f.ModelSelectionReference == b.ModelSelectionReference && f.AcceptedSelectionHash == b.AcceptedSelectionHash,
		"the pinned model":         f.ModelID == b.ModelBindingPin.ModelID && f.ReasoningEffort == b.ReasoningEffort,
		"both pins":                f.Pin == b.ModelBindingPin && f.ResolvedPin == b.ModelBindingPin,
		"the binding's source":     f.SourceMode == mode && f.MeterSource == meter && f.BYOKProvider == provider,
		"no multiplier for BYOK":   f.hosted() || f.ModelMultiplier == nil,
		"a capacity within limits": f.MaxPromptTokens <= b.MaxPromptTokens && f.MaxPromptTokens >= min(b.MaxPromptTokens, 1),
		"a catalog hash":           areHashes(f.CatalogHash),
		"versions without a space": word(f.SDKVersion) && word(f.RuntimeVersion),
	})
}

func (u *Upstream) readRegistration(c *call) (string, error) {
	r, err := fetch[registration](c)
	return encode(web, r), err
}

// Model is the one row of AgentHost:ModelBindings, which the owners and the host are both given.
type Model struct {
	Reference, ID string
	// Provider is "" for hosted Copilot.
	Provider, BaseURL, WireAPI string
}

// requirePinned compares a pin with the hash that the constructor in RuntimeModelBindingsResolver.cs makes.
func (m Model) requirePinned(p pin) error {
	type provider struct {
		Type            string  `json:"type"`
		BaseURL         string  `json:"baseUrl"`
		WireAPI         string  `json:"wireApi"`
		AzureAPIVersion *string `json:"azureApiVersion"`
		Headers         []raw   `json:"headers"`
	}
	type row struct {
		Reference  string    `json:"reference"`
		ModelID    string    `json:"modelId"`
		SourceMode string    `json:"sourceMode" enum:"hostedCopilot,byok"`
		Enabled    bool      `json:"enabled"`
		Provider   *provider `json:"provider"`
	}
	only := row{m.Reference, m.ID, "hostedCopilot", true, nil}
	if m.Provider != "" {
		absolute, err := url.Parse(m.BaseURL)
		if err != nil {
			return err
		}
		absolute.Host, absolute.Path = strings.ToLower(absolute.Host), cmp.Or(absolute.Path, "/")
		only.SourceMode, only.Provider = "byok", &provider{Type: m.Provider, BaseURL: absolute.String(), WireAPI: m.WireAPI}
	}
	return require("RuntimeModelBindingsResolver.cs Resolve", "runtime_model_binding_pin_mismatch", holds{
		"the hash of the model table": p.ConfigurationHash == hash(encode(defaults, []row{only})),
	})
}

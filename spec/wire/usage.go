package wire

import (
	"reflect"

	"github.com/go-json-experiment/json/jsontext"
)

// MeterSource names what usage is counted in.
type MeterSource string

// The meter of each model source.
const (
	MeterCopilot MeterSource = "copilot.nano_aiu"
	MeterBYOK    MeterSource = "byok.tokens"
)

// FactsMode is a [SourceMode] as [Facts] spells it.
type FactsMode string

// The model sources.
const (
	FactsHosted FactsMode = "hosted-copilot"
	FactsBYOK   FactsMode = "byok"
)

// Unit is the unit of a quantity of usage or money.
type Unit string

// The units of provider usage, and of Copilot credits.
const (
	UnitNanoAIU Unit = "nano_aiu"
	UnitTokens  Unit = "tokens"
	UnitCredits Unit = "AIC"
)

// SourceRequest registers the native session with Orchestrator. It must precede any write to Events.
type SourceRequest struct {
	Authorization Auth  `json:"authorization"`
	Source        Facts `json:"source"`
}

// SourceReceipt answers a [SourceRequest]. CanonicalPayloadHash is the [SourceHash].
type SourceReceipt struct {
	RuntimeInstanceID    UUID  `json:"runtimeInstanceId"`
	RegistrationRevision int64 `json:"registrationRevision"`
	SourceGrantID        UUID  `json:"sourceGrantId"`
	Source               Facts `json:"source"`
	CanonicalPayloadHash Hash  `json:"canonicalPayloadHash"`
	RecordedAt           Time  `json:"recordedAt"`
}

// Usage is what one model request used. A count that is not known is nil, never zero.
type Usage struct {
	EventID              UUID             `json:"eventId"`
	SDKEventID           UUID             `json:"sdkEventId"`
	SDKSessionID         string           `json:"sdkSessionId"`
	OccurredAt           Time             `json:"occurredAt"`
	ModelID              string           `json:"modelId"`
	InputTokens          *int64           `json:"inputTokens"`
	OutputTokens         *int64           `json:"outputTokens"`
	CacheReadTokens      *int64           `json:"cacheReadTokens"`
	CacheWriteTokens     *int64           `json:"cacheWriteTokens"`
	ReasoningTokens      *int64           `json:"reasoningTokens"`
	TotalNanoAIU         *Decimal         `json:"totalNanoAiu"`
	DurationMilliseconds *Decimal         `json:"durationMilliseconds"`
	A2AMessageID         UUID             `json:"a2AMessageId,omitzero"`
	Accounting           *UsageAccounting `json:"accounting,omitzero"`
}

// UsageAccounting tells how complete a [Usage] is.
type UsageAccounting struct {
	Identity                *UsageIdentity `json:"identity"`
	AICreditsStatus         CreditsStatus  `json:"aiCreditsStatus"`
	AICreditsStatusReported bool           `json:"aiCreditsStatusReported"`
}

// UsageIdentity is the native runtime's own name for a usage record.
type UsageIdentity struct {
	SourceSessionID string `json:"sourceSessionId"`
	Sequence        int64  `json:"sequence"`
	UsageID         string `json:"usageId"`
}

// UsageRequest reports usage to Orchestrator. It can be repeated under its event ID.
type UsageRequest struct {
	Authorization Auth  `json:"authorization"`
	Observation   Usage `json:"observation"`
}

// UsageReceipt is Orchestrator's immutable record of a [Usage]. CanonicalPayloadHash is the [UsageHash].
type UsageReceipt struct {
	ContractVersion      int          `json:"contractVersion"`
	ReceiptID            UUID         `json:"receiptId"`
	Registration         Registration `json:"registration"`
	Usage                Submission   `json:"usage"`
	CanonicalPayloadHash Hash         `json:"canonicalPayloadHash"`
	RecordedAt           Time         `json:"recordedAt"`
}

// Submission is a [Usage] in the form that Events accounts for.
type Submission struct {
	EventID       UUID             `json:"eventId"`
	OccurredAt    Time             `json:"occurredAt"`
	Attribution   Attribution      `json:"attribution"`
	ModelBinding  UsageModel       `json:"modelBinding"`
	Measurement   Measurement      `json:"measurement"`
	SDKSource     Facts            `json:"sdkSource"`
	SDKEventID    UUID             `json:"sdkEventId"`
	A2AMessageID  UUID             `json:"a2AMessageId,omitzero"`
	SDKAccounting *UsageAccounting `json:"sdkAccounting,omitzero"`
	Extra
}

// Submission derives the record that Orchestrator makes of the usage, and that the host expects back.
func (u Usage) Submission(b Binding, source Facts) Submission {
	unit := UnitTokens
	if source.SourceMode == FactsHosted {
		unit = UnitNanoAIU
	}
	return Submission{
		EventID:     u.EventID,
		OccurredAt:  u.OccurredAt,
		Attribution: b.Attribution(),
		ModelBinding: UsageModel{
			ModelReference:    source.ModelSelectionReference,
			ModelID:           u.ModelID,
			MeterSource:       source.MeterSource,
			SelectionRevision: b.ContextRevision,
		},
		Measurement: Measurement{
			InputTokens:          u.InputTokens,
			OutputTokens:         u.OutputTokens,
			CachedTokens:         u.CacheReadTokens,
			ReasoningTokens:      u.ReasoningTokens,
			ProviderUnits:        u.TotalNanoAIU,
			ProviderUnit:         unit,
			DurationMilliseconds: u.DurationMilliseconds,
			CacheWriteTokens:     u.CacheWriteTokens,
		},
		SDKSource:     source,
		SDKEventID:    u.SDKEventID,
		A2AMessageID:  u.A2AMessageID,
		SDKAccounting: u.Accounting,
	}
}

// Attribution names who is charged for usage.
type Attribution struct {
	TenantID  string `json:"tenantId"`
	ProjectID string `json:"projectId"`
	RunID     string `json:"runId"`
	SessionID string `json:"sessionId"`
	AgentID   string `json:"agentId"`
	TurnID    string `json:"turnId"`
	Extra
}

// Equal reports whether both charge the same turn.
func (a Attribution) Equal(other Attribution) bool {
	a.Extra, other.Extra = Extra{}, Extra{}
	return reflect.DeepEqual(&a, &other)
}

// UsageModel names the model that was used.
type UsageModel struct {
	ModelReference    string      `json:"modelReference"`
	ModelID           string      `json:"modelId"`
	MeterSource       MeterSource `json:"meterSource"`
	SelectionRevision string      `json:"selectionRevision"`
	Extra
}

// Measurement holds the quantities of a [Submission].
type Measurement struct {
	InputTokens          *int64   `json:"inputTokens"`
	OutputTokens         *int64   `json:"outputTokens"`
	CachedTokens         *int64   `json:"cachedTokens"`
	ReasoningTokens      *int64   `json:"reasoningTokens"`
	RequestCount         *int64   `json:"requestCount"`
	ProviderUnits        *Decimal `json:"providerUnits"`
	ProviderUnit         Unit     `json:"providerUnit"`
	DurationMilliseconds *Decimal `json:"durationMilliseconds"`
	CacheWriteTokens     *int64   `json:"cacheWriteTokens,omitzero"`
	Extra
}

// UsageAckRequest asks Events to account for a usage receipt, by reference only.
type UsageAckRequest struct {
	ReceiptID UUID `json:"receiptId"`
}

// UsageAck answers a [UsageAckRequest].
type UsageAck struct {
	SourceReceiptID UUID       `json:"sourceReceiptId"`
	Accounting      Accounting `json:"accounting"`
	IsDuplicate     bool       `json:"isDuplicate"`
}

// Accounting is Events' ledger entry for one usage receipt. Unpriced is a valid entry, and is not zero.
type Accounting struct {
	EventID              UUID           `json:"eventId"`
	Attribution          Attribution    `json:"attribution"`
	CanonicalPayloadHash Hash           `json:"canonicalPayloadHash"`
	Disposition          Disposition    `json:"disposition"`
	Amount               *Decimal       `json:"amount"`
	Unit                 *Unit          `json:"unit"`
	UnpricedReason       *string        `json:"unpricedReason"`
	RateCardID           *string        `json:"rateCardId"`
	RateCardVersion      *string        `json:"rateCardVersion"`
	RecordedAt           Time           `json:"recordedAt"`
	DispatchID           UUID           `json:"dispatchId,omitzero"`
	SourceReceiptID      UUID           `json:"sourceReceiptId,omitzero"`
	AccountingCursor     jsontext.Value `json:"accountingCursor,omitzero"`
	Extra
}

// CostSnapshot is the run's spending when a workflow turn completes. Binding is opaque to the host.
type CostSnapshot struct {
	ContractVersion     int               `json:"contractVersion"`
	SourceHash          Hash              `json:"sourceHash"`
	Binding             jsontext.Value    `json:"binding"`
	Quote               Quote             `json:"quote"`
	CopilotTotals       CostTotals        `json:"copilotTotals"`
	DispatchID          UUID              `json:"dispatchId"`
	RepresentedReceipts []RequiredReceipt `json:"representedReceipts"`
}

// Quote is a price, or the reason that there is none.
type Quote struct {
	Amount         *Decimal       `json:"amount"`
	Unit           *Unit          `json:"unit"`
	Disposition    Disposition    `json:"disposition"`
	RateCard       jsontext.Value `json:"rateCard"`
	UnpricedReason *string        `json:"unpricedReason"`
}

// CostTotals sums a run's hosted usage. Agents is opaque to the host.
type CostTotals struct {
	TenantID      string         `json:"tenantId"`
	ProjectID     string         `json:"projectId"`
	RunID         string         `json:"runId"`
	Events        int64          `json:"events"`
	IsFullyPriced bool           `json:"isFullyPriced"`
	Agents        jsontext.Value `json:"agents"`
	Amounts       []CostAmount   `json:"amounts"`
}

// CostAmount is the total for one meter.
type CostAmount struct {
	MeterSource    MeterSource `json:"meterSource"`
	Unit           Unit        `json:"unit"`
	Amount         Decimal     `json:"amount"`
	PricedEvents   int64       `json:"pricedEvents"`
	UnpricedEvents int64       `json:"unpricedEvents"`
}

// PreflightRequest asks Events whether a registered source's usage can be priced.
type PreflightRequest struct {
	ContractVersion int `json:"contractVersion"`
}

// Preflight answers a [PreflightRequest]. Binding is opaque to the host.
type Preflight struct {
	ContractVersion         int            `json:"contractVersion"`
	RuntimeInstanceID       UUID           `json:"runtimeInstanceId"`
	RegistrationRevision    int64          `json:"registrationRevision"`
	ExecutionFence          int64          `json:"executionFence"`
	ModelSelectionReference string         `json:"modelSelectionReference"`
	ModelID                 string         `json:"modelId"`
	MeterSource             MeterSource    `json:"meterSource"`
	AcceptedSelectionHash   Hash           `json:"acceptedSelectionHash"`
	SourceReceiptHash       Hash           `json:"sourceReceiptHash"`
	Binding                 jsontext.Value `json:"binding"`
	IsPriced                bool           `json:"isPriced"`
	UnpricedReason          *string        `json:"unpricedReason"`
}

package wire

import "github.com/go-json-experiment/json/jsontext"

// Outcome is the decision on an action.
type Outcome string

// The values of Outcome.
const (
	OutcomeAllow Outcome = "allow"
	OutcomeDeny  Outcome = "deny"
	OutcomeError Outcome = "error"
)

func (Outcome) values() []Outcome { return []Outcome{OutcomeAllow, OutcomeDeny, OutcomeError} }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (o *Outcome) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, o) }

// CreditsStatus tells how much of a request's cost is known.
type CreditsStatus string

// The values of CreditsStatus.
const (
	CreditsComplete    CreditsStatus = "complete"
	CreditsPartial     CreditsStatus = "partial"
	CreditsUnavailable CreditsStatus = "unavailable"
)

func (CreditsStatus) values() []CreditsStatus {
	return []CreditsStatus{CreditsComplete, CreditsPartial, CreditsUnavailable}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (c *CreditsStatus) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, c) }

// Disposition tells how firm a price is.
type Disposition string

// The values of Disposition.
const (
	DispositionEstimate   Disposition = "estimate"
	DispositionReconciled Disposition = "reconciled"
	DispositionUnpriced   Disposition = "unpriced"
)

func (Disposition) values() []Disposition {
	return []Disposition{DispositionEstimate, DispositionReconciled, DispositionUnpriced}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (d *Disposition) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, d) }

// MaterialKind is the kind of stored material.
type MaterialKind string

// The values of MaterialKind.
const (
	MaterialTurnContent   MaterialKind = "turnContent"
	MaterialSDKCache      MaterialKind = "sdkCache"
	MaterialConfiguration MaterialKind = "runtimeConfiguration"
)

func (MaterialKind) values() []MaterialKind {
	return []MaterialKind{MaterialTurnContent, MaterialSDKCache, "", MaterialConfiguration}
}
func (m MaterialKind) ordinal() int { return ordinalOf(m) }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (m *MaterialKind) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, m) }

// CompletionState tells how far a turn came.
type CompletionState string

// The values of CompletionState.
const (
	CompletionUnknown   CompletionState = "unknown"
	CompletionBegun     CompletionState = "begun"
	CompletionCompleted CompletionState = "completed"
)

func (CompletionState) values() []CompletionState {
	return []CompletionState{CompletionUnknown, CompletionBegun, CompletionCompleted}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (c *CompletionState) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, c) }

// GuardStage is where a [Guard] stopped a message.
type GuardStage string

// GuardHostPreQueue is the only GuardStage.
const GuardHostPreQueue GuardStage = "hostPreQueue"

func (GuardStage) values() []GuardStage { return []GuardStage{GuardHostPreQueue} }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (g *GuardStage) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, g) }

// GuardCode is why a [Guard] stopped a message.
type GuardCode string

// GuardHardLimitZero is the only GuardCode.
const GuardHardLimitZero GuardCode = "hardLimitZero"

func (GuardCode) values() []GuardCode { return []GuardCode{GuardHardLimitZero} }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (g *GuardCode) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, g) }

// DenialStage is where a [CreditDenial] stopped a dispatch.
type DenialStage string

// The values of DenialStage.
const (
	DenialPreparation     DenialStage = "preparation"
	DenialNativeTurnBegin DenialStage = "nativeTurnBegin"
)

func (DenialStage) values() []DenialStage {
	return []DenialStage{DenialPreparation, DenialNativeTurnBegin}
}
func (d DenialStage) ordinal() int { return ordinalOf(d) }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (d *DenialStage) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, d) }

// DenialCode is why a [CreditDenial] stopped a dispatch.
type DenialCode string

// DenialHardLimitReached is the only DenialCode.
const DenialHardLimitReached DenialCode = "hardLimitReached"

func (DenialCode) values() []DenialCode { return []DenialCode{DenialHardLimitReached} }
func (d DenialCode) ordinal() int       { return ordinalOf(d) }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (d *DenialCode) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, d) }

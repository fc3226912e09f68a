package strict

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// The records of RuntimeUsageHttpContracts.cs, SdkUsageContracts.cs and UsageContracts.cs.
type (
	authorized struct {
		Authorization proof `json:"authorization"`
	}
	sourceRequest struct {
		authorized
		Source facts `json:"source"`
	}
	sourceReceipt struct {
		instance
		SourceGrantID uuid.UUID `json:"sourceGrantId"`
		Source        facts     `json:"source"`
		recording
	}
	recording struct {
		CanonicalPayloadHash string    `json:"canonicalPayloadHash"`
		RecordedAt           time.Time `json:"recordedAt"`
	}
	usageRequest struct {
		authorized
		Observation usageObservation `json:"observation"`
	}
	usageObservation struct {
		EventID              uuid.UUID      `json:"eventId"`
		SDKEventID           string         `json:"sdkEventId"`
		SDKSessionID         string         `json:"sdkSessionId"`
		OccurredAt           time.Time      `json:"occurredAt"`
		ModelID              string         `json:"modelId"`
		InputTokens          *int64         `json:"inputTokens"`
		OutputTokens         *int64         `json:"outputTokens"`
		CacheReadTokens      *int64         `json:"cacheReadTokens"`
		CacheWriteTokens     *int64         `json:"cacheWriteTokens"`
		ReasoningTokens      *int64         `json:"reasoningTokens"`
		TotalNanoAIU         *raw           `json:"totalNanoAiu"`
		DurationMilliseconds *raw           `json:"durationMilliseconds"`
		MessageID            *uuid.UUID     `json:"a2AMessageId,omitzero"`
		Accounting           *sdkAccounting `json:"accounting,omitzero"`
	}
	sdkAccounting struct {
		Identity *struct {
			SourceSessionID string `json:"sourceSessionId"`
			Sequence        int64  `json:"sequence"`
			UsageID         string `json:"usageId"`
		} `json:"identity"`
		Status   string `json:"aiCreditsStatus" enum:"complete,partial,unavailable"`
		Reported bool   `json:"aiCreditsStatusReported"`
	}
	submission struct {
		EventID       uuid.UUID      `json:"eventId"`
		OccurredAt    time.Time      `json:"occurredAt"`
		Attribution   attribution    `json:"attribution"`
		ModelBinding  usageModel     `json:"modelBinding"`
		Measurement   measurement    `json:"measurement"`
		SDKSource     facts          `json:"sdkSource"`
		SDKEventID    string         `json:"sdkEventId"`
		MessageID     *uuid.UUID     `json:"a2AMessageId,omitzero"`
		SDKAccounting *sdkAccounting `json:"sdkAccounting,omitzero"`
	}
	attribution struct {
		TenantID string `json:"tenantId"`
		identity
		AgentID string `json:"agentId"`
		TurnID  string `json:"turnId"`
	}
	usageModel struct {
		ModelReference    string `json:"modelReference"`
		ModelID           string `json:"modelId"`
		MeterSource       string `json:"meterSource"`
		SelectionRevision string `json:"selectionRevision"`
	}
	measurement struct {
		InputTokens          *int64 `json:"inputTokens"`
		OutputTokens         *int64 `json:"outputTokens"`
		CachedTokens         *int64 `json:"cachedTokens"`
		ReasoningTokens      *int64 `json:"reasoningTokens"`
		RequestCount         *int64 `json:"requestCount"`
		ProviderUnits        *raw   `json:"providerUnits"`
		ProviderUnit         string `json:"providerUnit"`
		DurationMilliseconds *raw   `json:"durationMilliseconds"`
		CacheWriteTokens     *int64 `json:"cacheWriteTokens,omitzero"`
	}
	usageReceipt struct {
		version
		receiptID
		Registration registration `json:"registration"`
		Usage        submission   `json:"usage"`
		recording
	}
	receiptID struct {
		ReceiptID uuid.UUID `json:"receiptId"`
	}
	usageAck struct {
		receiptReference
		IsDuplicate bool `json:"isDuplicate"`
	}
	receiptReference struct {
		SourceReceiptID uuid.UUID  `json:"sourceReceiptId"`
		Accounting      accounting `json:"accounting"`
	}
	accounting struct {
		EventID              uuid.UUID   `json:"eventId"`
		Attribution          attribution `json:"attribution"`
		CanonicalPayloadHash string      `json:"canonicalPayloadHash"`
		Disposition          string      `json:"disposition"`
		Amount               *raw        `json:"amount"`
		Unit                 *string     `json:"unit"`
		UnpricedReason       *string     `json:"unpricedReason"`
		RateCardID           *string     `json:"rateCardId"`
		RateCardVersion      *string     `json:"rateCardVersion"`
		RecordedAt           time.Time   `json:"recordedAt"`
		RateCardContentHash  string      `json:"rateCardContentHash,omitzero"`
		DispatchID           string      `json:"dispatchId,omitzero"`
		SourceReceiptID      uuid.UUID   `json:"sourceReceiptId,omitzero"`
		AccountingCursor     *int64      `json:"accountingCursor,omitzero"`
	}
)

// usageRecord is a receipt of Orchestrator's, and what Events made of it.
type usageRecord struct {
	usage      submission
	accounting accounting
}

func (u *Upstream) registerSource(c *call, asked sourceRequest) (sourceReceipt, error) {
	r := u.current.registration
	receipt, err := forwardIf[sourceReceipt](c, asked, u.requireWriter(asked.Authorization), asked.Source.validate(r))
	if err == nil {
		u.current.source, receipt.CanonicalPayloadHash = asked.Source, asked.Source.hash(r)
	}
	return receipt, err
}

// usageEvent is SdkUsageContracts.cs SdkUsageIdentity.Create.
func (f facts) usageEvent(native uuid.UUID) uuid.UUID {
	return derive("agentweaver.sdk.usage.v1", f.RuntimeInstanceID.String(), f.SDKSessionID, native.String())
}

func (u *Upstream) appendUsage(c *call, asked usageRequest) (usageReceipt, error) {
	r, source := u.current.registration, u.current.source
	receipt, err := forwardIf[usageReceipt](c, asked, u.requireWriter(asked.Authorization), asked.Observation.validate(source))
	if err == nil {
		receipt.Usage = asked.Observation.submit(r.Binding, source)
		receipt.CanonicalPayloadHash = hash(`{"registration":` + encode(web, r) + `,"usage":` + encode(web, receipt.Usage) + `}`)
		u.usage[receipt.ReceiptID] = cmp.Or(u.usage[receipt.ReceiptID], &usageRecord{usage: receipt.Usage})
	}
	return receipt, err
}

// submit is RuntimeUsageSourceReceipt.cs CreateUsage.
func (o usageObservation) submit(b binding, f facts) submission {
	unit := "tokens"
	if f.hosted() {
		unit = "nano_aiu"
	}
	return submission{
		o.EventID, o.OccurredAt, attribution{b.TenantID, b.identity, b.AgentID, b.TurnID},
		usageModel{f.ModelSelectionReference, f.ModelID, f.MeterSource, b.ContextRevision},
		measurement{o.InputTokens, o.OutputTokens, o.CacheReadTokens, o.ReasoningTokens, nil, o.TotalNanoAIU, unit, o.DurationMilliseconds, o.CacheWriteTokens},
		f, o.SDKEventID, o.MessageID, o.Accounting,
	}
}

func (o usageObservation) validate(f facts) error {
	native, a := canonical(o.SDKEventID), cmp.Or(o.Accounting, &sdkAccounting{Status: "unavailable"})
	return cmp.Or(
		require("RuntimeUsageSourceReceipt.cs ValidateUsage", "runtime_usage_binding_invalid", holds{
			"the source's session and model":     o.SDKSessionID == f.SDKSessionID && o.ModelID == f.ModelID,
			"both counts and no credit for BYOK": f.hosted() || o.InputTokens != nil && o.OutputTokens != nil && o.TotalNanoAIU == nil,
			"no negative number":                 !strings.Contains(encode(web, o.submit(binding{}, f).Measurement), ":-"),
			"the derived event ID":               native != uuid.Nil && o.EventID == f.usageEvent(native),
			"no empty message ID":                o.MessageID == nil || *o.MessageID != uuid.Nil,
		}),
		require("RuntimeUsageSourceReceipt.cs ValidateAccounting", "runtime_usage_accounting_invalid", holds{
			"a reported status":          a.Reported || a.Status == "unavailable",
			"credits if it is complete":  a.Status != "complete" || f.hosted() && o.TotalNanoAIU != nil,
			"an identity of the session": a.Identity == nil || a.Identity.SourceSessionID == f.SDKSessionID && a.Identity.Sequence >= 1 && a.Identity.UsageID != "",
		}))
}

func (u *Upstream) acknowledgeUsage(c *call, asked receiptID) (usageAck, error) {
	record := cmp.Or(u.usage[asked.ReceiptID], &usageRecord{})
	// The later revision records such usage with no price, and then cannot complete a child's turn.
	acknowledged, err := forwardIf[usageAck](c, asked,
		require("RuntimeUsageSourceReceipt.cs RequireTrustedAzureByok", "runtime_byok_azure_provenance_invalid", holds{
			"a dispatch for Azure's usage": record.usage.SDKSource.BYOKProvider.Type != "azure" || record.usage.MessageID != nil,
		}))
	if err == nil {
		if u.revision == Later {
			acknowledged.Accounting.RateCardContentHash = hash("a member that the host must hand on")
		}
		record.accounting = acknowledged.Accounting
	}
	return acknowledged, err
}

// requireAccounted compares the receipts that a host hands on with the evidence of its turn.
func (u *Upstream) requireAccounted(turn recordedTurn, receipts []receiptReference) error {
	var open []uuid.UUID
	for _, native := range turn.Observation.UsageEventIDs {
		open = append(open, turn.Admission.Source.usageEvent(native))
	}
	count := len(open)
	for _, receipt := range receipts {
		open = slices.DeleteFunc(open, func(event uuid.UUID) bool { return event == receipt.Accounting.EventID })
		record := cmp.Or(u.usage[receipt.SourceReceiptID], &usageRecord{})
		if err := require("NativeUsageReceiptConsumer ReadRequiredReceiptsAsync", "runtime_usage_accounting_mismatch", holds{
			"Events' own receipt":           same(record.accounting, receipt.Accounting) && same(record.usage.SDKSource, turn.Admission.Source),
			"usage of no other dispatch":    record.usage.MessageID == nil || *record.usage.MessageID == turn.Admission.MessageID,
			"usage dated before completion": !record.usage.OccurredAt.After(turn.Observation.CompletedAt),
		}); err != nil {
			return err
		}
	}
	return require("RuntimeUsageHttpContracts.cs AccountingSnapshotRequest", "runtime_native_turn_accounting_invalid", holds{
		"one receipt for each usage event": len(receipts) == count && len(open) == 0,
	})
}

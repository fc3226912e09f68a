package strict

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"
)

// The records of a workflow's turn, in RuntimeUsageHttpContracts.cs.
type (
	beginRequest struct {
		authorized
		Message sendRequest `json:"message"`
		Source  facts       `json:"source"`
	}
	beginResult struct {
		Admission *admission `json:"admission"`
		Denial    *raw       `json:"denial"`
	}
	admission struct {
		Registration  registration `json:"registration"`
		Source        facts        `json:"source"`
		MessageID     uuid.UUID    `json:"messageId"`
		PromptHash    string       `json:"promptHash"`
		RequestHash   string       `json:"requestHash"`
		OwnerRevision int64        `json:"ownerRevision"`
	}
	// observation has its source and its time in one form on the wire, and in another in its hash.
	observation[Source, Time any] struct {
		Source          Source `json:"source"`
		NativeMessageID string `json:"nativeMessageId"`
		NativeTurnID    string `json:"nativeTurnId"`
		nativeEvents
		CompletedAt          Time        `json:"completedAt"`
		DurableCursor        string      `json:"durableCursor"`
		OutputHash           string      `json:"outputHash"`
		AccountingCheckpoint *raw        `json:"accountingCheckpoint"`
		UsageEventIDs        []uuid.UUID `json:"usageEventIds"`
	}
	nativeTurn   = observation[facts, time.Time]
	nativeEvents struct {
		Start   uuid.UUID `json:"nativeTurnStartEventId"`
		End     uuid.UUID `json:"nativeTurnEndEventId"`
		Receipt uuid.UUID `json:"nativeCompletionReceiptEventId"`
	}
	observedTurn struct {
		Admission   admission  `json:"admission"`
		Observation nativeTurn `json:"observation"`
	}
	recordRequest struct {
		authorized
		observedTurn
	}
	recordedTurn struct {
		observedTurn
		CanonicalPayloadHash string `json:"canonicalPayloadHash"`
		OwnerRevision        int64  `json:"ownerRevision"`
	}
	accountingRequest struct {
		authorized
		Recorded         recordedTurn       `json:"recorded"`
		RequiredReceipts []receiptReference `json:"requiredReceipts"`
	}
	accountedTurn struct {
		Recorded recordedTurn `json:"recorded"`
		Snapshot struct {
			version
			SourceHash          string             `json:"sourceHash"`
			Binding             raw                `json:"binding"`
			Quote               raw                `json:"quote"`
			CopilotTotals       raw                `json:"copilotTotals"`
			DispatchID          uuid.UUID          `json:"dispatchId"`
			RepresentedReceipts []receiptReference `json:"representedReceipts"`
		} `json:"snapshot"`
		OwnerRevision int64 `json:"ownerRevision"`
	}
)

// dispatch is a message that Orchestrator has prepared, and how far the host has brought it.
type dispatch struct {
	request sendRequest
	recordedTurn
	accountedRevision int64
}

func (u *Upstream) dispatch(id uuid.UUID) *dispatch { return cmp.Or(u.dispatches[id], &dispatch{}) }

func (u *Upstream) beginTurn(c *call, asked beginRequest) (beginResult, error) {
	const source = "RuntimeUsageSourceStore.cs BeginNativeTurnWithinTransactionAsync"
	m, grant := asked.Message.Message, u.current.observe
	d := u.dispatch(m.MessageID)
	result, err := forwardIf[beginResult](c, asked, u.requireWriter(asked.Authorization),
		require(source, "runtime_native_turn_admission_invalid", holds{
			"the registered source":       same(asked.Source, u.current.source),
			"the request that was sent":   same(asked.Message, d.request),
			"the grant's latest revision": m.Metadata.Runtime.SourceGrantID == grant.GrantID && m.Metadata.Runtime.SourceGrantRevision == grant.Revision,
			"a prompt within the limit":   isMessageText(m.text()),
		}),
		require(source, "runtime_native_turn_indeterminate", holds{"a dispatch that has not begun": d.Admission.OwnerRevision == 0}))
	if result.Admission != nil {
		d.Admission = admission{u.current.registration, asked.Source, m.MessageID, hash(m.text()), hash(encode(defaults, asked.Message)), 2}
		result.Admission = &d.Admission
	}
	return result, err
}

func (u *Upstream) recordTurn(c *call, asked recordRequest) (recordedTurn, error) {
	d, o := u.dispatch(asked.Admission.MessageID), asked.Observation
	_, err := forwardIf[recordedTurn](c, asked, u.requireWriter(asked.Authorization),
		require("RuntimeUsageSourceStore.cs RecordNativeTurnWithinTransactionAsync", "runtime_native_turn_admission_invalid", holds{
			"the admission that was given": same(asked.Admission, d.Admission),
			"a time that has come":         !o.CompletedAt.After(time.Now()),
		}),
		require("RuntimeUsageHttpContracts.cs ValidateObservation", "runtime_native_turn_observation_invalid", holds{
			"the admitted source":      same(o.Source, asked.Admission.Source),
			"distinct native IDs":      distinct(slices.Concat(o.UsageEventIDs, []uuid.UUID{canonical(o.NativeMessageID), o.Start, o.End, o.Receipt})...),
			"a turn's ID and a cursor": isText(o.NativeTurnID, 256, "") && isText(o.DurableCursor, 4096, ""),
			"a time and a hash":        !o.CompletedAt.IsZero() && areHashes(o.OutputHash),
			"at most 512 usage events": len(o.UsageEventIDs) <= 512,
		}))
	if err == nil {
		d.recordedTurn = recordedTurn{asked.observedTurn, observationHash(o), d.Admission.OwnerRevision + 1}
	}
	return d.recordedTurn, err
}

// observationHash is RuntimeUsageHttpContracts.cs ObservationHash, for a turn with no checkpoint.
func observationHash(o nativeTurn) string {
	return hash(encode(web, observation[raw, string]{
		raw(encode(defaults, o.Source)), o.NativeMessageID, o.NativeTurnID, o.nativeEvents,
		o.CompletedAt.UTC().Format("2006-01-02T15:04:05.0000000-07:00"), o.DurableCursor, o.OutputHash, o.AccountingCheckpoint, o.UsageEventIDs,
	}))
}

func (u *Upstream) completeTurn(c *call, asked accountingRequest) (accountedTurn, error) {
	d, receipts := u.dispatch(asked.Recorded.Admission.MessageID), slices.Clone(asked.RequiredReceipts)
	for i := range asked.RequiredReceipts {
		asked.RequiredReceipts[i].Accounting.RateCardContentHash = "" // The embedded Events never gave one.
	}
	accounted, err := forwardIf[accountedTurn](c, asked, u.requireWriter(asked.Authorization),
		require("RuntimeUsageSourceStore.cs CompleteNativeTurnWithinTransactionAsync", "runtime_native_turn_accounting_invalid", holds{
			"the turn that was recorded": d.OwnerRevision > 0 && same(asked.Recorded, d.recordedTurn),
		}),
		u.requireAccounted(asked.Recorded, receipts))
	if err == nil {
		d.accountedRevision = accounted.OwnerRevision
		accounted.Snapshot.SourceHash, accounted.Snapshot.RepresentedReceipts = d.Admission.Source.hash(d.Admission.Registration), receipts
	}
	return accounted, err
}

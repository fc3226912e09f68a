package owners

import (
	"math"
	"strings"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// JournalEntry is one event of the journal.
type JournalEntry struct {
	Position   int64             `json:"position"`
	EventID    wire.UUID         `json:"eventId"` // of a prompt, its message ID
	OccurredAt wire.Time         `json:"occurredAt"`
	Fence      int64             `json:"executionFence"` // of the host that wrote it
	Kind       wire.MaterialKind `json:"kind"`
	Role       wire.Role         `json:"role,omitzero"`
	Bytes      int64             `json:"byteLength"`
	Text       string            `json:"text,omitzero"`    // of turn content only; a long answer takes several entries
	Damaged    bool              `json:"damaged,omitzero"` // the text is not what was stored

	Attachments []wire.AttachedFileInfo `json:"attachments,omitempty"` // of a prompt
}

// Journal returns every event, in order.
func (s Session) Journal() ([]JournalEntry, error) {
	return View(s, func(tx *Tx) (all []JournalEntry, _ error) {
		for _, e := range journal.list(tx, 0, math.MaxInt) {
			all = append(all, tx.describe(e))
		}
		return all, nil
	})
}

// JournalPage returns the next events after a number of them. It ends early where texts are long.
func (s Session) JournalPage(after int) ([]JournalEntry, error) {
	const maxEvents = 1000
	return View(s, func(tx *Tx) (page []JournalEntry, _ error) {
		size := 0
		for _, e := range journal.list(tx, int64(after), maxEvents) {
			page = append(page, tx.describe(e))
			if size += len(page[len(page)-1].Text); size >= wire.MaxMaterialBytes {
				break
			}
		}
		return page, nil
	})
}

func (tx *Tx) describe(e entry) JournalEntry {
	described := JournalEntry{
		Position: e.Ack.Position, EventID: e.Ack.EventID, OccurredAt: e.OccurredAt, Kind: e.kind(), Role: e.Role,
		Fence: e.Ack.Reference.Material.ExecutionFence, Bytes: e.Ack.Reference.ByteLength,
	}
	if e.kind() == wire.MaterialTurnContent {
		content := tx.read(material, e.Ack.EventID)
		described.Text, described.Damaged = strings.ToValidUTF8(string(content), "\uFFFD"), wire.HashBytes(content) != e.hash()
	}
	if e.Role == wire.RoleUser {
		stored, _ := attachments.get(tx, e.Ack.EventID)
		described.Attachments = stored.Attachments
	}
	return described
}

// UsageTotals sums the usage that Events has acknowledged.
type UsageTotals struct {
	Requests         int64        `json:"requests"`
	Flagged          int64        `json:"flagged"` // requests whose token counts are not known, and so not in the sums
	InputTokens      int64        `json:"inputTokens"`
	OutputTokens     int64        `json:"outputTokens"`
	CacheReadTokens  int64        `json:"cacheReadTokens"`
	CacheWriteTokens int64        `json:"cacheWriteTokens"`
	ReasoningTokens  int64        `json:"reasoningTokens"`
	Credits          wire.Decimal `json:"credits"`  // of the priced requests
	Priced           int64        `json:"priced"`   // hosted requests with a price
	Unpriced         int64        `json:"unpriced"` // hosted requests without one
}

// UsageRecord is Orchestrator's receipt for one model request.
type UsageRecord struct {
	ReceiptID   wire.UUID        `json:"receiptId"`
	Instance    wire.UUID        `json:"runtimeInstanceId"`
	Attribution wire.Attribution `json:"attribution"`
	Meter       wire.MeterSource `json:"meterSource"`
	Usage       wire.Usage       `json:"usage"`
	Charge      wire.Charge      `json:"charge,omitzero"`
	Hash        wire.Hash        `json:"canonicalPayloadHash"`
	RecordedAt  wire.Time        `json:"recordedAt"`
	Accounting  *wire.Accounting `json:"accounting"` // nil until Events acknowledges it
}

// Flagged reports whether the request's token counts are not known.
func (r UsageRecord) Flagged() bool { return r.Usage.InputTokens == nil || r.Usage.OutputTokens == nil }

// Usage returns the acknowledged totals. Its cost does not grow with history.
func (s Session) Usage() (UsageTotals, error) {
	return View(s, func(tx *Tx) (UsageTotals, error) { return tx.ledger().Usage, nil })
}

// UsageRecords returns every usage receipt, acknowledged or not, in order.
func (s Session) UsageRecords() ([]UsageRecord, error) { return all(s, receipts) }

// ActionRecord is Orchestrator's decision on a turn or a tool call. An action past a limit leaves none.
type ActionRecord struct {
	Action    wire.Action  `json:"action"`
	Outcome   wire.Outcome `json:"outcome"`
	Reason    wire.Reason  `json:"reason"`
	DecidedAt wire.Time    `json:"decidedAt"`
}

// Actions returns every decision, in order.
func (s Session) Actions() ([]ActionRecord, error) { return all(s, actions) }

func all[T any](s Session, t table[T]) ([]T, error) {
	return View(s, func(tx *Tx) ([]T, error) { return t.list(tx, 0, math.MaxInt), nil })
}

// ledger holds the running totals that limits are checked against.
type ledger struct {
	ModelTurns int         `json:"modelTurns"`
	ToolCalls  int         `json:"toolCalls"`
	Denials    int64       `json:"denials"`
	Usage      UsageTotals `json:"usage"`
	Digest     wire.Hash   `json:"digest"` // chains the hashes of the acknowledged usage

	Spending *wire.Spending `json:"spending,omitzero"` // nil until the first charge
}

func (tx *Tx) ledger() *ledger {
	l, _ := ledgers.get(tx, uuid.Nil)
	return &l
}

func (tx *Tx) saveLedger(l *ledger) { ledgers.put(tx, uuid.Nil, *l) }

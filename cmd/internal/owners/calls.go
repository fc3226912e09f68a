package owners

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	calls     table[storedCall] = "calls"      // the audit trail, by the records' IDs
	turnCalls table[span]       = "turn-calls" // by message ID
	// callInputs holds the calls' arguments, apart, so that a listing need not read them.
	callInputs store.Table = "call-inputs"
)

type storedCall struct {
	Writer wire.UUID       `json:"runtimeInstanceId"`
	Record wire.CallRecord `json:"record"`
}

// span has the positions between which a turn's records lie.
type span struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// RecordCall settles, as usage does: what has happened must be told, also by a host that has lost its authority.
// A record only moves on, and only by the host that began it.
func (tx *Tx) RecordCall(w wire.CallRecordWrite) (wire.CallRecordAck, error) {
	r, ack := w.Record, wire.CallRecordAck{ID: w.Record.ID}
	if in, found := tx.anyInstance(w.RuntimeInstanceID); !found || !in.Admitted || tx.session.Deleted {
		return ack, denied(wire.CodeUsageSourceUnavailable, "no turn of that instance was admitted, or the session is deleted")
	}
	tooLong := func(text string) bool { return len(text) > wire.MaxCallTextBytes }
	switch stored, found := calls.get(tx, r.ID); {
	case w.ContractVersion != wire.ContractVersion || r.ID == uuid.Nil || r.Turn == uuid.Nil || r.Outcome.Stage() == 0:
		return ack, invalid("a call's record needs contractVersion 1, an id, a turn and an outcome")
	case slices.ContainsFunc([]string{r.Caller, r.CallID, r.Tool, r.Subject, r.Rule, r.Person, r.Reason, r.Output}, tooLong):
		return ack, invalid("each text of a call's record has at most " + strconv.Itoa(wire.MaxCallTextBytes) + " bytes")
	case len(w.Input) > 0 && wire.HashBytes(w.Input) != r.InputHash:
		return ack, invalid("the input does not match inputHash")
	case !found:
		position := calls.last(tx) + 1
		known, _ := turnCalls.get(tx, r.Turn)
		turnCalls.put(tx, r.Turn, span{cmp.Or(known.First, position), position})
		if len(w.Input) > 0 {
			tx.write(callInputs, r.ID, w.Input)
		}
	case stored.Writer != w.RuntimeInstanceID || stored.Record.Turn != r.Turn || stored.Record.InputHash != r.InputHash:
		return ack, conflict(wire.CodeTurnAlreadyRecorded, "another call is recorded under that ID")
	case stored.Record.Outcome.Stage() >= r.Outcome.Stage():
		return ack, nil
	}
	calls.put(tx, r.ID, storedCall{w.RuntimeInstanceID, r})
	return ack, nil
}

// ReadCalls returns the page that follows a number of records, which may be "".
func (tx *Tx) ReadCalls(after string) (wire.CallPage, error) {
	position, err := strconv.ParseInt(cmp.Or(after, "0"), 10, 64)
	if err != nil || position < 0 {
		return wire.CallPage{}, invalid("after must be a count of records")
	}
	return wire.CallPage{Records: tx.calls(position, wire.CallPageSize)}, nil
}

func (tx *Tx) calls(after int64, limit int) (records []wire.CallRecord) {
	for _, stored := range calls.list(tx, after, limit) {
		records = append(records, stored.Record)
	}
	return records
}

// CallInput returns the exact arguments of a recorded call, as JSON, or nil if it has none.
func (tx *Tx) CallInput(record wire.UUID) []byte { return tx.read(callInputs, record) }

// Audit returns the whole audit trail, in order.
func (s Session) Audit() ([]wire.AuditEntry, error) {
	return View(s, func(tx *Tx) (entries []wire.AuditEntry, _ error) {
		for _, r := range tx.calls(0, math.MaxInt) {
			entries = append(entries, wire.AuditEntry{CallRecord: r, Input: tx.CallInput(r.ID)})
		}
		return entries, nil
	})
}

package owners

import (
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
)

const (
	callRunSize = 20
	// A run has this much of each end of a call's subject and output.
	endBytes, endLines = 200, 4
)

// CallSpan asks for the calls of a turn that come before a position in the audit trail, or for its last if that is 0.
type CallSpan struct {
	Turn   wire.UUID `json:"turn"`
	Before int64     `json:"before"`
}

// CallRun is the last part of a [CallSpan]: the turn's calls from one position to another.
type CallRun struct {
	List []CallSummary `json:"list"`
	From int64         `json:"from"`
	To   int64         `json:"to"`
	// Earlier is at least the number of the turn's calls before these.
	Earlier int64 `json:"earlier"`
}

// CallSummary is a record whose subject and output may be clipped.
type CallSummary struct {
	wire.CallRecord
	Decision string `json:"decision"`
	Position int64  `json:"position"`
	Clipped  bool   `json:"clipped,omitzero"`
}

// CallRun reads some of a turn's calls. Its cost does not grow with their number.
func (s Session) CallRun(span CallSpan) (CallRun, error) {
	return View(s, func(tx *Tx) (CallRun, error) { return tx.callRun(span), nil })
}

func (tx *Tx) callRun(span CallSpan) (run CallRun) {
	all, found := turnCalls.get(tx, span.Turn)
	if run.To = all.Last; span.Before > 0 {
		run.To = min(run.To, span.Before-1)
	}
	if !found || run.To < all.First {
		return CallRun{}
	}
	run.From = max(all.First, run.To-callRunSize+1)
	run.Earlier = run.From - all.First
	for i, r := range tx.calls(run.From-1, int(run.To-run.From+1)) {
		if r.Turn != span.Turn {
			continue
		}
		call := CallSummary{CallRecord: r, Decision: r.Decision(), Position: run.From + int64(i)}
		if r.Outcome != wire.CallAsking { // A person decides on all of it.
			call.Subject, call.Output = ends(r.Subject), ends(r.Output)
			call.Clipped = call.Subject != r.Subject || call.Output != r.Output
		}
		run.List = append(run.List, call)
	}
	return run
}

// ends leaves out the middle of a long text. A command that fails says why at its end.
func ends(text string) string {
	start := excerpt(text, endBytes, endLines).Text
	lines := strings.SplitAfter(text[max(len(start), len(text)-endBytes):], "\n")
	end := strings.Join(lines[max(0, len(lines)-endLines):], "")
	if len(start)+len(end) == len(text) {
		return text
	}
	return strings.TrimSuffix(start, "\n") + "\n[…]\n" + strings.ToValidUTF8(end, "")
}

// CallTexts is all that the audit trail has of what went into a call and came out of it.
type CallTexts struct {
	Input   string `json:"input"`
	Subject string `json:"subject"`
	Output  string `json:"output"`
}

// CallTexts reads them for one record.
func (s Session) CallTexts(record wire.UUID) (CallTexts, error) {
	return View(s, func(tx *Tx) (CallTexts, error) {
		stored, found := calls.get(tx, record)
		if !found {
			return CallTexts{}, notFound("the audit trail has no such record")
		}
		return CallTexts{Input: strings.ToValidUTF8(string(tx.CallInput(record)), "\uFFFD"), Subject: stored.Record.Subject, Output: stored.Record.Output}, nil
	})
}

package audit

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/gate/tool/rules"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// Entry is what is known of one call so far. It is safe for concurrent use.
type Entry struct {
	trail Trail
	input []byte

	mu     sync.Mutex
	record wire.CallRecord
	// began is zero until the call runs.
	began time.Time
}

// Open begins the entry of a call that a turn's caller is answerable for. It writes nothing.
func (t Trail) Open(turn wire.UUID, caller string, call native.ToolCall, verdict rules.Verdict) *Entry {
	record := wire.CallRecord{
		ID: uuid.New(), Turn: turn, Caller: caller, At: wire.NewTime(time.Now()),
		CallID: wire.Abridge(call.ID), Tool: wire.Abridge(call.Tool), Action: call.Action, Subject: wire.Abridge(call.Subject), InputHash: call.InputHash,
		DecidedBy: wire.ByRule, Rule: verdict.Rule, Outcome: wire.CallMayHaveRun,
	}
	switch {
	case verdict.Effect == rules.Ask:
		record.Outcome = wire.CallAsking
	case verdict.Consented:
		record.DecidedBy, record.Reason = wire.ByPerson, earlierAlways
	case verdict.Rule == "":
		record.DecidedBy = wire.ByOwner
	}
	return &Entry{trail: t, input: call.Input, record: record}
}

const earlierAlways = "they had said always"

// Write makes the entry durable as it stands.
func (e *Entry) Write(ctx context.Context) error {
	e.mu.Lock()
	record := e.record
	e.mu.Unlock()
	return e.trail.write(ctx, record, e.input)
}

// change leaves an entry alone once it has its outcome, and reports whether it had none.
func (e *Entry) change(apply func(*wire.CallRecord)) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.record.Outcome.Final() {
		return false
	}
	apply(&e.record)
	return true
}

// Answered notes a person's answer. always is what they were offered.
func (e *Entry) Answered(person string, consent wire.Consent, always []rules.Rule) {
	e.change(func(r *wire.CallRecord) {
		switch consent {
		case wire.ConsentOnce:
			r.Reason = "once"
		case wire.ConsentAlways:
			r.Reason = wire.Abridge(fmt.Sprint("always, for ", always))
		case wire.ConsentNo:
			r.Person = person
			return
		default:
			return
		}
		r.DecidedBy, r.Person, r.Outcome = wire.ByPerson, person, wire.CallMayHaveRun
	})
}

// Cleared notes that a connection needs no further answer: a person has given one, now or earlier.
func (e *Entry) Cleared() {
	e.change(func(r *wire.CallRecord) {
		if r.Outcome == wire.CallAsking {
			r.DecidedBy, r.Reason, r.Outcome = wire.ByPerson, earlierAlways, wire.CallMayHaveRun
		}
	})
}

// Began starts the call's clock.
func (e *Entry) Began() { e.change(func(*wire.CallRecord) { e.began = time.Now() }) }

// Gave notes output of a call that is not over.
func (e *Entry) Gave(output string) { e.change(func(r *wire.CallRecord) { r.Output += output }) }

// Refused ends the entry of a call that did not run. Like Ended, it reports false if the entry was over already.
func (e *Entry) Refused(by wire.Decider, reason string) bool {
	return e.change(func(r *wire.CallRecord) {
		r.DecidedBy, r.Reason, r.Outcome = by, wire.Abridge(reason), wire.CallRefused
	})
}

// Ended ends the entry of a call that was admitted. If it never began, the host stopped it, and output says why.
func (e *Entry) Ended(outcome wire.CallOutcome, exitStatus *int, output string) bool {
	return e.change(func(r *wire.CallRecord) {
		if e.began.IsZero() {
			r.DecidedBy, r.Reason, r.Outcome = wire.ByHost, wire.Abridge(output), wire.CallRefused
			return
		}
		r.Outcome, r.ExitStatus, r.Output, r.DurationMS = outcome, exitStatus, wire.Abridge(r.Output+output), time.Since(e.began).Milliseconds()
	})
}

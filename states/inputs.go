package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// Input is a Request, a Done or Terminate.
type Input interface{ input() }

// RequestID names a request for as long as the process lives. It is never zero.
// What the request carries (prompt, bearer, body) stays with the runner.
type RequestID uint64

// Kind tells what a request asks for.
type Kind string

// The kinds of request.
const (
	Configure       Kind = "configure"
	Activate        Kind = "activate"
	Refresh         Kind = "refresh"
	Suspend         Kind = "suspend"
	VerifyWorkspace Kind = "verify-workspace"
	// Send runs a message and is answered when the turn is over.
	Send Kind = "send"
	// Follow is a Send that, as a retry, is answered without waiting for the turn to end.
	Follow Kind = "follow"
	Cancel Kind = "cancel"
	Decide Kind = "decide"
	// Vouch asks only whether the caller and the host may act now.
	Vouch Kind = "vouch"
	// Read is Vouch around a read from an owner.
	Read Kind = "read"
	// Peek is a Read that needs no activation.
	Peek Kind = "peek"
	// Health is the anonymous probe. It has no caller.
	Health Kind = "health"

	// UseTool, UseModel and Meter come from the native session.
	UseTool  Kind = "tool"
	UseModel Kind = "model"
	Meter    Kind = "meter"
)

// Request gets exactly one Reply. Each kind uses only some of the fields.
type Request struct {
	ID   RequestID
	Kind Kind
	// Fingerprint tells a retry from a conflict. For UseTool and Decide it is the input hash.
	Fingerprint wire.Hash
	// Key is the message ID (Send, Follow, Cancel) or the operation ID (Refresh).
	Key wire.UUID
	// Parent is the Send of a UseTool or UseModel, or the UseTool of a Decide.
	Parent RequestID

	Profile             Profile       // Activate
	Immediate, ReadOnly bool          // Send
	CallID              string        // UseTool
	Action              wire.ActionID // UseTool
	Approve             bool          // Decide
	Counted             bool          // Meter: the provider reported the cost
	// Superseded marks a Refresh whose proof is one revision old, which only a replay may be.
	Superseded bool
}

// Profile is what the accepted binding changes about the lifecycles.
type Profile struct {
	Workflow   bool
	ZeroCredit bool
	// Priced is a positive hard credit limit.
	Priced bool
	Resume bool
}

// Job is one command of one prepared transition.
type Job struct {
	Ticket  fsm.Ticket
	Command Command
	// Caller is the request on whose behalf the job runs, or zero.
	Caller RequestID
}

// Done reports that a job has returned. Every started job is reported once,
// a stopped one too: it may have acquired something.
type Done struct {
	Job Job
	// Err is nil if the job succeeded.
	Err    *wire.Error
	Signal Signal
}

// Signal is what a job learned beyond success or failure.
type Signal string

// The signals.
const (
	// Unreachable means that the owner gave no verdict, so the call may be retried.
	Unreachable Signal = "unreachable"
	// Denied means that a check made with the host's retained bearer failed.
	Denied Signal = "denied"
	// SecretLost means that a reply was lost whose secret cannot be had again. After a rotation, a check is the first to see it.
	SecretLost Signal = "secret-lost"
	// Found means that Probe saw the message in the journal, or that ReadHistory saw any.
	Found Signal = "found"
	// CreditSpent means that Orchestrator denied the turn at its hard limit.
	CreditSpent Signal = "credit-spent"
	// SessionLost means that the native session can take no further turn.
	SessionLost Signal = "session-lost"
	// CacheRejected means that the runtime could not resume from the cache.
	CacheRejected Signal = "cache-rejected"
)

// Terminate asks the host to drain and stop.
type Terminate struct{}

func (Request) input()   {}
func (Done) input()      {}
func (Terminate) input() {}

package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// Input is a Request, Withdraw, Ended, Done or Terminate.
type Input interface{ input() }

// RequestID names a request for as long as the process lives. It is never zero.
// What the request carries (prompt, bearer, body) stays with the runner.
type RequestID = fsm.Caller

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
	// Seed fills the workspace before the first turn.
	Seed Kind = "seed"
	// Health is the anonymous probe. It has no caller.
	Health Kind = "health"

	// UseTool, UseNetwork, UseModel, Meter and Record come from the native session.
	UseTool    Kind = "tool"
	UseNetwork Kind = "connection"
	UseModel   Kind = "model"
	Meter      Kind = "meter"
	Record     Kind = "record"
	// Recheck comes from the native session too. It asks only whether the host may still act, after a wait.
	Recheck Kind = "recheck"
)

// Request gets exactly one Reply. Each kind uses only some of the fields.
type Request struct {
	ID   RequestID
	Kind Kind
	// Fingerprint tells a retry from a conflict. For UseTool it is the input hash, for
	// UseNetwork that of host and port, and for Decide that of what is decided.
	Fingerprint wire.Hash
	// Key is the message ID (Send, Follow, Cancel) or the operation ID (Refresh).
	Key wire.UUID
	// Parent is the Send that a request of the native session belongs to, or the request that a Decide decides.
	Parent RequestID

	Profile             Profile         // Activate
	Immediate, ReadOnly bool            // Send
	Child               bool            // Send: it is the dispatch of a work plan's child
	Foreign             bool            // Send: it shows that plain owners are not Agentweaver's
	Replays             bool            // Send: it is the turn that a Replacement goes on from
	CallID              string          // UseTool
	Action              wire.CallAction // UseTool
	Ask                 bool            // UseTool, UseNetwork: the rules want a person's approval
	Consent             wire.Consent    // Decide
	Budgeted            bool            // Follow: the turn has a budget of its own
	Counted             bool            // Meter: the provider reported the cost
}

// Profile is what the accepted binding changes about the lifecycles.
type Profile struct {
	Workflow   bool
	ZeroCredit bool
	// Priced is a positive hard credit limit.
	Priced bool
	Resume bool
	// Replacement goes on from a turn that another host completed.
	Replacement bool
	// Plain owners lack this host's additions to the protocol. The bootstrap finds that out.
	Plain bool
}

// Withdraw says that the caller of a request has hung up. Work that has begun goes on.
type Withdraw struct{ ID RequestID }

// Ended says that a tool call which was admitted is over, or a model request or a connection, admitted or not.
type Ended struct{ ID RequestID }

// Done reports that a job has returned.
type Done fsm.Done

// Terminate asks the host to drain and stop.
type Terminate struct{}

func (Request) input()   {}
func (Withdraw) input()  {}
func (Ended) input()     {}
func (Done) input()      {}
func (Terminate) input() {}

// Output is an [fsm.Start], [fsm.Stop], [fsm.Reply], [fsm.Moved] or [fsm.Undone].
type Output = fsm.Output

// What a job can learn beyond success or failure, besides [fsm.Unreachable].
const (
	// Denied means that a check made with the host's retained bearer failed.
	Denied fsm.Signal = "denied"
	// GrantDenied is Denied where it was Identity that did not accept the observe grant.
	GrantDenied fsm.Signal = "grant-denied"
	// Garbled means that Identity's reply to a rotation made no sense.
	Garbled fsm.Signal = "garbled"
	// SecretLost means that Identity gave out a secret before, in a reply that was lost.
	SecretLost fsm.Signal = "secret-lost"
	// Found means that Probe or Fetch found the message, or that ReadHistory saw any.
	Found fsm.Signal = "found"
	// PlainOwners means that Orchestrator lacks this host's additions.
	PlainOwners fsm.Signal = "plain-owners"
	// ContentWanted means that Orchestrator decides on the turn only once it has seen the prompt.
	ContentWanted fsm.Signal = "content-wanted"
	// CreditSpent means that Orchestrator denied the turn at its hard limit.
	CreditSpent fsm.Signal = "credit-spent"
	// SessionLost means that the native session can take no further turn.
	SessionLost fsm.Signal = "session-lost"
	// CacheRejected means that the runtime could not resume from the cache.
	CacheRejected fsm.Signal = "cache-rejected"
)

package fsm

import "github.com/agenthost/agenthost/spec/wire"

// Caller names a request that is owed one reply. Zero is nobody.
type Caller uint64

// ID names one machine. A chart with a single machine uses instance zero.
type ID struct {
	Chart    Name
	Instance Caller
}

// Ticket names one prepared transition of one machine.
type Ticket struct {
	Machine ID
	Serial  uint32
}

// Job is one command of one prepared transition.
type Job struct {
	Ticket   Ticket
	Command  *Command
	Patience Patience
	// Caller is the request on whose behalf the job runs.
	Caller Caller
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

// Unreachable means that the owner gave no verdict, so the call may be retried.
const Unreachable Signal = "unreachable"

// Output is a Start, Stop, Reply, Moved or Undone.
type Output interface{ output() }

// Start asks the runner to perform a job and to report it as Done.
type Start struct{ Job Job }

// Stop asks a job to return early. Cause is nil for a wait that is over.
type Stop struct {
	Job   Job
	Cause *wire.Error
}

// Reply ends a request. Err is nil on success.
type Reply struct {
	To  Caller
	Err *wire.Error
}

// Phase is a point in the life of a transition.
type Phase string

// The phases.
const (
	Prepared  Phase = "prepared"
	Committed Phase = "committed"
	Aborted   Phase = "aborted"
)

// Moved reports a phase of a transition.
type Moved struct {
	Machine      ID
	From, On, To string
	Phase        Phase
	// Final is set once the machine has committed a state that no edge leaves, and Replies if the caller's reply follows.
	Final, Replies, Routine bool
	Caller                  Caller
	// Err is why the transition aborted, or the failure that it is settling.
	Err *wire.Error
}

// Undone reports an optional command that failed, though its edge goes on.
type Undone struct {
	Machine ID
	Command *Command
	Err     *wire.Error
}

func (Start) output()  {}
func (Stop) output()   {}
func (Reply) output()  {}
func (Moved) output()  {}
func (Undone) output() {}

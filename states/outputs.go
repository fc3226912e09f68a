package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// Output is a Start, Stop, Reply or Moved.
type Output interface{ output() }

// Start asks the runner to perform a job and to report it as Done.
type Start struct{ Job Job }

// Stop asks a job to return early. Cause is nil for a wait whose condition holds.
type Stop struct {
	Job   Job
	Cause *wire.Error
}

// Reply ends a request. Err is nil on success.
type Reply struct {
	To  RequestID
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
	Machine      fsm.ID
	From, On, To string
	Phase        Phase
	Caller       RequestID
	// Err is why the transition aborted, or the failure that it is settling.
	Err *wire.Error
}

func (Start) output() {}
func (Stop) output()  {}
func (Reply) output() {}
func (Moved) output() {}
